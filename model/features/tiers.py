"""Tiers: a chat with a model affiliation is private, until it is declassified on the record."""

from typing import ClassVar

from attrs import frozen

from ..lifecycle import Create, Fork
from ..operations import Effect, OnChat, Op
from ..state import Shared, Slot, State
from .runs import Spawn

AFFILIATION = Slot[str | None]("affiliation", None, may_be_cleared=False)
PRIVATE = Slot("private", False, may_be_cleared=False)
AUDIT = Shared[tuple[str, ...]]("audit", ())  # The chats that were declassified, in order.


@frozen
class Declassify(OnChat):
    when_late: ClassVar = None

    def apply(self, state: State) -> Effect:
        state = AUDIT.set(state, (*AUDIT.of(state), self.chat))
        return PRIVATE.set(state, self.chat, False)


def affiliated_chats_start_private(before: State, op: Op, after: State) -> State:
    """So do their forks and runs, even after a declassification."""
    if not isinstance(op, Create | Fork | Spawn):
        return after
    affiliation = op.affiliation if isinstance(op, Create) else AFFILIATION.of(before, op.source)
    if affiliation is None:
        return after
    return PRIVATE.set(AFFILIATION.set(after, op.chat, affiliation), op.chat, True)


def is_private(state: State, chat: str) -> bool:
    return PRIVATE.of(state, chat)


def audit(state: State) -> list[str]:
    return [state.record(name).id for name in AUDIT.of(state)]
