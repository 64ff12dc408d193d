"""Writes that happen in part: where one can stop, and how to make it stop there."""

import os
import resource
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from .calls import Syscall, Write
from .syscalls import Listener

PAGE = 4096
SQLITE_HEADER = b"SQLite format 3\0"
PATIENCE = 1.0  # Seconds for a write to reach its file, once it has been let go.


def before_the_disk_fills(call: Syscall) -> int:
    """How many bytes a write gets in, if the disk fills half way through its growth of the file.

    It is 0 if there is no such moment. write(2) lets a full disk stop a write at any byte.
    """
    if not (write := _tearable(call)):
        return 0
    start = max(write.offset, write.status.st_size)
    growth = write.end - start
    return start - write.offset + growth // 2 if growth > 1 else 0


def before_a_kill(call: Syscall) -> int:
    """How many bytes a write gets in, if its process is killed meanwhile, or 0.

    Linux looks for a fatal signal between pages, so a write that lies within one is never torn.
    """
    if not (write := _tearable(call)):
        return 0
    last_boundary = (write.end - 1) // PAGE * PAGE
    return max(last_boundary - write.offset, 0)


def write_only(listener: Listener, call: Syscall, count: int) -> None:
    """Let a write that grows its file go ahead, and return after `count` bytes.

    The kernel cuts it short itself, at a limit on the size of files that lasts for this one call.
    So the file's offset moves as it should, and we need no right to the caller's descriptors.
    """
    assert call.write and call.file
    size = call.write.offset + count
    with suppress(ProcessLookupError, FileNotFoundError), ExitStack() as undo:  # It may have died.
        descriptor = os.open(call.file, os.O_PATH)
        undo.callback(os.close, descriptor)
        soft, hard = resource.prlimit(call.thread, resource.RLIMIT_FSIZE)
        resource.prlimit(call.thread, resource.RLIMIT_FSIZE, (size, hard))
        undo.callback(resource.prlimit, call.thread, resource.RLIMIT_FSIZE, (soft, hard))
        listener.proceed(call)
        deadline = time.monotonic() + PATIENCE
        while os.fstat(descriptor).st_size < size and time.monotonic() < deadline:
            time.sleep(0.0001)


def _tearable(call: Syscall) -> Write | None:
    """SQLite undoes its own torn writes, so tearing them would only thin out the other points."""
    if call.kind != "write" or not call.path or _is_sqlites(call.path):
        return None
    return None if call.write and call.write.data.startswith(SQLITE_HEADER) else call.write


def _is_sqlites(path: Path) -> bool:
    database = Path(str(path).removesuffix("-journal").removesuffix("-wal"))
    try:
        if not database.is_file():
            return False
        with database.open("rb") as file:
            header = file.read(len(SQLITE_HEADER))
    except OSError:
        return False
    is_the_first_journal = not header and database != path
    return header == SQLITE_HEADER or is_the_first_journal
