"""The state machines, as ordinary tests of the built-in store."""

import threading
from collections import Counter

import hypothesis
import pytest

from sessionspec.properties import state_machine, verify
from sessionspec.properties.machines.schedule import ROUND
from sessionspec.properties.search.check import check
from sessionspec.properties.search.exhaust import exhaust
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.playing import Player
from sessionspec.properties.search.search import Options
from tests.toys import InMemory

StoreMachine = state_machine("store")


class TestStore(StoreMachine.TestCase):
    settings = hypothesis.settings(StoreMachine.TestCase.settings, max_examples=10)


def test_a_test_case_leaves_no_thread_behind():
    before = set(threading.enumerate())
    case = state_machine("store").TestCase()
    case.settings = hypothesis.settings(case.settings, max_examples=1, stateful_step_count=1)
    assert case.run().wasSuccessful()
    assert not [each for each in set(threading.enumerate()) - before if "_listen" in each.name]


def test_the_plain_machine_has_a_rule_for_each_operation_under_its_name():
    names = {each.name for each in load_target("store").offered}
    assert {
        name for name in names | {"force_aba"} if not getattr(StoreMachine, name, None)
    } == set()


def test_the_plain_machine_has_a_third_of_the_random_histories():
    assert ROUND.count("plain") >= len(ROUND) / 3


@pytest.mark.parametrize(
    ("machine", "claims"),
    [
        ("identity", ["monotone-ids"]),
        ("inheritance", ["no-inheritance", "stale-handles-refused"]),
        ("usage", ["usage-sums-agree", "usage-is-conserved"]),
        ("processes", ["linearizable", "all-or-nothing"]),
    ],
)
def test_a_focused_machine_exercises_its_claims_and_they_hold(machine, claims):
    result = check(load_target("store"), seed=0, examples=5, machine=machine)
    assert result.findings == []
    assert {result.invariants[claim] for claim in claims} == {"held"}


@pytest.mark.parametrize(
    ("machine", "mutant", "invariant", "examples"),
    [
        ("plain", "grant-survives-delete", "nothing-left-behind", 30),
        ("identity", "reset-restarts-ids", "monotone-ids", 30),
        ("inheritance", "grant-read-by-id", "no-inheritance", 60),  # It needs an unusual delete.
        ("usage", "usage-drops-auxiliary", "usage-is-conserved", 30),
    ],
)
def test_a_focused_machine_has_teeth_and_saves_a_seed(
    machine, mutant, invariant, examples, tmp_path
):
    with pytest.raises(AssertionError, match=f"{invariant} is broken"):
        verify(f"mutant:{mutant}", machine=machine, examples=examples, save=tmp_path)
    assert list(tmp_path.glob(f"{invariant}-*.json"))


@pytest.mark.parametrize(("machine", "share"), [("scenarios", 0.01), ("plain", 0.15)])
def test_few_histories_repeat_another(monkeypatch, machine, share):
    """Hypothesis turns rules off at random, and now and then leaves none that draws a value."""
    histories, take = Counter(), Player.take

    def count_and_take(player, run):
        histories[run.trace] += 1
        take(player, run)

    monkeypatch.setattr(Player, "take", count_and_take)
    assert check(load_target(InMemory), seed=0, examples=70, machine=machine).findings == []
    assert histories.total() - len(histories) < histories.total() * share


def test_a_seam_that_does_nothing_is_reported_as_not_reached():
    class Counting(InMemory):
        policy = {"ids": "monotone", "handles": "incarnation"}  # noqa: RUF012
        minted = 0

        def create(self, _):
            self.minted += 1
            return super().create(f"c{self.minted}")

        def forget_ids(self):
            pass

    class Forgetting(Counting):
        policy = {"ids": "monotone"}  # noqa: RUF012

        def forget_ids(self):
            self.minted = max((int(id[1:]) for id in self.held), default=0)

    situation = "an id came back because the store had forgotten its ids"
    assert check(load_target(Counting), seed=0, examples=30).situations[situation] == 0
    assert check(load_target(Forgetting), seed=0, examples=30).situations[situation] > 0


def test_every_short_history_of_a_rewrite_across_a_restore_holds():
    only = ["create", "backup", "append", "snapshot", "restore", "rewrite"]
    result = exhaust(load_target("store"), 3, Options(), only)
    assert (result.depth, result.findings) == (3, [])
