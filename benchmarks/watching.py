"""Runs `sessionspec check`, and notes how much CPU it had used when it saved each seed. Linux."""

import json
import math
import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from environments import NotRun, last_line

POLL = 0.1  # Seconds.


class Saved(NamedTuple):
    name: str  # Of its file.
    seed: dict[str, Any]
    cpu: float


class Ended(NamedTuple):
    result: dict[str, Any]  # What `--json` printed.
    cpu: float
    seconds: float
    megabytes: float  # Resident, in the largest process.


def session_cpu(leader: int) -> float:
    """Of every process in a session, with that of the children which they have waited for."""
    ticks = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = path.read_text(errors="replace").rpartition(")")[2].split()
            if int(fields[3]) == leader:
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


class Check:
    """A command that saves seeds in `folder`. It is stopped once it has used `cap` CPU seconds.

    A thread watches it, so that what its caller does with one seed cannot delay the next.
    """

    def __init__(self, command: Sequence[str], folder: Path, cap: float = math.inf) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._cap = folder, cap
        self._printed, self._errors = folder / "check.out", folder / "check.err"
        self._saved: SimpleQueue[Saved | None] = SimpleQueue()
        self._seen: set[str] = set()
        self._must_stop = threading.Event()
        self._started = time.monotonic()
        with self._printed.open("wb") as printed, self._errors.open("wb") as errors:
            self._process = subprocess.Popen(
                command, stdout=printed, stderr=errors, cwd=folder, start_new_session=True
            )
        self._watcher = threading.Thread(target=self._watch)
        self._watcher.start()

    def seeds(self) -> Iterator[Saved]:
        """Each as it is saved, until the check ends or reaches its cap."""
        return iter(self._saved.get, None)

    def stop(self) -> Ended:
        self._must_stop.set()
        self._watcher.join()
        if not (printed := self._printed.read_bytes()):
            raise NotRun(last_line(self._errors.read_text(errors="replace")))
        result = json.loads(printed)
        if result["problems"] and not result["violations"] and not self._was_stopped:
            raise NotRun(result["problems"][0])
        return Ended(result, *self._cost)

    def _watch(self) -> None:
        pid, cpu, looked = self._process.pid, 0.0, 0.0
        try:
            while not self._has_ended() and cpu < self._cap and not self._must_stop.wait(POLL):
                self._take_new_seeds()
                if time.monotonic() > looked + 1:
                    cpu, looked = session_cpu(pid), time.monotonic()
            self._take_new_seeds()
            self._was_stopped = not self._has_ended()
            os.kill(pid, signal.SIGTERM)  # It then prints what it has found.
            _, status, usage = os.wait4(pid, 0)
            self._process.returncode = os.waitstatus_to_exitcode(status)
            seconds = time.monotonic() - self._started
            self._cost = usage.ru_utime + usage.ru_stime, seconds, usage.ru_maxrss / 1024
        finally:
            self._saved.put(None)

    def _has_ended(self) -> bool:
        """It is not reaped, so its CPU can still be read."""
        return bool(os.waitid(os.P_PID, self._process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT))

    def _take_new_seeds(self) -> None:
        for path in sorted(self._folder.glob("*.json")):
            if path.name not in self._seen:
                self._seen.add(path.name)
                with suppress(FileNotFoundError):  # Earlier releases replace a seed by a shorter.
                    seed, cpu = json.loads(path.read_bytes()), session_cpu(self._process.pid)
                    if cpu < self._cap:
                        self._saved.put(Saved(path.name, seed, cpu))
