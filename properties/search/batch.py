"""One batch of histories, under Hypothesis. It depends only on its seed and its number."""

import sys
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import count
from random import Random

import hypothesis
from attrs import define, field, frozen
from hypothesis.errors import FlakyStrategyDefinition, UnsatisfiedAssumption
from hypothesis.stateful import run_state_machine_as_test

from sessionspec.model.operations import Op, parts

from .. import scratch
from ..history.violation import Violation
from ..machines.aimed import Aimed, Scenario
from ..machines.base import Machine
from ..machines.machine import machine_for
from ..machines.scenarios import SCENARIOS
from ..run.replay import at_other_points, count_points
from ..run.runner import Run
from ..run.tally import Tally
from ..targets.supervisor import Supervisor
from ..targets.target import Target

PLAIN = "plain"
PLAIN_STEPS = 50
AIMED_STEPS = 2  # One opens the store, and one plays the scenarios.
MAX_HANGS = 3  # Of one operation. After that a worker leaves it out, to get on with the rest.
MAX_HUNG_LOOKS = 10
SWEPT = ("sweeps", "races", "upgrades")  # Their histories are played at each point of their hazard.
TRACED = ("sweeps", "faults", "upgrades")
# The scenarios of each focused machine, which `verify(machine=...)` can ask for.
FOCUSED = {
    "identity": ("an_id_returns", "the_store_is_shaken", "the_file_is_shared_with_an_older_build"),
    "inheritance": ("an_id_returns", "a_successor_looks_alike"),
    "usage": ("an_id_returns", "every_operation", "one_feature_over_and_over"),
}


@frozen
class Batch:
    source: str
    seed: str
    examples: int
    first_turn: int = 0  # How many examples this source has had before.
    length: int = 1  # A long search has histories this many times as long.
    deadline: float = float("inf")  # By time.monotonic, which all processes share.


@define
class Report:
    tally: Tally = field(factory=Tally)
    violations: list[Violation] = field(factory=list)
    warnings: dict[str, str] = field(factory=dict)
    steps_to_failure: int | None = None


class Halt(BaseException):
    """Leaves Hypothesis at once, with no attempt to reproduce anything."""


def scenarios_of(target: Target, source: str) -> list[Scenario]:
    every = [each for each in (*SCENARIOS, *target.scenarios) if target.can(*each.needs)]
    if source in FOCUSED:
        return [each for each in every if getattr(each.play, "__name__", "") in FOCUSED[source]]
    weights = Counter(each for each in every if each.source == source)
    # Each comes once before any comes twice, so that a short search has them all.
    return [
        each
        for lap in range(max(weights.values(), default=0))
        for each in weights
        if weights[each] > lap
    ]


class BatchConductor:
    def __init__(self, supervisor: Supervisor, batch: Batch) -> None:
        self.supervisor, self.target, self.batch = supervisor, supervisor.target, batch
        self.report = Report(warnings=supervisor.warnings)
        self.error: Exception | None = None  # One of ours, which Hypothesis must not explore.
        self._begun = 0

    def begin(self, journal: str, traced: bool, from_old_build: bool) -> Run:
        self._begun += 1
        if self._begun == 1:  # Hypothesis opens with its simplest example, the same in every batch.
            hypothesis.reject()
        is_stuck = self.supervisor.hangs["look"] + self.supervisor.hangs["open"] > MAX_HUNG_LOOKS
        if (
            self.report.tally.examples >= self.batch.examples
            or time.monotonic() > self.batch.deadline
            or is_stuck
        ):
            raise Halt
        can_trace = self.target.can("disk-errors") or self.target.can("disconnect")
        return Run(
            self.supervisor,
            journal,
            traced=traced and can_trace,
            from_old_build=from_old_build,
            quick_looks=True,
        )

    def restart(self) -> None:
        """Hypothesis has given up on the batch, and is about to be started again."""
        if self.error or scratch.interrupted.is_set():
            raise Halt
        self._begun = 0

    def may_try(self, op: Op) -> bool:
        return all(self.supervisor.hangs[part.name] < MAX_HANGS for part in parts(op))

    def after_step(self, run: Run) -> None:
        if run.is_over or time.monotonic() > self.batch.deadline:
            hypothesis.reject()

    def end(self, run: Run) -> None:
        cause = sys.exception()
        try:
            with run:
                is_cut_short = isinstance(cause, UnsatisfiedAssumption | FlakyStrategyDefinition)
                if isinstance(cause, Exception) and not is_cut_short:
                    raise cause
                run.finish()
            # Hypothesis leaves out rules at random, and may leave none that can follow the first.
            if len(run.trace) > 1 or run.violations:
                run.tally.examples = run.tally.sources[self.batch.source] = 1
                self.take(run)
            if self.batch.source in SWEPT and not run.violations:
                self._sweep(run)
        except scratch.Interrupted:
            self.take(run)
            raise
        except Exception as error:
            self.error = error
            raise Halt from None

    def take(self, run: Run) -> None:
        self.report.tally.add(run.tally)
        self.report.violations += run.violations
        if run.violations and self.report.steps_to_failure is None:
            self.report.steps_to_failure = self.report.tally.steps

    def _sweep(self, first: Run) -> None:
        """Every point, where that is cheap, and otherwise points spread over them all."""
        if not first.points:
            return
        position, journal = min(first.points), first.driver.journal
        points = count_points(
            self.supervisor, first.trace, journal, position, first.points[position]
        )
        most = 32 if self.target.can("moderate") else 12
        if len(first.trace[position].wrapped()) > 1:  # A race costs more to play and to judge.
            most //= 2
        for trace in at_other_points(first.trace, position, points, most):
            with Run.of(self.supervisor, trace, journal, quick_looks=True) as run:
                run.play(trace)
            self.take(run)
            if run.violations or time.monotonic() > self.batch.deadline:
                return


