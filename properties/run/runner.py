"""Plays a history on a store and on the model. Each step is executed, observed, and then checked.

The runner holds every state that the store may be in. Each result and each read narrows them.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Self

from attrs import evolve

from sessionspec.model.answers import Error
from sessionspec.model.lifecycle import PREVIOUS_RELEASE
from sessionspec.model.operations import Op, parts
from sessionspec.model.state import State

from ..history.signature import Signature
from ..history.violation import Violation
from ..observe.step import Failure, Observation, Step
from ..targets.supervisor import Supervisor
from . import reads, restarts, reuse
from .check import failures_of, violation_of
from .driver import Driver
from .execute import execute, is_upgrade, why_not_execute
from .execution import Execution
from .observer import Observer
from .options import RunOptions

MAX_STATES = 16  # With more that no read can tell apart, a history ends undecided.
# An adapter that lists no refusals may refuse with any exception, but these are seldom meant.
TYPOS = ("NameError", "UnboundLocalError", "AttributeError", "ImportError", "ModuleNotFoundError")


class Run:
    """One history, on a fresh store in a scratch folder."""

    def __init__(self, supervisor: Supervisor, options: RunOptions) -> None:
        self.target, self.driver = supervisor.target, Driver(supervisor, options)
        start = self.target.empty_state(self.driver.config)
        if options.starts_on_old_build:
            start = evolve(start, older_writer=PREVIOUS_RELEASE)
        self.states = [start]
        self.steps: list[Step] = []  # Each under the outcome that best explains it.
        self.violations: list[Violation] = []
        self.is_over = self.is_undecided = False
        self._has_reused_a_server = self.driver.reused is not None
        self._observer = Observer(self.driver)
        self._diverged: set[str] = set()  # Features of which the model no longer knows the state.
        self._latest: list[Step] = []  # The latest step, under each outcome that still fits.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        is_clear = False
        try:
            if self.driver.may_reuse and not (error or self.violations or self.is_over):
                is_clear = len(self.states) == 1 and reuse.clear_away(self.driver, self.state)
        finally:
            self.driver.end(is_clear)
        if error is None and not self.is_over:
            self._compare_without_restarts()
        if self._has_reused_a_server and self.violations:
            suspected, self.violations = self.violations, []
            if error is None:
                self._confirm(suspected)

    @property
    def state(self) -> State:
        return self.states[0]

    @property
    def trace(self) -> tuple[Op, ...]:
        return tuple(step.op for step in self.steps)

    def obstacle(self, op: Op) -> str | None:
        return why_not_execute(self.driver, op, self.states)

    def allows(self, op: Op) -> bool:
        features = {self.target.operations[part.name].feature for part in parts(op)}
        return not (self.is_over or features & self._diverged or self.obstacle(op))

    def play(self, trace: Iterable[Op]) -> None:
        """Apply those of the operations that still mean something, and then finish."""
        for op in trace:
            if self.allows(op):
                self.apply(op)
        self.finish()

    def apply(self, op: Op) -> None:
        if is_upgrade(op):
            self._leave_old_build()
        if self.is_over:
            return
        self._latest = []
        self._observer.prepare(op, self.state)
        fresh_starts = self.driver.fresh_starts
        execution = execute(self.driver, op, self.states)
        if execution.is_undecided:
            self._give_up()
            return
        is_new_process = self.driver.fresh_starts > fresh_starts
        steps = list(self._under_each_outcome(op, execution, is_new_process))
        steps = [each for each in steps if each.has_right_result] or steps[:1]
        if _can_be_read(steps[0]):
            is_in_doubt = len(_states_after(steps)) > len(self.states)
            steps = self._observer.after_step(steps, is_in_doubt)
        self._check(steps, self.steps)
        self._warn_of_a_typo(steps[0])

    def finish(self) -> None:
        """The latest step is checked again, with everything read."""
        if self._latest and not self.is_over and _can_be_read(self._latest[0]):
            self._check(self._observer.at_the_end(self._latest), self.steps[:-1])
        self._latest = []

    def _confirm(self, suspected: list[Violation]) -> None:
        """What earlier histories left on a server may be the cause, so a fresh one decides."""
        supervisor = self.driver.supervisor
        options = evolve(self.driver.options, needs_a_fresh_store=True)
        with Run(supervisor, options) as fresh:
            fresh.play(self.trace)
        self.steps, self.violations = fresh.steps, fresh.violations
        self.is_undecided = fresh.is_undecided or not fresh.violations
        if not fresh.violations:
            supervisor.reuse.unconfirmed += 1
            supervisor.warnings["reuse"] = (
                f"{suspected[0].invariant} was broken on a server that other histories had used,"
                " and not on a fresh one: the store may keep something of a deleted chat,"
                " or fail only at times"
            )

    def _compare_without_restarts(self) -> None:
        """It needs a second store, and so waits until this one has ended."""
        if not (steps := restarts.to_compare(self.steps)):
            return
        options = evolve(self.driver.options, only_features=frozenset(["transcript"]))
        with Run(self.driver.supervisor, options) as other:
            other.play(restarts.left_out(steps))
        self._has_reused_a_server |= other._has_reused_a_server
        for number, step in restarts.with_counterparts(steps, other.steps):
            self.steps[number] = step
            for signature, failure in failures_of(step, self.target).items():
                if self._is_new(signature):
                    so_far = self.steps[: number + 1]
                    self.violations.append(violation_of(signature, failure, so_far, self.target))

    def _leave_old_build(self) -> None:
        """Only what the old build has kept whole can be asked of the new."""
        self.finish()
        if not self.is_over and self.driver.hand_over(self.state.clock):
            self._give_up()

    def _give_up(self) -> None:
        self.is_over = self.is_undecided = True

    def _under_each_outcome(
        self, op: Op, execution: Execution, is_new_process: bool
    ) -> Iterator[Step]:
        previous = self.steps[-1] if self.steps else None
        for before, outcomes in execution.allowed:
            for outcome in outcomes:
                yield Step(
                    op,
                    before,
                    outcome,
                    execution.result,
                    tuple(outcomes),
                    partial(reads.expected, self.driver.target),
                    earlier=previous.observation if previous else Observation(),
                    previous=previous.op if previous else None,
                    has_opened=execution.has_opened,
                    is_new_process=is_new_process,
                    handles_had_text=self.driver.handles_had_text,
                    fault=execution.fault,
                    race=execution.race,
                    evidence=execution.evidence,
                    config=self.driver.config,
                    preceding=previous,
                )

    def _check(self, steps: list[Step], earlier: list[Step]) -> None:
        """Keep the outcomes that break the least. A step fails only if it fits none."""
        checked = [(each, failures_of(each, self.target)) for each in steps]
        best, failures = min(checked, key=lambda pair: len(pair[1]))
        if failures and self.driver.is_on_old_build:
            self._give_up()
            return
        self.steps = [*earlier, best]
        self._latest = [each for each, found in checked if len(found) == len(failures)]
        self.states = _states_after(self._latest)
        for signature, failure in failures.items():
            self._record(signature, failure)
        if len(self.states) > MAX_STATES:
            self._give_up()

    def _record(self, signature: Signature, failure: Failure) -> None:
        """The history goes on, to what may lie behind, wherever the model can still follow it."""
        if self._is_new(signature):
            violation = violation_of(signature, failure, self.steps, self.target)
            # The last words of a program that has died stand as its stack.
            log = tuple(line for line in self.driver.log() if line not in violation.stack)
            self.violations.append(evolve(violation, log=log))
        is_fatal = isinstance(failure.seen, Error) and failure.seen.is_fatal
        reading = self.target.readings[failure.read.method] if failure.read else None
        if reading is None or reading.feature == "transcript" or is_fatal:
            self.is_over |= not failure.is_harmless
        elif reading.derived_from:
            self._observer.muted.add(reading.method)
        else:
            self._diverged.add(reading.feature)
            readings = self.target.readings.values()
            self._observer.muted |= {r.method for r in readings if r.feature == reading.feature}
        self._observer.muted |= {
            each.method
            for each in self.target.readings.values()
            if each.derived_from in self._observer.muted
        }

    def _is_new(self, signature: Signature) -> bool:
        return not any(_shows_again(signature, each.signature) for each in self.violations)

    def _warn_of_a_typo(self, step: Step) -> None:
        if step.is_refused and isinstance(error := step.result, Error) and error.kind in TYPOS:
            where = error.stack[-1] if error.stack else "the adapter"
            warning = f"{step.op.name} was taken as refused, but it raised {error}: {where}"
            self.driver.supervisor.warnings[where] = warning


def _shows_again(later: Signature, first: Signature) -> bool:
    """What was left in the storage is still there at a later step, whatever strikes that one."""
    return evolve(later, under=first.under, during=first.during) == first


def _can_be_read(step: Step) -> bool:
    has_no_order = step.race is not None and step.race.has_serial_order is False
    return step.has_right_result and step.after.is_open and not has_no_order


def _states_after(steps: Iterable[Step]) -> list[State]:
    states: list[State] = []
    for step in steps:
        if step.after not in states:
            states.append(step.after)
    return states
