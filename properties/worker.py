"""One process of a fuzz run. It saves what it finds at once, and tells its parent everything."""

import hashlib
import os
import tempfile
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from attrs import frozen
from hypothesis.database import DirectoryBasedExampleDatabase

from . import scratch, seeds
from .branches import measuring
from .crowd import crowd
from .errors import CannotRun
from .loading import load_target
from .machines import MACHINES
from .runner import Violation
from .search import ROUND, Search

RULES_PER_EXAMPLE = 20
CROWD = 10_000  # Chats, in a run of CROWD_SECONDS or more. A shorter run makes fewer.
CROWD_SECONDS = 600
BEAT = 1.0  # Seconds between reports of progress.


@frozen
class Job:
    target: str
    seed: int
    deadline: float  # By time.monotonic, which all processes share.
    seen: frozenset[tuple[str, str]]
    unshrunk: Path
    scratch: str
    with_coverage: bool
    with_crowd: bool


class Keepsakes(DirectoryBasedExampleDatabase):
    """Examples that once failed. Hypothesis would drop one as soon as its violation was known."""

    def delete(self, key: bytes, value: bytes) -> None:
        pass


def work(job: Job, pipe: Connection) -> None:
    os.dup2(2, 1)  # Standard output belongs to the parent's summary.
    os.environ["TMPDIR"] = tempfile.tempdir = job.scratch  # The parent clears up, come what may.
    # One Ctrl-C arrives twice: from the terminal, and from the parent.
    with scratch.gentle_signals(always=True), suppress(BrokenPipeError, KeyboardInterrupt):
        try:
            Worker(job, pipe).run()
        except CannotRun as error:
            pipe.send(("problem", str(error)))


class Worker:
    def __init__(self, job: Job, pipe: Connection) -> None:
        self.job, self.pipe, self.target = job, pipe, load_target(job.target)
        self.search = Search(self.target, job.seed, RULES_PER_EXAMPLE)
        self.search.deadline, self.search.max_violations = job.deadline, 10**6
        self.search.seen |= job.seen
        self.search.on_example, self.search.on_found = self._beat, self._found
        self.search.on_shrunk = lambda found, shrunk: pipe.send(("shrunk", found, shrunk))
        self._last_beat = 0.0

    def run(self) -> None:
        has_world = "world" in self.target.capabilities
        with measuring(self.target, self.job.with_coverage) as branches:
            while not self.search.stopped:
                for name, examples in (*ROUND, ("processes", 6 * has_world)):
                    label = hashlib.sha256(f"{self.target.name} {name}".encode()).hexdigest()[:16]
                    self.search.database = Keepsakes(Path(".hypothesis/sessionspec", label))
                    self.search.rules = 10 if name == "processes" else RULES_PER_EXAMPLE
                    self.search.run(MACHINES[name], examples)
                    if has_world and self.job.with_crowd and not self.search.tally.crowded:
                        self._crowd()
        self._beat(at_once=True)
        self.pipe.send(("branches", branches))

    def _crowd(self) -> None:
        chats = int(CROWD * min((self.job.deadline - time.monotonic()) / CROWD_SECONDS, 1)) // 8 * 8
        if chats > 0 and not self.search.stopped:
            try:
                violation = crowd(self.target, chats, self.target.journals[self.job.seed % 2])
            except InterruptedError:
                return
            self.search.tally.crowded += chats
            if violation and violation.key not in self.search.seen:
                self._found(violation)

    def _found(self, violation: Violation) -> None:
        path = seeds.save(self.target.name, violation, self.job.unshrunk)
        self._beat(at_once=True)
        self.pipe.send(("found", violation, path))

    def _beat(self, at_once: bool = False) -> None:
        if at_once or time.monotonic() > self._last_beat + BEAT:
            self._last_beat = time.monotonic()
            self.pipe.send(("tally", self.search.tally))
