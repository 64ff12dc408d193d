"""Each mutant has a committed seed. `.ci/run long` finds them all by search."""

from pathlib import Path

import pytest

from sessionspec.model.builtin.older_build import OldCreate
from sessionspec.model.lifecycle import Create
from sessionspec.properties import regressions
from sessionspec.properties.builtin.mutants import MUTANTS
from sessionspec.properties.history import seeds
from sessionspec.properties.run.replay import replay
from sessionspec.properties.run.tally import Tally
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.mutation_score import catch
from sessionspec.properties.targets.supervisor import Supervisor
from tests.toys import play

REGRESSIONS = Path(__file__).parents[1] / "regressions"

test_regression = regressions(REGRESSIONS, "store")


@pytest.mark.parametrize("name", MUTANTS)
def test_its_seed_breaks_the_invariant_that_names_its_harm(name):
    target = load_target(f"mutant:{name}")
    paths = [path for path in seeds.find([REGRESSIONS]) if seeds.target_of(path) == target.name]
    its_seeds = [seeds.load(path, target.kinds, target.invariants) for path in paths]
    assert MUTANTS[name].breaks in [seed.invariant for seed in its_seeds]
    with Supervisor(target) as supervisor:
        assert {replay(seed, supervisor, Tally()).verdict for seed in its_seeds} == {"still there"}


def test_every_invariant_that_applies_catches_some_mutant():
    applying = {each.name for each in load_target("store").applying}
    assert {mutant.breaks for mutant in MUTANTS.values()} == applying


@pytest.mark.parametrize(
    ("defence", "name", "length"),
    [
        ("the mark", "reuse-newest-id", 3),
        ("removal on delete", "grant-survives-delete", 3),
        ("the incarnation check on read", "grant-read-by-id", 4),
    ],
)
def test_each_defence_against_inheritance_matters_alone(defence, name, length):
    found = catch(MUTANTS[name], seed=0).violation
    assert (found.invariant, len(found.trace)) == (MUTANTS[name].breaks, length)


def test_inheritance_after_an_unusual_death_is_not_left_to_chance():
    found = catch(MUTANTS["grant-by-timestamp"], seed=7, examples=1).violation
    assert found.invariant == "no-inheritance"


def test_a_create_that_raises_has_no_id_to_be_blamed_for():
    [found] = play("mutant:mark-is-a-ceiling", [Create("a"), OldCreate("b"), Create("c")])
    assert (found.invariant, found.subject) == ("matches-model", "create")
