"""Runs the machines under Hypothesis, going on past each violation to find the next."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import hypothesis
from hypothesis.database import ExampleDatabase
from hypothesis.stateful import run_state_machine_as_test

from sessionspec.model import operations as ops

from . import scratch
from .errors import CannotRun
from .machines import MACHINES, SessionMachine
from .results import Tally
from .runner import Run, Violation
from .shrinking import blame, shrink
from .target import Target

RULES_PER_EXAMPLE = 3
MAX_VIOLATIONS = 25
# One round of batches: a machine, and its share of the examples.
ROUND = (("everything", 88), ("inheritance", 5), ("usage", 4), ("identity", 3))


class NewViolation(Exception):
    """Ends a batch, and has Hypothesis keep the example in its database."""


class Halt(BaseException):
    """Leaves Hypothesis at once, with no attempt to reproduce anything."""


class Search:
    def __init__(self, target: Target, seed: int, rules: int = RULES_PER_EXAMPLE) -> None:
        self.target, self.seed, self.rules = target, seed, rules
        self.tally = Tally()
        self.violations: list[Violation] = []
        self.seen: set[tuple[str, str]] = set()  # The keys of violations not to report again.
        self.first_failure: tuple[int, float] | None = None  # Steps, and time.process_time.
        self.database: ExampleDatabase | None = None
        self.deadline = float("inf")  # By time.monotonic.
        self.max_violations = MAX_VIOLATIONS
        self.wanted: str | None = None  # Stop once this invariant is broken.
        self.on_example: Callable[[], object] = lambda: None
        self.on_found: Callable[[Violation], object] = lambda _: None
        self.on_shrunk: Callable[[Violation, Violation | None], object] = lambda *_: None
        self._batches = self._goal = 0
        self._halted = False
        self._glancing = bool(target.world)  # Other targets offer too few reads to skimp on.
        self._pending: list[Violation] = []
        self._error: CannotRun | None = None

    @property
    def stopped(self) -> bool:
        is_done = len(self.violations) >= self.max_violations
        is_done |= any(violation.invariant == self.wanted for violation in self.violations)
        return is_done or scratch.interrupted.is_set() or time.monotonic() > self.deadline

    def explore(self, examples: int) -> None:
        """Share this many examples among the machines."""
        goal = self.tally.examples + examples
        while self.tally.examples < goal and not self.stopped:
            for name, share in ROUND:
                self.run(MACHINES[name], min(share, goal - self.tally.examples))

    def run(self, machine: type[SessionMachine], examples: int) -> None:
        self._goal = self.tally.examples + examples
        while self.tally.examples < self._goal and not self.stopped:
            self._batch(machine, self._goal - self.tally.examples)
            self.digest()

    def digest(self) -> None:
        """Shrink what has been found."""
        self._pending.sort(key=lambda found: found.invariant != self.wanted)
        while self._pending:
            found = self._pending.pop(0)
            shrunk = shrink(self.target, found, scratch.interrupted.is_set)
            is_new = shrunk.key == found.key or shrunk.key not in self.seen
            self.seen.add(shrunk.key)
            if is_new:
                self.violations.append(shrunk)
            self.on_shrunk(found, shrunk if is_new else None)

    def _batch(self, machine: type[SessionMachine], examples: int) -> None:
        self._batches += 1
        settings = hypothesis.settings(
            max_examples=examples,
            stateful_step_count=self.rules * machine.PACE,
            phases=[hypothesis.Phase.reuse, hypothesis.Phase.generate],  # Shrinking is our own.
            database=self.database,
            derandomize=False,
            deadline=None,
            verbosity=hypothesis.Verbosity.quiet,
            report_multiple_bugs=False,
            print_blob=False,
            suppress_health_check=list(hypothesis.HealthCheck),
        )

        @hypothesis.seed(f"{self.seed} {self._batches}")
        def factory() -> SessionMachine:
            return machine(self)

        self._halted = False
        try:
            with suppress(Halt):
                run_state_machine_as_test(factory, settings=settings)  # type: ignore[arg-type]
        except (NewViolation, hypothesis.errors.Flaky):
            # To Hypothesis a halt looks flaky, and so does a free-running race.
            if not (self._pending or self._halted):
                raise
        if self._error:
            raise self._error

    def _halt(self) -> NoReturn:
        self._halted = True
        raise Halt

    # What a machine calls.

    @property
    def salt(self) -> int:
        """Zero for an example that the database may keep: it must play the same another night."""
        return 0 if self.database else self.seed * 10**9 + self.tally.examples

    def begin(self, journal: str) -> Run:
        is_spent = self.tally.examples >= self._goal  # Hypothesis may try a few more than asked.
        is_confirming = self._pending and self.database  # Only the database needs that.
        if not is_confirming and (self._pending or self.stopped or is_spent):
            self._halt()
        self.tally.examples += not self._pending
        self.on_example()
        return Run(self.target, journal, self._glancing)

    def apply(self, run: Run, op: ops.Op, final: bool = False) -> None:
        if self._error or (scratch.interrupted.is_set() and not final):
            self._halt()
        try:
            now = run.apply(op, final)
        except CannotRun as error:
            self._error = error
            self._halt()
        if not self._pending:
            self.tally.count(now, run.exercised)
        if now.breaches and self.first_failure is None:
            self.first_failure = self.tally.steps, time.process_time()

    def end(self, run: Run) -> None:
        if self._pending and run.violations:  # Hypothesis is confirming the failure.
            raise NewViolation
        for violation in blame(self.target, run.violations, self._glancing):
            if violation.key not in self.seen:
                self.seen.add(violation.key)
                self._pending.append(violation)
                self.on_found(violation)
        if self._pending:
            raise NewViolation
