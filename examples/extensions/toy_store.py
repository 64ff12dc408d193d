"""The store that each example extends: SQLite, shared by threads, with one transaction a call."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

SCHEMA = """
PRAGMA foreign_keys = ON;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS chats (id TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS messages (
    chat TEXT REFERENCES chats ON DELETE CASCADE, id INTEGER, role TEXT, text TEXT,
    PRIMARY KEY (chat, id));
"""
APPEND = """
INSERT INTO messages SELECT :chat, coalesce(max(id), 0) + 1, :role, :text
FROM messages WHERE chat = :chat
"""


class ToyStore:
    database = "chats.db"
    policy: ClassVar = {"sharing": "threads", "batch": "atomic"}
    tables = ""  # Those that an example adds.

    def __init__(self, folder: Path) -> None:
        path = folder / self.database
        self.db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self.db.executescript(SCHEMA + self.tables)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self.db.in_transaction:  # One within another is part of it.
            yield
            return
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            yield

    def column(self, query: str, *values: object) -> list[Any]:
        return [value for (value,) in self.db.execute(query, values)]

    def create(self, id: str) -> str:
        self.db.execute("INSERT INTO chats VALUES (?)", [id])
        return id

    def append(self, chat: str, messages: list[dict[str, str]]) -> None:
        with self.transaction():
            self.db.executemany(APPEND, [{"chat": chat, **message} for message in messages])

    def read(self, chat: str) -> list[dict[str, str]]:
        query = "SELECT role, text FROM messages WHERE chat = ? ORDER BY id"
        return [{"role": role, "text": text} for role, text in self.db.execute(query, [chat])]

    def delete(self, chat: str) -> None:
        self.db.execute("DELETE FROM chats WHERE id = ?", [chat])

    def chats(self) -> list[str]:
        return self.column("SELECT id FROM chats")

    def close(self) -> None:
        self.db.close()
