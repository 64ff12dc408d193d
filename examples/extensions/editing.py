"""Editing a message by its id:  sessionspec check editing:Faulty

The store picks the ids. So a history names a message by its position, and the adapter looks up
the id, as a user interface would.
"""

from attrs import evolve, frozen
from hypothesis import strategies as st
from toy_store import ToyStore

from sessionspec.properties.extend import Feature, OnChat, State, from_state, planted_words

editing = Feature("editing")


@frozen
class EditMessage(OnChat):
    """Replaces the text of one message, which keeps its role and its place."""

    position: int
    text: str

    def why_not(self, state: State) -> str | None:
        is_there = 0 <= self.position < len(state.record(self.chat).messages)
        return None if is_there else "there is no such message"

    def apply(self, state: State) -> State:
        messages = list(state.chats[self.chat].messages)
        messages[self.position] = evolve(messages[self.position], text=self.text)
        return state.with_messages(self.chat, tuple(messages))


def positions(state: State, chat: str) -> st.SearchStrategy[int]:
    return st.integers(0, max(len(state.record(chat).messages) - 1, 0))


editing.operation(EditMessage, position=from_state(positions), text=planted_words)


class Sound(ToyStore):
    extensions = (editing,)
    update = "UPDATE messages SET text = :text WHERE id = :id AND chat = :chat"

    def edit_message(self, chat: str, position: int, text: str) -> None:
        ids = self.column("SELECT id FROM messages WHERE chat = ? ORDER BY id", chat)
        self.db.execute(self.update, {"chat": chat, "id": ids[position], "text": text})


class Faulty(Sound):
    """It takes the id for unique, though each chat numbers its messages from 1."""

    update = "UPDATE messages SET text = :text WHERE id = :id"
