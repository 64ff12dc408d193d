"""Plays one batch of histories, drawn or given. It depends only on its seed and its number."""

import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import count

import hypothesis
from attrs import define, evolve, field, frozen
from hypothesis.errors import FlakyStrategyDefinition, UnsatisfiedAssumption

from sessionspec.model.operations import Op, parts

from .. import scratch
from ..history.violation import Violation
from ..machines.sources import Source
from ..run.options import RunOptions
from ..run.replay import at_other_points, blamed, play
from ..run.runner import Run
from ..run.tally import Tally
from ..targets.supervisor import Supervisor
from .findings import Counterexample
from .known import Known
from .triage import sift

MAX_HANGS = 3  # Of one operation. After that a worker leaves it out, to get on with the rest.
MAX_HUNG_READS = 10


@frozen
class Terms:
    """What holds for every batch of a search."""

    deadline: float  # By time.monotonic, which all processes share.
    known: tuple[Known, ...]


@frozen
class Batch:
    source: Source
    seed: str
    examples: int
    first_turn: int = 0  # How many examples this source has had before.
    length: int = 1  # A long search has histories this many times as long.


@define
class Report:
    tally: Tally = field(factory=Tally)
    failures: list[Counterexample] = field(factory=list)  # Those that are not known are unshrunk.
    warnings: dict[str, str] = field(factory=dict)
    steps_to_failure: int | None = None


class Halt(BaseException):
    """Leaves Hypothesis at once, with no attempt to reproduce anything."""


class Recorder:
    """Takes histories that have been played into a report."""

    def __init__(self, supervisor: Supervisor, terms: Terms) -> None:
        self.supervisor, self.target, self.terms = supervisor, supervisor.target, terms
        self.report = Report(warnings=supervisor.warnings)

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self.terms.deadline

    def may_try(self, op: Op) -> bool:
        return all(self.supervisor.hangs[part.name] < MAX_HANGS for part in parts(op))

    def take(self, run: Run, source: str | None = None) -> None:
        """With a `source`, it counts as an example of that."""
        report, violations = self.report, run.violations
        report.tally.count(run)
        if source:
            report.tally.examples += 1
            report.tally.sources[source] += 1
        if violations and report.steps_to_failure is None:
            report.steps_to_failure = report.tally.steps
        with suppress(scratch.Interrupted):
            violations = blamed(self.supervisor, run)
        for found in violations:
            report.failures.append(
                sift(self.supervisor, found, self.terms.known, self.terms.deadline)
            )

    def try_other_points(self, first: Run, is_opening: bool) -> None:
        """Every point, where that is cheap, and otherwise points spread over them all."""
        most = 4 if is_opening else 32 if self.target.can("moderate") else 12
        options = evolve(first.driver.options, crashes_for_real=False)
        if any(step.race for step in first.steps):  # A race costs more to play and to check.
            most //= 2
        for trace in at_other_points(self.supervisor, first, most):
            self.take(run := play(self.supervisor, trace, options))
            if run.violations or self.is_late:
                return


class SearchHarness(Recorder):
    """Gives Hypothesis a store for each history. It never shows Hypothesis a failure."""

    def __init__(self, supervisor: Supervisor, terms: Terms, batch: Batch) -> None:
        super().__init__(supervisor, terms)
        self.batch = batch
        self.error: Exception | None = None  # One of ours, which Hypothesis must not explore.
        self.examples, self.is_first = 0, True

    def begin(self, options: RunOptions) -> Run:
        if self.is_first:  # Hypothesis opens with its simplest example, the same in every batch.
            self.is_first = False
            hypothesis.reject()
        hangs = self.supervisor.hangs
        played = self.report.tally.examples + self.report.tally.opening.total()
        is_stuck = hangs["observe"] + hangs["open"] > MAX_HUNG_READS
        if played >= self.batch.examples or self.is_late or is_stuck:
            raise Halt
        self.examples += 1
        return Run(self.supervisor, evolve(options, reads_lightly=not self.batch.source.is_opening))

    def fail(self, violation: Violation) -> None:
        """The history goes on if it can, and its failures are taken when it ends."""

    def after_step(self, run: Run) -> None:
        if run.is_over or self.is_late:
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
            source = self.batch.source
            if len(run.steps) > 1 or run.violations:
                self.take(run, None if source.is_opening else source.name)
            if source.tries_every_point and not run.violations:
                self.try_other_points(run, source.is_opening)
            if source.is_opening and not self.is_late:
                title = source.scenarios(self.target)[self.batch.first_turn].title
                self.report.tally.opening[title] += 1
        except scratch.Interrupted:
            self.take(run)
            raise
        except Exception as error:
            self.error = error
            raise Halt from None


def run_batch(supervisor: Supervisor, terms: Terms, batch: Batch) -> Report:
    harness = SearchHarness(supervisor, terms, batch)
    generate = batch.source.generator(harness, batch.seed, batch.first_turn, batch.length)
    with suppress(Halt, scratch.Interrupted):
        for restart in count():
            # Hypothesis may repeat a history's opening, and then expects it to go on alike. It
            # need not: another scenario has its turn, or the store chooses another outcome.
            with suppress(FlakyStrategyDefinition):
                generate(batch.seed + "'" * restart, batch.examples)
                break
            if harness.error or scratch.interrupted.is_set():
                break
            harness.is_first = True
    if harness.error:
        raise harness.error
    return harness.report


def run_histories(
    supervisor: Supervisor,
    terms: Terms,
    source: str,
    histories: Iterable[tuple[Sequence[Op], str | None]],
) -> Report:
    """Histories that are given, each with its config."""
    recorder = Recorder(supervisor, terms)
    with suppress(scratch.Interrupted):
        for trace, config in histories:
            if recorder.is_late:
                break
            if all(map(recorder.may_try, trace)):
                recorder.take(play(supervisor, trace, RunOptions(config=config)), source)
    return recorder.report
