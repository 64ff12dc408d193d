"""A correct SQLite chat store that is its own adapter. Each planted fault subclasses it."""

import json
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

Message = dict[str, str]

COUNTS = ("input", "output", "cache_read", "cache_write")
DEFAULT_OWNER = ""
LOCK_WAIT_SECONDS = 15
MEMORY_USERS = ("ada", "ben")

SCHEMA = """
CREATE TABLE IF NOT EXISTS chats (
    n INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    owner TEXT NOT NULL,
    parent INTEGER REFERENCES chats ON DELETE SET NULL,
    is_run INTEGER NOT NULL,
    created REAL NOT NULL,
    updated REAL NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,
    message_count INTEGER NOT NULL DEFAULT 0);
CREATE TABLE IF NOT EXISTS messages (
    n INTEGER PRIMARY KEY,
    chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
    role TEXT NOT NULL,
    text TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS messages_by_chat ON messages (chat);
CREATE TABLE IF NOT EXISTS search_index (
    message INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE, folded TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS chat_fields (
    holder INTEGER REFERENCES chats ON DELETE CASCADE, name TEXT, value TEXT,
    PRIMARY KEY (holder, name));
CREATE TABLE IF NOT EXISTS owner_fields (
    holder TEXT, name TEXT, value TEXT, PRIMARY KEY (holder, name));
CREATE TABLE IF NOT EXISTS app_fields (
    holder TEXT, name TEXT, value TEXT, PRIMARY KEY (holder, name));
CREATE TABLE IF NOT EXISTS usage (
    chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
    input INTEGER, output INTEGER, cache_read INTEGER, cache_write INTEGER);
CREATE TABLE IF NOT EXISTS memories (
    n INTEGER PRIMARY KEY,
    chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
    user TEXT NOT NULL,
    text TEXT NOT NULL);
PRAGMA user_version = 1
"""


@dataclass(frozen=True)
class Handle:
    """A chat's id, and the stored name of the owner whom the handle acts as."""

    id: str
    owner: str


def stored_owner(owner: str) -> str:
    """Prefixed, so that no name, not even an empty one, is the default owner's."""
    return f"owner:{owner}"


