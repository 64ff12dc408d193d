"""What a Strands session manager does when a guardrail blocks the user's message."""

from typing import ClassVar

from attrs import frozen

from ..extend import Feature, Message, OnChat, State, planted_words
from .strands import REDACTED

redaction = Feature("redaction")


@frozen
class AppendAndRedact(OnChat):
    """The user's message is stored, and then a notice takes its place."""

    text: str

    when_late: ClassVar = None

    def apply(self, state: State) -> State:
        earlier = state.chats[self.chat].messages
        return self._appended(state).with_messages(self.chat, (*earlier, Message(REDACTED)))

    def half_done(self, state: State) -> list[State]:
        return [self._appended(state)]

    def _appended(self, state: State) -> State:
        earlier = state.chats[self.chat].messages
        return state.with_messages(self.chat, (*earlier, Message(self.text)))


redaction.operation(AppendAndRedact, text=planted_words)
