"""Crashes and disk errors, at a chosen point among the changes that an operation makes to a folder.

Give `handle` every call of the operation: it answers each. `struck` says whether the fault
happened, and `points` how many points there were, before and after it. Points count from 0. They
are the calls that change or sync something under the folder, but of a run of writes to one file
only the 1st, 2nd, 4th, 8th... Calls on `-shm` files are ignored. With `beside`, the path of a
SQLite database, SQLite's own calls on it are not points.
"""

import errno
import os
from pathlib import Path

from . import images
from .syscalls import Listener, Syscall

CHANGES = ("write", "truncate", "create", "rename", "link", "remove", "mkdir")
CRASHES = ("kill", "power-loss")
ERRORS = {
    "full-disk": (errno.ENOSPC, ("write", "create", "mkdir")),
    "failed-write": (errno.EIO, CHANGES),
    "failed-sync": (errno.EIO, ("sync",)),
}


class _DiskFault:
    def __init__(self, folder: Path, kind: str, at: int, beside: Path | None) -> None:
        self.folder, self.kind, self.at = folder.resolve(), kind, at
        self.struck = False
        self.points = 0
        self._database = beside.resolve() if beside else None
        self._after_journal = False
        self._run: tuple[Path | None, int] = None, 0

    def _changes_folder(self, call: Syscall) -> bool:
        if call.kind not in (*CHANGES, "sync") or not call.path or call.path.name.endswith("-shm"):
            return False
        if not any(path and path.is_relative_to(self.folder) for path in (call.path, call.source)):
            return False
        if call.kind in ("mkdir", "link"):  # Calls that are bound to fail change nothing.
            return not os.path.lexists(call.path)
        return call.kind != "remove" or os.path.lexists(call.path)

    def _is_sqlites(self, call: Syscall) -> bool:
        if not self._database:
            return False
        # SQLite syncs the folder straight after it syncs a new journal, or removes one.
        syncs_folder = self._after_journal and call.path == self._database.parent
        is_journal = str(call.path) in (f"{self._database}-journal", f"{self._database}-wal")
        self._after_journal = is_journal and call.kind in ("sync", "remove")
        return syncs_folder or is_journal or call.path == self._database

    def _is_due(self, call: Syscall) -> bool:
        """Count a call that changes the folder, and say if it is at or after the chosen point."""
        if self._is_sqlites(call):
            return False
        file = call.path if call.kind == "write" else None
        length = self._run[1] + 1 if file and file == self._run[0] else 1
        self._run = file, length
        self.points += length.bit_count() == 1
        return self.points > self.at


class Crash(_DiskFault):
    """Takes an image of the folder as a crash just before the point would leave it.

    The operation is not interrupted. Call `finish` when it has returned, then close the store,
    then `restore`.
    """

    def __init__(self, folder: Path, kind: str, at: int, beside: Path | None = None) -> None:
        if kind not in CRASHES:
            raise ValueError(f"a crash is one of {', '.join(CRASHES)}, not {kind!r}")
        super().__init__(folder, kind, at, beside)
        self.image: images.Image | None = None
        self._synced = images.SyncedState(self.folder) if kind == "power-loss" else None

    def handle(self, listener: Listener, call: Syscall) -> None:
        if self._changes_folder(call) and self._is_due(call) and self.image is None:
            self.struck = True
            self._take_image()
        if self._synced:
            self._synced.observe(call)
        listener.proceed(call)

    def finish(self) -> None:
        """If the point never came, the crash comes now, and `struck` stays false."""
        if self.image is None:
            self._take_image()

    def restore(self) -> None:
        if self.image is None:
            raise RuntimeError("there is no image to restore until the crash strikes or finishes")
        images.restore(self.folder, self.image)

    def _take_image(self) -> None:
        if self._synced:
            self.image = self._synced.image()
            self._synced.close()
            self._synced = None
        else:
            self.image = images.photograph(self.folder)


class DiskError(_DiskFault):
    """Fails the first call of the right kind at or after the point.

    A disk that has filled stays full, for a database named by `beside` too.
    """

    def __init__(self, folder: Path, kind: str, at: int, beside: Path | None = None) -> None:
        if kind not in ERRORS:
            raise ValueError(f"a disk error is one of {', '.join(ERRORS)}, not {kind!r}")
        super().__init__(folder, kind, at, beside)

    def handle(self, listener: Listener, call: Syscall) -> None:
        number, kinds = ERRORS[self.kind]
        if self._changes_folder(call):
            is_due = self._is_due(call)
            if call.kind in kinds and (self.kind == "full-disk" if self.struck else is_due):
                self.struck = True
                listener.fail(call, number)
                return
        listener.proceed(call)
