"""Opening and closing a store."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from sqlite_fts4 import rank_bm25

from . import schema
from .errors import NewerSchema, NotASessionStore, StorageError
from .recall import Recall
from .removal import Removal
from .transcript import searchable

DATABASE = "sessions.db"


class Store(Removal, Recall):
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
        self._folder = Path(folder).resolve()
        self._clock = clock
        self._timeout = timeout
        self._lock = threading.RLock()
        self._closed = False
        with self._turn():
            self._folder.mkdir(parents=True, exist_ok=True)
            self._db = self._connect((self._folder / DATABASE).as_uri())
            try:
                self._open(wal)
            except BaseException:
                self._db.close()
                raise

    def close(self) -> None:
        """Purge, if that is due, and close. The store is closed even if the purge fails."""
        with self._lock:
            if not self._closed:
                self._closed = True
                try:
                    self.purge()
                finally:
                    self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self, wal: bool) -> None:
        version = self._version()  # Before anything could alter another program's file.
        self._db.create_function("rank_bm25", 1, rank_bm25)
        self._db.create_function("searchable", 1, searchable)
        self._run("PRAGMA foreign_keys = ON")
        self._run("PRAGMA synchronous = FULL")
        self._run("PRAGMA secure_delete = OFF")  # Builds differ, and it is the purge that erases.
        if wal and not self._patiently(self._enter_wal):
            raise StorageError("another connection kept the database from switching to WAL")
        if self._run("PRAGMA journal_mode") != [("wal",)]:
            # FULL syncs the truncation that commits. It would not sync DELETE's unlink.
            self._run("PRAGMA journal_mode = TRUNCATE")
        if version != schema.VERSION:
            with self._writing():
                self._upgrade(self._version())  # Read again: another process may have been first.
        self._settle()
        with suppress(StorageError):  # The trash stays due, and the next purge reports it.
            self._empty_trash()

    def _enter_wal(self) -> bool:
        try:
            self._run("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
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
            if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
                raise
            raise NotASessionStore(f"{path} is not a SQLite database") from None
        if application == schema.APPLICATION_ID and version > schema.VERSION:
            raise NewerSchema(f"{path} has schema {version}; this release reads {schema.VERSION}")
        if (application, version) == (schema.APPLICATION_ID, schema.VERSION):
            return schema.VERSION
        if (application, version, names) == (0, 0, None):
            return 0
        if (application, version) == (0, 1) and {*schema.SCHEMA_1_TABLES} <= {*str(names).split()}:
            return 1
        raise NotASessionStore(f"{path} is another program's database")

    def _upgrade(self, version: int) -> None:
        for statement in {0: schema.CREATE, 1: schema.UPGRADE}.get(version, ()):
            self._run(statement)
        self._survey()
