"""What a chat keeps outside the database: checkpoints and its selection.

Folders are named by incarnation, so the next holder of an id never finds them. Files are written
under the write lock, so a delete cannot pass between the check of a handle and the write.
"""

import json
import os
import re
import secrets
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from . import checks, disk
from .database import DATABASE, JOURNALS, Database, error_code
from .errors import CheckpointMissing, InvalidInput, StorageError, StoreError
from .values import Handle


class Files(Database):
    def checkpoint(self, chat: Handle, files: Mapping[str, bytes]) -> str:
        """Save files by their relative paths, and return the checkpoint's key."""
        checks.instance("the files", files, Mapping)
        checks.file_names(files)
        if not all(isinstance(content, bytes) for content in files.values()):
            raise InvalidInput("the content of a checkpoint's file must be bytes")
        key = None
        try:
            with self._writing(chat):
                key = f"{self._home(chat.incarnation)}/{secrets.token_hex(8)}"
                for name, content in files.items():
                    self._write(self._folder / key / self._on_disk(name), [content])
                self._run(
                    """INSERT INTO checkpoints (chat_id, incarnation, folder, names, at)
                    VALUES (?, ?, ?, ?, ?)""",
                    *(chat.id, chat.incarnation, key, json.dumps(list(files)), self._now()),
                )
        except BaseException as error:
            if key:
                self._remove_if_unlisted(chat, key, error)
            raise
        return key

    def _remove_if_unlisted(self, chat: Handle, key: str, error: BaseException) -> None:
        """A commit that reported a failure may have happened all the same, so ask.

        One that found the disk full has not. Nor may SQLite answer then: it must first roll back.
        """
        is_disk_full = error_code(error.__cause__) == sqlite3.SQLITE_FULL
        with suppress(StoreError), self._turn():
            if is_disk_full or key not in self._checkpoints(chat.incarnation):
                disk.remove(self._folder / key)

    def checkpoints(self, chat: Handle) -> list[str]:
        """The keys of the chat's checkpoints, oldest first."""
        with self._reading(chat):
            return list(self._checkpoints(chat.incarnation))

    def read_checkpoint(self, chat: Handle, key: str) -> dict[str, bytes]:
        checks.instance("the key", key, str)
        with self._reading(chat):
            names = self._checkpoints(chat.incarnation).get(key)
            if names is None:
                raise CheckpointMissing(f"chat {chat.id} has no checkpoint {key!r}")
            if not self._may_hold(chat.incarnation, key):
                raise StorageError(f"the checkpoint {key!r} is outside its chat's folders")
            try:
                return {
                    name: self._saved_file(key, name).read_bytes() for name in json.loads(names)
                }
            except FileNotFoundError as error:
                raise CheckpointMissing(f"the checkpoint's file {error.filename} is gone") from None

    def select(self, chat: Handle, value: str) -> None:
        """Set the chat's selection: a small setting, such as the model it uses."""
        checks.text("the selection", value)
        with self._writing(chat):
            path = self._selection_file(chat.incarnation)
            draft = path.with_suffix(".draft")
            self._write(draft, [value.encode()])
            disk.replace(draft, path)

    def selection(self, chat: Handle) -> str | None:
        with self._reading(chat):
            try:
                return self._selection_file(chat.incarnation).read_bytes().decode()
            except FileNotFoundError:
                return None

    def _write(self, path: Path, parts: Iterable[bytes]) -> None:
        disk.write(self._folder, path, parts, self._mode())

    def _mode(self) -> int:
        """Files get the database's permissions, as SQLite's journal does."""
        return disk.PRIVATE | (self._folder / DATABASE).stat().st_mode & 0o066

    def _make_private(self) -> None:
        """Close to other users the files that an earlier release, or a copy, left to the umask.

        A usual umask lets everyone read, so then only those who may write keep their access. Any
        other mode was chosen, and stays.
        """
        mode = self._mode()
        if mode & 0o006 == 0o004:
            mode &= 0o660 if mode & 0o020 else disk.PRIVATE
        for name in (DATABASE, *JOURNALS, "chats"):
            disk.restrict(self._folder / name, mode)
        older = "SELECT incarnation, folder FROM checkpoints WHERE folder NOT LIKE 'chats/%'"
        keys = [key for incarnation, key in self._run(older) if self._may_hold(incarnation, key)]
        for folder in (*self._homes_on_disk(), *keys):
            for path in (self._folder / folder, *(self._folder / folder).rglob("*")):
                disk.restrict(path, mode)

    def _homes_on_disk(self) -> list[str]:
        """With those of chats that a restore, or the loss of a database, has left with no row."""
        homes = self._folder.glob("chats/" + "[0-9a-f]" * 32)
        return [f"chats/{home.name}" for home in homes if not home.is_symlink()]

    def _home(self, incarnation: str) -> str:
        # A row edited by hand could have a path for an incarnation.
        return "chats/" + (re.sub("[^0-9A-Za-z-]", "_", incarnation) or "_")

    def _on_disk(self, name: str) -> str:
        """The path that is this name in UTF-8, whatever the locale."""
        return os.fsdecode(name.encode())

    def _is_inside(self, folder: str) -> bool:
        """Paths come from the database, which another program may have written."""
        roots = {self._folder, disk.real(self._folder / "chats")}  # It may be a link.
        return "\0" not in folder and not roots.isdisjoint(disk.real(self._folder / folder).parents)

    def _may_hold(self, incarnation: str, folder: str) -> bool:
        """Whether a checkpoint is in its chat's home or, as an older build's are, in no chat's."""
        parts = folder.split("/")
        if len(parts) < 2 or {"", ".", ".."} & set(parts) or not self._is_inside(folder):
            return False
        return parts[0] != "chats" or folder.startswith(f"{self._home(incarnation)}/")

    def _saved_file(self, key: str, name: str) -> Path:
        folder = self._folder / key
        path = folder / self._on_disk(name)
        with suppress(UnicodeEncodeError):  # An earlier release used the locale's encoding.
            if not path.exists() and (folder / name).exists():
                path = folder / name
        if disk.real(folder) not in disk.real(path).parents:
            raise StorageError(f"the checkpoint's file {name!r} is outside its folder")
        return path

    def _selection_file(self, incarnation: str) -> Path:
        return self._folder / self._home(incarnation) / "selection"

    def _checkpoints(self, incarnation: str) -> dict[str, str]:
        rows = "SELECT folder, names FROM checkpoints WHERE incarnation = ? ORDER BY id"
        return dict(self._run(rows, incarnation))

    def _trash_files(self, incarnation: str) -> None:
        """Note a dead chat's folders, to be removed once its delete has committed."""
        # An older build's checkpoints lie outside the chat's home.
        saved = [key for key in self._checkpoints(incarnation) if self._may_hold(incarnation, key)]
        for folder in (self._home(incarnation), *saved):
            if (self._folder / folder).exists():
                self._run("REPLACE INTO trash VALUES (?)", folder)
        self._run("DELETE FROM checkpoints WHERE incarnation = ?", incarnation)

    def _trash_every_home(self) -> None:
        for folder in self._homes_on_disk():
            self._run("REPLACE INTO trash VALUES (?)", folder)

    def _empty_trash(self) -> None:
        with self._turn():
            if not self._run("SELECT 1 FROM trash LIMIT 1"):
                return
        with self._writing():
            for (folder,) in self._run("DELETE FROM trash RETURNING folder"):
                if self._is_inside(folder):
                    disk.remove(self._folder / folder)
