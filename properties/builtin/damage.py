"""Damages a copy of the store, and then uses it."""

import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from sessionspec.store import StoreError

from .adapter import StoreAdapter

OUTSIDE = "outside"  # A folder beside the copy's.
JUNK = {"path": f"../{OUTSIDE}".encode(), "bytes": b"\xff\xfe"}  # Neither is JSON.
# They are left whole, so that the damaged rows are still reached.
KEYS = {"id", "chat_id", "incarnation", "parent", "scope", "holder", "name"}


def copy_with_junk(database: Path, copy: Path, junk: str) -> None:
    # SQLite must copy its own files: to close a descriptor of one drops this process's locks.
    shutil.copytree(
        database.parent, copy.parent, ignore=shutil.ignore_patterns(f"{database.name}*")
    )
    with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(copy)) as db:
        source.backup(db)
        columns = db.execute(
            """SELECT tables.name, columns.name
            FROM pragma_table_list tables, pragma_table_info(tables.name) columns
            WHERE tables.type = 'table' AND tables.strict AND columns.type = 'TEXT'"""
        ).fetchall()
        for table, column in columns:
            if column not in KEYS:
                db.execute(
                    f"UPDATE OR IGNORE {table} SET {column} = CAST(? AS TEXT) WHERE {column} > ''",
                    [JUNK[junk]],
                )
        db.commit()


def use_all_of(adapter: StoreAdapter) -> None:
    store = adapter.store
    of_a_chat = store.info, store.snapshot, store.usage_events, adapter.checkpoints, store.fork
    for chat in _tried(store.chats) or ():
        for call in of_a_chat:
            _tried(call, chat)
        for name in adapter.field_scopes:
            _tried(adapter.get_field, chat, name)
    for final in (store.audit, store.spend, store.reset, adapter.close):
        _tried(final)


def _tried(call: Callable[..., Any], *arguments: object) -> Any:
    with suppress(StoreError):
        return call(*arguments)
    return None
