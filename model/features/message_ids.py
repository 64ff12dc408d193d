"""Messages that are saved again under their ids.

The ids are the store's or the adapter's own. A history names a message by its place in the chat,
and the adapter looks up its id, as a client that has read the chat would.
"""

from typing import ClassVar

from attrs import frozen

from ..operations import Effect, OnChat, Op
from ..policy import Policy
from ..races import Race
from ..state import Message, Slot, State
from ..transcript import Append, are_bad, are_odd, why_not_json, why_not_those_roles

# The messages whose ids were saved again, each as it was until then.
SAVED_AGAIN = Slot[frozenset[Message]]("saved again", frozenset(), may_be_cleared=False)


@frozen
class Resend(OnChat):
    """One batch: the chat's last `count` messages once more, and then the new `messages`.

    With no new ones it is a retry. With all the old ones it is a client that sends its whole
    transcript at each turn.
    """

    count: int
    messages: tuple[Message, ...] = ()

    when_late: ClassVar = None

    def apply(self, state: State) -> Effect:
        held = state.chats[self.chat].messages
        appended = state.with_messages(self.chat, held + self.messages)
        return _with_saved_again(appended, self.chat, held[-self.count :])

    def pieces(self) -> tuple[Op, ...]:
        if len(self.messages) < 2:
            return (self,)
        first, *rest = self.messages
        later = (Append(self.chat, (message,)) for message in rest)
        return (Resend(self.chat, self.count, (first,)), *later)

    def is_odd(self, policy: Policy) -> bool:
        return are_odd(self.messages, policy)

    def is_bad(self) -> bool:
        return are_bad(self.messages)

    def why_malformed(self) -> str | None:
        return why_not_json(self.messages) if self.count > 0 else "it sends no message again"

    def why_not(self, state: State) -> str | None:
        if self.count > len(state.record(self.chat).messages):
            return f"chat {self.chat} has too few messages"
        return why_not_those_roles(self.messages, state.policy)


@frozen
class ReplaceMessage(OnChat):
    """Saves other text under the id of the message at `position`, which keeps its place."""

    position: int
    text: str

    when_late: ClassVar = None

    def apply(self, state: State) -> Effect:
        messages = list(state.chats[self.chat].messages)
        old = messages[self.position]
        messages[self.position] = Message(self.text, old.role, old.data)
        return _with_saved_again(state.with_messages(self.chat, tuple(messages)), self.chat, (old,))

    def is_odd(self, policy: Policy) -> bool:
        return are_odd((Message(self.text),), policy)

    def is_bad(self) -> bool:
        return are_bad((Message(self.text),))

    def why_not(self, state: State) -> str | None:
        is_there = 0 <= self.position < len(state.record(self.chat).messages)
        return None if is_there else f"chat {self.chat} has no such message"


def _with_saved_again(state: State, chat: str, messages: tuple[Message, ...]) -> State:
    return SAVED_AGAIN.set(state, chat, SAVED_AGAIN.of(state, chat).union(messages))


def why_not_in_a_race(state: State, op: Op) -> str | None:
    is_racing = isinstance(op, Race)
    if is_racing and any(isinstance(part, Resend | ReplaceMessage) for part in op.wrapped()):
        return "a rival could change the chat between the look-up of an id and its use"
    return None