def run_batch(supervisor: Supervisor, batch: Batch) -> Report:
    conductor = BatchConductor(supervisor, batch)
    is_plain = batch.source == PLAIN
    machine = machine_for(conductor) if is_plain else _aimed(conductor, batch)
    steps = PLAIN_STEPS * batch.length if is_plain else AIMED_STEPS
    with suppress(Halt, scratch.Interrupted):
        for restart in count():
            # Hypothesis may repeat a history's opening, and then expects it to go on alike. It
            # need not: another scenario has its turn, or the store chooses another outcome.
            with suppress(FlakyStrategyDefinition):
                run_machine(machine, batch.seed + "'" * restart, batch.examples, steps)
                break
            conductor.restart()
    if conductor.error:
        raise conductor.error
    return conductor.report


def _aimed(conductor: BatchConductor, batch: Batch) -> type[Machine]:
    is_general = batch.source == "scenarios" or batch.source in FOCUSED
    scenarios = scenarios_of(conductor.target, batch.source)
    if is_general:  # By the search's seed alone, so that its batches share out one deck.
        Random(batch.seed.split()[0]).shuffle(scenarios)
    members = {
        "conductor": conductor,
        "scenarios": scenarios,
        "per_history": (3 if conductor.target.can("moderate") else 2) * batch.length
        if is_general
        else 1,
        "traced": batch.source in TRACED,
        "from_old_build": batch.source == "upgrades",
        "next_turn": count(batch.first_turn).__next__,
    }
    return type("Aimed", (Aimed,), members)


def run_machine(machine: type[Machine], seed: str, examples: int, steps: int) -> None:
    settings = hypothesis.settings(
        max_examples=examples + 4,  # With spares. The conductor halts it when it has enough.
        stateful_step_count=steps,
        phases=[hypothesis.Phase.generate],  # Shrinking is our own, on the history.
        database=None,
        derandomize=False,
        deadline=None,
        verbosity=hypothesis.Verbosity.quiet,
        report_multiple_bugs=False,
        print_blob=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    run_state_machine_as_test(hypothesis.seed(seed)(machine), settings=settings)


def run_histories(
    supervisor: Supervisor, histories: Iterable[Sequence[Op]], source: str, deadline: float
) -> Report:
    """Histories that are given, and not drawn."""
    conductor = BatchConductor(supervisor, Batch(source, "", 0))
    with suppress(scratch.Interrupted):
        for trace in histories:
            if time.monotonic() > deadline:
                break
            if all(map(conductor.may_try, trace)):
                with Run.of(supervisor, trace, "default") as run:
                    run.play(trace)
                run.tally.examples = run.tally.sources[source] = 1
                conductor.take(run)
    return conductor.report
