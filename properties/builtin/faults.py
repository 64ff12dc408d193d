"""Crashes and I/O errors, at a chosen point among the file changes that one operation makes,
and locks that another program holds meanwhile.

The points are each sync, truncation, rename, removal and new folder, and the 1st, 2nd, 4th,
8th... of a run of writes to one file. A crash does not interrupt the operation: it takes an image
of the folder as the crash would have left it, and the folder is later put back to that.
"""

import errno
import os
import shutil
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest import mock

from . import vfs

Image = dict[Path, bytes | None]  # None is a folder.

CODES = {
    "full-disk": (sqlite3.SQLITE_FULL, errno.ENOSPC),
    "failed-write": (sqlite3.SQLITE_IOERR_WRITE, errno.EIO),
    "failed-sync": (sqlite3.SQLITE_IOERR_FSYNC, errno.EIO),
}
FAILS = {
    "full-disk": ("write", "mkdir"),
    "failed-write": ("write", "truncate", "mkdir", "replace", "unlink", "rmdir"),
    "failed-sync": ("sync",),
}
LOCKS = {"read-lock": "BEGIN", "write-lock": "BEGIN EXCLUSIVE", "brief-lock": "BEGIN IMMEDIATE"}
BRIEF = 0.01  # Seconds.


def photograph(folder: Path) -> Image:
    paths = (path for path in folder.rglob("*") if not path.name.endswith("-shm"))
    return {path: None if path.is_dir() else path.read_bytes() for path in paths}


class Platter:
    """What a power loss would leave: files as last synced, in folders as last synced."""

    def __init__(self, database: Path) -> None:
        self.database = database
        self.sqlite_files: Image = {}
        self.contents: dict[int, bytes] = {}
        self.listings: dict[int, dict[str, tuple[int, bool]]] = {}
        for path in (database.parent, *database.parent.rglob("*")):
            self.synced(path)

    def synced(self, path: Path) -> None:
        if path.name.startswith(self.database.name):
            if path != self.database:  # SQLite syncs the folder along with a new journal.
                self.deletions_synced()
            if not path.name.endswith("-shm"):
                self.sqlite_files[path] = path.read_bytes()
        elif path.is_dir():
            self.listings[path.stat().st_ino] = {
                entry.name: (entry.stat().st_ino, entry.is_dir())
                for entry in path.iterdir()
                if not entry.name.startswith(self.database.name)
            }
        else:
            self.contents[path.stat().st_ino] = path.read_bytes()

    def deletions_synced(self) -> None:
        self.sqlite_files = {p: data for p, data in self.sqlite_files.items() if p.exists()}

    def image(self) -> Image:
        folder = self.database.parent
        return dict(self._walk(folder, folder.stat().st_ino)) | self.sqlite_files

    def _walk(self, folder: Path, inode: int) -> Iterator[tuple[Path, bytes | None]]:
        for name, (child, is_folder) in self.listings.get(inode, {}).items():
            yield folder / name, None if is_folder else self.contents.get(child, b"")
            if is_folder:
                yield from self._walk(folder / name, child)


class Fault:
    def __init__(self, database: Path, kind: str, at: int, beside: bool) -> None:
        self.database, self.folder = database, database.parent
        self.kind, self.at, self.beside = kind, at, beside
        self.platter = Platter(database) if kind == "power-loss" else None
        self.is_brief = kind == "brief-lock"
        self.image: Image = {}
        self.struck = False
        self._points = 0
        self._run: tuple[Path | None, int] = None, 0

    def armed(self) -> AbstractContextManager[None]:
        return self._locked() if self.kind in LOCKS else self._watched()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with closing(sqlite3.connect(self.database, timeout=0, check_same_thread=False)) as other:
            with suppress(sqlite3.OperationalError):  # The store may have kept a lock itself.
                other.execute(LOCKS[self.kind]).execute("SELECT count(*) FROM sqlite_schema")
                self.struck = True
            release = threading.Timer(BRIEF if self.is_brief else 3600, other.rollback)
            release.start()
            try:
                yield
            finally:
                release.cancel()
                release.join()

    @contextmanager
    def _watched(self) -> Iterator[None]:
        shim = vfs.shim()
        assert shim
        with ExitStack() as stack:
            stack.enter_context(shim.listening(self._sqlite_call))
            for name in ("mkdir", "replace", "unlink", "rmdir"):
                stack.enter_context(mock.patch.object(os, name, self._os_call(name)))
            stack.enter_context(mock.patch.object(os, "fsync", self._fsync(os.fsync)))
            stack.enter_context(mock.patch.object(Path, "write_bytes", self._write_bytes()))
            yield
        if self.kind not in CODES and not self.struck:
            self._take_image()

    def put_back_image(self) -> None:
        shutil.rmtree(self.folder)
        self.folder.mkdir()
        for path, content in sorted(self.image.items()):
            if content is None:
                path.mkdir()
            else:
                path.write_bytes(content)

    def _take_image(self) -> None:
        self.image = self.platter.image() if self.platter else photograph(self.folder)

    def _fails(self, call: str, path: Path | None = None) -> bool:
        """Count this call, strike if its time has come, and say whether it is to fail."""
        length = self._run[1] + 1 if call == "write" and path == self._run[0] else 1
        self._run = path if call == "write" else None, length
        self._points += length.bit_count() == 1
        if self._points <= self.at or (self.struck and self.kind != "full-disk"):
            return False
        if self.kind not in CODES:
            self.struck = True
            self._take_image()
            return False
        self.struck |= call in FAILS[self.kind]
        return call in FAILS[self.kind]

    def _sqlite_call(self, call: str, path: Path, real: Callable[[], int]) -> int:
        if (self.struck or not self.beside) and self._fails(call, path):
            return CODES[self.kind][0]
        code = real()
        if self.platter and call == "sync":
            self.platter.synced(path)
        if self.platter and call == "delete-durably":
            self.platter.deletions_synced()
        return code

    def _point(self, call: str) -> None:
        if self._fails(call):
            number = CODES[self.kind][1]
            raise OSError(number, os.strerror(number))

    def _os_call(self, name: str) -> Callable[..., None]:
        real = getattr(os, name)

        def call(*args: Any, **options: Any) -> None:
            self._point(name)
            real(*args, **options)

        return call

    def _fsync(self, real: Callable[[int], None]) -> Callable[[int], None]:
        def fsync(descriptor: int) -> None:
            self._point("sync")
            real(descriptor)
            if self.platter:
                self.platter.synced(Path(f"/proc/self/fd/{descriptor}").readlink())

        return fsync

    def _write_bytes(self) -> Callable[[Path, bytes], int]:
        def write_bytes(path: Path, data: bytes) -> int:
            with path.open("wb") as file:
                self._point("write")
                return file.write(data)

        return write_bytes
