"""The state machines, as ordinary tests of the built-in store."""

from pathlib import Path

import pytest

from sessionspec.properties import regressions, verify
from sessionspec.properties.check import check
from sessionspec.properties.loading import load_target

REGRESSIONS = Path(__file__).with_name("regressions")

test_regression = regressions(REGRESSIONS, "store")


@pytest.mark.parametrize(
    ("machine", "claims"),
    [
        ("identity", ["monotone-ids"]),
        ("inheritance", ["no-inheritance", "stale-handles-refused"]),
        ("usage", ["usage-sums-agree", "usage-is-conserved"]),
    ],
)
def test_a_focused_machine_exercises_its_claims_and_they_hold(machine, claims):
    result = check(load_target("store"), seed=0, examples=15, machine=machine, save=REGRESSIONS)
    assert result.findings == []
    assert {result.invariants[claim] for claim in claims} == {"held"}


def test_every_invariant_is_exercised_and_holds():
    result = check(load_target("store"), seed=0, examples=40, save=REGRESSIONS)
    assert result.findings == []
    assert set(result.invariants.values()) == {"held"}


@pytest.mark.parametrize(
    ("machine", "mutant", "invariant"),
    [
        ("identity", "reset-restarts-ids", "monotone-ids"),
        ("inheritance", "grant-read-by-id", "no-inheritance"),
        ("usage", "usage-drops-auxiliary", "usage-is-conserved"),
    ],
)
def test_a_focused_machine_has_teeth_and_saves_a_seed(machine, mutant, invariant, tmp_path):
    with pytest.raises(AssertionError, match=f"{invariant} is broken"):
        verify(f"mutant:{mutant}", machine=machine, examples=25, save=tmp_path)
    assert list(tmp_path.glob(f"{invariant}-*.json"))
