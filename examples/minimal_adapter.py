"""A toy store that is its own adapter:  sessionspec check minimal_adapter:Chats"""

import sqlite3
from pathlib import Path

SCHEMA = """
PRAGMA foreign_keys = ON;
CREATE TABLE IF NOT EXISTS chats (id TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS messages (
    n INTEGER PRIMARY KEY, chat TEXT REFERENCES chats ON DELETE CASCADE, role TEXT, text TEXT);
"""


class Chats:
    database = "chats.db"

    def __init__(self, folder: Path) -> None:
        self.db = sqlite3.connect(folder / self.database)
        self.db.executescript(SCHEMA)

    def create(self, id: str) -> str:
        with self.db:
            self.db.execute("INSERT INTO chats VALUES (?)", [id])
        return id

    def append(self, chat: str, messages: list[dict[str, str]]) -> None:
        rows = [(chat, message["role"], message["text"]) for message in messages]
        with self.db:
            self.db.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?)", rows)

    def read(self, chat: str) -> list[dict[str, str]]:
        rows = self.db.execute("SELECT role, text FROM messages WHERE chat = ? ORDER BY n", [chat])
        return [{"role": role, "text": text} for role, text in rows]

    def delete(self, chat: str) -> None:
        with self.db:
            self.db.execute("DELETE FROM chats WHERE id = ?", [chat])

    def close(self) -> None:
        self.db.close()
