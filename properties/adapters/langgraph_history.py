"""LangGraph's checkpoint history: a past turn reads as it did, and a thread can go on from it.

A bookmark is a turn with a name in its metadata, by which its checkpoints are found again.
"""

from collections.abc import Mapping
from typing import NamedTuple

from attrs import frozen
from hypothesis import strategies as st

from sessionspec.model.features.selection import SELECTION

from ..extend import Feature, Message, OnChat, Slot, State, from_state

NAMES = ("red", "blue")
TEXTS = st.sampled_from(["again", "instead", "later", "otherwise"])


class Turn(NamedTuple):
    messages: tuple[Message, ...]  # The last is the turn's own.
    selection: str | None
    has_start: bool = True  # Whether its first checkpoint is still there.


BOOKMARKS = Slot[Mapping[str, Turn]]("bookmarks", empty={})
history = Feature("checkpoint history")


@frozen
class Bookmark(OnChat):
    """A turn of one message."""

    mark: str
    text: str

    def apply(self, state: State) -> State:
        messages = (*state.chats[self.chat].messages, Message(self.text))
        turn = Turn(messages, SELECTION.of(state, self.chat))
        marked = BOOKMARKS.set(
            state, self.chat, {**BOOKMARKS.of(state, self.chat), self.mark: turn}
        )
        return marked.with_messages(self.chat, messages)

    def why_malformed(self) -> str | None:
        return None if self.mark in NAMES else f"a bookmark is one of {NAMES}"


@frozen
class FromBookmark(OnChat):
    """Goes back to a bookmarked turn and adds a message. Every bookmark reads as it did."""

    mark: str
    text: str

    def kept(self, turn: Turn) -> tuple[Message, ...]:
        return turn.messages

    def apply(self, state: State) -> State:
        turn = BOOKMARKS.of(state, self.chat)[self.mark]
        earlier = SELECTION.set(state, self.chat, turn.selection)
        return earlier.with_messages(self.chat, (*self.kept(turn), Message(self.text)))

    def why_not(self, state: State) -> str | None:
        if self.chat not in state.chats or self.mark not in BOOKMARKS.of(state, self.chat):
            return f"{self.chat} has no bookmark {self.mark!r}"
        return None


@frozen
class Branch(FromBookmark):
    """By a run from the turn's last checkpoint."""


@frozen
class Revise(FromBookmark):
    """By update_state on the turn's last checkpoint."""


@frozen
class Redo(FromBookmark):
    """By a run from the turn's first checkpoint, so that the message takes the turn's place."""

    def kept(self, turn: Turn) -> tuple[Message, ...]:
        return turn.messages[:-1]

    def why_not(self, state: State) -> str | None:
        turn = BOOKMARKS.of(state, self.chat).get(self.mark)
        if turn and not turn.has_start:
            return f"the first checkpoint of {self.mark!r} has been pruned"
        return super().why_not(state)


def _marks(state: State, chat: str) -> st.SearchStrategy[str]:
    return st.sampled_from(sorted(BOOKMARKS.of(state, chat)) or NAMES)


history.operation(Bookmark, mark=st.sampled_from(NAMES), text=TEXTS)
for _operation in (Branch, Revise, Redo):
    history.operation(_operation, mark=from_state(_marks), text=TEXTS)


@history.read
def bookmarked(state: State, chat: str) -> dict[str, list[str]]:
    turns = BOOKMARKS.of(state, chat)
    return {mark: [message.text for message in turn.messages] for mark, turn in turns.items()}
