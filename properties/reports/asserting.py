"""The plain machine as an ordinary test, which fails by raising, as Hypothesis expects."""

import atexit
import sys

import hypothesis
from attrs import evolve

from sessionspec.model.operations import Op

from ..history.violation import Violation
from ..machines.machine import SessionMachine, machine_for
from ..run.options import RunOptions
from ..run.runner import Run
from ..targets.supervisor import Supervisor
from ..targets.target import Target
from .text import failure


class Asserting:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._supervisor: Supervisor | None = None
        atexit.register(self.close)

    def close(self) -> None:
        """End the store's processes and the scripted LLM. A later history starts them again."""
        if supervisor := self._supervisor:
            self._supervisor = None
            supervisor.__exit__()

    def begin(self, options: RunOptions) -> Run:
        self._supervisor = self._supervisor or Supervisor(self.target)
        return Run(self._supervisor, evolve(options, needs_a_fresh_store=True))

    def may_try(self, op: Op) -> bool:
        return True

    def fail(self, violation: Violation) -> None:
        raise AssertionError(failure(violation, self.target))

    def after_step(self, run: Run) -> None:
        """Hypothesis's own settings say when a history ends."""

    def end(self, run: Run) -> None:
        with run:
            if sys.exception() is None:
                run.finish()
                for violation in run.violations:
                    self.fail(violation)


def machine_as_test(target: Target) -> type[SessionMachine]:
    machine = machine_for(harness := Asserting(target))
    machine.TestCase.tearDown = lambda self: harness.close()  # type: ignore[method-assign]
    machine.TestCase.settings = hypothesis.settings(
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    return machine
