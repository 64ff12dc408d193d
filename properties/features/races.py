"""Races. A race calls nothing itself: `run/races.py` performs what it wraps."""

from collections.abc import Iterator

from hypothesis import strategies as st

from sessionspec.model.lifecycle import Create, Delete
from sessionspec.model.operations import OnChat, Op
from sessionspec.model.races import Race
from sessionspec.model.transcript import Append, Read

from ..observe.step import Step
from . import simpler
from .feature import Calling, Feature

races = Feature("races")


def _needs(op: Race) -> Iterator[str]:
    yield op.by
    if op.by == "processes" and op.at is not None:
        yield "pauses"


races.operation(
    Race,
    Calling(calls=lambda *_: [], offered_with="races", needs=_needs, is_drawn=False),
    st.nothing(),
)
races.simplify(
    Race,
    by=simpler.one_of(),
    at=simpler.one_of(),  # One that runs freely is no plainer: it would not always fail.
    at_call=simpler.one_of(),
    turns=simpler.one_of((1,), (2,), (3,)),
    kill_after=simpler.number,
)


def _overlapping(step: Step) -> Iterator[tuple[Op, Op]]:
    """Each pair of operations of a race that were under way at one time, in both orders."""
    for one, other in step.race.overlapping() if step.race else ():
        yield from ((one.op, other.op), (other.op, one.op))


def _on_one_chat(step: Step, first: type[OnChat], second: type[OnChat]) -> Iterator[str]:
    for one, other in _overlapping(step):
        if isinstance(one, first) and isinstance(other, second) and one.chat == other.chat:
            yield one.chat


@races.situation("two creates of one id overlapped", "races", "caller", "append")
def _creates_overlapped(step: Step) -> bool:
    return any(
        isinstance(one, Create) and isinstance(other, Create) and one.id and one.id == other.id
        for one, other in _overlapping(step)
    )


@races.situation("two appends to one chat overlapped", "races", "append")
def _appends_overlapped(step: Step) -> bool:
    return any(_on_one_chat(step, Append, Append))


@races.situation("two first writes to a chat overlapped", "races", "append")
def _first_writes_overlapped(step: Step) -> bool:
    chats = _on_one_chat(step, Append, Append)
    return any(
        chat in step.before.chats and not step.before.chats[chat].is_written for chat in chats
    )


@races.situation("a read overlapped a delete", "races", "append", "delete")
def _read_overlapped_a_delete(step: Step) -> bool:
    return any(_on_one_chat(step, Read, Delete))
