"""One storage under two configs, such as two keys. Neither need be able to read the other's."""

from typing import ClassVar, Literal

from attrs import evolve, frozen

from ..answers import Allowed, Anything
from ..lifecycle import Delete, Recreate
from ..operations import Effect, OnChat, Op, Outcome
from ..state import METHODS, Message, Shared, Slot, State
from ..transcript import Append, Read

Action = Literal["read", "rewind", "append", "create", "purge"]

MAX_MESSAGES = 12  # A rewind may drop any one, and each choice is a state to tell apart.
ITS_MESSAGE = Message("written under another config")

# The configs, beside the history's own, under which its storage may be opened.
OTHER_CONFIGS = Shared[tuple[str, ...]]("other configs", (), is_in_database=False)
# Whether the chat may hold a message that the history's own config cannot read.
HAS_UNREADABLE = Slot[bool]("has unreadable", False, may_be_cleared=False)


class AnyMessages(Allowed):
    def allows(self, seen: object) -> bool:
        return isinstance(seen, list)

    def nearest(self, seen: object) -> object:
        return seen if self.allows(seen) else []


@frozen
class UnderOtherConfig(OnChat):
    """The store is closed. An instance under another config reads the chat, makes one more call,
    and closes. Then the store is opened as before.

    The result is what that instance read. It may refuse any call, its open included.
    """

    action: Action
    other: int = 0  # Which of the other configs.

    when_late: ClassVar = None
    is_query: ClassVar = True
    reopens: ClassVar = True
    is_read_at_once: ClassVar = True

    def apply(self, state: State) -> Effect:
        return [Outcome(each, AnyMessages()) for each in self._next_states(state)]

    def _next_states(self, state: State) -> list[State]:
        held = state.chats[self.chat].messages
        # What the other config keeps in a place of its own outlasts a delete under this one.
        state = evolve(state, lingering=state.lingering | {self.chat})
        if self.action == "rewind":
            shorter = (held[:n] + held[n + 1 :] for n in range(len(held)))
            return [state, *(state.with_messages(self.chat, each) for each in shorter)]
        if self.action == "append":
            visible = state.with_messages(self.chat, (*held, ITS_MESSAGE))
            return [HAS_UNREADABLE.set(state, self.chat, True), visible]
        return [state]

    def why_not(self, state: State) -> str | None:
        if not 0 <= self.other < len(OTHER_CONFIGS.of(state)):
            return "the adapter's same_storage has no such other config for this one"
        if self.action not in METHODS.of(state):
            return f"the adapter has no {self.action}()"
        if self.chat not in state.chats or state.older_writer is not None:
            return "another config is given only a living chat of this build's"
        chat = state.chats[self.chat]
        if self.action == "create" and (state.policy.ids != "caller" or chat.owner is not None):
            return "create(id) cannot ask for this chat"
        has_belongings = bool(chat.slots.keys() - {HAS_UNREADABLE})
        if self.action == "rewind" and (has_belongings or len(chat.messages) > MAX_MESSAGES):
            return "the model cannot say what a rewind of any one message would leave"
        return None


def why_not_beside_another_config(state: State, op: Op) -> str | None:
    if any(isinstance(part, UnderOtherConfig) for part in op.wrapped()):
        return "another config's calls cannot be struck by a fault, or take part in a race"
    if op.wrapped() or isinstance(op, Append | Read | Delete | Recreate | UnderOtherConfig):
        return None
    if any(_has_unreadable(state, chat) for chat in op.chats_named()):
        return f"a store may refuse {op.name} on a chat that it cannot read whole"
    return None


def answer_beside_another_config(state: State, method: str, chat: str | None) -> object:
    """A count or a window may take in messages that a read leaves out."""
    is_a_measure = method in ("tail", "count_messages", "message_times")
    return Anything() if is_a_measure and chat and _has_unreadable(state, chat) else None


def _has_unreadable(state: State, chat: str) -> bool:
    if not (OTHER_CONFIGS.of(state) and state.knows(chat)):
        return False
    reached = state.successor(chat)
    return reached is not None and HAS_UNREADABLE.of(state, reached)
