"""Reads a store's folder directly, with no knowledge of its schema."""

import re
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from attrs import frozen

from .errors import CannotRun

PLANTED = re.compile(r"(?<![a-z])[a-z]{24}(?![a-z])")
TAIL = 16  # A full-text index shares a word's first letters with its neighbour.
MAX_MATCHED = 8


def planted_in(texts: Iterable[str]) -> set[str]:
    return set(PLANTED.findall(" ".join(texts)))


def words_in_bytes(words: Collection[str], files: Iterable[str]) -> dict[str, str]:
    """Those of the planted words that are in the files' bytes, each with a file that has it."""
    found: dict[str, str] = {}
    for path in map(Path, files):
        data = path.read_bytes().translate(None, b"\0")
        if len(words) > TAIL:
            data = b" ".join(re.findall(rb"[a-z]{16,}", data))
        found |= {word: path.name for word in words if word[-TAIL:].encode() in data}
    return found


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@frozen
class Storage:
    folder: Path
    database: Path
    kept_tables: frozenset[str]

    def beside(self) -> dict[str, str]:
        """Every file and folder but the database's own: its relative path, and any content."""
        return {
            str(path.relative_to(self.folder)): (
                path.read_bytes().decode(errors="replace") if path.is_file() else ""
            )
            for path in sorted(self.folder.rglob("*"))
            if not str(path).startswith(str(self.database))
        }

    def traces(self, names: Collection[str], words: Collection[str]) -> Iterator[tuple[str, str]]:
        """Each place that has one of the names or planted words, and what it has."""
        # A short or numeric id could match a counter or a date by chance.
        telling = [re.escape(name) for name in names if len(name) >= 5 and not name.isdigit()]
        patterns = [rf"{name}(?![0-9A-Za-z])" for name in telling] + [*words]
        if not patterns:
            return
        wanted = re.compile("|".join(patterns))
        try:
            for place, text in self._tables(sorted(words)[:MAX_MATCHED]):
                if match := wanted.search(text):
                    yield place, match[0]
        except sqlite3.DatabaseError as error:
            name = self.database.name
            raise CannotRun(f"cannot read the adapter's `database`, {name}: {error}") from error
        for path, content in self.beside().items():
            if wanted.search(path) or planted_in([content]) & {*words}:
                yield "files", f"an entry under {Path(path).parts[0]}"

    def _connect(self, mode: str) -> "closing[sqlite3.Connection]":
        if not self.database.exists():
            raise CannotRun(f"the adapter's `database`, {self.database.name}, does not exist")
        db = sqlite3.connect(f"{self.database.as_uri()}?mode={mode}", uri=True, timeout=1)
        db.text_factory = bytes
        return closing(db)

    def _tables(self, words: list[str]) -> Iterator[tuple[str, str]]:
        with self._connect("ro") as db:
            listed = db.execute("SELECT name, sql FROM sqlite_schema WHERE type = 'table'")
            tables = {name.decode(): sql.decode().lower() for name, sql in listed}
            virtual = [name for name, sql in tables.items() if sql.startswith("create virtual")]
            shadow = "_(content|segments|segdir|docsize|stat|data|idx|config)"
            for name, sql in tables.items():
                if name in self.kept_tables:
                    continue
                if any(re.fullmatch(re.escape(owner) + shadow, name) for owner in virtual):
                    continue
                if name in virtual and not re.search(r"using\s+fts[345]\b", sql):
                    continue
                table = _quoted(name)
                if name in virtual:  # An index can hold words of which it shows no row.
                    matches = f"SELECT rowid FROM {table} WHERE {table} MATCH ?"
                    for word in words:
                        if db.execute(matches, [word]).fetchone():
                            yield f"table {name}", word
                    if re.search(r"content\s*=", sql):
                        continue
                rows = db.execute(f"SELECT * FROM {table}")
                cells = [cell for row in rows for cell in row if isinstance(cell, bytes)]
                yield f"table {name}", b"\n".join(cells).decode("latin-1")

    def damage(self) -> list[str]:
        """What SQLite's and FTS's own integrity checks complain of."""
        try:
            with self._connect("rw") as db:
                complaints = [row[0].decode() for row in db.execute("PRAGMA integrity_check")]
                for (name,) in db.execute(
                    "SELECT name FROM sqlite_schema WHERE sql LIKE 'CREATE VIRTUAL%USING fts%'"
                ).fetchall():
                    table = _quoted(name.decode())
                    db.execute(f"INSERT INTO {table} ({table}) VALUES ('integrity-check')")
                db.rollback()
        except sqlite3.DatabaseError as error:
            return [str(error)]
        return [complaint for complaint in complaints if complaint != "ok"]

    def journal(self) -> str:
        with self._connect("ro") as db:
            return (
                "wal" if db.execute("PRAGMA journal_mode").fetchone()[0] == b"wal" else "rollback"
            )

    def schema(self) -> list[str]:
        with self._connect("ro") as db:
            rows = db.execute("SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY name")
            return [sql.decode() for (sql,) in rows]
