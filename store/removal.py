"""Deleting chats, clearing up after an older build, and erasing what was deleted."""

import logging
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress

from . import checks
from .authority import Authority
from .database import error_code
from .errors import PurgeBlocked, StorageError
from .fields import Fields
from .files import Files
from .ledger import Ledger
from .recall import Recall
from .transcript import Transcripts
from .values import Handle

OPTIMIZE = "INSERT INTO recall (recall) VALUES ('optimize')"  # It drops deleted messages' words.

log = logging.getLogger(__package__)


class Removal(Transcripts, Authority, Ledger, Files, Fields, Recall):
    def delete(self, chat: Handle) -> None:
        """Delete a chat and all it owns. Its text stays in the file's bytes until a purge."""
        with self._writing(chat):
            self._delete(chat)
        self._empty_trash()

    def delete_owner(self, owner: str) -> None:
        """Delete an owner's chats and fields, all or none."""
        checks.text("the owner", owner)
        with self._writing():
            for chat in self.chats_of(owner):
                self._delete(chat)
            self._drop_fields("scope = 'owner' AND holder = ?", owner)
        self._empty_trash()

    def reset(self) -> None:
        """Delete every chat and owner, then purge. Marks, audit, spend and app fields stay."""
        with self._writing():
            self._survey()
            for chat in self.chats():
                self._delete(chat)
            self._drop_fields("scope != 'app'")
            self._trash_every_home()
        self.purge()

    def purge(self) -> None:
        """Erase deleted text from every file. If any is due, this rewrites the database."""
        try:
            with self._turn():
                self._settle()
                self._empty_trash()
                self._erase_if_due()
                self._deleted_in = None
        except StorageError as error:
            if error_code(error.__cause__) != sqlite3.SQLITE_BUSY:
                raise
            raise PurgeBlocked("another connection is using the database") from error

    def _purge_if_possible(self) -> None:
        try:
            self.purge()
        except (PurgeBlocked, StorageError) as error:
            log.warning("%s was not purged, and may hold deleted text: %s", self._folder, error)

    def _delete(self, chat: Handle) -> None:
        self._raise_marks("SELECT ? AS id", chat.id)  # An older build may have minted it.
        self._run(
            "DELETE FROM recall WHERE docid IN (SELECT id FROM messages WHERE chat_id = ?)", chat.id
        )
        self._run("DELETE FROM chats WHERE id = ?", chat.id)  # Messages, blobs and fields too.
        self._clear(chat.incarnation)
        self._note_deletion()

    def _clear(self, incarnation: str) -> None:
        """Remove what a dead chat owned."""
        self._run("DELETE FROM grants WHERE incarnation = ?", incarnation)
        self._run("UPDATE chats SET parent = NULL, parent_id = NULL WHERE parent = ?", incarnation)
        self._fold_usage(incarnation)
        self._trash_files(incarnation)
        self._run("DELETE FROM retired WHERE incarnation = ?", incarnation)

    def _settle(self) -> None:
        """Finish what an older build or a crash left undone. It is cheap if nothing was."""
        with self._turn():
            due = self._run(
                "SELECT 1 FROM retired UNION ALL SELECT 1 FROM chores WHERE name != 'purge' LIMIT 1"
            )
        if due:
            with self._writing():
                self._survey()

    def _survey(self) -> None:
        self._mark_named_ids()  # First, because the sweep destroys the evidence.
        self._sweep()
        self._backfill_tiers()
        self._reindex()
        self._run("DELETE FROM chores WHERE name = 'survey'")

    def _mark_named_ids(self) -> None:
        self._raise_marks(
            "SELECT id FROM chats UNION SELECT chat_id FROM retired UNION SELECT chat_id FROM audit"
        )

    def _sweep(self) -> None:
        for (incarnation,) in self._run("SELECT DISTINCT incarnation FROM retired"):
            self._clear(incarnation)
            self._note_purge()
        self._run("DELETE FROM recall WHERE docid NOT IN (SELECT id FROM messages)")
        self._run("DELETE FROM blobs WHERE id NOT IN (SELECT id FROM messages)")

    def _erase_if_due(self) -> None:
        with self._turn():
            due = self._run("SELECT token FROM chores WHERE name = 'purge'")
            if not due:
                return
            self._erase()
        with self._writing():
            # A delete that came in meanwhile has left another token, and its purge is still due.
            self._run("DELETE FROM chores WHERE name = 'purge' AND token = ?", *due[0])

    def _erase(self) -> None:
        """Deleted text lingers in the index's segments, in free space, and in the WAL."""
        try:
            self._run(OPTIMIZE)
            self._run("VACUUM")
        except sqlite3.OperationalError as error:
            if error_code(error) != sqlite3.SQLITE_BUSY:
                with suppress(sqlite3.Error):  # Give back the space that the attempt has filled.
                    self._run("PRAGMA wal_checkpoint(TRUNCATE)")
            raise
        if not self._patiently(lambda: not self._run("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]):
            raise PurgeBlocked("another connection is still reading the write-ahead log")

    def _patiently(self, attempt: Callable[[], bool]) -> bool:
        """Retry, up to the timeout, a step for which SQLite itself does not always wait."""
        deadline = time.monotonic() + self._timeout
        while not attempt():
            if time.monotonic() > deadline:
                return False
            time.sleep(0.005)
        return True