class Chats:
    """Every call is one transaction. Ids are unique across owners."""

    database = "chats.db"
    schema = SCHEMA
    field_scopes: ClassVar[dict[str, str]] = {"summary": "chat", "memory": "owner", "config": "app"}
    policy: ClassVar[dict[str, object]] = {
        "batch": "atomic",
        "field_values": "json",
        "sharing": ["threads", "processes"],
        "undone_change": "stale",
    }

    @staticmethod
    def extensions() -> list[Any]:
        from .extensions import memories

        return [memories]

    def __init__(self, folder: Path) -> None:
        self._clock: float | None = None
        self._lock = threading.RLock()
        self._db = sqlite3.connect(
            folder / self.database,
            timeout=LOCK_WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        self._db.row_factory = sqlite3.Row
        # The policy promises to survive a kill, not a power loss, so nothing is synced.
        for pragma in ("foreign_keys = ON", "secure_delete = ON", "synchronous = OFF"):
            self._sql(f"PRAGMA {pragma}")
        if not self._sql("PRAGMA user_version")[0][0]:
            with self._writing():
                for statement in self.schema.split(";"):
                    self._sql(statement)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def set_clock(self, seconds: float) -> None:
        self._clock = seconds

    # Chats and owners

    def create(self, id: str) -> Handle:
        return self._start(id, DEFAULT_OWNER)

    def create_for(self, owner: str, id: str) -> Handle:
        return self._start(id, stored_owner(owner))

    def delete(self, chat: Handle) -> None:
        with self._writing():
            self._sql("DELETE FROM chats WHERE id = ? AND owner = ?", chat.id, chat.owner)

    def delete_owner(self, owner: str) -> None:
        with self._writing():
            self._sql("DELETE FROM chats WHERE owner = ?", stored_owner(owner))
            self._sql("DELETE FROM owner_fields WHERE holder = ?", stored_owner(owner))

    def chats(self) -> list[str]:
        return [row["id"] for row in self._sql("SELECT id FROM chats")]

    def chats_of(self, owner: str) -> list[str]:
        rows = self._sql("SELECT id FROM chats WHERE owner = ?", stored_owner(owner))
        return [row["id"] for row in rows]

    def page_chats(self, cursor: str | None, size: int) -> tuple[list[str], str | None]:
        if size < 1:
            raise ValueError(f"a page holds at least one chat, not {size}")
        after = int(cursor or 0)
        rows = self._sql("SELECT n, id FROM chats WHERE n > ? ORDER BY n LIMIT ?", after, size + 1)
        following = str(rows[size - 1]["n"]) if len(rows) > size else None
        return [row["id"] for row in rows[:size]], following

    def spawn(self, parent: Handle, id: str) -> Handle:
        with self._writing():
            return self._start(id, parent.owner, self._row(parent)["n"])

    def parent(self, chat: Handle) -> str | None:
        with self._reading():
            rows = self._sql("SELECT id FROM chats WHERE n = ?", self._row(chat)["parent"])
        return rows[0]["id"] if rows else None

    # Messages

    def append(self, chat: Handle, messages: list[Message]) -> None:
        with self._writing():
            self._add(self._row(chat), messages)

    def read(self, chat: Handle) -> list[Message]:
        with self._reading():
            return self._messages(self._row(chat)["n"])

    def tail(self, chat: Handle, count: int) -> list[Message]:
        return self.read(chat)[-count:] if count > 0 else []

    def count_messages(self, chat: Handle) -> int:
        return int(self._row(chat)["message_count"])

    def rewind(self, chat: Handle, count: int) -> None:
        if count < 0:
            raise ValueError(f"cannot rewind by {count} messages")
        with self._writing():
            self._drop(self._row(chat), count)

    def clear_chat(self, chat: Handle) -> None:
        with self._writing():
            self._drop(self._row(chat), None)

    def snapshot(self, chat: Handle) -> tuple[int, int]:
        row = self._row(chat)
        return row["n"], row["revision"]

    def rewrite(self, chat: Handle, snapshot: tuple[int, int], messages: list[Message]) -> None:
        with self._writing():
            if tuple(snapshot) != self.snapshot(chat):
                raise ValueError("the snapshot is stale, or is another chat's")
            row = self._row(chat)
            self._drop(row, None)
            self._add(row, messages)

    def search(self, chat: Handle | None, query: str) -> list[dict[str, str]]:
        words = query.casefold().split()
        return [
            {"id": row["id"], "text": row["text"]}
            for row in self._indexed(chat)
            if words and all(word in row["folded"] for word in words)
        ]

    # Copies

    def fork(self, chat: Handle, keep: int | None, id: str) -> Handle:
        with self._writing():
            messages = self._messages(self._row(chat)["n"])[:keep]
            fork = self._start(id, chat.owner)
            self._add(self._row(fork), messages)
        return fork

    def export_chat(self, chat: Handle) -> str:
        with self._reading():
            n = self._row(chat)["n"]
            rows = self._sql("SELECT name, value FROM chat_fields WHERE holder = ?", n)
            fields = {row["name"]: row["value"] for row in rows}
            messages = self._messages(n)
        return json.dumps({"owner": chat.owner, "messages": messages, "fields": fields})

    def import_chat(self, dump: str, id: str) -> Handle:
        source = json.loads(dump)
        with self._writing():
            copy = self._start(id, source["owner"])
            row = self._row(copy)
            self._add(row, source["messages"])
            for name, value in source["fields"].items():
                self._sql("INSERT INTO chat_fields VALUES (?, ?, ?)", row["n"], name, value)
        return copy

    # Fields

    def set_field(self, chat: Handle, name: str, value: object) -> None:
        text = json.dumps(value, ensure_ascii=False)
        with self._writing():
            table, holder = self._place(chat, name)
            self._sql(f"REPLACE INTO {table} VALUES (?, ?, ?)", holder, name, text)

    def get_field(self, chat: Handle, name: str) -> object:
        with self._reading():
            table, holder = self._place(chat, name)
            query = f"SELECT value FROM {table} WHERE holder = ? AND name = ?"
            rows = self._sql(query, holder, name)
        return json.loads(rows[0]["value"]) if rows else None

    # Usage

    def record_usage(self, chat: Handle, request: dict[str, Any]) -> None:
        counts = [request[name] for name in COUNTS]
        with self._writing():
            self._sql("INSERT INTO usage VALUES (?, ?, ?, ?, ?)", self._row(chat)["n"], *counts)

    def usage(self, chat: Handle) -> dict[str, int]:
        with self._reading():
            return _totals(self._sql("SELECT * FROM usage WHERE chat = ?", self._row(chat)["n"]))

    def total_usage(self) -> dict[str, int]:
        return _totals(self._sql("SELECT * FROM usage"))

    # The extension in extensions.py

    def remember(self, chat: Handle, user: str, text: str) -> None:
        with self._writing():
            n = self._row(chat)["n"]
            self._sql("INSERT INTO memories VALUES (NULL, ?, ?, ?)", n, user, text)

    def recall_by_user(self, chat: Handle) -> dict[str, list[str]]:
        with self._reading():
            n = self._row(chat)["n"]
            return {user: self._recall(n, user) for user in MEMORY_USERS}

    # Steps that the calls share

    def _sql(self, statement: str, *values: object) -> list[sqlite3.Row]:
        with self._lock:
            return self._db.execute(statement, values).fetchall()

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[None]:
        """Begins a transaction, or joins the one that this thread has open."""
        with self._lock:
            if self._db.in_transaction:
                yield
                return
            self._sql(f"BEGIN {kind}")
            try:
                yield
                self._db.commit()
            except BaseException:
                self._db.rollback()
                raise

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self._transaction("DEFERRED"):
            yield

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._transaction("IMMEDIATE"):
            yield

    def _now(self) -> float:
        return time.time() if self._clock is None else self._clock

    def _row(self, chat: Handle) -> sqlite3.Row:
        rows = self._sql("SELECT * FROM chats WHERE id = ? AND owner = ?", chat.id, chat.owner)
        if not rows:
            raise LookupError(f"no chat {chat.id!r}")
        return rows[0]

    def _start(self, id: str, owner: str, parent: int | None = None) -> Handle:
        now = self._now()
        with self._writing():
            self._sql(
                "INSERT INTO chats (id, owner, parent, is_run, created, updated)"
                " VALUES (?, ?, ?, ?, ?, ?)",
                *(id, owner, parent, parent is not None, now, now),
            )
        return Handle(id, owner)

    def _messages(self, n: int) -> list[Message]:
        rows = self._sql("SELECT role, text FROM messages WHERE chat = ? ORDER BY n", n)
        return [dict(row) for row in rows]

    def _add(self, row: sqlite3.Row, messages: list[Message]) -> None:
        for message in messages:
            [[n]] = self._sql(
                "INSERT INTO messages VALUES (NULL, ?, ?, ?) RETURNING n",
                *(row["n"], message["role"], message["text"]),
            )
            self._index(n, message["text"])
        self._changed(row["n"], len(messages))

    def _drop(self, row: sqlite3.Row, count: int | None) -> None:
        """Drops the last `count` messages, or all for `None`."""
        dropped = self._sql(
            "DELETE FROM messages WHERE n IN"
            " (SELECT n FROM messages WHERE chat = ? ORDER BY n DESC LIMIT ?) RETURNING n",
            *(row["n"], -1 if count is None else count),
        )
        self._changed(row["n"], -len(dropped))

    def _changed(self, n: int, growth: int) -> None:
        if growth:
            self._sql(
                "UPDATE chats SET revision = revision + 1, updated = ?,"
                " message_count = max(0, message_count + ?) WHERE n = ?",
                *(self._now(), growth, n),
            )

    def _index(self, message: int, text: str) -> None:
        self._sql("INSERT INTO search_index VALUES (?, ?)", message, text.casefold())

    def _indexed(self, chat: Handle | None) -> list[sqlite3.Row]:
        """The searchable messages of one chat, or of all, oldest first."""
        with self._reading():
            n = None if chat is None else self._row(chat)["n"]
            return self._sql(
                "SELECT id, text, folded FROM search_index"
                " JOIN messages ON messages.n = message JOIN chats ON chats.n = chat"
                " WHERE ? IS NULL OR chat = ? ORDER BY message",
                *(n, n),
            )

    def _place(self, chat: Handle, name: str) -> tuple[str, object]:
        """The table of a field, and the key of its holder there."""
        row, scope = self._row(chat), self.field_scopes[name]
        return f"{scope}_fields", {"chat": row["n"], "owner": row["owner"], "app": ""}[scope]

    def _recall(self, n: int, user: str) -> list[str]:
        rows = self._sql(
            "SELECT text FROM memories WHERE chat = ? AND user = ? ORDER BY n", n, user
        )
        return [row["text"] for row in rows]


def _totals(rows: list[sqlite3.Row]) -> dict[str, int]:
    return {name: sum(row[name] for row in rows) for name in COUNTS}
