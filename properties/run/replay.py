"""Plays a given history: a regression seed, or one that a search has found."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from attrs import evolve, frozen

from sessionspec.model.faults import Cancel, Disconnect, Fault, IoError
from sessionspec.model.operations import Birth, Op, parts
from sessionspec.model.races import Race
from sessionspec.model.state import State

from ..history.differences import kind_of_difference
from ..history.seeds import Seed
from ..history.violation import Violation
from ..targets.supervisor import Supervisor
from ..targets.target import in_words
from .injection import AFTERWARDS
from .runner import Run
from .tally import Tally

MAX_POINTS = 200  # Of one fault or race, that a replay tries.


def play(
    supervisor: Supervisor, trace: Sequence[Op], journal: str, expected: Violation | None = None
) -> list[Violation]:
    with Run.of(supervisor, trace, journal) as run:
        if expected:
            run.driver.expect(expected)
        run.play(trace)
        return run.violations


def watched(trace: Sequence[Op]) -> tuple[Op, ...]:
    """With a look after every step."""
    return tuple(evolve(op, look=True) for op in trace)


def count_points(
    supervisor: Supervisor, trace: Sequence[Op], journal: str, position: int, met: int
) -> int:
    """How many points the fault or race at `position` has, of which one run has `met` so many."""
    op = trace[position]
    if not (met and isinstance(op, IoError | Cancel | Disconnect) and op.at is not None):
        return met
    # These end their operation early. Only a run that they spare meets all its points.
    spared = (*trace[:position], evolve(op, at=AFTERWARDS))
    with Run.of(supervisor, spared, journal, quick_looks=True) as run:
        run.play(spared)
    return max(met, run.points[position])


def at_other_points(
    trace: Sequence[Op], position: int, points: int, most: int
) -> Iterator[tuple[Op, ...]]:
    """The history with its fault, or its held lane, at each other point, or at `most` of them."""
    op: Any = trace[position]
    if not isinstance(trace[position], Fault | Race) or op.at is None:
        return
    spread = sorted({n * points // most for n in range(most)}) if points > most else range(points)
    for at in spread:
        if at != op.at:
            yield (*trace[:position], evolve(op, at=at), *trace[position + 1 :])


@frozen
class Replay:
    seed: Seed
    violations: list[Violation]
    notes: list[str]
    obstacle: str = ""  # Why the seed cannot be run on this target.

    @property
    def same(self) -> Violation | None:
        """The seed's own failure, if it is still there."""
        return next((found for found in self.violations if _is_the_seeds(found, self.seed)), None)

    @property
    def verdict(self) -> str:
        if self.violations:
            return "still there" if self.same else "fails in another way"
        return "cannot be run" if self.obstacle else "fixed"


def _is_the_seeds(found: Violation, seed: Seed) -> bool:
    """By as much as the seed says of its failure."""
    if not seed.subject:
        return found.invariant == seed.invariant
    subject = seed.subject.partition(" after ")[0]
    if found.invariant != seed.invariant:
        is_same_question = (found.subject, found.question) == (subject, seed.question)
        return is_same_question and _is_alike(found, seed)
    if found.invariant in ("all-or-nothing", "linearizable"):
        return True  # At another point, it shows in another way.
    return found.subject == subject and _is_alike(found, seed)


def _is_alike(found: Violation, seed: Seed) -> bool:
    difference = seed.difference
    # The first release saved only the two values: long ones cut short, and two sums in any order.
    if not difference and seed.invariant != "usage-sums-agree":
        with suppress(ValueError):
            difference = kind_of_difference(json.loads(seed.expected), json.loads(seed.seen))
    is_a_message = " raises " in found.subject or found.subject in ("id", "ranking")
    return not difference or is_a_message or found.difference == difference


def replay(seed: Seed, supervisor: Supervisor, tally: Tally) -> Replay:
    """A fault's point counts the store's own I/O, which may have changed. So if the seed does not
    fail at its own, it is tried at the others."""
    target = supervisor.target
    invariant = target.invariants[seed.invariant]
    if needs := invariant.lacking(target.capabilities):
        return Replay(seed, [], [], f"{invariant.name} needs {in_words(needs)}")
    for op in seed.operations:
        if need := target.lacking(op):
            return Replay(seed, [], [], f"{op.name} needs {in_words([need])}")
    tally.examples += 1
    first, met = _replay(seed, seed.operations, supervisor, tally, for_real=True)
    if first.same or first.obstacle:
        return first
    for trace in _at_every_point(seed, supervisor, met):
        if _replay(seed, trace, supervisor, Tally(), for_real=False)[0].violations:
            again = _replay(seed, trace, supervisor, tally, for_real=True)[0]
            if again.same:
                return again
            first = first if first.violations else again
    return first


def _at_every_point(
    seed: Seed, supervisor: Supervisor, met: dict[int, int]
) -> Iterator[tuple[Op, ...]]:
    for position, count in met.items():
        points = count_points(supervisor, seed.operations, seed.journal, position, count)
        yield from at_other_points(seed.operations, position, points, MAX_POINTS)


def _replay(
    seed: Seed, trace: Sequence[Op], supervisor: Supervisor, tally: Tally, for_real: bool
) -> tuple[Replay, dict[int, int]]:
    obstacle = ""
    with Run.of(supervisor, trace, seed.journal) as run:
        run.driver.reads_at_once, run.crashes_for_real = 1, for_real
        for number, op in enumerate(trace, 1):
            if run.is_over:
                break
            if _needs_a_chat_that_was_not_made(op, run.states):
                run.finish()
                break
            if reason := run.obstacle(op):
                obstacle = f"at operation {number}, {reason}"
                break
            run.apply(op)
        else:
            run.finish()
    tally.add(run.tally)
    if run.tally.undecided and not run.violations:
        obstacle = "the history reached a point past which nothing could be decided"
    return Replay(seed, run.violations, run.judge.notes, obstacle), dict(run.points)


def _needs_a_chat_that_was_not_made(op: Op, states: Sequence[State]) -> bool:
    """A store may be fixed by refusing an odd id. The rest of the history then cannot happen."""
    named = {name for part in parts(op) for name in part.chats_named()}
    made_by_it = {part.chat for part in parts(op) if isinstance(part, Birth)}
    return any(not state.knows(name) for state in states for name in named - made_by_it)
