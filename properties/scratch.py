"""Temporary folders, and stopping without leaving any behind."""

import os
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

RAM_DISK = "/dev/shm"

interrupted = threading.Event()


def folder() -> tempfile.TemporaryDirectory[str]:
    """On the RAM disk if there is one, unless TMPDIR asks for another place."""
    in_ram = "TMPDIR" not in os.environ and os.access(RAM_DISK, os.W_OK)
    return tempfile.TemporaryDirectory(prefix="sessionspec-", dir=RAM_DISK if in_ram else None)


@contextmanager
def gentle_signals(always: bool = False) -> Iterator[None]:
    """Turn the first Ctrl-C or SIGTERM into `interrupted`, which is polled between operations.

    An exception raised inside one of SQLite's callbacks would look like a fault of the store.
    So only a second signal raises one, and with `always` none does.
    """

    def handle(*_: object) -> None:
        if interrupted.is_set() and not always:
            raise KeyboardInterrupt
        interrupted.set()

    interrupted.clear()
    in_main = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    previous = {number: signal.signal(number, handle) for number in signals}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
