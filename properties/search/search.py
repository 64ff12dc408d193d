"""Runs a stream of jobs that play histories, and shrinks one failure of each signature.

Failures are taken up one at a time, in the order of their jobs. So the result does not depend on
how many workers there are, or on which of them finishes first.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from .. import scratch
from ..errors import CannotRun
from ..history import seeds
from ..history.signature import Signature
from ..history.violation import Violation
from ..run.faults import lacks_seccomp_for
from ..targets.supervisor import Supervisor
from ..targets.target import Target
from . import branches
from .batch import Report, Terms
from .findings import Counterexample
from .known import Known, load_known
from .loading import load_seed
from .results import Result
from .saving import SeedFolder
from .triage import MAX_SIGNATURES, as_known, shrink
from .workers import Job, Trouble, Workers

MAX_DEATHS = 10  # Of workers.
GRACE = 30.0  # Seconds past the deadline in which failures are still shrunk.

Progress = Callable[[Result], None]


@frozen(kw_only=True)
class Options:
    workers: int = 0  # With none, all is done in this process.
    seconds: float | None = None
    save: Path | None = None
    known: tuple[Path, ...] = ()
    with_coverage: bool = False
    show: Progress = lambda _: None
    is_enough: Callable[[Result], bool] = lambda result: len(result.new) >= MAX_SIGNATURES


class Search:
    def __init__(self, target: Target, seed: int | None, options: Options) -> None:
        self.target, self.options = target, options
        self.result = Result(target, seed, warnings=[*target.warnings])
        self.started = time.monotonic()
        self.deadline = self.started + (options.seconds or float("inf"))
        self.first_failure: tuple[int, float] | None = None  # Operations, and seconds, before it.
        self._known: list[Known] = []
        self._folder = SeedFolder(target, options.save, self.result.problems)
        self._reports: dict[int, Report] = {}  # Those that have come before their turn.
        self._started_jobs: dict[Job, int] = {}
        self._turn = 0
        self._failures: deque[Violation] = deque()
        self._shrinking: Violation | None = None
        self._warnings: dict[str, str] = {}
        self._deaths = 0
        self._trouble: str | None = None

    @property
    def terms(self) -> Terms:
        return Terms(self.deadline, tuple(self._known))

    def run(self, jobs: Iterable[Job]) -> Result:
        """Each job gives a `Report`."""
        with (
            scratch.gentle_signals(),
            branches.measuring(self.target, self.options.with_coverage) as measure,
        ):
            with suppress(scratch.Interrupted):
                self._take_known_seeds()
                with Workers(self.target, self.options.workers, measure.orders) as workers:
                    self._work(workers, enumerate(jobs))
            self.result.coverage = measure.summary()
        return self._conclude()

    def _take_known_seeds(self) -> None:
        with Supervisor(self.target) as supervisor:
            for path in seeds.find(self.options.known):
                try:
                    known = load_known(path, supervisor)
                except CannotRun as error:
                    if not lacks_seccomp_for(load_seed(path, self.target).operations):
                        raise
                    # One folder of known seeds must serve both a Mac and the Linux of its CI.
                    self.result.warnings.append(str(error))
                    continue
                if known:
                    self._known.append(known)
                    self.result.counterexamples.append(as_known(known.violation, known))
                else:
                    self.result.fixed.append(path)

    def _work(self, workers: Workers, jobs: Iterator[tuple[int, Job]]) -> None:
        has_interrupted = False
        while True:
            while workers.has_room and (job := self._next_job(jobs)):
                workers.start(job)
            if not workers.is_busy:
                return
            if self._must_stop and not has_interrupted:
                workers.interrupt()
                has_interrupted = True
            for job, outcome in workers.finished():
                self._receive(job, outcome)
            self.result.seconds = time.monotonic() - self.started
            self.options.show(self.result)

    @property
    def _must_stop(self) -> bool:
        is_overdue = time.monotonic() > self.deadline + GRACE
        is_stopped = bool(self._trouble) or scratch.interrupted.is_set()
        return is_stopped or is_overdue or self.options.is_enough(self.result)

    @property
    def _reported(self) -> set[Signature]:
        return {each.violation.signature for each in self.result.new}

    def _next_job(self, jobs: Iterator[tuple[int, Job]]) -> Job | None:
        if self._must_stop:
            return None
        while self._failures and not self._shrinking:
            if (found := self._failures.popleft()).signature not in self._reported:
                self._shrinking = found
                return Job(shrink, (found, self._known, self._reported))
        if time.monotonic() > self.deadline or (numbered := next(jobs, None)) is None:
            return None
        number, job = numbered
        self._started_jobs[job] = number
        return job

    def _receive(self, job: Job, outcome: object) -> None:
        if isinstance(outcome, Trouble):
            self._deaths += 1
            if outcome.is_lasting or self._deaths > MAX_DEATHS:
                self._trouble = self._trouble or outcome.problem
            elif not scratch.interrupted.is_set():
                self.result.problems.append(outcome.problem)
        if job not in self._started_jobs:
            self._take_shrunk(outcome)
            return
        report = outcome if isinstance(outcome, Report) else Report()
        self._reports[self._started_jobs.pop(job)] = report
        for each in report.failures:
            if not each.known and each.violation.signature not in self._reported:
                self._folder.save_unshrunk(each.violation)
        while self._turn in self._reports:
            self._take_report(self._reports.pop(self._turn))
            self._turn += 1

    def _take_report(self, report: Report) -> None:
        if report.steps_to_failure is not None and self.first_failure is None:
            steps = self.result.tally.steps + report.steps_to_failure
            self.first_failure = steps, time.monotonic() - self.started
        self.result.tally.add(report.tally)
        self._warnings = report.warnings | self._warnings
        for each in sorted(report.failures, key=lambda each: len(each.violation.trace)):
            if each.known:
                self._add(each)
            else:
                self._failures.append(each.violation)

    def _take_shrunk(self, outcome: object) -> None:
        found, self._shrinking = self._shrinking, None
        assert found
        if not isinstance(outcome, list):  # Its worker died.
            outcome = [Counterexample(found)]
        self.result.tally.undecided += not outcome
        for each in outcome:
            self._add(each)

    def _add(self, new: Counterexample) -> None:
        """Of each signature, one that is new and one that is known are kept."""
        for old in self.result.counterexamples:
            if (old.violation.signature, old.known) == (new.violation.signature, new.known):
                return
        if not new.known:
            new.path = self._folder.save(new.violation)
        self.result.counterexamples.append(new)

    def _conclude(self) -> Result:
        result = self.result
        for found in sorted(self._failures, key=lambda each: len(each.trace)):
            self._add(Counterexample(found))  # There was no time to shrink it.
        self._folder.remove_unshrunk()
        if self._trouble and not result.new:
            raise CannotRun(self._trouble)
        if self._trouble:
            result.problems.append(self._trouble)
        if scratch.interrupted.is_set():
            result.problems.append("the search was interrupted")
        elif not result.tally.steps and not result.counterexamples:
            result.problems.append("the run ended before any operation was applied")
        result.warnings += self._warnings.values()
        result.seconds = time.monotonic() - self.started
        return result
