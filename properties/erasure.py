"""Follows planted words from the moment they are seen on disk to the moment they must be gone."""

from pathlib import Path

from attrs import frozen

from sessionspec.model import operations as ops
from sessionspec.model.state import State

from .notation import parts
from .storage import planted_in, words_in_bytes

DROPS_TEXT = ops.Delete | ops.OldDelete | ops.Reset | ops.Rewind | ops.Rewrite


@frozen
class Scan:
    survivors: dict[str, Path]  # Deleted words that are still in a file.
    erased: int  # How many words, once seen on disk, this scan is the first to find gone.


def live_words(state: State) -> set[str]:
    return planted_in(m.text for chat in state.db.chats.values() for m in chat.messages)


class Erasure:
    def __init__(self) -> None:
        self._watched: set[str] = set()
        self._sighted: set[str] = set()

    def before(self, op: ops.Op, state: State, folder: Path) -> None:
        """If `op` may drop text, see that the text is there to be found."""
        if any(isinstance(part, DROPS_TEXT) for part in parts(op)):
            if new := live_words(state) - self._watched:
                self._watched |= new
                self._sighted |= words_in_bytes(new, _files(folder)).keys()

    def scan(self, state: State, folder: Path, backup: Path | None) -> Scan:
        dead = self._watched - live_words(state) if self._watched else set()
        if not dead:
            return Scan({}, 0)
        survivors = words_in_bytes(dead, [*_files(folder), *filter(None, [backup])])
        erased = (dead & self._sighted) - survivors.keys()
        self._sighted -= erased
        return Scan(survivors, len(erased))


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]
