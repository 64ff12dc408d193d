"""One SQLite connection, and transactions on it."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from . import checks
from .errors import ChatGone, InvalidInput, StorageError
from .values import Handle

YEAR_10000 = 253_402_300_800


class Database:
    """The base of the store's parts. Every statement goes through `_run`."""

    _db: sqlite3.Connection
    _lock: threading.RLock
    _folder: Path
    _clock: Callable[[], float]
    _timeout: float

    def _connect(self, uri: str) -> sqlite3.Connection:
        return sqlite3.connect(
            uri, uri=True, timeout=self._timeout, isolation_level=None, check_same_thread=False
        )

    def _run(self, sql: str, *args: object) -> list[Any]:
        return self._db.execute(sql, args).fetchall()

    def _now(self) -> int:
        now = self._clock()
        if not 0 <= now < YEAR_10000:
            raise InvalidInput(f"the clock must give seconds since the epoch, not {now!r}")
        return int(now)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Keep other threads off the connection, and give failures the store's own error."""
        with self._lock:
            try:
                yield
            except (sqlite3.Error, OSError) as error:
                raise StorageError(str(error)) from error

    @contextmanager
    def _transaction(self, begin: str, *chats: Handle) -> Iterator[None]:
        with self._turn():
            try:
                self._run(begin)
                for chat in chats:
                    self._require(chat)
                yield
                self._commit()
            finally:
                self._db.rollback()  # Does nothing once the transaction has ended.

    def _commit(self) -> None:
        try:
            self._run("COMMIT")
        except sqlite3.OperationalError as error:
            # A commit whose sync failed looks undone, yet lies whole in the WAL, where recovery
            # from a crash would find it. The next write goes over it, so make one now.
            if error.sqlite_errorcode == sqlite3.SQLITE_IOERR_FSYNC:
                self._db.rollback()
                self._note_purge()
            raise

    def _reading(self, *chats: Handle) -> AbstractContextManager[None]:
        """One consistent view of the database, in which `chats` are alive."""
        return self._transaction("BEGIN", *chats)

    def _writing(self, *chats: Handle) -> AbstractContextManager[None]:
        """The write lock, taken at once: SQLite does not wait to upgrade a read lock."""
        return self._transaction("BEGIN IMMEDIATE", *chats)

    def _require(self, chat: Handle) -> None:
        checks.instance("the handle", chat, Handle)
        checks.text("the handle's id", chat.id)
        checks.text("the handle's incarnation", chat.incarnation)
        alive = "SELECT 1 FROM chats WHERE id = ? AND incarnation = ?"
        if not self._run(alive, chat.id, chat.incarnation):
            raise ChatGone(f"the chat that this handle to {chat.id} named is deleted")

    def _note_purge(self) -> None:
        """Record that deleted text may be in the file. Each note has a token of its own."""
        self._run("REPLACE INTO chores VALUES ('purge', random())")
