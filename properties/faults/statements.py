"""A statement fails in a SQLite database, and SQLite leaves the rest of its transaction open.

After an error of the disk, SQLite usually rolls the transaction back itself, which hides a store
that never does. So triggers count the rows that a call changes, and fail the statement at one.
"""

import sqlite3
from contextlib import closing
from itertools import product
from pathlib import Path

COUNTER = "sessionspec_rows_changed"
EVENTS = "INSERT", "UPDATE", "DELETE"
LARGEST_INTEGER = 2**63 - 1


class FailingStatements:
    """Each statement fails that would change a row once `at` rows have been changed."""

    def __init__(self, database: Path, at: int) -> None:
        self.database, self.at = database, at
        self.points = 0  # The rows that were changed and committed meanwhile.
        self._triggers: list[str] = []

    def install(self) -> bool:
        """False if there is no table yet, or the store keeps the database from us."""
        # RAISE would give a constraint's error, which a store may take for a row that it has.
        # An overflow gives the same class of error as a full disk does. The RAISE is never
        # reached, and only makes sure that SQLite is ready to undo the statement.
        body = f"""
            UPDATE {COUNTER} SET n = n + 1;
            SELECT abs(-{LARGEST_INTEGER} - (n > {self.at})) FROM {COUNTER};
            SELECT RAISE(ABORT, '') FROM {COUNTER} WHERE n < 0;
        """
        try:
            with closing(self._connect(patience=0)) as db, db:
                db.execute("BEGIN IMMEDIATE")
                tables = _ordinary_tables(db)
                if not tables:
                    return False
                db.execute(f"CREATE TABLE {COUNTER} AS SELECT 0 AS n")
                for number, (table, event) in enumerate(product(tables, EVENTS)):
                    self._triggers.append(name := f"{COUNTER}_{number}")
                    db.execute(f"CREATE TRIGGER {name} AFTER {event} ON {table} BEGIN {body} END")
        except sqlite3.DatabaseError:
            return False
        return True

    def remove(self, patience: float) -> sqlite3.DatabaseError | None:
        """Gives the error, if after `patience` seconds the store still holds the write lock."""
        try:
            with closing(self._connect(patience)) as db, db:
                db.execute("BEGIN IMMEDIATE")
                [self.points] = db.execute(f"SELECT n FROM {COUNTER}").fetchone()
                for name in self._triggers:
                    db.execute(f"DROP TRIGGER IF EXISTS {name}")
                db.execute(f"DROP TABLE {COUNTER}")
        except sqlite3.DatabaseError as error:
            return error
        return None

    def _connect(self, patience: float) -> sqlite3.Connection:
        return sqlite3.connect(f"{self.database.as_uri()}?mode=rw", uri=True, timeout=patience)


def _ordinary_tables(db: sqlite3.Connection) -> list[str]:
    """Their quoted names. A virtual table takes no trigger, and looks after tables of its own."""
    listed = db.execute("SELECT name, rootpage FROM sqlite_master WHERE type = 'table'").fetchall()
    reserved = ("sqlite_", *(f"{name}_" for name, root_page in listed if not root_page))
    return [
        '"' + name.replace('"', '""') + '"'
        for name, root_page in listed
        if root_page and not name.startswith(reserved)
    ]
