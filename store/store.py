"""Opening and closing a store."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from . import checks, disk, forking, ranking, schema
from .backups import Backups
from .database import DATABASE, error_code
from .errors import InvalidInput, NewerSchema, NotASessionStore, StorageError
from .words import searchable

__all__ = ["DATABASE", "Store"]

# To close a file drops every lock that this process has on it. So no thread may connect to a
# database while another still has it open from creating it.
_creating = threading.Lock()


class Store(Backups):
    """The chats in one folder. Threads may share a store, and processes may share the folder.

    `clock` gives seconds since the epoch. `wal` moves the file, for good, from the rollback
    journal to the write-ahead log. `timeout` is how many seconds to wait for a lock.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        clock: Callable[[], float] = time.time,
        wal: bool = False,
        timeout: float = 30.0,
    ) -> None:
        folder = checks.path("the folder", folder)
        if not callable(clock):
            raise InvalidInput(f"the clock must be a function, not {type(clock).__name__}")
        if not isinstance(timeout, int | float):
            raise InvalidInput(f"the timeout must be a number, not {type(timeout).__name__}")
        self._clock = clock
        self._timeout = timeout
        self._lock = threading.RLock()
        self._closed = False
        forking.watch(self)
        with self._turn():
            self._folder = disk.real(folder)
            self._create_if_missing()
            db = self._new_connection()
            try:
                self._open(wal)
            except BaseException:
                db.close()
                raise

    def close(self) -> None:
        """Purge, if that is due, and close. The store is closed even if the purge fails.

        A purge that fails stays due. That is an error only to a caller who has deleted something.
        """
        with self._turn():
            if not self._closed:
                try:
                    if self._deleted_in == os.getpid():
                        self.purge()
                    else:
                        self._purge_if_possible()
                finally:
                    self._closed = True
                    self._disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _create_if_missing(self) -> None:
        """SQLite would let the umask say who can read a new database."""
        database = self._folder / DATABASE
        with _creating:
            if not database.exists():
                new = [path for path in database.parents if not path.exists()]
                disk.make_folder(self._folder, disk.PRIVATE)
                for folder in new:
                    disk.sync(folder.parent)
                database.touch(disk.PRIVATE)

    def _new_connection(self) -> sqlite3.Connection:
        self._pid = os.getpid()
        self._connection = self._connect((self._folder / DATABASE).as_uri())
        return self._connection

    def _reconnect(self) -> sqlite3.Connection:
        if self._closed:
            raise StorageError("the store is closed")
        (self._folder / DATABASE).stat()  # If the file is gone, do not make an empty one.
        db = self._new_connection()
        try:
            if self._version() != schema.VERSION:
                raise StorageError("the database was replaced while the store was open")
            self._configure(wal=False)
        except BaseException:
            self._disconnect()
            raise
        return db

    def _open(self, wal: bool) -> None:
        version = self._version()  # Before anything could alter another program's file.
        self._configure(wal)
        if version != schema.VERSION:
            with self._writing():
                self._upgrade(self._version())  # Read again: another process may have been first.
        self._settle()
        with suppress(StorageError):  # The trash stays due, and the next purge reports it.
            self._empty_trash()

    def _configure(self, wal: bool) -> None:
        self._db.create_function("score", 2, ranking.score)
        self._db.create_function("searchable", 1, _searchable_bytes)
        self._run("PRAGMA foreign_keys = ON")
        self._run("PRAGMA synchronous = FULL")
        self._run("PRAGMA fullfsync = ON")  # On macOS, fsync leaves data in the drive's cache.
        self._run("PRAGMA secure_delete = OFF")  # Builds differ, and it is the purge that erases.
        if wal and not self._patiently(self._enter_wal):
            raise StorageError("another connection kept the database from switching to WAL")
        if self._run("PRAGMA journal_mode") != [("wal",)]:
            # FULL syncs the truncation that commits. It would not sync DELETE's unlink.
            self._run("PRAGMA journal_mode = TRUNCATE")

    def _enter_wal(self) -> bool:
        try:
            self._run("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error_code(error) != sqlite3.SQLITE_BUSY:
                raise
            return False
        return True

    def _version(self) -> int:
        """The file's schema version, or 0 if it is empty."""
        path = self._folder / DATABASE
        if path.stat().st_size == 1:  # SQLite would take it for empty, and overwrite it.
            raise NotASessionStore(f"{path} is not a SQLite database")
        try:
            [(application, version, names)] = self._run(
                """SELECT application_id, user_version,
                    (SELECT group_concat(name, ' ') FROM sqlite_schema WHERE type = 'table')
                FROM pragma_application_id, pragma_user_version"""
            )
        except sqlite3.DatabaseError as error:
            if error_code(error) != sqlite3.SQLITE_NOTADB:
                raise
            raise NotASessionStore(f"{path} is not a SQLite database") from None
        if application == schema.APPLICATION_ID and version > schema.VERSION:
            raise NewerSchema(f"{path} has schema {version}; this release reads {schema.VERSION}")
        if application == schema.APPLICATION_ID and version >= 2:
            return int(version)
        if (application, version, names) == (0, 0, None):
            return 0
        if (application, version) == (0, 1) and {*schema.SCHEMA_1_TABLES} <= {*str(names).split()}:
            return 1
        raise NotASessionStore(f"{path} is another program's database")

    def _upgrade(self, version: int) -> None:
        for statement in schema.UPGRADES.get(version, ()):
            self._run(statement)
        self._make_private()
        self._survey()


def _searchable_bytes(text: bytes) -> str:
    """One damaged message must not keep the whole store from opening."""
    return searchable(text.decode(errors="replace"))
