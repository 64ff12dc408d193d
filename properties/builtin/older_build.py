"""A runtime with schema 1, in plain SQL: no marks, no incarnations, side rows keyed by id alone."""

import json
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sessionspec.store import ChatGone, Handle

SCHEMA = """
CREATE TABLE chats (id TEXT PRIMARY KEY, created_at INTEGER, parent_id TEXT, affiliation TEXT,
    private INTEGER DEFAULT 0, input INTEGER DEFAULT 0, output INTEGER DEFAULT 0,
    cache_read INTEGER DEFAULT 0, cache_write INTEGER DEFAULT 0);
CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, chat_id TEXT, role TEXT, text TEXT,
    data TEXT);
CREATE VIRTUAL TABLE recall USING fts4 (body, chat_id, notindexed=chat_id);
CREATE TABLE grants (id INTEGER PRIMARY KEY, chat_id TEXT, extension TEXT, affiliation TEXT,
    at INTEGER);
CREATE TABLE checkpoints (id INTEGER PRIMARY KEY, chat_id TEXT, folder TEXT, names TEXT,
    at INTEGER);
CREATE TABLE usage_events (id INTEGER PRIMARY KEY, chat_id TEXT, request_id TEXT, model TEXT,
    purpose TEXT, stamped_on TEXT, input INTEGER, output INTEGER, cache_read INTEGER,
    cache_write INTEGER, at INTEGER);
PRAGMA user_version = 1;
"""


class OlderBuild:
    """Each call opens the file, does one thing, and closes it. `now` is in Unix seconds."""

    def __init__(self, database: Path) -> None:
        self.database = database

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        is_new = not self.database.exists()
        with closing(sqlite3.connect(self.database, timeout=0)) as db, db:
            db.execute("PRAGMA secure_delete = OFF")
            if is_new:
                db.executescript(f"BEGIN; {SCHEMA} COMMIT")
            try:
                yield db
            except sqlite3.IntegrityError as error:
                if str(error) != "no such chat":
                    raise
                raise ChatGone from error

    def create(self, now: int, affiliation: str | None, parent_id: str | None) -> Handle:
        day = f"{datetime.fromtimestamp(now, UTC):%Y%m%d}"
        with self._opened() as db:
            [(number,)] = db.execute(
                """SELECT coalesce(max(CAST(substr(id, 10) AS INTEGER)), 0) + 1
                FROM chats WHERE id GLOB ?""",
                [f"{day}_*"],
            )
            chat_id = f"{day}_{number}"
            db.execute(
                "INSERT INTO chats (id, created_at, parent_id, affiliation) VALUES (?, ?, ?, ?)",
                [chat_id, now, parent_id, affiliation],
            )
            # The suite, unlike the older build, wants the incarnation that an upgraded file stamps.
            row = db.execute("SELECT * FROM chats WHERE id = ?", [chat_id])
            columns = dict(zip((each[0] for each in row.description), row.fetchone(), strict=True))
        return Handle(chat_id, columns.get("incarnation") or "")

    def delete(self, _: int, chat_id: str) -> None:
        with self._opened() as db:
            db.execute("DELETE FROM messages WHERE chat_id = ?", [chat_id])
            db.execute("DELETE FROM chats WHERE id = ?", [chat_id])

    def append(self, _: int, chat_id: str, messages: list[dict[str, Any]]) -> None:
        with self._opened() as db:
            for message in messages:
                data = (
                    json.dumps(message["data"], ensure_ascii=False) if "data" in message else None
                )
                row = db.execute(
                    "INSERT INTO messages (chat_id, role, text, data) VALUES (?, ?, ?, ?)",
                    [chat_id, message["role"], message["text"], data],
                )
                db.execute(
                    "INSERT INTO recall (docid, body, chat_id) VALUES (?, ?, ?)",
                    [row.lastrowid, message["text"].replace("\0", " "), chat_id],
                )

    def grant(self, now: int, chat_id: str, extension: str, affiliation: str) -> None:
        with self._opened() as db:
            db.execute(
                "INSERT INTO grants (chat_id, extension, affiliation, at) VALUES (?, ?, ?, ?)",
                [chat_id, extension, affiliation, now],
            )

    def checkpoint(self, now: int, chat_id: str, files: dict[str, str]) -> None:
        folder = f"checkpoints/{secrets.token_hex(8)}"
        with self._opened() as db:
            db.execute(
                "INSERT INTO checkpoints (chat_id, folder, names, at) VALUES (?, ?, ?, ?)",
                [chat_id, folder, json.dumps(list(files)), now],
            )
            for name, content in files.items():
                path = self.database.parent / folder / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.encode())

    def record_usage(self, now: int, chat_id: str, request: dict[str, Any]) -> None:
        counts = [request[count] for count in ("input", "output", "cache_read", "cache_write")]
        details = [chat_id, request["id"], request["model"], request["purpose"]]
        with self._opened() as db:
            for stamped_on in (None, *(f"call {n}" for n in range(request["copies"]))):
                db.execute(
                    """INSERT INTO usage_events (chat_id, request_id, model, purpose,
                        stamped_on, at, input, output, cache_read, cache_write)
                    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
                    [*details, stamped_on, now, *counts],
                )
            db.execute(
                """UPDATE chats SET input = input + ?, output = output + ?,
                cache_read = cache_read + ?, cache_write = cache_write + ? WHERE id = ?""",
                [*counts, chat_id],
            )
