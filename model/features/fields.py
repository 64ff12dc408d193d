"""Fields: named values that belong to a chat, to its owner, or to the whole application."""

import json
from collections.abc import Mapping
from functools import cache
from typing import ClassVar

from attrs import frozen

from ..inputs import is_json, is_odd_json
from ..lifecycle import DeleteOwner, Reset
from ..operations import Effect, OnChat, Op
from ..policy import Policy, PolicyKey
from ..state import Shared, Slot, State

FIELD_VALUES = PolicyKey("field_values", ("text", "json"))

# Each field's name, and "chat", "owner" or "app". The adapter declares them.
SCOPES = Shared[Mapping[str, str]]("field scopes", {}, is_in_database=False)
# The values that outlive a chat, by name and owner. An application's have no owner.
WIDER_VALUES = Shared[Mapping[tuple[str, str | None], str]]("fields", {})


@cache
def chat_field(name: str) -> Slot[str | None]:
    return Slot(f"field {name}", None, may_be_forked=True)


@frozen
class SetField(OnChat):
    """Replaces the value whole. `value` is JSON, as text."""

    field: str
    value: str

    when_late: ClassVar = "write"

    def apply(self, state: State) -> Effect:
        if SCOPES.of(state)[self.field] == "chat":
            return chat_field(self.field).set(state, self.chat, self.value)
        key = _key(state, self.chat, self.field)
        return WIDER_VALUES.set(state, {**WIDER_VALUES.of(state), key: self.value})

    def is_odd(self, policy: Policy) -> bool:
        return is_odd_json(self.value, Policy())

    def why_malformed(self) -> str | None:
        if not is_json(self.value) or json.loads(self.value) is None:
            return "a field's value must be JSON other than null, written as a string"
        return None

    def why_not(self, state: State) -> str | None:
        scope = SCOPES.of(state).get(self.field)
        if scope is None:
            return f"the adapter has no field {self.field!r}"
        if FIELD_VALUES.of(state.policy) == "text" and not isinstance(json.loads(self.value), str):
            return 'a value that is not text needs policy field_values="json"'
        if scope != "chat" and self.chat not in state.chats:
            if state.policy.handles != "incarnation":
                return "the policy does not say whether a dead handle can set what outlives it"
        return None


def owners_fields_go_with_them(before: State, op: Op, after: State) -> State:
    if not isinstance(op, DeleteOwner):
        return after
    kept = {key: value for key, value in WIDER_VALUES.of(after).items() if key[1] != op.owner}
    return WIDER_VALUES.set(after, kept)


def why_not_beside_fields(state: State, op: Op) -> str | None:
    if isinstance(op, Reset) and WIDER_VALUES.of(state):
        return "nothing says whether a reset keeps the fields of owners and of the application"
    return None


def get_field(state: State, chat: str, name: str) -> object:
    if SCOPES.of(state)[name] == "chat":
        value = chat_field(name).of(state, chat)
    else:
        value = WIDER_VALUES.of(state).get(_key(state, chat, name))
    return None if value is None else json.loads(value)


def _key(state: State, chat: str, name: str) -> tuple[str, str | None]:
    return name, state.chats[chat].owner if SCOPES.of(state)[name] == "owner" else None
