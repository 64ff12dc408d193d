"""Reads what a store keeps, in its folder or on its server, with no knowledge of its schema."""

import os
import re
import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from attrs import field, frozen

from ..errors import CannotRun
from . import formats

SQLITE_HEADER = b"SQLite format 3\0"
JOURNALS = ("-journal", "-wal", "-shm")
SHADOW_TABLE = "_(content|segments|segdir|docsize|stat|data|idx|config)"
MAX_MATCHED = 8  # Words asked of each full-text index.
PATIENCE = 0.05  # Seconds to wait for a lock, before a copy of the database is read instead.

MAY_BE_FREE = "its live records cannot be told from its free space"
OPAQUE = "it is compressed or encrypted in a way that cannot be read"
LEADS_OUTSIDE = "it is a link to a folder elsewhere"


class Trace(NamedTuple):
    place: str  # Such as "table grants", or "files".
    where: str  # In full: the column and the row, or the path.
    found: str


@frozen
class Search:
    """What a search of the storage found, and what it could not answer for."""

    traces: list[Trace] = field(factory=list)
    unjudged: dict[str, str] = field(factory=dict)  # Files that may hold what was sought, and why.
    kept: list[Trace] = field(factory=list)  # In places that keep them by design, and in no other.


@frozen(slots=False)
class Storage:
    """It is made for one observation, and lists the folder once."""

    folder: Path
    database: Path | None = None
    kept: frozenset[str] = frozenset()  # Patterns for the places that may keep traces.
    dump: Callable[[], Mapping[str, list[str]]] | None = None
    incarnations: Mapping[str, str] = field(factory=dict)  # They name a chat as its id does.
    is_after_a_fault: bool = False  # A temporary file may then hold an id that was never taken.
    earlier: Mapping[str, Any] = field(factory=dict)  # What the last observation of it found.
    as_stored: Callable[[str], str] = str  # A chat's id, as the store was given it.

    @property
    def is_declared(self) -> bool:
        """Then the adapter has had its chance to say where ids are kept by design."""
        return bool(self.database or self.dump)

    def traces(self, ids: Collection[str], words: Collection[str]) -> list[Trace]:
        """The first trace of one of the ids or planted words in each place that has any."""
        return self.search(ids, words).traces

    def search(self, ids: Collection[str], words: Collection[str]) -> Search:
        """Look on the server, in every SQLite database of the folder, and in every other file."""
        search = Search()
        stored = map(self.as_stored, ids)
        patterns = [rf"{re.escape(each)}(?![0-9A-Za-z])" for each in stored] + sorted(words)
        if not patterns:
            return search
        wanted = re.compile("|".join(patterns))
        self._search_server(search, wanted)
        databases, others = self._databases_and_other_files
        for path in databases:
            self._search_database(self._within(search, self._name(path)), path, wanted, words)
        for path in others:
            self._search_file(self._within(search, self._name(path)), path, wanted, words)
        if self.dump:  # It answers for whatever cannot be read from outside.
            search.unjudged.clear()
        traces = _first_in_each_place(search.traces)
        kept = _first_in_each_place([*traces, *search.kept])[len(traces) :]
        return Search(traces, search.unjudged, kept)

    def beside(self) -> dict[str, str]:
        """The relative path of each file and folder but a database's own, and its text."""
        _, others = self._databases_and_other_files
        named = {self._name(path): path for path in others}
        return {
            name: _content(path).decode(errors="replace")
            for name, path in named.items()
            if not self._is_kept(name)
        }

    @cached_property
    def _databases_and_other_files(self) -> tuple[list[Path], list[Path]]:
        """A journal is neither: what is live in it is read through its database."""
        files = sorted(self.folder.rglob("*"))
        declared = [self.database] if self.database else []
        databases = [*declared, *filter(_is_sqlite, _other_than(declared, files))]
        return databases, _other_than(databases, files)

    def _name(self, path: Path) -> str:
        return os.path.relpath(path, self.folder)

    def _is_kept(self, name: str) -> bool:
        return name in self.kept or any(fnmatchcase(name, pattern) for pattern in self.kept)

    def _within(self, search: Search, name: str) -> Search:
        """Where to note what is found in the table, key or file of this name."""
        return Search(search.kept, kept=search.kept) if self._is_kept(name) else search

    def _search_server(self, search: Search, wanted: re.Pattern[str]) -> None:
        for name, items in self.dump().items() if self.dump else ():
            if hit := wanted.search("\n".join([name, *items])):
                place = f"place {wanted.sub('*', name)}"
                trace = Trace(place, f"{name} on the server", hit[0])
                self._within(search, name).traces.append(trace)

    def _search_database(
        self, search: Search, path: Path, wanted: re.Pattern[str], words: Collection[str]
    ) -> None:
        name, is_declared = self._name(path), path == self.database
        if not is_declared and (hit := wanted.search(name)):
            search.traces.append(Trace("files", f"the file {name}", hit[0]))
        asked = sorted(words)[:MAX_MATCHED]
        try:
            with _unlocked(path) as db:
                for table, definition in _searchable_tables(db).items():
                    try:
                        found = _in_table(db, table, definition, wanted, asked)
                    except sqlite3.DatabaseError:
                        if self._is_kept(table):  # That need not be one that we can read.
                            continue
                        raise
                    if found:
                        where = found[0] if is_declared else f"{name}, {found[0]}"
                        trace = Trace(f"table {table}", where, found[1])
                        self._within(search, table).traces.append(trace)
        except sqlite3.DatabaseError as error:
            if is_declared and not _is_a_lock(error):
                problem = f"cannot read the adapter's `database`, {path.name}: {error}"
                raise CannotRun(problem) from error
            search.unjudged[name] = f"SQLite cannot read it from outside the store ({error})"

    def _search_file(
        self, search: Search, path: Path, wanted: re.Pattern[str], words: Collection[str]
    ) -> None:
        name = self._name(path)
        stored = _content(path)
        content = formats.unpacked(stored)
        word = self._in_content(formats.letters(content), wanted, words)
        is_packed = content is not stored
        if word and not is_packed and _may_have_free_space(path, content):
            search.unjudged[name], word = MAY_BE_FREE, None
        elif not word and formats.is_opaque(content):
            search.unjudged[name] = OPAQUE
        elif path.is_dir() and not path.resolve().is_relative_to(self.folder.resolve()):
            search.unjudged[name] = LEADS_OUTSIDE
        in_name = wanted.search(name)
        if found := word or (in_name and in_name[0]):
            search.traces.append(Trace("files", f"the file {name}", found))

    def _in_content(
        self, content: bytes, wanted: re.Pattern[str], words: Collection[str]
    ) -> str | None:
        for read in (bytes, formats.decoded):
            text = read(content).decode("latin-1")
            if word := next((word for word in sorted(words) if word in text), None):
                return word
            if self.is_declared and not self.is_after_a_fault and (hit := wanted.search(text)):
                return hit[0]
        return None

    def damage(self) -> list[str]:
        """What SQLite's own integrity checks complain of."""
        if not (self.database and self.database.exists()):
            return []
        try:
            with _unlocked(self.database, "rw") as db:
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


