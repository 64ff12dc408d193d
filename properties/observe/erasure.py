"""Follows planted words from the moment they are seen on disk to the moment they must be gone."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from attrs import frozen

from sessionspec.model.state import State
from sessionspec.model.text import planted_in

TAIL = 16  # Letters. A full-text index shares a word's first ones with its neighbour.


@frozen
class Scan:
    survivors: dict[str, str]  # Deleted words that are still in a file, and that file's name.
    erased: int  # How many words, once seen on disk, this scan is the first to find gone.


class Erasure:
    def __init__(self) -> None:
        self._dropped: set[str] = set()
        self._sighted: set[str] = set()

    def note(self, before: State, after: State, folder: Path | None) -> None:
        """Take in the words that a step has dropped. Given a folder, see if they are on disk."""
        lost = [
            message.text
            for name, chat in before.chats.items()
            if name not in after.chats or after.chats[name].dropped is not chat.dropped
            for message in chat.messages
        ]
        if new := planted_in(lost) - self._dropped:
            self._dropped |= new
            if folder:
                self._sighted |= _words_in_bytes(new, _files(folder)).keys()

    def scan(self, state: State, folder: Path, others: Iterable[Path]) -> Scan:
        living = (message.text for chat in state.chats.values() for message in chat.messages)
        if not (dead := self._dropped and self._dropped - planted_in(living)):
            return Scan({}, 0)
        survivors = _words_in_bytes(dead, [*_files(folder), *others])
        erased = (dead & self._sighted) - survivors.keys()
        self._sighted -= erased
        return Scan(survivors, len(erased))


def _files(folder: Path) -> list[Path]:
    found = ((at, name) for at, _, names in os.walk(folder) for name in names)
    return [Path(at, name) for at, name in found if not name.endswith("-shm")]


def _words_in_bytes(words: Collection[str], files: Iterable[Path]) -> dict[str, str]:
    """Those of the planted words that are in the files' bytes, each with a file that has it."""
    found: dict[str, str] = {}
    for path in files:
        data = path.read_bytes().translate(None, b"\0")
        if len(words) <= TAIL:
            found |= {word: path.name for word in words if word[-TAIL:].encode() in data}
            continue
        runs = set(re.findall(rb"[a-z]{16,}", data))
        tails = {run[at : at + TAIL] for run in runs for at in range(len(run) - TAIL + 1)}
        found |= {word: path.name for word in words if word[-TAIL:].encode() in tails}
    return found
