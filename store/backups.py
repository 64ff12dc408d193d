"""Backups. One is a copy of the database with one more table, which holds the chats' files.

To restore it is to put it in the database's place. The next open writes the files out.
"""

import json
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path

from . import checks, disk
from .database import DATABASE, JOURNALS
from .errors import InvalidInput
from .removal import OPTIMIZE, Removal

PART_BYTES = 256 * 1024  # A file is held in parts, so that none has to fit in memory.

PACKED_FILES = """CREATE TABLE packed_files (
    folder TEXT, name TEXT, part INTEGER, content BLOB NOT NULL,
    PRIMARY KEY (folder, name, part)) STRICT"""


class Backups(Removal):
    def backup(self, path: str | os.PathLike[str]) -> None:
        """Copy the whole store, less its deleted text, to one new file. Writers wait meanwhile."""
        path = checks.path("the backup's path", path)
        with self._turn():
            path = path.absolute()
            self._require_free(path)
            self._settle()
            self._purge_if_possible()
            # The file gets its name only once it is whole.
            with tempfile.TemporaryDirectory(".partial", "backup-", path.parent) as drafts:
                draft = self._draft_backup(Path(drafts))
                disk.sync(draft)
                self._require_free(path)
                draft.rename(path)
            try:
                disk.sync(path.parent)
            except OSError:
                path.unlink()  # So that the call can be made again.
                raise

    def _require_free(self, path: Path) -> None:
        if os.path.lexists(path):
            raise InvalidInput(f"{path} exists, and a backup overwrites nothing")
        if disk.real(path) in [self._folder / journal for journal in JOURNALS]:
            raise InvalidInput(f"{path} is where SQLite keeps its journal")

    def _draft_backup(self, drafts: Path) -> Path:
        """The write lock keeps the database and the files as they were at one moment."""
        try:
            self._run("BEGIN IMMEDIATE")
            draft = self._copy_database(self._folder / DATABASE, drafts / "copy")
            if self._run("SELECT 1 FROM chores WHERE name = 'purge'"):
                with self._editing(draft) as db:
                    db.execute(OPTIMIZE)
                draft = self._copy_database(draft, drafts / "purged")
            with self._editing(draft) as db:
                self._pack(db)
            return draft
        finally:
            self._db.rollback()  # A commit would wait for readers, even with nothing to write.

    def _copy_database(self, source: Path, copy: Path) -> Path:
        """The copy has the rows, and nothing of what lay in the source's free space."""
        copy.touch(disk.PRIVATE)
        with closing(self._connect(source.as_uri())) as db:
            db.execute("VACUUM INTO ?", [copy.as_uri()])  # A URI can spell any bytes.
        return copy

    def _editing(self, draft: Path) -> "closing[sqlite3.Connection]":
        db = self._connect(draft.as_uri())
        db.execute("PRAGMA journal_mode = OFF")  # A draft that fails is thrown away.
        return closing(db)

    def _pack(self, backup: sqlite3.Connection) -> None:
        backup.execute("BEGIN")
        backup.execute(PACKED_FILES)
        backup.execute("REPLACE INTO chores VALUES ('unpack', NULL)")
        for folder, name, path in chain(self._selection_files(), self._checkpoint_files()):
            backup.executemany(
                "INSERT OR IGNORE INTO packed_files VALUES (?, ?, ?, ?)",
                ((folder, name, *part) for part in enumerate(_parts_of(path))),
            )
        backup.execute("COMMIT")

    def _survey(self) -> None:
        if self._run("DELETE FROM chores WHERE name = 'unpack' RETURNING 1"):
            self._make_private()  # The restore may have copied the backup without its mode.
            self._unpack()
        super()._survey()

    def _unpack(self) -> None:
        """Until this commits the backup stays whole, so an open that is cut short loses nothing."""
        for folder, name, path in self._selection_files():
            if not self._unpack_file(folder, name, path) and path.exists():
                path.unlink()  # It was selected after the backup.
                disk.sync(path.parent)
        for folder, name, path in self._checkpoint_files():
            self._unpack_file(folder, name, path)
        self._run("DROP TABLE packed_files")
        self._note_purge()

    def _unpack_file(self, folder: str, name: str, path: Path) -> bool:
        """Write the file, if the backup has it, and say whether it has."""
        its_parts = "FROM packed_files WHERE folder = ? AND name = ?"
        [(count,)] = self._run(f"SELECT count(*) {its_parts}", folder, name)
        if count:
            one = f"SELECT content {its_parts} AND part = ?"
            self._write(path, (self._run(one, folder, name, part)[0][0] for part in range(count)))
        return bool(count)

    def _selection_files(self) -> Iterator[tuple[str, str, Path]]:
        """Folder, name and path of the selection that each chat may have."""
        for (incarnation,) in self._each("chats", "incarnation"):
            path = self._selection_file(incarnation)
            yield self._home(incarnation), path.name, path

    def _checkpoint_files(self) -> Iterator[tuple[str, str, Path]]:
        """The same, of each file that `read_checkpoint` would read."""
        for incarnation, key, names in self._each("checkpoints", "incarnation, folder, names"):
            if self._may_hold(incarnation, key):
                for name in json.loads(names):
                    yield key, name, self._saved_file(key, name)


def _parts_of(path: Path) -> Iterator[bytes]:
    """An empty file has one empty part, and a missing file has none."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        yield file.read(PART_BYTES)
        while part := file.read(PART_BYTES):
            yield part
