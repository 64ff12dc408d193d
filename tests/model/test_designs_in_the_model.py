"""What the model allows of stores that defer a delete, save on close, or revive a chat."""

import pytest
from attrs import evolve

from sessionspec.model.answers import GONE, ID_TAKEN
from sessionspec.model.features.selection import Select
from sessionspec.model.lifecycle import (
    Create,
    Delete,
    Purge,
    Recreate,
    Reopen,
    Restart,
    finishing_deletes,
)
from sessionspec.model.step import step, why_not
from sessionspec.model.transcript import EMPTY_BATCH, LISTS_REFUSALS
from tests.model.story import Portable, say

DEFERRED, ON_CLOSE = {"deletion": "deferred"}, {"durability": "close"}
SHARED = {"sharing": frozenset(["connections"])}


@pytest.mark.parametrize(
    ("policy", "of_no_use", "finishing"),
    [
        (DEFERRED, [Reopen()], [Purge()]),
        (ON_CLOSE, [Purge()], [Reopen()]),
        (ON_CLOSE | SHARED, [Reopen()], [Restart()]),
        (DEFERRED | ON_CLOSE, [Reopen()], [Purge(), Reopen()]),
    ],
)
def test_a_delete_waits_for_just_what_the_policy_says(policy, of_no_use, finishing):
    s = Portable(Delete("a"), *of_no_use, **policy)
    assert finishing_deletes(s.state.policy) == finishing
    for op in finishing:
        assert s.state.deletes_await
        s.do(op)
    assert not s.state.deletes_await


def test_only_an_open_store_is_restarted():
    s = Portable()
    assert why_not(s.state, Restart()) is None
    assert why_not(evolve(s.state, is_open=False), Restart())


def test_by_default_a_delete_waits_for_nothing():
    assert not Portable(Delete("a")).state.deletes_await


def test_a_tombstone_may_keep_its_own_id_taken_until_the_purge():
    s = Portable(Delete("a"), **DEFERRED)
    assert s.results(Recreate("b", "a")) == [None, ID_TAKEN]
    assert s.results(Create("b")) == [None]
    assert s.do(Purge()).results(Recreate("b", "a")) == [None]


def test_a_late_title_comes_to_nothing_even_where_a_late_message_starts_the_chat_again():
    s = Portable(Delete("a"), late_write="afresh")
    assert s.why_not(Select("a", "late")) is None
    assert s.idle_results(Select("a", "late")) == {GONE, None}


def test_a_late_title_may_start_an_empty_chat_if_the_policy_says_so():
    s = Portable(say("a", "old"), Delete("a"), late_metadata="afresh")
    revived = step(s.state, Select("a", "late"))[-1]
    s.state = revived.state
    assert (s.texts("a"), s.read("selection", "a")) == ([], "late")
    assert "late_metadata" in revived.waiver


def test_an_empty_batch_is_refused_only_by_a_store_that_lists_its_refusals():
    s = Portable()
    s.state = LISTS_REFUSALS.set(s.state, False)
    assert s.results(say("a")) == [None]
    s.state = LISTS_REFUSALS.set(s.state, True)
    assert s.results(say("a")) == [None, EMPTY_BATCH]
    assert s.results(say("a", "x")) == [None]
