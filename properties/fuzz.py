"""The long search: starts the workers, merges what they find, and outlives them."""

import multiprocessing
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from . import scratch
from .branches import Branches
from .replay import mark_known, save_once
from .results import Finding, Result, Tally
from .runner import Violation
from .target import Target
from .worker import Job, work

SHRINK_GRACE = 30.0  # Seconds past the deadline for a worker to finish shrinking.
EXIT_GRACE = 10.0  # Seconds between asking a worker to stop and killing it.
MAX_DEATHS = 10


class Fuzz:
    def __init__(self, target: Target, seed: int, save: Path, known: Iterable[Path]) -> None:
        self.target, self.seed, self.save = target, seed, save
        self.result = Result(target, seed)
        mark_known(self.result, known)
        self._workers: dict[Any, BaseProcess] = {}  # By the pipe from each.
        self._tallies: dict[Any, Tally] = {}
        self._unshrunk: dict[Violation, Path] = {}
        self._branches = Branches()
        self._stop_at = 0.0
        self._asked: set[Any] = set()  # The workers that have been told to stop.

    def run(
        self, seconds: float, workers: int, with_coverage: bool, show: Callable[[float, str], None]
    ) -> Result:
        started = time.monotonic()
        self._stop_at = started + seconds + SHRINK_GRACE
        with scratch.folder() as folder, scratch.gentle_signals(), suppress(KeyboardInterrupt):

            def hire() -> None:
                number = len(self._tallies)
                seen = frozenset(finding.violation.key for finding in self.result.findings)
                place = self.save / "unshrunk", folder
                job = self.target.name, self.seed + number * 10**9, started + seconds, seen
                self._start(Job(*job, *place, with_coverage, with_crowd=number == 0))

            try:
                for _ in range(workers):
                    hire()
                while self._workers:
                    for _ in range(self._listen()):
                        has_time = time.monotonic() < min(started + seconds, self._stop_at)
                        if has_time and len(self._tallies) < workers + MAX_DEATHS:
                            hire()
                    steps = sum(tally.steps for tally in self._tallies.values())
                    found = len(self.result.new_findings)
                    show(time.monotonic() - started, f"{steps:,} operations, {found} found")
            finally:
                for process in self._workers.values():
                    process.kill()
                    process.join()
        self.result.seconds = time.monotonic() - started
        return self._conclude()

    def _start(self, job: Job) -> None:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe(duplex=False)
        self._workers[ours] = process = context.Process(target=work, args=(job, theirs))
        self._tallies[ours] = Tally()
        process.start()
        theirs.close()

    def _listen(self) -> int:
        """Take in what the workers have sent. Return how many have died."""
        now, deaths = time.monotonic(), 0
        if scratch.interrupted.is_set() and self._stop_at > now:
            self._stop_at = now
        for pipe, process in self._workers.items():
            if now > self._stop_at + EXIT_GRACE:
                process.kill()
            elif now >= self._stop_at and pipe not in self._asked:
                self._asked.add(pipe)
                process.terminate()
        ready: list[Any] = wait(list(self._workers), timeout=0.2)
        for pipe in ready:
            try:
                message = pipe.recv()
            except (EOFError, OSError):  # The latter, if it died part way through a message.
                process = self._workers.pop(pipe)
                process.join(EXIT_GRACE)
                process.kill()
                if process.exitcode and not scratch.interrupted.is_set():
                    self.result.problems.append(f"a worker died, with exit code {process.exitcode}")
                    deaths += 1
            else:
                self._receive(pipe, *message)
        return deaths

    def _receive(self, pipe: Any, kind: str, *content: Any) -> None:
        match kind, content:
            case "tally", [tally]:
                self._tallies[pipe] = tally
            case "branches", [branches]:
                self._branches.add(branches)
            case "problem", [problem] if problem not in self.result.problems:
                self.result.problems.append(problem)
            case "found", [violation, path]:
                self._unshrunk[violation] = path
            case "shrunk", [found, shrunk]:
                if shrunk:
                    self._keep(shrunk)
                if found in self._unshrunk:
                    self._unshrunk.pop(found).unlink(missing_ok=True)

    def _keep(self, violation: Violation) -> None:
        if all(violation.key != finding.violation.key for finding in self.result.findings):
            path = save_once(self.target, violation, self.save)
            self.result.findings.append(Finding(violation, path))

    def _conclude(self) -> Result:
        for violation, path in self._unshrunk.items():  # No worker lived to shrink these.
            self._keep(violation)
            path.unlink(missing_ok=True)
        with suppress(OSError):
            (self.save / "unshrunk").rmdir()
        for tally in self._tallies.values():
            self.result.tally.add(tally)
        self.result.findings.sort(key=lambda finding: len(finding.violation.trace))
        self.result.coverage = self._branches.summary()
        if not self.result.tally.steps and not self.result.problems:
            self.result.problems.append("the run ended before any operation was applied")
        self.result.note_if_vacuous()
        return self.result
