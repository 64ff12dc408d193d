"""Your own operations, reads and invariants. docs/extending.md explains each of these names."""

from sessionspec.model.answers import AnyOrder, OneOf, Refusal
from sessionspec.model.operations import Birth, Effect, OnChat, Op, Outcome
from sessionspec.model.state import Message, Shared, Slot, State
from sessionspec.model.transcript import Append

from .features.feature import Feature
from .features.strategies import from_state, planted_words, texts
from .observe.step import Failure, Step

__all__ = [
    "AnyOrder",
    "Append",
    "Birth",
    "Effect",
    "Failure",
    "Feature",
    "Message",
    "OnChat",
    "OneOf",
    "Op",
    "Outcome",
    "Refusal",
    "Shared",
    "Slot",
    "State",
    "Step",
    "from_state",
    "planted_words",
    "texts",
]
