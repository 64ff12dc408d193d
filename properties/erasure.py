"""Follows planted words from the moment they are seen on disk to the moment they must be gone."""

import os
from itertools import islice
from pathlib import Path

from attrs import frozen

from sessionspec.model import operations as ops
from sessionspec.model.state import State

from .notation import parts
from .storage import planted_in, words_in_bytes

DROPS_TEXT = ops.Delete | ops.OldDelete | ops.Reset | ops.Rewind | ops.Rewrite


@frozen
class Scan:
    survivors: dict[str, str]  # Deleted words that are still in a file.
    erased: int  # How many words, once seen on disk, this scan is the first to find gone.


def live_words(state: State, only: str | None = None) -> set[str]:
    chats = (chat for name, chat in state.db.chats.items() if only in (name, None))
    return planted_in(message.text for chat in chats for message in chat.messages)


class Erasure:
    def __init__(self) -> None:
        self._watched: set[str] = set()
        self._sighted: set[str] = set()

    def before(self, op: ops.Op, state: State, folder: Path) -> None:
        """If `op` may drop text, see that the text is there to be found."""
        for part in parts(op):
            if isinstance(part, DROPS_TEXT):
                if new := live_words(state, getattr(part, "chat", None)) - self._watched:
                    self._watched |= new
                    self._sighted |= words_in_bytes(new, _files(folder, deep=False)).keys()

    def scan(self, state: State, folder: Path, backup: Path | None) -> Scan:
        dead = self._watched - live_words(state) if self._watched else set()
        if not dead:
            return Scan({}, 0)
        survivors = words_in_bytes(dead, _files(folder, deep=True) + [str(backup)] * bool(backup))
        erased = (dead & self._sighted) - survivors.keys()
        self._sighted -= erased
        return Scan(survivors, len(erased))


def _files(folder: Path, deep: bool) -> list[str]:
    levels = islice(os.walk(folder), None if deep else 1)
    return [f"{at}/{name}" for at, _, names in levels for name in names if name[-4:] != "-shm"]
