"""Which turns mean something, and what reads may give once there have been some."""

import pytest
from attrs import evolve

from sessionspec.model.answers import Anything, Error, allows, nearest
from sessionspec.model.builtin.older_build import OldCreate
from sessionspec.model.faults import Cancel, Crash, Disconnect, FailedStatement, IoError
from sessionspec.model.features import bills, held_turns
from sessionspec.model.features.held_turns import Hold
from sessionspec.model.features.prompts import words_of
from sessionspec.model.features.search import Search
from sessionspec.model.features.turn_reads import answer_beside_turns
from sessionspec.model.features.turns import TURNS, Send, why_not_beside_turns, with_records
from sessionspec.model.lifecycle import Create, Delete, Fork, Recreate
from sessionspec.model.llm import (
    Exchange,
    PromptMessage,
    Record,
    Round,
    Tokens,
    ToolCall,
    llms_word,
    users_word,
)
from sessionspec.model.races import Call, Race
from sessionspec.model.step import step
from sessionspec.model.transcript import ClearChat, Rewind, Said
from tests.model.story import Portable, Story, say, tokens

ONE, TWO = Send("a", "one"), Send("a", "two")
ASKED, REPLY = users_word("one"), llms_word("one", 0)
ANSWERED = Exchange((PromptMessage("user", ASKED),), 0, said=REPLY, billed=Tokens(5))


def held(*meanwhile, turn=ONE, **fields):
    return Hold(((turn,), meanwhile), **{"by": "tasks", **fields})


def after_a_turn(*exchanges, **policy):
    story = Portable(ONE, **policy)
    story.state = with_records(story.state, {"one": Record(exchanges or (ANSWERED,))})
    return story


@pytest.mark.parametrize(
    ("op", "reason"),
    [
        (Send("a", "x", (Round(("works",) * 5),)), "at most 4 calls"),
        (Send("a", "x", (Round(), Round())), "must be the script's last"),
        (Send("a", "x", (Round(input=-1),)), "cannot be negative"),
        (Send("a", " "), "cannot be blank"),
        (Hold(((ONE,),), "tasks"), "two lanes"),
        (held(TWO, at=1), "has no turns, kill_after or at"),
        (held(*[TWO] * 50), "operations are done while"),
        (held(Rewind("a")), "rewind cannot be done"),
        (held(TWO, turn=Delete("a")), "only a send"),
        (held(TWO, within="tool"), "no tool in round 0"),
    ],
)
def test_it_is_malformed(op, reason):
    assert reason in op.why_malformed()


@pytest.mark.parametrize(
    ("earlier", "op", "reason"),
    [
        ([ONE], ONE, "an earlier turn had the text"),
        ([], Send("a", "x\0"), "is plain"),
        ([say("a", "hello")], ONE, "given nothing else"),
        ([Delete("a")], held(Create("b")), "only in a living chat"),
        ([], held(ONE), "an earlier turn had the text"),
        ([], held(Delete("a"), TWO), "only the first handle of a living chat"),
    ],
)
def test_it_cannot_come_next(earlier, op, reason):
    assert reason in op.why_not(Portable(*earlier).state)


def test_an_older_build_runs_no_turns():
    assert ONE.why_not(Story(OldCreate).state) == "an older build runs no turns"


@pytest.mark.parametrize(
    ("op", "reason"),
    [
        (Race(((TWO,), (Delete("a"),))), "held instead"),
        (Search("one"), "nothing is claimed of search"),
        (Crash(Fork("b", "a"), "kill", 0), "half a fork"),
        (Rewind("a"), "nothing is claimed of rewind"),
    ],
)
def test_nothing_is_claimed_of_it_beside_a_turn(op, reason):
    assert reason in why_not_beside_turns(after_a_turn().state, op)


def standings(op, *calls, **policy):
    """Of the turns of each living chat, in each outcome."""
    outcomes = held_turns.outcomes(Portable(**policy).state, op, calls, 0)
    return [
        [turn.standing for chat in each.state.chats for turn in TURNS.of(each.state, chat)]
        for each in outcomes
    ]


def test_a_call_on_a_chat_that_was_never_made_changes_nothing_for_a_held_turn():
    assert standings(held(Delete("b")), Call(Delete("b"), 0, 1)) == [["due"]]


def test_a_clear_may_take_any_part_of_a_held_turn():
    assert standings(held(ClearChat("a")), Call(ClearChat("a"), 0, 1)) == [["optional"]]


