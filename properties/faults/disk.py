"""Crashes and disk errors, at a chosen point among the changes that an operation makes to a folder.

Give `handle` every call of the operation: it answers each. `struck` says whether the fault
happened, and `points` how many points there were, before and after it. Points count from 0. They
are the calls that change or sync something under the folder, but of a run of writes to one file
only the 1st, 2nd, 4th, 8th... Calls on `-shm` files are ignored. With `beside`, the path of a
SQLite database, SQLite's own calls on it are not points. A write that a kill or a full disk could
tear is two points: one before it, and one within it.
"""

import errno
import os
from pathlib import Path

from . import images, tearing
from .syscalls import Listener, Syscall
from .unseen import UnseenWrites

CHANGES = ("write", "truncate", "create", "rename", "link", "remove", "mkdir")
CRASHES = ("kill", "power-loss")
ERRORS = {
    "full-disk": (errno.ENOSPC, ("write", "create", "mkdir")),
    "failed-write": (errno.EIO, CHANGES),
    "failed-sync": (errno.EIO, ("sync",)),
}
TEARS = {"kill": tearing.before_a_kill, "full-disk": tearing.before_the_disk_fills}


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
        if not call.is_under(self.folder):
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

    def _count(self, call: Syscall) -> int | None:
        """Count the points of a call that changes the folder.

        If the chosen point has come, give how many bytes the call writes first. Otherwise None.
        """
        if self._is_sqlites(call):
            return None
        file = call.path if call.kind == "write" else None
        length = self._run[1] + 1 if file and file == self._run[0] else 1
        self._run = file, length
        if length.bit_count() == 1:
            self.points += 1
            if self.kind in TEARS and (part := TEARS[self.kind](call)):
                self.points += 1
                if self.points == self.at + 1:
                    return part
        return 0 if self.points > self.at else None


class Crash(_DiskFault):
    """Takes an image of the folder as a crash at the point would leave it.

    The operation is not interrupted. Call `finish` when it has returned, then close the store,
    then `restore`. After `finish`, `unseen` says why the image may not show what a real crash
    would have done to the store's text, if there is a reason.

    A power loss needs `synced`, which has observed the folder since the store first opened it.
    """

    def __init__(
        self,
        folder: Path,
        kind: str,
        at: int,
        beside: Path | None = None,
        synced: images.SyncedState | None = None,
    ) -> None:
        if kind not in CRASHES:
            raise ValueError(f"a crash is one of {', '.join(CRASHES)}, not {kind!r}")
        if kind == "power-loss" and synced is None:
            raise ValueError("a power loss needs to know what has been synced")
        super().__init__(folder, kind, at, beside)
        self.image: images.Image | None = None
        self.unseen: str | None = None
        self.synced = synced
        self._unseen_writes = UnseenWrites(self.folder)

    def handle(self, listener: Listener, call: Syscall) -> None:
        part = self._count(call) if self._changes_folder(call) else None
        if part is not None and self.image is None:
            self.struck = True
            self.image = self._image_now()
            if part and call.write:
                self.image = images.with_part_written(self.image, call.write, part)
        self._unseen_writes.observe(call)
        listener.proceed(call)

    def finish(self) -> None:
        """If the point never came, the crash comes now, and `struck` stays false."""
        self.unseen = self._unseen_writes.reason()
        if self.image is None:
            self.image = self._image_now()

    def restore(self) -> None:
        if self.image is None:
            raise RuntimeError("there is no image to restore until the crash strikes or finishes")
        images.restore(self.folder, self.image)
        if self.synced:
            self.synced.settle()

    def _image_now(self) -> images.Image:
        if self.synced and self.kind == "power-loss":
            return self.synced.image()
        return images.photograph(self.folder)


class DiskError(_DiskFault):
    """Fails the first call of the right kind at or after the point.

    A disk that fills within a write takes a part of it, and that call returns a short count. Once
    it has filled it stays full, for a database named by `beside` too.
    """

    def __init__(self, folder: Path, kind: str, at: int, beside: Path | None = None) -> None:
        if kind not in ERRORS:
            raise ValueError(f"a disk error is one of {', '.join(ERRORS)}, not {kind!r}")
        super().__init__(folder, kind, at, beside)
        self.struck_a_folder = False

    def handle(self, listener: Listener, call: Syscall) -> None:
        number, kinds = ERRORS[self.kind]
        if not self._changes_folder(call):
            listener.proceed(call)
            return
        part = self._count(call)
        is_due = self.kind == "full-disk" if self.struck else part is not None
        if not (is_due and call.kind in kinds):
            listener.proceed(call)
            return
        self.struck = True
        self.struck_a_folder = bool(call.path and call.path.is_dir())
        if part:
            tearing.write_only(listener, call, part)
        else:
            listener.fail(call, number)
