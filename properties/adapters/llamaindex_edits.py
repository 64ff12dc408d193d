"""The edits of LlamaIndex's chat stores: replacing a chat's messages, and deleting one of them."""

from attrs import frozen
from hypothesis import strategies as st

from ..extend import Feature, Message, OnChat, State, from_state

TEXTS = st.sampled_from(["summary", "question", "answer"])

replacement = Feature("replacement")
deletion = Feature("deletion")


@frozen
class SetMessages(OnChat):
    texts: tuple[str, ...]

    def apply(self, state: State) -> State:
        return state.with_messages(self.chat, tuple(map(Message, self.texts)))


@frozen
class DeleteMessage(OnChat):
    """`index` is the message's place in its chat, from 0."""

    index: int

    def apply(self, state: State) -> State:
        messages = state.chats[self.chat].messages
        return state.with_messages(self.chat, messages[: self.index] + messages[self.index + 1 :])

    def why_not(self, state: State) -> str | None:
        return None if self.index < _length(state, self.chat) else "there is no such message"


@frozen
class DeleteLastMessage(OnChat):
    def apply(self, state: State) -> State:
        return state.with_messages(self.chat, state.chats[self.chat].messages[:-1])

    def why_not(self, state: State) -> str | None:
        return None if _length(state, self.chat) else "there is no message"


def _length(state: State, chat: str) -> int:
    return len(state.chats[chat].messages) if chat in state.chats else 0


def _indexes(state: State, chat: str) -> st.SearchStrategy[int]:
    return st.integers(0, max(_length(state, chat) - 1, 0))


replacement.operation(SetMessages, texts=st.lists(TEXTS, min_size=1, max_size=3).map(tuple))
deletion.operation(DeleteMessage, index=from_state(_indexes))
deletion.operation(DeleteLastMessage)
