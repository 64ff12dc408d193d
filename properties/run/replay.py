"""Plays a given history: a regression seed, or one that a search has found."""

from collections.abc import Iterator, Sequence
from typing import Any

from attrs import evolve, frozen

from sessionspec.model.faults import AFTERWARDS, Crash, FailedStatement, Fault
from sessionspec.model.operations import Birth, Op, parts
from sessionspec.model.races import UNHELD, Race
from sessionspec.model.state import State

from ..faults import syscalls
from ..history.edits import Trace, has_a_free_race, replaced
from ..history.seeds import Seed
from ..history.violation import Violation
from ..observe.step import Step
from ..targets.supervisor import Supervisor
from ..targets.target import Target, in_words
from .blame import blame
from .execute import is_upgrade
from .faults import is_a_lock, needs_tracing
from .options import RunOptions
from .runner import Run
from .tally import Tally

MAX_POINTS = 200  # Of one fault or race, that a replay tries.

Passed = set[tuple[Trace, RunOptions]]


def fit_for(trace: Sequence[Op], target: Target, options: RunOptions) -> RunOptions:
    """With what this history needs of its process."""
    return evolve(
        options,
        is_traced=any(needs_tracing(op, target) for op in trace),
        starts_on_old_build=target.old is not None and any(map(is_upgrade, trace)),
    )


def narrowed(options: RunOptions, violation: Violation, target: Target) -> RunOptions:
    """Reads are most of what a replay costs. These options make only those of the transcript, of
    the wrong read's feature, and of the one that it is derived from."""
    wrong = target.readings[violation.read[0]] if violation.read else None
    source = target.readings.get(wrong.derived_from or "") if wrong else None
    features = ["transcript", *(each.feature for each in (wrong, source) if each)]
    return evolve(options, only_features=frozenset(features))


def play(supervisor: Supervisor, trace: Sequence[Op], options: RunOptions) -> Run:
    with Run(supervisor, fit_for(trace, supervisor.target, options)) as run:
        run.play(trace)
    return run


class Replays:
    """Plays each history once. One with a free race gets `tries` in which to fail.

    `passed` may be shared with other replays on the same target. It has the histories, with their
    options, that are known to break nothing.
    """

    def __init__(
        self,
        supervisor: Supervisor,
        options: RunOptions,
        tries: int = 1,
        passed: Passed | None = None,
    ) -> None:
        self.supervisor, self.options, self.tries = supervisor, options, tries
        self.played: dict[tuple[Trace, str], list[Violation]] = {}
        self._passed = set() if passed is None else passed

    def play(self, trace: Trace, config: str) -> list[Violation]:
        if (trace, config) not in self.played:
            self.played[trace, config] = self._violations(
                trace, evolve(self.options, config=config)
            )
        return self.played[trace, config]

    def _violations(self, trace: Trace, options: RunOptions) -> list[Violation]:
        if has_a_free_race(trace):
            runs = (play(self.supervisor, trace, options) for _ in range(self.tries))
            return next(filter(None, (run.violations for run in runs)), [])
        if (trace, options) in self._passed:
            return []
        if not (violations := play(self.supervisor, trace, options).violations):
            self._passed.add((trace, options))
        return violations

    def blame(self, violation: Violation) -> Violation:
        return blame(violation, lambda trace: self.play(trace, violation.config))

    def showing(self, violation: Violation, trace: Trace) -> Violation | None:
        """A failure of that signature, if this history has one."""
        found = self.play(trace, violation.config)
        return next((each for each in found if each.signature == violation.signature), None)


def at_other_points(supervisor: Supervisor, run: Run, most: int) -> Iterator[Trace]:
    """The history with each fault, or held lane, at each other point, or at `most` of them.

    Before those, a thread is held where its writes begin, at up to twice as many.
    """
    for position, step in enumerate(run.steps):
        op: Any = step.op
        if not (isinstance(step.op, Fault | Race) and op.at is not None):
            continue
        plain = evolve(op, at_call=False) if isinstance(op, Race) else op
        steps = step, *_undisturbed(supervisor, run, position, plain)
        records = [record for each in steps if (record := each.race or each.fault)]
        points = max((record.points for record in records), default=0)
        writes = steps[-1].race.writes if steps[-1].race else ()
        others = [evolve(op, at=at, at_call=True) for at in _spread(writes, 2 * most)]
        others += [evolve(plain, at=at) for at in _spread(range(points), most)]
        for each in dict.fromkeys(others):
            if each != op:
                yield replaced(run.trace, position, each)


