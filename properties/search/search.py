"""Runs a stream of jobs that play histories, and makes findings of the failures.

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
from ..history.violation import Violation
from ..run.replay import replay
from ..run.tally import Tally
from ..targets.supervisor import Supervisor
from ..targets.target import Target
from . import branches
from .batch import Report
from .causes import Evidence
from .digest import digest, evidence_of
from .findings import Findings
from .keeping import Keeper
from .results import Result
from .workers import Job, Trouble, Workers

MAX_FINDINGS = 25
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
    is_enough: Callable[[Result], bool] = lambda result: len(result.findings) >= MAX_FINDINGS


class Search:
    def __init__(self, target: Target, seed: int | None, options: Options) -> None:
        self.target, self.options = target, options
        self.findings = Findings()
        self.result = Result(target, seed, findings=self.findings.all, warnings=[*target.warnings])
        self.started = time.monotonic()
        self.deadline = self.started + (options.seconds or float("inf"))
        self.first_failure: tuple[int, float] | None = None  # Operations, and seconds, before it.
        self.on_report: Callable[[Job, Report], None] = lambda *_: None
        self._keeper = Keeper(target, options.save, self.result.problems)
        self._reports: dict[int, tuple[Job, Report]] = {}  # Those that have come before their turn.
        self._turn = 0
        self._failures: deque[Violation] = deque()
        self._shrinking: Violation | None = None
        self._warnings: dict[str, str] = {}
        self._deaths = 0
        self._trouble: str | None = None

    def run(self, jobs: Iterable[Job]) -> Result:
        """Each job gives a `Report`. Their labels count up from 0."""
        with (
            scratch.gentle_signals(),
            branches.measuring(self.target, self.options.with_coverage) as measure,
        ):
            with suppress(scratch.Interrupted):
                self._take_known_seeds()
                with Workers(self.target, self.options.workers, measure.orders) as workers:
                    self._work(workers, iter(jobs))
            self.result.coverage = measure.summary()
        return self._conclude()

    def _take_known_seeds(self) -> None:
        if not self.options.known:
            return
        with Supervisor(self.target) as supervisor:
            for path in seeds.find(self.options.known):
                seed = seeds.load(path, self.target.kinds, self.target.invariants)
                done = replay(seed, supervisor, Tally())
                if done.obstacle and not done.same:
                    raise CannotRun(f"{path} cannot be run on {self.target.name}: {done.obstacle}")
                if not done.same:
                    self.result.fixed.append(path)
                    continue
                evidence = evidence_of(supervisor, done.same)
                if seed.also is not None:
                    evidence = evidence.as_saved(seed.also)
                self.findings.add_known(evidence, path)

    def _work(self, workers: Workers, jobs: Iterator[Job]) -> None:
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
        return bool(
            self._trouble
            or scratch.interrupted.is_set()
            or is_overdue
            or self.options.is_enough(self.result)
        )

    def _next_job(self, jobs: Iterator[Job]) -> Job | None:
        if self._must_stop:
            return None
        while self._failures and not self._shrinking:
            if self.findings.is_worth_shrinking(found := self._failures.popleft()):
                self._shrinking = found
                return Job("digest", digest, (found,))
        return next(jobs, None) if time.monotonic() < self.deadline else None

    def _receive(self, job: Job, outcome: object) -> None:
        if isinstance(outcome, Trouble):
            self._deaths += 1
            if outcome.is_lasting or self._deaths > MAX_DEATHS:
                self._trouble = self._trouble or outcome.problem
            elif not scratch.interrupted.is_set():
                self.result.problems.append(outcome.problem)
        if job.label == "digest":
            self._take_evidence(outcome)
            return
        assert isinstance(job.label, int)
        self._reports[job.label] = job, outcome if isinstance(outcome, Report) else Report()
        for violation in self._reports[job.label][1].violations:
            if not self.findings.looks_explained(violation):
                self._keeper.keep_unshrunk(violation)
        while self._turn in self._reports:
            self._take_report(*self._reports.pop(self._turn))
            self._turn += 1

    def _take_report(self, job: Job, report: Report) -> None:
        if report.steps_to_failure is not None and self.first_failure is None:
            self.first_failure = (
                self.result.tally.steps + report.steps_to_failure,
                time.monotonic() - self.started,
            )
        self.result.tally.add(report.tally)
        self._warnings = report.warnings | self._warnings
        self._failures += sorted(report.violations, key=lambda each: len(each.trace))
        self.on_report(job, report)

    def _take_evidence(self, outcome: object) -> None:
        found, self._shrinking = self._shrinking, None
        assert found
        if isinstance(outcome, Evidence):
            self._add(outcome)
        elif outcome is None and not self._must_stop:
            self.result.tally.undecided += 1
        else:  # It was cut short. What was found is reported as it is.
            self._add_unshrunk(found)

    def _add(self, evidence: Evidence) -> None:
        self._keeper.keep(self.findings.all, dropped=self.findings.add(evidence))

    def _add_unshrunk(self, found: Violation) -> None:
        symptoms = {
            each.violation.symptom for finding in self.findings.all for each in finding.evidence
        }
        if not (
            self.findings.looks_explained(found)
            or (self.result.new_findings and found.symptom in symptoms)
        ):
            self._add(Evidence(found))

    def _conclude(self) -> Result:
        result = self.result
        if not self.options.is_enough(result):
            for found in sorted(self._failures, key=lambda each: len(each.trace)):
                self._add_unshrunk(found)
        self._keeper.finish()
        if self._trouble and not result.new_findings:
            raise CannotRun(self._trouble)
        if self._trouble:
            result.problems.append(self._trouble)
        if scratch.interrupted.is_set():
            result.problems.append("the search was interrupted")
        elif not result.tally.steps and not result.findings:
            result.problems.append("the run ended before any operation was applied")
        result.warnings += self._warnings.values()
        result.seconds = time.monotonic() - self.started
        return result
