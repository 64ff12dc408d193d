"""Each mutant has a committed seed. `sessionspec mutants`, in CI, finds them all by search."""

from pathlib import Path

import pytest

from sessionspec.properties import seeds
from sessionspec.properties.builtin.mutants import MUTANTS
from sessionspec.properties.hunt import hunt
from sessionspec.properties.invariants import INVARIANTS, JUDGING_ORDER
from sessionspec.properties.loading import load_target
from sessionspec.properties.replay import replay
from sessionspec.properties.results import Tally

SEEDS = [seeds.load(path) for path in seeds.find([Path(__file__).with_name("regressions")])]


@pytest.mark.parametrize("name", MUTANTS)
def test_its_seed_breaks_the_invariant_that_names_its_harm(name):
    [seed] = [seed for seed in SEEDS if seed.target == f"mutant:{name}"]
    assert seed.invariant == MUTANTS[name].breaks
    assert replay(seed, load_target(seed.target), Tally()).verdict == "still there"


def test_every_invariant_is_judged_and_catches_some_mutant():
    assert {mutant.breaks for mutant in MUTANTS.values()} == {*INVARIANTS} == {*JUDGING_ORDER}


@pytest.mark.parametrize(
    ("defence", "name", "length"),
    [
        ("the mark", "reuse-newest-id", 3),
        ("removal on delete", "grant-survives-delete", 3),
        ("the incarnation check on read", "grant-read-by-id", 4),
    ],
)
def test_each_defence_against_inheritance_matters_alone(defence, name, length):
    found = hunt(MUTANTS[name], seed=0).violation
    assert (found.invariant, len(found.trace)) == (MUTANTS[name].breaks, length)