def _first_in_each_place(traces: list[Trace]) -> list[Trace]:
    first: dict[str, Trace] = {}
    for trace in traces:
        first.setdefault(trace.place, trace)
    return list(first.values())


def _other_than(databases: list[Path], files: list[Path]) -> list[Path]:
    theirs = {f"{path}{suffix}" for path in databases for suffix in ("", *JOURNALS)}
    return [path for path in files if str(path) not in theirs]


def connect(path: Path, mode: str = "ro", patience: float = 1) -> "closing[sqlite3.Connection]":
    if not path.exists():
        raise CannotRun(f"the adapter's `database`, {path.name}, does not exist")
    db = sqlite3.connect(f"{path.as_uri()}?mode={mode}", uri=True, timeout=patience)
    db.text_factory = bytes
    return closing(db)


@contextmanager
def _unlocked(path: Path, mode: str = "ro") -> Iterator[sqlite3.Connection]:
    """A connection to the database, or to a copy if the store keeps it locked between calls."""
    with connect(path, mode, PATIENCE) as db:
        try:
            db.execute("BEGIN").execute("SELECT count(*) FROM sqlite_schema")
        except sqlite3.OperationalError as error:
            files = _with_journals(path)
            if not _is_a_lock(error) or files != _with_journals(path):  # It is being written.
                raise
        else:
            yield db
            return
    with TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        with connect(Path(folder, path.name), "rw") as db:
            yield db


def _with_journals(path: Path) -> dict[str, bytes]:
    names = (path.name + suffix for suffix in ("", "-journal", "-wal"))
    return {name: _content(path.with_name(name)) for name in names}


def _is_a_lock(error: sqlite3.DatabaseError) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def _content(path: Path, most: int = -1) -> bytes:
    """Nothing, of a folder or of a file that the store has just removed."""
    with suppress(FileNotFoundError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(most)
    return b""


def _is_sqlite(path: Path) -> bool:
    return _content(path, len(SQLITE_HEADER)) == SQLITE_HEADER


def _may_have_free_space(path: Path, content: bytes) -> bool:
    """Python's `dbm.dumb`, under a shelf, keeps bare values, and lists the live ones elsewhere."""
    is_dumb_dbm = path.suffix == ".dat" and path.with_suffix(".dir").exists()
    return is_dumb_dbm or formats.may_have_free_space(content)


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


def _in_value(value: bytes, wanted: re.Pattern[str]) -> re.Match[str] | None:
    as_it_is = wanted.search(value.decode("latin-1"))
    return as_it_is or wanted.search(formats.decoded(value).decode("latin-1"))


def _in_table(
    db: sqlite3.Connection, name: str, definition: str, wanted: re.Pattern[str], words: list[str]
) -> tuple[str, str] | None:
    table = _quoted(name)
    if definition.startswith("create virtual"):  # An index can hold words of which it shows no row.
        matching = f"SELECT rowid FROM {table} WHERE {table} MATCH ?"
        has_any = words and db.execute(matching, [" OR ".join(words)]).fetchone()
        for word in words if has_any else ():
            if hit := db.execute(matching, [word]).fetchone():
                return f"the index {name}, row {hit[0]}", word
        if re.search(r"content\s*=", definition):
            return None
    cursor = db.execute(f"SELECT * FROM {table}")
    if not (rows := cursor.fetchall()):
        return None
    cells = (formats.unpacked(cell) for row in rows for cell in row if isinstance(cell, bytes))
    if not _in_value(b"\0".join(cells), wanted):
        return None
    for number, row in enumerate(rows, 1):
        for (column, *_), cell in zip(cursor.description, row, strict=True):
            if isinstance(cell, bytes) and (match := _in_value(formats.unpacked(cell), wanted)):
                return f"table {name}, column {column}, row {number} of {len(rows)}", match[0]
    return None
