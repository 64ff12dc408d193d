"""One SQLite connection, and transactions on it."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from . import checks
from .errors import ChatGone, InvalidInput, StorageError, StoreError
from .values import Handle

DATABASE = "sessions.db"
JOURNALS = tuple(f"{DATABASE}-{end}" for end in ("journal", "wal", "shm"))
YEAR_10000 = 253_402_300_800

# What Python raises when a damaged file yields bad UTF-8, bad JSON, a wrong type or a wild size.
DAMAGE = (ValueError, TypeError, AttributeError, LookupError, OverflowError, MemoryError)


def error_code(error: BaseException | None) -> int | None:
    """SQLite's result code. Errors that the sqlite3 module raises by itself have none."""
    return getattr(error, "sqlite_errorcode", None)


class Turn:
    """Keeps other threads off the connection, and gives failures the store's own error."""

    def __init__(self, lock: "threading.RLock") -> None:
        self._lock = lock

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._lock.release()
        if error is None or isinstance(error, StoreError):
            return
        if isinstance(error, sqlite3.Error | OSError | RecursionError):
            raise StorageError(str(error)) from error
        if isinstance(error, DAMAGE):
            cause = f"{type(error).__name__}: {error}"
            raise StorageError(f"the store's files may be damaged ({cause})") from error


class Database:
    """The base of the store's parts. Every statement goes through `_run`."""

    _connection: sqlite3.Connection | None = None  # None from a fork until the next use.
    _pid: int  # The process that opened the connection.
    _lock: threading.RLock
    _folder: Path
    _clock: Callable[[], float]
    _timeout: float
    _deleted_in: int | None = None  # The process that has deleted text here since its last purge.

    @property
    def _db(self) -> sqlite3.Connection:
        return self._connection or self._reconnect()

    def _reconnect(self) -> sqlite3.Connection:
        raise NotImplementedError

    def _disconnect(self) -> None:
        """Close the connection until its next use: or for good, if that cuts a transaction."""
        if (connection := self._connection) and not self._is_inherited():
            with suppress(sqlite3.ProgrammingError):  # It is closed already.
                if not connection.in_transaction:
                    self._connection = None
                connection.close()

    def _is_inherited(self) -> bool:
        return self._connection is not None and self._pid != os.getpid()

    def __del__(self) -> None:
        self._disconnect()  # Left to the garbage collector, it could cross a fork.

    def _connect(self, uri: str) -> sqlite3.Connection:
        return sqlite3.connect(
            uri, uri=True, timeout=self._timeout, isolation_level=None, check_same_thread=False
        )

    def _run(self, sql: str, *args: object) -> list[Any]:
        return self._db.execute(sql, args).fetchall()

    def _each(self, table: str, columns: str) -> Iterator[list[Any]]:
        """A table's rows, one at a time. An open cursor would keep its lock after an error."""
        following = f"SELECT rowid, {columns} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 1"
        rowid = 0
        while rows := self._run(following, rowid):
            rowid, *row = rows[0]
            yield row

    def _now(self) -> int:
        now = self._clock()
        try:
            is_sound = 0 <= now < YEAR_10000
        except TypeError:
            is_sound = False
        if not is_sound:
            raise InvalidInput(f"the clock must give seconds since the epoch, not {now!r}")
        return int(now)

    def _turn(self) -> Turn:
        if self._is_inherited():
            raise StorageError("the store crossed a fork that ran none of Python's fork hooks")
        return Turn(self._lock)

    @contextmanager
    def _transaction(self, begin: str, *chats: Handle) -> Iterator[None]:
        with self._turn():
            db = self._db
            try:
                self._run(begin)
                for chat in chats:
                    self._require(chat)
                yield
                self._commit()
            finally:
                db.rollback()  # Does nothing once the transaction has ended.

    def _commit(self) -> None:
        try:
            self._run("COMMIT")
        except sqlite3.OperationalError as error:
            # A commit whose sync failed looks undone, yet lies whole in the WAL, where recovery
            # from a crash would find it. The next write goes over it, so make one now.
            if error_code(error) == sqlite3.SQLITE_IOERR_FSYNC:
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

    def _note_deletion(self) -> None:
        """The caller has deleted text, and so must be told if `close` cannot erase it."""
        self._deleted_in = os.getpid()
        self._note_purge()

    def _note_purge(self) -> None:
        """Record that deleted text may be in the file. Each note has a token of its own."""
        self._run("REPLACE INTO chores VALUES ('purge', random())")
