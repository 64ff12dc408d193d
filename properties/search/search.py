"""Runs a stream of jobs that play histories, and shrinks each failure that is no repeat.

Failures are taken up one at a time, in an order that follows from that of their jobs. So the result
does not depend on how many workers there are, or on which of them finishes first.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from .. import scratch
from ..errors import CannotRun
from ..history import seeds
from ..history.edits import Trace
from ..history.signature import Signature
from ..history.violation import Violation
from ..run.faults import lacks_seccomp_for
from ..targets.supervisor import Supervisor
from ..targets.target import Target
from . import branches
from .backlog import Backlog
from .findings import Counterexample
from .known import Known, load_known
from .loading import load_seed
from .playing import Report
from .repeats import Reported, reported
from .results import Result
from .saving import SeedFolder
from .triage import MAX_SIGNATURES, Shrunk, Terms, add_hints, as_known, shrink
from .workers import Job, Trouble, Workers

MAX_DEATHS = 10  # Of workers.
UNEXAMINED = "the search stopped before it had examined a history that may break it"

Progress = Callable[[Result], None]


@frozen(kw_only=True)
class Options:
    workers: int = 0  # With none, all is done in this process.
    seconds: float | None = None
    started: float | None = None  # When those began to count, if that was before the search.
    save: Path | None = None
    known: tuple[Path, ...] = ()
    with_coverage: bool = False
    show: Progress = lambda _: None
    is_enough: Callable[[Result], bool] = lambda result: len(result.new) >= MAX_SIGNATURES


class Search:
    def __init__(self, target: Target, seed: int | None, options: Options) -> None:
        self.target, self.options = target, options
        self.result = Result(target, seed, warnings=[*target.warnings])
        self.started, seconds = options.started or time.monotonic(), options.seconds or math.inf
        # The last of the time is for shrinking, and the very last for stopping and reporting.
        self.end_of_play = self.started + seconds - min(0.1 * seconds, 30)
        self.deadline = self.started + seconds - min(0.03 * seconds, 5)
        self._end_of_waiting = self.started + 0.7 * seconds  # The backlog must have time too.
        self._known: list[Known] = []
        self._folder = SeedFolder(target, options.save, self.result.problems)
        self._reports: dict[int, Report] = {}  # Those that have come before their turn.
        self._started_jobs: dict[Job, int] = {}
        self._turn = 0
        self._backlog = Backlog()
        self._has_jobs_left = True
        self._shrinking: Violation | None = None
        self._met: set[tuple[Signature, Trace]] = set()  # The failures that shrinking has led to.
        self._warnings: dict[str, str] = {}
        self._deaths = 0
        self._trouble: str | None = None

    @property
    def terms(self) -> Terms:
        return Terms(self.end_of_play, self.deadline, self._known, self._reported)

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
                if self.result.new and not (self._trouble or scratch.interrupted.is_set()):
                    with Supervisor(self.target) as supervisor:
                        add_hints(supervisor, self.result.new_findings, self.deadline)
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
        is_overdue = time.monotonic() > self.deadline
        is_stopped = bool(self._trouble) or scratch.interrupted.is_set()
        return is_stopped or is_overdue or self.options.is_enough(self.result)

    @property
    def _reported(self) -> Reported:
        return reported((each.violation for each in self.result.new), self._backlog.spent)

    def _next_job(self, jobs: Iterator[tuple[int, Job]]) -> Job | None:
        if self._must_stop:
            return None
        if job := self._next_shrinking():
            return job
        if time.monotonic() > self.end_of_play or (numbered := next(jobs, None)) is None:
            self._has_jobs_left = False
            return self._next_shrinking()
        number, job = numbered
        self._started_jobs[job] = number
        return job

    def _next_shrinking(self) -> Job | None:
        if self._shrinking:
            return None
        is_all_played = not (self._has_jobs_left or self._started_jobs)
        may_wait = not is_all_played and time.monotonic() < self._end_of_waiting
        shrunk = [each.violation for each in self.result.new]
        terms = self.terms  # As they are before this shrinking counts against its signature.
        self._shrinking = self._backlog.take(self._turn if may_wait else math.inf, shrunk)
        return Job(shrink, (terms, self._shrinking)) if self._shrinking else None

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
        self.result.tally.add(report.tally)
        if report.failures and self.result.first_failure is None:
            self.result.first_failure = self.result.tally.steps, time.monotonic() - self.started
        self._warnings = report.warnings | self._warnings
        for each in sorted(report.failures, key=lambda each: len(each.violation.trace)):
            if each.known:
                self._add(each)
            else:
                self._backlog.add(each.violation, self._turn)

    def _take_shrunk(self, outcome: object) -> None:
        found, self._shrinking = self._shrinking, None
        assert found
        if not isinstance(outcome, Shrunk):  # Its worker died.
            outcome = Shrunk(Counterexample(found))
        if outcome.counterexample:
            self._add(outcome.counterexample)
        else:
            self.result.tally.undecided += 1
        # Two failures that are not reported could each lead back to the other for ever.
        others = [each for each in outcome.others if (each.signature, each.trace) not in self._met]
        self._met.update((each.signature, each.trace) for each in others)
        self._backlog.add_first(others)

    def _add(self, new: Counterexample) -> None:
        """Of each signature, one is kept for each of new and known. A further new one is kept too,
        if it is no repeat and always fails."""
        alike = [
            old.violation
            for old in self.result.counterexamples
            if (old.violation.signature, old.known) == (new.violation.signature, new.known)
        ]
        is_sure = new.reproduced is not None and not new.is_flaky
        if alike and (not is_sure or reported(alike).is_repeated_by(new.violation)):
            return
        if not new.known:
            new.path = self._folder.save(new.violation)
        self.result.counterexamples.append(new)

    def _conclude(self) -> Result:
        result = self.result
        for found in sorted(self._backlog, key=lambda each: len(each.trace)):
            if self.options.is_enough(result):
                result.tally.blind_spots[found.invariant, UNEXAMINED] += 1
            else:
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
