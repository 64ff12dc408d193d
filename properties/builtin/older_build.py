"""A runtime with schema 1, in plain SQL: no marks, no incarnations, side rows keyed by id alone."""

import json
import secrets
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from sessionspec.model import operations as ops
from sessionspec.model.text import batch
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
    def __init__(self, database: Path) -> None:
        self.database = database

    def perform(self, op: ops.Op, ids: Mapping[str, str], now: int) -> Handle | None:
        """Open the file, perform one operation, and close it. A create returns a handle."""
        is_new = not self.database.exists()
        with closing(sqlite3.connect(self.database, timeout=0)) as db, db:
            db.execute("PRAGMA secure_delete = OFF")
            if is_new:
                db.executescript(f"BEGIN; {SCHEMA} COMMIT")
            match op:
                case ops.OldCreate():
                    return self._create(db, op.affiliation, op.source and ids[op.source], now)
                case ops.OldDelete():
                    db.execute("DELETE FROM messages WHERE chat_id = ?", [ids[op.chat]])
                    db.execute("DELETE FROM chats WHERE id = ?", [ids[op.chat]])
                case ops.OldWrite(inner=ops.OnChat() as write):
                    try:
                        self._write(db, write, ids[write.chat], now)
                    except sqlite3.IntegrityError as error:
                        if str(error) != "no such chat":
                            raise
                        raise ChatGone from error
        return None

    def _create(
        self, db: sqlite3.Connection, affiliation: str | None, parent_id: str | None, now: int
    ) -> Handle:
        day = f"{datetime.fromtimestamp(now, UTC):%Y%m%d}"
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
        columns = dict(zip((column[0] for column in row.description), row.fetchone(), strict=True))
        return Handle(chat_id, columns.get("incarnation") or "")

    def _write(self, db: sqlite3.Connection, op: ops.OnChat, chat_id: str, now: int) -> None:
        match op:
            case ops.Append():
                for message in batch(op):
                    row = db.execute(
                        "INSERT INTO messages (chat_id, role, text, data) VALUES (?, ?, ?, ?)",
                        [chat_id, message.role, message.text, message.data],
                    )
                    db.execute(
                        "INSERT INTO recall (docid, body, chat_id) VALUES (?, ?, ?)",
                        [row.lastrowid, message.text.replace("\0", " "), chat_id],
                    )
            case ops.Grant():
                db.execute(
                    "INSERT INTO grants (chat_id, extension, affiliation, at) VALUES (?, ?, ?, ?)",
                    [chat_id, op.extension, op.affiliation, now],
                )
            case ops.Checkpoint():
                folder = f"checkpoints/{secrets.token_hex(8)}"
                db.execute(
                    "INSERT INTO checkpoints (chat_id, folder, names, at) VALUES (?, ?, ?, ?)",
                    [chat_id, folder, json.dumps([name for name, _ in op.files]), now],
                )
                for name, content in op.files:
                    path = self.database.parent / folder / name
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content.encode())
            case ops.RecordUsage():
                counts = [op.input, op.output, op.cache_read, op.cache_write]
                for stamped_on in (None, *(f"call {n}" for n in range(op.copies))):
                    db.execute(
                        """INSERT INTO usage_events (chat_id, request_id, model, purpose,
                            stamped_on, at, input, output, cache_read, cache_write)
                        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
                        [chat_id, op.request, op.model, op.purpose, stamped_on, now, *counts],
                    )
                db.execute(
                    """UPDATE chats SET input = input + ?, output = output + ?,
                    cache_read = cache_read + ?, cache_write = cache_write + ? WHERE id = ?""",
                    [*counts, chat_id],
                )