def test_a_turn_that_outlives_its_chat_reaches_the_successor_at_most_once():
    meanwhile = Delete("a"), Recreate("b", "a"), Create("c")
    calls = [Call(op, 0, 1) for op in meanwhile]
    assert standings(held(*meanwhile), *calls) == [["optional"]]


def read(story, method, chat=None):
    return answer_beside_turns(story.state, method, chat)


def test_a_transcript_is_judged_on_its_planted_words():
    allowed = read(after_a_turn(), "read", "a")
    asked, reply = Said("user", f"one {ASKED}"), Said("assistant", REPLY)
    assert allows(allowed, [asked, Said("system", "a note"), reply])
    for wrong in ([asked], [reply, asked], [asked, reply, reply], None):
        assert not allows(allowed, wrong)
    assert nearest(allowed, [asked]) == [asked, Said("assistant", f"the reply to one: {REPLY}")]


def test_turns_leave_listings_alone_and_make_other_reads_unknown():
    story = after_a_turn()
    assert read(story, "chats") is None
    for unknown in (read(story, "usage_rows"), read(story, "tail", "a")):
        assert nearest(unknown, 1) is None
        assert isinstance(unknown, Anything) and allows(unknown, 1)
        assert not allows(unknown, Error("died", "", is_fatal=True))


def test_the_total_has_what_was_billed():
    allowed = read(after_a_turn(), "total_usage")
    assert [allows(allowed, tokens(count)) for count in (0, 5, 10)] == [False, True, False]


def test_a_deleted_chats_turn_stays_in_the_spend_that_is_kept():
    allowed = read(after_a_turn(spend_on_delete="kept").do(Delete("a")), "deleted_usage")
    assert allows(allowed, [["monday", "small", tokens(2)], ["friday", "large", tokens(3)]])
    assert not allows(allowed, [["monday", "small", tokens(2)]])
    assert nearest(allowed, None) == [["any day", "any model", tokens(5)]]


def test_a_response_that_broke_off_may_be_billed_or_not():
    broken = evolve(ANSWERED, ending="broken", said=llms_word("one", 0, 1), billed=Tokens(2))
    allowed = read(after_a_turn(broken, ANSWERED), "usage", "a")
    assert [count for count in range(9) if allows(allowed, tokens(count))] == [5, 7]


def test_with_too_much_in_doubt_only_the_bounds_are_checked():
    bill = bills.Bill(tokens(1), doubtful=[Tokens(2**bits) for bits in range(1, 16)])
    counts = 0, 1, 2, 2**16 - 1, 2**16
    assert [count for count in counts if bill.allows(tokens(count))] == [1, 2, 2**16 - 1]


def test_of_two_replies_one_that_later_follows_the_users_text_is_no_summary():
    later = Exchange((PromptMessage("user", f"{ASKED} {REPLY}"),), 0, said=llms_word("one", 0, 1))
    words = dict(words_of("one", Record((ANSWERED, later))))
    assert (words[REPLY].given, words[later.said].given) == (set(), {ASKED, REPLY})


def test_a_word_in_a_calls_id_or_url_was_not_said():
    prompt = (PromptMessage("assistant", f"call_{REPLY} /{REPLY} {ASKED}"),)
    assert Exchange(prompt, 0).said_in_prompt == [ASKED]


def test_each_kind_of_fault_has_a_category_of_its_own():
    faults = [Crash(ONE, kind, 0) for kind in ("kill", "power-loss")]
    faults += [IoError(ONE, "full-disk"), IoError(ONE, "write-lock"), Cancel(ONE), Disconnect(ONE)]
    faults.append(FailedStatement(ONE))
    assert len({fault.category for fault in faults}) == len(faults)


def test_a_turn_is_not_held_through_a_second_name():
    outcomes = step(Portable().state, Recreate("b", "a"))
    state = next(each.state for each in outcomes if "b" in each.state.aliases)
    assert "only a second name" in held(Create("c"), turn=Send("b", "x")).why_not(state)


@pytest.mark.parametrize(
    ("changes", "kind"),
    [({"ending": "broken"}, "fragment"), ({"calls": (ToolCall(ASKED),)}, "remark")],
)
def test_text_that_does_not_end_the_turn_is_no_reply(changes, kind):
    assert dict(words_of("one", Record((evolve(ANSWERED, **changes),))))[REPLY].kind == kind
