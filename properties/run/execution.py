"""What came of executing one operation, and the outcomes that the model allows for it."""

from collections.abc import Iterable, Mapping
from typing import Any

from attrs import evolve, field, frozen

from sessionspec.model.operations import Op, Outcome
from sessionspec.model.state import State
from sessionspec.model.step import opened, step

from ..observe.step import FaultRecord, RaceRecord

# Each state that the operation may have begun in, and what may follow from that one.
Allowed = list[tuple[State, list[Outcome]]]


@frozen
class Execution:
    result: object
    allowed: Allowed
    has_opened: bool = False
    fault: FaultRecord | None = None
    race: RaceRecord | None = None
    evidence: Mapping[str, Any] = field(factory=dict)  # For the step's own.
    is_undecided: bool = False  # Nothing can be said of it, or of what would follow it.


def after(states: Iterable[State], op: Op, minted: str | None) -> Allowed:
    return [(state, step(state, op, minted)) for state in states]


def unchanged(states: Iterable[State]) -> Allowed:
    return [(state, [Outcome(state)]) for state in states]


def reopened(allowed: Allowed) -> Allowed:
    """The same outcomes, once the store has been opened again."""
    return [
        (before, [evolve(each, state=opened(each.state)) for each in outcomes])
        for before, outcomes in allowed
    ]
