"""What the model allows of items, resent messages, times, zones and other configs."""

import pytest
from attrs import evolve

from sessionspec.model.faults import Crash
from sessionspec.model.features import items, message_ids, other_configs
from sessionspec.model.features.items import AppendItems
from sessionspec.model.features.message_ids import Resend
from sessionspec.model.features.other_configs import UnderOtherConfig
from sessionspec.model.features.selection import Select
from sessionspec.model.features.times import AppendAt, Instant
from sessionspec.model.features.zones import SetZone
from sessionspec.model.lifecycle import PREVIOUS_RELEASE, Create, Delete
from sessionspec.model.policy import Policy
from sessionspec.model.races import Race
from sessionspec.model.state import METHODS, Message, State
from sessionspec.model.step import step
from sessionspec.model.transcript import LISTS_REFUSALS, Append, Rewind

ONE, TWO = '{"n": 1}', '{"n": 2}'
SAY = Append("a", (Message("hello"),))


def after(*history, **policy):
    state = METHODS.set(State(Policy(**policy)), frozenset(["create", "append", "rewind"]))
    state = other_configs.OTHER_CONFIGS.set(state, ("other",))
    for op in history:
        state = step(state, op)[0].state
    return state


@pytest.mark.parametrize(("batch", "kept"), [("prefix", [2, 0, 1]), ("atomic", [2, 0])])
def test_a_store_that_lists_its_refusals_may_turn_items_down(batch, kept):
    state = LISTS_REFUSALS.set(after(Create("a"), batch=batch), True)
    outcomes = AppendItems("a", (ONE, TWO)).apply(state)
    states = [getattr(each, "state", each) for each in outcomes]
    assert [len(items.read_items(each, "a")) for each in states] == kept


def test_items_are_json_and_may_be_stored_one_at_a_time():
    both = AppendItems("a", (ONE, TWO))
    assert both.pieces() == (AppendItems("a", (ONE,)), AppendItems("a", (TWO,)))
    assert both.why_malformed() is None
    assert "must be JSON" in AppendItems("a", ("{",)).why_malformed()


def test_a_chat_with_items_has_each_once_and_nothing_else():
    first = AppendItems("a", (ONE,))
    with_one = after(Create("a"), first)
    assert "retry" in first.why_not(with_one)
    assert "no other write" in first.why_not(after(Create("a"), SAY))
    assert first.why_not(after(Create("a"), SAY, Delete("a"))) is None  # It is a late write.
    assert "has items" in items.why_not_beside_items(with_one, SAY)
    assert items.has_nothing_else(with_one, "a chat that was never born")


def test_a_resend_may_be_stored_in_pieces_and_takes_part_in_no_race():
    x, y = Message("x"), Message("y")
    resend = Resend("a", 1, (x, y))
    assert resend.pieces() == (Resend("a", 1, (x,)), Append("a", (y,)))
    assert Resend("a", 1, (x,)).pieces() == (Resend("a", 1, (x,)),)
    race = Race(((resend,), (SAY,)), "threads")
    assert "rival" in message_ids.why_not_in_a_race(after(Create("a"), SAY), race)


def test_another_config_may_read_any_list():
    anything = other_configs.AnyMessages()
    assert (anything.nearest(["x"]), anything.nearest(None)) == (["x"], [])


@pytest.mark.parametrize(
    ("history", "op", "reason"),
    [
        ([Create("a")], UnderOtherConfig("a", "append", other=1), "no such other config"),
        ([Create("a")], UnderOtherConfig("a", "purge"), "has no purge()"),
        ([Create("a"), Delete("a")], UnderOtherConfig("a", "append"), "only a living chat"),
        ([Create("a", owner="alice")], UnderOtherConfig("a", "create"), "cannot ask for"),
        ([Create("a"), Select("a", "x")], UnderOtherConfig("a", "rewind"), "cannot say"),
    ],
)
def test_what_another_config_is_not_asked(history, op, reason):
    assert reason in op.why_not(after(*history))


def test_nothing_is_claimed_of_a_fault_or_a_rewind_beside_another_config():
    other = UnderOtherConfig("a", "append")
    state, why_not = after(Create("a"), other), other_configs.why_not_beside_another_config
    assert "cannot be struck" in why_not(state, Crash(other, "kill", 0))
    assert "cannot read whole" in why_not(state, Rewind("a"))


def test_a_time_must_be_a_date_and_is_shown_even_if_it_is_none():
    assert "a time is like" in AppendAt("a", "x", "1990-13-01T00:00:00Z").why_malformed()
    assert str(Instant(0)) == "1970-01-01T00:00:00Z"
    assert str(Instant(1e18)) == "1e+18 seconds after 1970"


def test_an_older_build_gets_no_zone():
    state = evolve(after(), older_writer=PREVIOUS_RELEASE)
    assert SetZone("Asia/Kolkata").why_not(state) == "an older build stays in UTC"
