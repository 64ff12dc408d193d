"""Items: what a framework itself stores in a chat, such as tool calls, parts and reasoning.

The model knows nothing of an item but its JSON. Nor can it say how one looks to the reads of
messages, so a chat that has items has nothing else.
"""

import json
from typing import ClassVar

from attrs import frozen

from ..answers import Anything, Refusal
from ..inputs import is_json, is_odd_json
from ..lifecycle import Create, Delete, Recreate
from ..operations import Birth, Effect, OnChat, Op, Outcome
from ..policy import Policy
from ..state import Slot, State
from ..transcript import LISTS_REFUSALS
from .aliasing import ChangeValues

ITEMS = Slot[tuple[str, ...]]("items", ())
UNSUPPORTED = Refusal("the store does not take such an item")


@frozen
class AppendItems(OnChat):
    """One batch. Each item is JSON, as text."""

    items: tuple[str, ...]

    when_late: ClassVar = "message"

    def apply(self, state: State) -> Effect:
        """A store may turn an item down, but only by an error that its adapter lists."""
        appended = self._with_first(state, len(self.items))
        if not LISTS_REFUSALS.of(state):
            return appended
        counts = range(1 if state.policy.batch == "atomic" else len(self.items))
        return [appended, *(Outcome(self._with_first(state, n), UNSUPPORTED) for n in counts)]

    def _with_first(self, state: State, count: int) -> State:
        return ITEMS.set(state, self.chat, ITEMS.of(state, self.chat) + self.items[:count])

    def pieces(self) -> tuple[Op, ...]:
        return tuple(AppendItems(self.chat, (item,)) for item in self.items)

    def is_odd(self, policy: Policy) -> bool:
        return any(is_odd_json(item, policy) for item in self.items)

    def why_malformed(self) -> str | None:
        if self.items and all(map(is_json, self.items)):
            return None
        return "there must be one item or more, and each must be JSON, written as a string"

    def why_not(self, state: State) -> str | None:
        if self.chat not in state.chats:
            return None
        if not has_nothing_else(state, self.chat):
            return "items go only into a chat that has had no other write"
        together = ITEMS.of(state, self.chat) + self.items
        if len(set(together)) < len(together):
            return "a store may take an item that it already has for a retry"
        return None


def read_items(state: State, chat: str) -> list[object]:
    return [json.loads(item) for item in ITEMS.of(state, chat)]


def has_items(state: State, chat: str) -> bool:
    """Whether this handle reaches a chat that has items."""
    reached = state.successor(chat) if state.knows(chat) else None
    return reached is not None and bool(ITEMS.of(state, reached))


def has_nothing_else(state: State, chat: str) -> bool:
    """Whether it began empty, and has had no write since but of items."""
    for op in reversed(state.history):
        if isinstance(op, Birth) and op.chat == chat:
            return isinstance(op, Create | Recreate)
        if chat in op.chats_named() and not _goes_with_items(op):
            return False
    return True


def _goes_with_items(op: Op) -> bool:
    return isinstance(op, AppendItems | ChangeValues | Delete | Recreate)


def why_not_beside_items(state: State, op: Op) -> str | None:
    if op.wrapped() or _goes_with_items(op):
        return None
    is_of_every_chat = op.is_query and not op.chats_named()
    chats = list(state.chats) if is_of_every_chat else op.chats_named()
    if any(has_items(state, chat) for chat in chats):
        return f"nothing is claimed of {op.name} on a chat that has items"
    return None


def answer_beside_items(state: State, method: str, chat: str | None) -> object:
    """A chat with items is read by `read_items` alone, and one with anything else by the rest."""
    if chat is None:
        return None
    if method == "read_items":
        return None if has_nothing_else(state, chat) else Anything()
    return Anything() if ITEMS.of(state, chat) else None
