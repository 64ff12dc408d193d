"""What a chat keeps outside the database: checkpoints and its selection.

Folders are named by incarnation, so the next holder of an id never finds them. Files are written
under the write lock, so a delete cannot pass between the check of a handle and the write.
"""

import json
import secrets
from collections.abc import Mapping
from pathlib import Path

from . import checks, disk
from .database import Database
from .errors import CheckpointMissing, InvalidInput
from .values import Handle


class Files(Database):
    def checkpoint(self, chat: Handle, files: Mapping[str, bytes]) -> str:
        """Save files by their relative paths, and return the checkpoint's key."""
        checks.file_names(files)
        if not all(isinstance(content, bytes) for content in files.values()):
            raise InvalidInput("the content of a checkpoint's file must be bytes")
        with self._writing(chat):
            key = f"{self._home(chat.incarnation)}/{secrets.token_hex(8)}"
            for name, content in files.items():
                disk.write(self._folder, self._folder / key / name, content)
            self._run(
                """INSERT INTO checkpoints (chat_id, incarnation, folder, names, at)
                VALUES (?, ?, ?, ?, ?)""",
                *(chat.id, chat.incarnation, key, json.dumps(list(files)), self._now()),
            )
            return key

    def checkpoints(self, chat: Handle) -> list[str]:
        """The keys of the chat's checkpoints, oldest first."""
        with self._reading(chat):
            return list(self._checkpoints(chat.incarnation))

    def read_checkpoint(self, chat: Handle, key: str) -> dict[str, bytes]:
        with self._reading(chat):
            try:
                names = json.loads(self._checkpoints(chat.incarnation)[key])
                return {name: (self._folder / key / name).read_bytes() for name in names}
            except KeyError:
                raise CheckpointMissing(f"chat {chat.id} has no checkpoint {key!r}") from None
            except FileNotFoundError as error:
                raise CheckpointMissing(f"the checkpoint's file {error.filename} is gone") from None

    def select(self, chat: Handle, value: str) -> None:
        """Set the chat's selection: a small setting, such as the model it uses."""
        checks.text("the selection", value)
        with self._writing(chat):
            path = self._selection_file(chat)
            draft = path.with_suffix(".draft")
            disk.write(self._folder, draft, value.encode())
            disk.replace(draft, path)

    def selection(self, chat: Handle) -> str | None:
        with self._reading(chat):
            try:
                return self._selection_file(chat).read_bytes().decode()
            except FileNotFoundError:
                return None

    def _home(self, incarnation: str) -> str:
        return f"chats/{incarnation}"

    def _selection_file(self, chat: Handle) -> Path:
        return self._folder / self._home(chat.incarnation) / "selection"

    def _checkpoints(self, incarnation: str) -> dict[str, str]:
        rows = "SELECT folder, names FROM checkpoints WHERE incarnation = ? ORDER BY id"
        return dict(self._run(rows, incarnation))

    def _trash_files(self, incarnation: str) -> None:
        """Note a dead chat's folders, to be removed once its delete has committed."""
        # An older build's checkpoints lie outside the chat's home.
        for folder in (self._home(incarnation), *self._checkpoints(incarnation)):
            if (self._folder / folder).exists():
                self._run("REPLACE INTO trash VALUES (?)", folder)
        self._run("DELETE FROM checkpoints WHERE incarnation = ?", incarnation)

    def _empty_trash(self) -> None:
        with self._turn():
            if not self._run("SELECT 1 FROM trash LIMIT 1"):
                return
        roots = {self._folder, (self._folder / "chats").resolve()}  # It may be a link.
        with self._writing():
            for (folder,) in self._run("DELETE FROM trash RETURNING folder"):
                # The path comes from the database, which another program may have written.
                if roots.intersection((self._folder / folder).resolve().parents):
                    disk.remove(self._folder / folder)
