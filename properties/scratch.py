"""Temporary folders, and stopping without leaving any behind."""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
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


@contextmanager
def gentle_signals() -> Iterator[None]:
    """Turn Ctrl-C or SIGTERM into `interrupted`, which is polled while waiting for a store."""
    interrupted.clear()
    in_main = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    previous = {number: signal.signal(number, lambda *_: interrupted.set()) for number in signals}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """For clearing up, which must be done after an interrupt too."""
    was_interrupted = interrupted.is_set()
    interrupted.clear()
    try:
        yield
    finally:
        if was_interrupted:
            interrupted.set()
