"""Aliasing: the lists and dicts that pass between a store and its caller remain the caller's."""

from typing import ClassVar, Literal

from attrs import frozen

from ..operations import OnChat, Op
from ..policy import PolicyKey
from ..state import State

# With "shared", the store leaves it to its callers never to change them.
VALUES = PolicyKey("values", ("copied", "shared"))


@frozen
class ChangeValues(OnChat):
    """The caller changes, in place, the values that it has passed to the store, or those that it
    has read from it, of which the last are this chat's. That changes nothing in the store."""

    which: Literal["passed", "read"]

    when_late: ClassVar = None

    def why_not(self, state: State) -> str | None:
        if VALUES.of(state.policy) == "shared":
            return 'under policy values="shared", a caller changes no value'
        if state.aliases.get(self.chat, self.chat) not in state.chats:
            return "the caller may make no call of the store, which then cannot refuse a dead chat"
        return None


def why_not_during_a_call(state: State, op: Op) -> str | None:
    if any(isinstance(part, ChangeValues) for part in op.wrapped()):
        return "a change of values cannot be struck by a fault, or take part in a race"
    return None
