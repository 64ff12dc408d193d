"""Paged listing: a walk gives each living chat once, whatever is deleted along the way."""

from collections.abc import Mapping
from typing import ClassVar

from attrs import frozen

from .. import lifecycle
from ..answers import AnyOrder, OneOf
from ..lifecycle import Delete
from ..operations import Effect, Op, Outcome
from ..state import Chat, Shared, State

# The chats that there were when the first page was read, while only deletes have followed.
WALK = Shared[Mapping[str, Chat] | None]("walk", None, is_in_database=False)


@frozen
class FirstPage(Op):
    size: int

    def apply(self, state: State) -> Effect:
        return WALK.set(state, state.chats)

    def why_malformed(self) -> str | None:
        return None if self.size > 0 else "a page has room for at least one chat"


@frozen
class RemainingPages(Op):
    """Ends the walk. Its result is every id that the walk gave, those of the first page too."""

    is_query: ClassVar = True

    def apply(self, state: State) -> Effect:
        then = WALK.of(state) or {}
        unowned = {name: chat for name, chat in then.items() if chat.owner is None}
        allowed = OneOf((_each_survivor_once(state, then), _each_survivor_once(state, unowned)))
        return Outcome(WALK.set(state, None), allowed)

    def why_not(self, state: State) -> str | None:
        chats = WALK.of(state)
        if chats is None:
            return "no walk is under way"
        if len({chat.id for chat in chats.values()}) < len(chats):
            return "nothing says how often a walk gives an id that two owners have"
        return None


def _each_survivor_once(state: State, chats: Mapping[str, Chat]) -> AnyOrder:
    survivors = tuple(chat.id for name, chat in chats.items() if name in state.chats)
    deleted = tuple(chat.id for name, chat in chats.items() if name not in state.chats)
    return AnyOrder(survivors, deleted)


def only_deletes_keep_a_walk(before: State, op: Op, after: State) -> State:
    """Any other write may rightly move a chat within the listing's order."""
    if isinstance(op, FirstPage | Delete) or WALK.of(after) is None:
        return after
    return WALK.set(after, None)


def why_not_a_walk_at_risk(state: State, op: Op) -> str | None:
    if any(isinstance(part, FirstPage | RemainingPages) for part in op.wrapped()):
        return "a walk cannot be struck by a fault, or take part in a race"
    return None


def page_chats(state: State, size: int) -> object:
    """A whole walk, with nothing in between."""
    return lifecycle.chats(state)
