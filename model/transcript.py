"""A chat's messages."""

import json
from functools import lru_cache
from typing import ClassVar, NamedTuple

from attrs import evolve, frozen

from .answers import Refusal
from .inputs import (
    MAX_MESSAGE_BYTES,
    is_bad_count,
    is_bad_text,
    is_json,
    is_odd_json,
    is_odd_text,
)
from .operations import Effect, OnChat, Op, Outcome, subsets
from .policy import REQUIRED_ROLES, ROLES, Policy
from .state import Message, Shared, State
from .text import FILLER_WORD, planted_word

MAX_FILLER, MAX_PADDING = 100_000, 2**26
LARGE_BATCH = 300  # Messages. A store may refuse more at once.
MAX_CLEARED_SLOTS = 4  # Each may stay or go, so each doubles what a clear may leave.

EMPTY_BATCH = Refusal("the batch is empty")
# Whether the adapter says which errors are refusals. If not, none can be told from a bug.
LISTS_REFUSALS = Shared[bool]("lists refusals", False, is_in_database=False)


class Said(NamedTuple):
    """A message as a read gives it."""

    role: str
    text: str
    data: object = None


@frozen
class Append(OnChat):
    """One batch: `messages`, then `filler` generated ones. `padding` spaces open the first."""

    messages: tuple[Message, ...]
    filler: int = 0
    padding: int = 0

    when_late: ClassVar = "message"

    def apply(self, state: State) -> Effect:
        appended = state.with_messages(self.chat, state.chats[self.chat].messages + batch(self))
        may_be_refused = not self.messages and LISTS_REFUSALS.of(state)
        return [appended, EMPTY_BATCH] if may_be_refused else appended

    def pieces(self) -> tuple[Op, ...]:
        return tuple(Append(self.chat, (message,)) for message in batch(self)) or (self,)

    def is_odd(self, policy: Policy) -> bool:
        is_large = len(self.messages) + self.filler > LARGE_BATCH
        return is_large or are_odd(batch(self)[: len(self.messages)], policy)

    def is_bad(self) -> bool:
        return are_bad(batch(self)[: len(self.messages)])

    def why_not(self, state: State) -> str | None:
        if not self.messages and self.chat not in state.chats:
            return "nothing is claimed of an empty batch for a dead chat"
        return why_not_those_roles(self.messages, state.policy)

    def why_malformed(self) -> str | None:
        if not (0 <= self.filler <= MAX_FILLER and 0 <= self.padding <= MAX_PADDING):
            return f"filler is at most {MAX_FILLER:,}, and padding at most {MAX_PADDING:,}"
        if not self.messages and (self.filler or self.padding):
            return "filler and padding need a message"
        return why_not_json(self.messages)


@frozen
class Rewind(OnChat):
    """Drops the last `count` messages, or as many as there are."""

    count: int = 1

    when_late: ClassVar = "removal"

    def apply(self, state: State) -> Effect:
        messages = state.chats[self.chat].messages
        return state.with_messages(self.chat, messages[: max(len(messages) - self.count, 0)])

    def pieces(self) -> tuple[Op, ...]:
        return (Rewind(self.chat),) * self.count if 1 < self.count <= LARGE_BATCH else (self,)

    def is_bad(self) -> bool:
        return is_bad_count(self.count)


@frozen
class ClearChat(OnChat):
    """Drops the messages of a chat that lives on. Each other belonging may stay or go."""

    when_late: ClassVar = "removal"

    def apply(self, state: State) -> Effect:
        cleared = state.with_messages(self.chat, ())
        slots = [slot for slot in state.chats[self.chat].slots if slot.may_be_cleared]
        outcomes = []
        for lost in subsets(slots):
            outcome = cleared
            for slot in lost:
                outcome = slot.on_loss(outcome, slot.of(state, self.chat))
                outcome = slot.set(outcome, self.chat, slot.empty)
            outcomes.append(outcome)
        return outcomes

    def why_not(self, state: State) -> str | None:
        chat = state.record(state.successor(self.chat) or self.chat)
        if sum(slot.may_be_cleared for slot in chat.slots) > MAX_CLEARED_SLOTS:
            return "the chat has too many belongings to work out which a clear has kept"
        return None


@frozen
class Read(OnChat):
    """A read of the transcript as a step of its own, so that it can take part in a race."""

    is_query: ClassVar = True
    when_late: ClassVar = "removal"

    def apply(self, state: State) -> Effect:
        return Outcome(state, read(state, self.chat))


def read(state: State, chat: str) -> list[Said]:
    return as_read(state.chats[chat].messages)


def tail(state: State, chat: str, count: int) -> list[Said]:
    messages = state.chats[chat].messages
    return as_read(messages[max(len(messages) - count, 0) :])


def count_messages(state: State, chat: str) -> int:
    return len(state.chats[chat].messages)


def as_read(messages: tuple[Message, ...]) -> list[Said]:
    return [Said(m.role, m.text, m.data and json.loads(m.data)) for m in messages]


@lru_cache(maxsize=1)
def batch(op: Append) -> tuple[Message, ...]:
    if not op.messages:
        return ()
    first, *rest = op.messages
    filler = (
        Message(planted_word(f"{first.text}{n}") + f" {FILLER_WORD}" * (n * n % 23))
        for n in range(op.filler)
    )
    return (evolve(first, text=" " * op.padding + first.text), *rest, *filler)


def are_odd(messages: tuple[Message, ...], policy: Policy) -> bool:
    return any(
        message.role not in REQUIRED_ROLES
        or is_odd_text(message.text, policy)
        or is_odd_json(message.data, policy)
        for message in messages
    )


def are_bad(messages: tuple[Message, ...]) -> bool:
    for message in messages:
        parts = message.role, message.text, message.data or ""
        if any(map(is_bad_text, parts)):
            return True
        size = sum(len(part if part.isascii() else part.encode()) for part in parts)
        if size > MAX_MESSAGE_BYTES:
            return True
    return False


def why_not_those_roles(messages: tuple[Message, ...], policy: Policy) -> str | None:
    for message in messages:
        if message.role in ROLES and message.role not in policy.roles:
            return f"the store has no role {message.role!r}"
    return None


def why_not_json(messages: tuple[Message, ...]) -> str | None:
    if all(message.data is None or is_json(message.data) for message in messages):
        return None
    return "a message's data must be JSON, written as a string"
