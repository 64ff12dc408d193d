"""Another program holds a lock on a SQLite database."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

BEGIN = {"read-lock": "BEGIN", "write-lock": "BEGIN EXCLUSIVE", "brief-lock": "BEGIN IMMEDIATE"}


@contextmanager
def held(database: Path, kind: str, brief_seconds: float) -> Iterator[bool]:
    """Whether the lock could be had: the store may have kept one itself."""
    with closing(sqlite3.connect(database, timeout=0, check_same_thread=False)) as other:
        try:
            other.execute(BEGIN[kind]).execute("SELECT count(*) FROM sqlite_schema")
            is_held = True
        except sqlite3.DatabaseError:
            is_held = False
        release = threading.Timer(brief_seconds if kind == "brief-lock" else 3600, other.rollback)
        release.start()
        try:
            yield is_held
        finally:
            release.cancel()
            release.join()
