"""Temporary folders, and stopping without leaving any behind."""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import CannotRun
from .errors import Interrupted as Interrupted

RAM_DISK = "/dev/shm"
MB = 10**6
ROOMY, LEAST_ROOM = 500 * MB, 48 * MB

interrupted = threading.Event()


def folder(within: Path | None = None) -> tempfile.TemporaryDirectory[str]:
    """On the RAM disk if there is a roomy one, unless TMPDIR asks for another place."""
    if within:
        return tempfile.TemporaryDirectory(dir=within, ignore_cleanup_errors=True)
    in_ram = "TMPDIR" not in os.environ and os.access(RAM_DISK, os.W_OK)
    place = RAM_DISK if in_ram and shutil.disk_usage(RAM_DISK).free > ROOMY else None
    require_room(Path(place or tempfile.gettempdir()))
    return tempfile.TemporaryDirectory(prefix="sessionspec-", dir=place, ignore_cleanup_errors=True)


def require_room(place: Path, least: int = LEAST_ROOM) -> None:
    """A store that runs out of our scratch space is not at fault."""
    if (free := shutil.disk_usage(place).free) < least:
        raise CannotRun(
            f"the scratch disk at {place} has {free // MB} MB free, and needs {least // MB} MB:"
            " set TMPDIR to a roomier place"
        )


def stopping_signals() -> list[signal.Signals]:
    """Ctrl-C, `kill`, and the terminal's closing, unless `nohup` has said to ignore that."""
    hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    return [signal.SIGINT, signal.SIGTERM, *hangup]


@contextmanager
def on_stopping_signals(handler: Callable[[int], None]) -> Iterator[None]:
    """Only the main thread can handle signals. In another, this does nothing."""
    in_main = threading.current_thread() is threading.main_thread()
    previous = {
        number: signal.signal(number, lambda number, _: handler(number))
        for number in (stopping_signals() if in_main else ())
    }
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


@contextmanager
def gentle_signals() -> Iterator[None]:
    """Turn a stopping signal into `interrupted`, which is polled while waiting for a store."""
    interrupted.clear()
    with on_stopping_signals(lambda _: interrupted.set()):
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """For clearing up, which must be done after an interrupt too. One that comes meanwhile waits:
    a worker gets Ctrl-C from the terminal, and then a SIGTERM from its parent."""
    waiting: list[int] = []
    was_interrupted = False
    try:
        with on_stopping_signals(waiting.append):
            was_interrupted = interrupted.is_set()
            interrupted.clear()
            yield
    finally:
        if was_interrupted:
            interrupted.set()
        if waiting:
            signal.raise_signal(waiting[0])
