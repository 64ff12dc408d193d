"""Reads what a store keeps, in its folder or on its server, with no knowledge of its schema."""

import re
import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from attrs import field, frozen

from ..errors import CannotRun

SQLITE_HEADER = b"SQLite format 3\0"
JOURNAL = re.compile("-(journal|wal|shm)$")
SHADOW_TABLE = "_(content|segments|segdir|docsize|stat|data|idx|config)"
MAX_MATCHED = 8  # Words asked of each full-text index.


class Trace(NamedTuple):
    place: str  # Such as "table grants", or "files".
    where: str  # In full: the column and the row, or the path.
    found: str


@frozen
class Storage:
    folder: Path
    database: Path | None = None
    kept: frozenset[str] = frozenset()  # Patterns for the places that are not searched.
    dump: Callable[[], Mapping[str, list[str]]] | None = None
    incarnations: Mapping[str, str] = field(factory=dict)  # They name a chat as its id does.

    @property
    def is_declared(self) -> bool:
        """Then the adapter has had its chance to say where ids are kept by design."""
        return bool(self.database or self.dump)

    def traces(self, ids: Collection[str], words: Collection[str]) -> Iterator[Trace]:
        """The first trace of one of the ids or planted words in each place that has any."""
        patterns = [rf"{re.escape(each)}(?![0-9A-Za-z])" for each in ids] + sorted(words)
        if not patterns:
            return
        wanted = re.compile("|".join(patterns))
        for name, items in self.dump().items() if self.dump else ():
            hit = None if self._is_kept(name) else wanted.search("\n".join([name, *items]))
            if hit:
                yield Trace(f"place {wanted.sub('*', name)}", f"{name} on the server", hit[0])
        files = self._files()
        for path in [self.database] if self.database else filter(_is_sqlite, files):
            yield from self._in_database(path, wanted, sorted(words)[:MAX_MATCHED])
        for name, content in self.beside(files).items():
            in_content = next((word for word in words if word in content), None)
            if (hit := wanted.search(name)) or in_content:
                yield Trace("files", f"the file {name}", in_content or (hit and hit[0]) or "")
                return

    def beside(self, files: list[Path] | None = None) -> dict[str, str]:
        """The relative path of each file and folder but a database's own, and its text if it has
        any. A binary file is left out: what is free space in it cannot be told."""
        found = {}
        for path in self._files() if files is None else files:
            name = str(path.relative_to(self.folder))
            if path != self.database and not JOURNAL.search(name) and not self._is_kept(name):
                content = path.read_bytes() if path.is_file() else b""
                found[name] = "" if b"\0\0\0" in content else content.decode(errors="replace")
        return found

    def _files(self) -> list[Path]:
        return sorted(self.folder.rglob("*"))

    def _is_kept(self, name: str) -> bool:
        return name in self.kept or any(fnmatchcase(name, pattern) for pattern in self.kept)

    def _in_database(self, path: Path, wanted: re.Pattern[str], words: list[str]) -> list[Trace]:
        try:
            with connect(path) as db:
                return [
                    Trace(f"table {table}", *found)
                    for table, definition in _searchable_tables(db).items()
                    if not self._is_kept(table)
                    if (found := _in_table(db, table, definition, wanted, words))
                ]
        except sqlite3.DatabaseError as error:
            if not self.database:  # Nobody has said that it can be read from outside.
                return []
            raise CannotRun(
                f"cannot read the adapter's `database`, {path.name}: {error}"
            ) from error

    def damage(self) -> list[str]:
        """What SQLite's own integrity checks complain of."""
        if not (self.database and self.database.exists()):
            return []
        try:
            with connect(self.database, "rw") as db:
                complaints = [row[0].decode() for row in db.execute("PRAGMA integrity_check")]
                for name, definition in _searchable_tables(db).items():
                    # An index of another table's content may leave out rows on purpose.
                    if re.search(r"using\s+fts", definition) and "content" not in definition:
                        table = _quoted(name)
                        db.execute(f"INSERT INTO {table} ({table}) VALUES ('integrity-check')")
                db.rollback()
        except sqlite3.OperationalError:  # Locked, or in need of a tokeniser that we lack.
            return []
        except sqlite3.DatabaseError as error:
            return [str(error)]
        return [complaint for complaint in complaints if complaint != "ok"]


def connect(path: Path, mode: str = "ro") -> "closing[sqlite3.Connection]":
    if not path.exists():
        raise CannotRun(f"the adapter's `database`, {path.name}, does not exist")
    db = sqlite3.connect(f"{path.as_uri()}?mode={mode}", uri=True, timeout=1)
    db.text_factory = bytes
    return closing(db)


def _is_sqlite(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(SQLITE_HEADER)) == SQLITE_HEADER


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _searchable_tables(db: sqlite3.Connection) -> dict[str, str]:
    """Ordinary tables and full-text indexes, each with its definition in lower case."""
    listed = db.execute("SELECT name, sql FROM sqlite_schema WHERE type = 'table'")
    tables = {name.decode(): sql.decode().lower() for name, sql in listed}
    virtual = [name for name, sql in tables.items() if sql.startswith("create virtual")]
    shadow = re.compile(f"({'|'.join(map(re.escape, virtual))}){SHADOW_TABLE}")
    return {
        name: sql
        for name, sql in tables.items()
        if not (virtual and shadow.fullmatch(name))
        if name not in virtual or re.search(r"using\s+fts[345]\b", sql)
    }


def _in_table(
    db: sqlite3.Connection, name: str, definition: str, wanted: re.Pattern[str], words: list[str]
) -> tuple[str, str] | None:
    table = _quoted(name)
    if definition.startswith("create virtual"):  # An index can hold words of which it shows no row.
        for word in words:
            if hit := db.execute(
                f"SELECT rowid FROM {table} WHERE {table} MATCH ?", [word]
            ).fetchone():
                return f"the index {name}, row {hit[0]}", word
        if re.search(r"content\s*=", definition):
            return None
    cursor = db.execute(f"SELECT * FROM {table}")
    rows = cursor.fetchall()
    cells = (cell for row in rows for cell in row if isinstance(cell, bytes))
    if not wanted.search(b"\n".join(cells).decode("latin-1")):
        return None
    for number, row in enumerate(rows, 1):
        for (column, *_), cell in zip(cursor.description, row, strict=True):
            if isinstance(cell, bytes) and (match := wanted.search(cell.decode("latin-1"))):
                return f"table {name}, column {column}, row {number} of {len(rows)}", match[0]
    return None
