"""The plain machine as an ordinary test, which fails by raising, as Hypothesis expects."""

import atexit
import sys
from functools import cached_property

import hypothesis

from sessionspec.model.operations import Op

from ..machines.machine import SessionMachine, machine_for
from ..run.runner import Run
from ..targets.supervisor import Supervisor
from ..targets.target import Target
from .text import failure


class Asserting:
    def __init__(self, target: Target) -> None:
        self.target = target

    @cached_property
    def supervisor(self) -> Supervisor:
        supervisor = Supervisor(self.target)
        atexit.register(supervisor.__exit__)
        return supervisor

    def begin(self, journal: str, traced: bool, from_old_build: bool) -> Run:
        return Run(self.supervisor, journal)

    def may_try(self, op: Op) -> bool:
        return True

    def after_step(self, run: Run) -> None:
        if run.violations:
            raise AssertionError(failure(run.violations[0], self.target))

    def end(self, run: Run) -> None:
        with run:
            if sys.exception() is None:
                run.finish()
                self.after_step(run)


def machine_as_test(target: Target) -> type[SessionMachine]:
    machine = machine_for(Asserting(target))
    machine.TestCase.settings = hypothesis.settings(
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    return machine
