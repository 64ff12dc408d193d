"""Grants: standing approvals of an extension, for models of one affiliation."""

from typing import ClassVar

from attrs import frozen

from ..answers import Refusal
from ..inputs import is_bad_text
from ..operations import Effect, OnChat
from ..state import Slot, State

GRANTS = Slot[frozenset[tuple[str, str]]]("grants", frozenset())
IS_RUN = Refusal("a run holds no grants")


@frozen
class Grant(OnChat):
    extension: str
    affiliation: str

    def apply(self, state: State) -> Effect:
        if state.chats[self.chat].spawner:
            return IS_RUN
        held = GRANTS.of(state, self.chat)
        return GRANTS.set(state, self.chat, held | {(self.extension, self.affiliation)})

    def is_bad(self) -> bool:
        return is_bad_text(self.extension + self.affiliation)


@frozen
class Revoke(OnChat):
    extension: str
    affiliation: str

    when_late: ClassVar = "removal"

    def apply(self, state: State) -> Effect:
        held = GRANTS.of(state, self.chat)
        return GRANTS.set(state, self.chat, held - {(self.extension, self.affiliation)})

    def is_bad(self) -> bool:
        return is_bad_text(self.extension + self.affiliation)


def is_granted(state: State, chat: str, extension: str, affiliation: str) -> bool:
    """A run sees the grants of the chat in which its line of living parents began."""
    while parent := state.chats[chat].parent:
        chat = parent
    return (extension, affiliation) in GRANTS.of(state, chat)
