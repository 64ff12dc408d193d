"""What came of performing one operation, and the outcomes that the model allows for it."""

from collections.abc import Iterable

from attrs import evolve, frozen

from sessionspec.model.lifecycle import Reopen
from sessionspec.model.operations import Op, Outcome
from sessionspec.model.state import State
from sessionspec.model.step import step

from ..observe.step import Hazard

Options = list[tuple[State, list[Outcome]]]  # Each state it may have begun in, and what may follow.


@frozen
class Performed:
    result: object
    options: Options
    has_opened: bool = False
    hazard: Hazard | None = None
    is_undecided: bool = False  # Nothing can be said of it, or of what would follow it.


def after(states: Iterable[State], op: Op, minted: str | None) -> Options:
    return [(state, step(state, op, minted)) for state in states]


def reopened(options: Options) -> Options:
    """The same outcomes, once the store has been opened again."""
    return [
        (before, [evolve(each, state=opened(each.state)) for each in outcomes])
        for before, outcomes in options
    ]


def opened(state: State) -> State:
    return step(state, Reopen())[0].state
