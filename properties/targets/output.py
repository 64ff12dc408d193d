"""What a store prints or logs. It is kept off the terminal, and shown with a finding."""

import fcntl
import os
import tempfile
import time
from pathlib import Path

KEPT = 16_000  # Bytes, from the end.
MAX_SIZE = 10**6
TRIM_EVERY = 0.01  # Seconds.


class Output:
    """A file with no name, which a host has as its standard output and error."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        fcntl.fcntl(self._file, fcntl.F_SETFL, os.O_APPEND)  # So that it can be emptied.
        self._kept = b""
        self._next_trim = 0.0

    def redirect(self) -> None:
        """In the host. SESSIONSPEC_DEBUG leaves it all on the terminal, as it comes."""
        if not os.environ.get("SESSIONSPEC_DEBUG"):
            os.dup2(self._file.fileno(), 2)
        os.dup2(2, 1)

    def take(self) -> str:
        """The end of what has been written since the last time."""
        self._collect()
        kept, self._kept = self._kept, b""
        return kept.decode(errors="replace")

    def trim(self) -> None:
        """A store that logs in an endless loop must not fill the scratch disk."""
        if (now := time.monotonic()) >= self._next_trim:
            self._next_trim = now + TRIM_EVERY
            if self._size() > MAX_SIZE:
                self._collect()

    def close(self) -> None:
        """In the process that reads it. What was written can still be taken."""
        self._collect()
        self._file.close()

    def disown(self) -> None:
        self._file.close()

    def _size(self) -> int:
        return 0 if self._file.closed else os.fstat(self._file.fileno()).st_size

    def _collect(self) -> None:
        if size := self._size():
            self._kept += os.pread(self._file.fileno(), KEPT, max(size - KEPT, 0))
            self._kept = self._kept[-KEPT:]
            self._file.truncate(0)