def _undisturbed(supervisor: Supervisor, run: Run, position: int, op: Any) -> list[Step]:
    """`op` in place of that step, with nothing coming between, if it may then have other points.

    An error ends its operation early, a held lane finds that its rival has done some of its work,
    and a thread that is held at a call counts no lines. A crash lets the operation run on, and a
    lock has no points.
    """
    step = run.steps[position]
    was_held = step.race is not None and (op.at < step.race.points or op != step.op)
    was_cut_short = step.is_struck and not (isinstance(op, Crash) or is_a_lock(op))
    if not (was_held or was_cut_short):
        return []
    spared = evolve(op, at=UNHELD if was_held else AFTERWARDS)
    return play(supervisor, (*run.trace[:position], spared), run.driver.options).steps[position:]


def _spread(points: Sequence[int], most: int) -> Sequence[int]:
    if len(points) <= most:
        return points
    return [points[number * len(points) // most] for number in range(most)]


@frozen
class Replay:
    seed: Seed
    violations: list[Violation]
    notes: list[str]
    obstacle: str = ""  # Why the seed cannot be run on this target.

    @property
    def same(self) -> Violation | None:
        """The seed's own failure, if it is still there."""
        found = [each for each in self.violations if self.seed.is_shown_by(each)]
        return min(found, key=lambda each: each.invariant != self.seed.invariant, default=None)

    @property
    def verdict(self) -> str:
        if self.violations:
            return "still there" if self.same else "fails in another way"
        if self.obstacle:
            return "cannot be run"
        return "fixed" if self.seed.has_failed else "passes"


def replay(seed: Seed, supervisor: Supervisor, tally: Tally) -> Replay:
    """A fault's point counts the store's own I/O, which may have changed. So if the seed does not
    fail at its own, it is tried at the others."""
    if reason := _why_not_on(supervisor.target, seed):
        return Replay(seed, [], [], reason)
    tally.examples += 1
    first, run = _replay(seed, seed.operations, supervisor, tally)
    if first.same or first.obstacle:
        return first
    for trace in at_other_points(supervisor, run, MAX_POINTS):
        if play(supervisor, trace, RunOptions(config=seed.config)).violations:
            again, _ = _replay(seed, trace, supervisor, tally)
            if again.same:
                return again
            first = first if first.violations else again
    return evolve(first, obstacle=_why_unproven(run))


def _why_unproven(run: Run) -> str:
    """A fault that is aimed by the clock, or that misses the store's writes, can show that a bug
    is there. It cannot show that it has gone."""
    for step in run.steps:
        if isinstance(step.op, FailedStatement) and step.op.at < AFTERWARDS and not step.is_struck:
            return "no statement could be made to fail: the `database` was locked, or had no table"
    is_aimed = any(isinstance(op, Crash) and op.at < AFTERWARDS for op in run.trace)
    if is_aimed and not run.target.can("disk-errors"):
        return f"its crash cannot be aimed at a system call here: {syscalls.unavailable()}"
    return next((step.fault.unseen for step in run.steps if step.fault and step.fault.unseen), "")


def _why_not_on(target: Target, seed: Seed) -> str | None:
    if seed.target == target.name and seed.config not in (None, "default", *target.configs):
        return f"it has no config {seed.config!r}"
    if needs := target.invariants[seed.invariant].lacking(target.capabilities):
        return f"{seed.invariant} needs {in_words(needs)}"
    for op in seed.operations:
        if need := target.lacking(op):
            return f"{op.name} needs {in_words([need])}"
    return None


def _replay(
    seed: Seed, trace: Sequence[Op], supervisor: Supervisor, tally: Tally
) -> tuple[Replay, Run]:
    options = RunOptions(
        config=seed.config, reads_singly=True, crashes_for_real=True, needs_a_fresh_store=True
    )
    obstacle = ""
    with Run(supervisor, fit_for(trace, supervisor.target, options)) as run:
        for number, op in enumerate(trace, 1):
            if run.is_over or _needs_a_chat_that_was_not_made(op, run.states):
                break
            if reason := run.obstacle(op):
                obstacle = f"at operation {number}, {reason}"
                break
            run.apply(op)
        if not obstacle:
            run.finish()
    tally.count(run)
    if run.is_undecided and not run.violations:
        obstacle = "the history reached a point past which nothing could be decided"
    violations = [*map(Replays(supervisor, run.driver.options).blame, run.violations)]
    return Replay(seed, violations, [step.note for step in run.steps], obstacle), run


def _needs_a_chat_that_was_not_made(op: Op, states: Sequence[State]) -> bool:
    """A store may be fixed by refusing an odd id. The rest of the history then cannot happen."""
    named = {name for part in parts(op) for name in part.chats_named()}
    made_by_it = {part.chat for part in parts(op) if isinstance(part, Birth)}
    return any(not state.knows(name) for state in states for name in named - made_by_it)
