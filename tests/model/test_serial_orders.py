"""The search for a serial order, on histories built by hand."""

import pytest
from attrs import evolve

from sessionspec.model.answers import GONE, Error
from sessionspec.model.features.compaction import CHANGED, Rewrite, Snapshot
from sessionspec.model.features.search import Search
from sessionspec.model.lifecycle import Create, Delete
from sessionspec.model.races import NEVER, Call, OutOfTime, serial_outcomes
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append
from sessionspec.properties.run.races import _may_mint
from tests.model.story import Story


def say(text, chat="a"):
    return Append(chat, (Message(text),))


def rewrite(text):
    return Rewrite("a", "a", (Message(text),))


def create(chat, start, end, minted):
    return Call(Create(chat), start, end, minted=minted)


def refusal(due):
    return Error("Refused", "", is_refusal=True, reason=due.reason)


def outcomes(*lanes, batch="atomic", **options):
    """The race starts with one chat, `a`, whose id is c_1 and of which there is a snapshot."""
    story = Story(batch=batch, bad_input="untried")
    story.do(Snapshot("a"))
    return list(serial_outcomes(story.state, lanes, _may_mint, **options))


def transcripts(*lanes, **options):
    finals = outcomes(*lanes, **options)
    return {"".join(m.text for m in state.chats["a"].messages) for state in finals}


def test_calls_that_overlap_may_come_in_either_order():
    lane = [Call(say("x"), 0, 4), Call(say("y"), 5, 9)]
    assert transcripts(lane, [Call(say("z"), 1, 8)]) == {"zxy", "xzy", "xyz"}


def test_a_call_that_has_returned_comes_before_any_that_starts_later():
    assert transcripts([Call(say("x"), 3, 4)], [Call(say("y"), 1, 2)]) == {"yx"}


def test_a_killed_call_may_or_may_not_have_happened():
    assert transcripts([Call(say("x"), 0, 1), Call(say("y"), 2, NEVER)]) == {"x", "xy"}


def test_results_settle_the_order():
    assert transcripts(
        [Call(rewrite("x"), 0, 9, refusal(CHANGED))], [Call(rewrite("y"), 0, 9)]
    ) == {"y"}


DELETE = Call(Delete("a"), 3, 6)
LOCKED = Error("OperationalError", "database is locked")
# Each is a call, then a second that some order explains, then a like one that none does.
PAIRS = {
    "write after delete": (DELETE, Call(say("x"), 5, 8), Call(say("x"), 7, 8)),
    "refusal before delete": (
        DELETE,
        Call(say("x"), 1, 4, refusal(GONE)),
        Call(say("x"), 1, 2, refusal(GONE)),
    ),
    "deleted twice": (DELETE, Call(DELETE.op, 3, 6, refusal(GONE)), DELETE),
    "lock error": (DELETE, Call(say("x"), 3, 6), Call(say("x"), 3, 6, LOCKED)),
    "one id twice": (create("b", 0, 9, "c_2"), create("c", 0, 9, "c_3"), create("c", 0, 9, "c_2")),
    "id goes back": (create("b", 0, 2, "c_3"), create("c", 1, 4, "c_2"), create("c", 3, 4, "c_2")),
    "dead id reused": (DELETE, create("b", 7, 8, "c_2"), create("b", 7, 8, "c_1")),
    "lost update": (Call(rewrite("x"), 0, 9), Call(say("y"), 0, 9), Call(rewrite("y"), 0, 9)),
    "stale read": (
        Call(say("x"), 0, 2),
        Call(Search("x"), 1, 4, []),
        Call(Search("x"), 3, 4, []),
    ),
}


@pytest.mark.parametrize(("first", "sound", "unsound"), PAIRS.values(), ids=PAIRS)
def test_a_history_needs_an_order_that_explains_it(first, sound, unsound):
    assert outcomes([first], [sound])
    assert outcomes([first], [unsound]) == []


def test_the_search_for_an_order_says_when_its_budget_is_spent():
    lanes = [[Call(say(text), 0, 9)] for text in "wxyz"]
    assert len(outcomes(*lanes)) == 24
    with pytest.raises(OutOfTime):
        outcomes(*lanes, budget=10)


def test_batches_interleave_unless_the_policy_says_that_they_are_atomic():
    lanes = [Call(Append("a", (Message("x"), Message("y"))), 0, 9)], [Call(say("z"), 0, 9)]
    assert transcripts(*lanes, batch="atomic") == {"xyz", "zxy"}
    assert transcripts(*lanes, batch="prefix") == {"xyz", "xzy", "zxy"}


def test_a_batch_with_an_odd_message_may_be_refused_whole_or_from_there():
    odd = Call(Append("a", (Message("x"), Message("y", "tool"))), 0, 9, LOCKED)
    assert transcripts([odd], batch="prefix") == {"", "x"}


def test_a_killed_create_happened_only_if_its_chat_was_found():
    killed = Call(Create("b"), 0, NEVER)
    assert {len(state.chats) for state in outcomes([killed])} == {1}
    assert {len(state.chats) for state in outcomes([evolve(killed, minted="c_2")])} == {1, 2}


def test_a_call_on_a_chat_that_was_never_made_is_passed_over():
    assert transcripts([Call(say("x", "b"), 0, 1), Call(say("y"), 2, 3)]) == {"y"}


def test_orders_that_lead_to_one_state_give_it_once():
    assert len(outcomes([Call(Search("x"), 0, 9, [])], [Call(Search("y"), 0, 9, [])])) == 1
