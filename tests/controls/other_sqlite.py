"""A correct store on SQLite, unlike the built-in one:  sessionspec check other_sqlite:Chats

All that a chat owns is a row of one table, under a number that is never used again.

Where the contract leaves a choice:

- the store mints UUIDs, any owner is kept, and the whole-store reads cover all owners;
- every use of a dead chat's handle raises;
- a clear drops fields and grants and keeps usage, and a fork copies fields;
- runs outlive their parent, and spend outlives its chat;
- a snapshot is a hash of the messages, and search is by substring.
"""

import fcntl
import functools
import hashlib
import json
import os
import sqlite3
import threading
import time
import uuid
from datetime import UTC, datetime
from typing import ClassVar

COUNTS = ("input", "output", "cache_read", "cache_write")
PATIENCE_SECONDS = 15

SETUP = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA foreign_keys = ON;
PRAGMA temp_store = MEMORY;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS threads (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    owner TEXT,
    is_run INTEGER NOT NULL,
    parent INTEGER REFERENCES threads ON DELETE SET NULL
);
-- kind      label                      body
-- message   role                       text
-- field     name                       value
-- grant     [extension, affiliation]
-- request   day                        the request, as JSON
CREATE TABLE IF NOT EXISTS items (
    thread INTEGER REFERENCES threads ON DELETE CASCADE,
    kind TEXT,
    position INTEGER,
    label TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (thread, kind, position)
) WITHOUT ROWID;
-- The owner is NULL for the default owner, and for the app's fields.
CREATE TABLE IF NOT EXISTS settings (owner TEXT, name TEXT NOT NULL, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS spent (day TEXT NOT NULL, amounts TEXT NOT NULL);
CREATE TRIGGER IF NOT EXISTS keep_spend BEFORE DELETE ON threads BEGIN
    INSERT INTO spent SELECT label, json_remove(body, '$.id', '$.purpose', '$.copies')
    FROM items WHERE thread = old.number AND kind = 'request';
END;
COMMIT;
"""
ADD_ITEM = """
INSERT INTO items SELECT :thread, :kind, coalesce(max(position), 0) + 1, :label, :body
FROM items WHERE thread = :thread AND kind = :kind
"""
IS_GRANTED = """
WITH RECURSIVE lineage (number) AS (
    VALUES (?) UNION SELECT parent FROM threads JOIN lineage USING (number)
)
SELECT 1 FROM items WHERE thread IN lineage AND kind = 'grant' AND label = ?
"""


class Refused(Exception):
    pass


def transaction(mode):
    def decorate(method):
        @functools.wraps(method)
        def call(self, *arguments):
            with self._lock, self._db:
                self._db.execute(f"BEGIN {mode}")
                return method(self, *arguments)

        return call

    return decorate


reads = transaction("DEFERRED")
writes = transaction("IMMEDIATE")


def totals(requests):
    return {count: sum(request[count] for request in requests) for count in COUNTS}


class Chats:
    database = "threads.sqlite"
    refusals: ClassVar = [Refused]
    field_scopes: ClassVar = {"topic": "chat", "profile": "owner", "banner": "app"}
    policy: ClassVar = {
        "ids": "store",
        "handles": "incarnation",
        "sharing": ["threads", "processes"],
        "batch": "atomic",
        "durability": "power-loss",
        "spend_on_delete": "kept",
    }

    def __init__(self, folder):
        self._lock = threading.Lock()
        self._now = None
        self._db = sqlite3.connect(
            folder / self.database,
            timeout=PATIENCE_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        self._db.create_function("fold", 1, str.casefold, deterministic=True)
        # SQLite does not wait for its lock when two connections switch to WAL at once.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            self._db.executescript(SETUP)
        except BaseException:
            self._db.close()
            raise
        finally:
            os.close(descriptor)

    def close(self):
        with self._lock:
            self._db.close()

    def set_clock(self, seconds):
        self._now = seconds

    def purge(self):
        with self._lock:
            self._db.execute("VACUUM")
            # Nor does it wait for another connection's checkpoint.
            deadline = time.monotonic() + PATIENCE_SECONDS
            while self._column("PRAGMA wal_checkpoint(TRUNCATE)") != [0]:
                if time.monotonic() > deadline:
                    raise TimeoutError("the log is still in use")
                time.sleep(0.005)

    # Lifecycle

    @writes
    def create(self, id):
        return self._start(None)

    @writes
    def create_for(self, owner, id):
        return self._start(owner)

    @writes
    def recreate(self, id):
        if self._handle(id):
            raise Refused("the id is taken")
        return self._start(None, id=id)

    @writes
    def fork(self, chat, keep, id):
        copy = self._start(self._owner(chat))
        self._add(copy, "message", self._items(chat, "message")[:keep])
        self._add(copy, "field", self._items(chat, "field"))
        return copy

    @writes
    def spawn(self, parent, id):
        return self._start(self._owner(parent), parent=self._number(parent))

    @writes
    def delete(self, chat):
        self._db.execute("DELETE FROM threads WHERE number = ?", [self._number(chat)])

    @writes
    def delete_owner(self, owner):
        self._db.execute("DELETE FROM threads WHERE owner = ?", [owner])
        self._db.execute("DELETE FROM settings WHERE owner = ?", [owner])

    @writes
    def reset(self):
        self._db.execute("DELETE FROM threads")

    @reads
    def lookup(self, id):
        return self._handle(id)

    @reads
    def chats(self):
        return self._column("SELECT uuid FROM threads")

    @reads
    def chats_of(self, owner):
        return self._column("SELECT uuid FROM threads WHERE owner = ?", owner)

    @reads
    def page_chats(self, cursor, size):
        query = "SELECT uuid, number FROM threads WHERE number > ? ORDER BY number LIMIT ?"
        rows = self._db.execute(query, [cursor or 0, size + 1]).fetchall()
        return [id for id, _ in rows[:size]], rows[size - 1][1] if len(rows) > size else None

    @reads
    def parent(self, chat):
        query = (
            "SELECT uuid FROM threads WHERE number = (SELECT parent FROM threads WHERE number = ?)"
        )
        return self._value(query, self._number(chat))

    # Messages

    @writes
    def append(self, chat, messages):
        self._add_messages(chat, messages)

    @reads
    def read(self, chat):
        return self._messages(chat)

    @reads
    def count_messages(self, chat):
        query = "SELECT count(*) FROM items WHERE thread = ? AND kind = 'message'"
        return self._value(query, self._number(chat))

    @reads
    def tail(self, chat, count):
        messages = self._messages(chat)
        return messages[-count:] if count else []

    @writes
    def rewind(self, chat, count):
        # Messages are only ever dropped from the end, so their positions have no gaps.
        keep = len(self._items(chat, "message")) - count
        query = "DELETE FROM items WHERE thread = ? AND kind = 'message' AND position > ?"
        self._db.execute(query, [self._number(chat), keep])

    @writes
    def clear_chat(self, chat):
        for kind in ("message", "field", "grant"):
            self._remove(chat, kind)

    @reads
    def snapshot(self, chat):
        return self._hash(chat)

    @writes
    def rewrite(self, chat, snapshot, messages):
        if snapshot != self._hash(chat):
            raise Refused("the snapshot is stale")
        self._remove(chat, "message")
        self._add_messages(chat, messages)

    @reads
    def search(self, chat, query):
        sql = """
            SELECT uuid, body FROM items JOIN threads ON number = thread
            WHERE kind = 'message' AND thread = coalesce(?, thread)
        """
        words = query.casefold().split()
        sql += " AND instr(fold(body), ?)" * len(words)
        rows = self._db.execute(sql, [None if chat is None else self._number(chat), *words])
        return [{"id": id, "text": text} for id, text in rows]

    # What else a chat owns

    @writes
    def set_field(self, chat, name, value):
        if self.field_scopes[name] == "chat":
            self._remove(chat, "field", name)
            self._add(chat, "field", [(name, value)])
        else:
            key = self._setting(chat, name)
            self._db.execute("DELETE FROM settings WHERE owner IS ? AND name = ?", key)
            self._db.execute("INSERT INTO settings VALUES (?, ?, ?)", [*key, value])

    @reads
    def get_field(self, chat, name):
        if self.field_scopes[name] == "chat":
            return dict(self._items(chat, "field")).get(name)
        query = "SELECT value FROM settings WHERE owner IS ? AND name = ?"
        return self._value(query, *self._setting(chat, name))

    @writes
    def grant(self, chat, extension, affiliation):
        if self._value("SELECT is_run FROM threads WHERE number = ?", self._number(chat)):
            raise Refused("a run holds no grants")
        self._add(chat, "grant", [(json.dumps([extension, affiliation]), "")])

    @writes
    def revoke(self, chat, extension, affiliation):
        self._remove(chat, "grant", json.dumps([extension, affiliation]))

    @reads
    def is_granted(self, chat, extension, affiliation):
        label = json.dumps([extension, affiliation])
        return bool(self._value(IS_GRANTED, self._number(chat), label))

    # Usage

    @writes
    def record_usage(self, chat, request):
        now = time.time() if self._now is None else self._now
        day = datetime.fromtimestamp(now, UTC).date().isoformat()
        self._add(chat, "request", [(day, json.dumps(request))])

    @reads
    def usage(self, chat):
        return totals([json.loads(body) for _, body in self._items(chat, "request")])

    @reads
    def total_usage(self):
        bodies = self._column("SELECT body FROM items WHERE kind = 'request'")
        return totals([json.loads(body) for body in bodies])

    @reads
    def deleted_usage(self):
        query = """
            SELECT day, json_extract(amounts, '$.model') AS model, json_group_array(json(amounts))
            FROM spent GROUP BY day, model
        """
        return [
            {"day": day, "model": model} | totals(json.loads(amounts))
            for day, model, amounts in self._db.execute(query)
        ]

    # Rows

    def _column(self, query, *parameters):
        return [row[0] for row in self._db.execute(query, parameters)]

    def _value(self, query, *parameters):
        return next(iter(self._column(query, *parameters)), None)

    def _start(self, owner, id=None, parent=None):
        id = str(uuid.uuid4()) if id is None else id
        row = [id, owner, parent is not None, parent]
        self._db.execute("INSERT INTO threads VALUES (NULL, ?, ?, ?, ?)", row)
        return self._handle(id)

    def _handle(self, id):
        number = self._value("SELECT number FROM threads WHERE uuid = ?", id)
        return None if number is None else {"id": id, "number": number}

    def _number(self, chat):
        if self._handle(chat["id"]) != chat:
            raise Refused("no such chat")
        return chat["number"]

    def _owner(self, chat):
        return self._value("SELECT owner FROM threads WHERE number = ?", self._number(chat))

    def _setting(self, chat, name):
        owner = self._owner(chat)
        return owner if self.field_scopes[name] == "owner" else None, name

    def _items(self, chat, kind):
        query = "SELECT label, body FROM items WHERE thread = ? AND kind = ? ORDER BY position"
        return self._db.execute(query, [self._number(chat), kind]).fetchall()

    def _add(self, chat, kind, items):
        place = {"thread": self._number(chat), "kind": kind}
        rows = [place | {"label": label, "body": body} for label, body in items]
        self._db.executemany(ADD_ITEM, rows)

    def _remove(self, chat, kind, label=None):
        query = "DELETE FROM items WHERE thread = ? AND kind = ? AND label = coalesce(?, label)"
        self._db.execute(query, [self._number(chat), kind, label])

    def _messages(self, chat):
        return [{"role": role, "text": text} for role, text in self._items(chat, "message")]

    def _add_messages(self, chat, messages):
        self._add(chat, "message", [(message["role"], message["text"]) for message in messages])

    def _hash(self, chat):
        return hashlib.sha256(json.dumps([chat, self._items(chat, "message")]).encode()).hexdigest()
