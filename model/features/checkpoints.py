"""Checkpoints: sets of files that a chat has saved."""

from attrs import frozen

from ..inputs import is_bad_text
from ..operations import Effect, OnChat
from ..state import Slot, State

Files = tuple[tuple[str, str], ...]  # Name and content.

CHECKPOINTS = Slot[tuple[Files, ...]]("checkpoints", ())


@frozen
class Checkpoint(OnChat):
    files: Files

    def apply(self, state: State) -> Effect:
        return CHECKPOINTS.set(state, self.chat, (*CHECKPOINTS.of(state, self.chat), self.files))

    def is_bad(self) -> bool:
        """A name must be text, and must stay within its folder."""
        return any(
            is_bad_text(name) or {"", ".", ".."}.intersection(name.split("/"))
            for name, _ in self.files
        )

    def why_malformed(self) -> str | None:
        if any(is_bad_text(content) for _, content in self.files):
            return "a file's content cannot have a lone surrogate"
        return None


def checkpoints(state: State, chat: str) -> list[dict[str, str]]:
    return [dict(files) for files in CHECKPOINTS.of(state, chat)]
