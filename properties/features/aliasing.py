"""A caller that goes on to change what it has passed, or what it has read."""

from hypothesis import strategies as st

from sessionspec.model.features import aliasing as model
from sessionspec.model.features.fields import SCOPES
from sessionspec.model.features.items import ITEMS
from sessionspec.model.state import State

from ..host.session import Call
from . import simpler
from .feature import NOTHING, Calling, Feature, Offers, handle

aliasing = Feature("aliasing")
WHICH = "passed", "read"


def _calls(op: model.ChangeValues, state: State, offers: Offers) -> list[Call]:
    reads = _reads(op, state, offers) if op.which == "read" else []
    return [*reads, (op.via, "@change_values", (op.which,), NOTHING)]


def _reads(op: model.ChangeValues, state: State, offers: Offers) -> list[Call]:
    chat = handle(op.chat)
    if ITEMS.of(state, op.chat):
        return [(op.via, "read_items", (chat,), None)]
    names = SCOPES.of(state) if "get_field" in offers else ()
    fields: list[Call] = [(op.via, "get_field", (chat, name), None) for name in names]
    listing: list[Call] = [(op.via, "chats", (), None)] if "chats" in offers else []
    return [*listing, *fields, (op.via, "read", (chat,), None)]


aliasing.operation(
    model.ChangeValues,
    Calling(
        calls=_calls, offered_with="objects", examples=lambda: [{"which": each} for each in WHICH]
    ),
    which=st.sampled_from(WHICH),
)
aliasing.simplify(model.ChangeValues, which=simpler.one_of())
aliasing.precondition(model.why_not_during_a_call)
aliasing.policy_keys.append(model.VALUES)
