"""Runs jobs, here or in forked workers. Each worker has a supervisor of its own for the store."""

import io
import os
import pickle
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NoReturn, Self

from attrs import frozen

from .. import scratch
from ..errors import CannotRun
from ..history.differences import is_standard_library
from ..targets.process import disown_hosts
from ..targets.supervisor import Supervisor
from ..targets.target import Target

WORKER_LIFE = 90.0  # Seconds. Whatever Hypothesis has cached by then goes with the worker.
FRAMES_SHOWN = 3


@frozen(eq=False)
class Job:
    """`function` is called with a supervisor, and then the arguments."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]


@frozen
class Trouble:
    """In place of a job's result: it could not be done, through no fault of the store."""

    problem: str
    is_lasting: bool = True  # Another job would meet it too.


class Workers:
    """With a count of 0, jobs run in this process."""

    def __init__(
        self, target: Target, count: int, measuring: tuple[str, list[str]] | None = None
    ) -> None:
        self.target, self.count, self.measuring = target, count, measuring
        self._scratch = scratch.folder()  # We clear up after the workers, however they end.
        self._own: Supervisor | None = None
        self._done_here: list[tuple[Job, object]] = []
        self._workers: dict[Connection, tuple[int, float]] = {}  # Each one's pid and start.
        self._busy: dict[Connection, Job] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self._own:
                self._own.__exit__()
            self.interrupt()
            for pipe in list(self._workers):
                self._dismiss(pipe)
        finally:
            self._scratch.cleanup()

    @property
    def has_room(self) -> bool:
        return len(self._busy) + len(self._done_here) < max(self.count, 1)

    @property
    def is_busy(self) -> bool:
        return bool(self._busy or self._done_here)

    def start(self, job: Job) -> None:
        if not self.count:
            self._own = self._own or self._supervisor()
            self._done_here.append((job, _attempt(job, self._own)))
            return
        idle = [pipe for pipe in self._workers if pipe not in self._busy]
        pipe = idle[0] if idle else self._hire()
        self._busy[pipe] = job
        with suppress(ConnectionError):  # Its death is noticed when its result is awaited.
            pipe.send_bytes(self._pickled(job))

    def finished(self) -> Iterator[tuple[Job, object]]:
        """Those that have finished, after a short wait if none has."""
        while self._done_here:
            yield self._done_here.pop()
        ready: list[Any] = wait(list(self._busy), timeout=0.1) if self._busy else []
        for pipe in ready:
            job = self._busy.pop(pipe)
            try:
                result = self._unpickled(pipe.recv_bytes())
            except (EOFError, OSError):
                code = self._dismiss(pipe)
                result = Trouble(f"a worker died, with exit code {code}", is_lasting=False)
            else:
                if time.monotonic() > self._workers[pipe][1] + WORKER_LIFE:
                    self._dismiss(pipe)
            yield job, result

    def interrupt(self) -> None:
        for pipe in self._busy:
            os.kill(self._workers[pipe][0], signal.SIGTERM)

    def _supervisor(self) -> Supervisor:
        return Supervisor(self.target, self.measuring, Path(self._scratch.name))

    def _hire(self) -> Connection:
        ours, theirs = Pipe()
        sys.stdout.flush()
        sys.stderr.flush()
        if (pid := os.fork()) == 0:
            for pipe in (ours, *self._workers):
                pipe.close()
            self._work(theirs)
        theirs.close()
        self._workers[ours] = pid, time.monotonic()
        return ours

    def _work(self, pipe: Connection) -> NoReturn:
        status = 1
        try:
            disown_hosts()
            with (
                scratch.gentle_signals(),
                self._supervisor() as supervisor,
                suppress(EOFError, ConnectionError),
            ):
                while True:
                    job = self._unpickled(pipe.recv_bytes())
                    pipe.send_bytes(self._pickled(_attempt(job, supervisor)))
            status = 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)

    def _dismiss(self, pipe: Connection) -> int:
        pid, _ = self._workers.pop(pipe)
        self._busy.pop(pipe, None)
        pipe.close()
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def _pickled(self, value: object) -> bytes:
        _Pickler(file := io.BytesIO(), self.target).dump(value)
        return file.getvalue()

    def _unpickled(self, content: bytes) -> Any:
        return _Unpickler(io.BytesIO(content), self.target).load()


class _Pickler(pickle.Pickler):
    """An extension's operation may be a local class, so each kind goes by its name."""

    def __init__(self, file: io.BytesIO, target: Target) -> None:
        super().__init__(file)
        self.names = {id(kind): name for name, kind in target.kinds.items()}

    def persistent_id(self, value: object) -> str | None:
        return self.names.get(id(value))


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, target: Target) -> None:
        super().__init__(file)
        self.kinds = target.kinds

    def persistent_load(self, name: str) -> object:
        return self.kinds[name]


def _attempt(job: Job, supervisor: Supervisor) -> object:
    try:
        return job.function(supervisor, *job.arguments)
    except scratch.Interrupted:
        return None
    except (CannotRun, OSError) as error:
        return Trouble(str(error))
    except Exception as error:
        return Trouble(our_own_error(error))


def our_own_error(error: Exception) -> str:
    """One line that leads to a bug in an extension, or in the suite."""
    every = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in every if not _is_a_librarys(frame.filename)]
    where = ", called from ".join(
        f'File "{frame.filename}", line {frame.lineno}, in {frame.name}'
        for frame in reversed(frames[-FRAMES_SHOWN:])
    )
    if os.environ.get("SESSIONSPEC_DEBUG"):
        traceback.print_exception(error)
    return f"a bug in an extension or in the suite, and not in the store: {error!r} ({where})"


def _is_a_librarys(file: str) -> bool:
    return is_standard_library(file) or "hypothesis" in Path(file).parts
