"""Faults and races. They call nothing themselves: the runner performs what they wrap."""

from collections.abc import Callable, Iterator
from itertools import combinations, product
from typing import Any

from hypothesis import strategies as st

from sessionspec.model import faults
from sessionspec.model.features.compaction import Rewrite
from sessionspec.model.lifecycle import Create, Delete, Purge
from sessionspec.model.operations import OnChat, Op
from sessionspec.model.races import Race
from sessionspec.model.transcript import Append, Read

from ..observe.step import Step
from .feature import Calling, Feature

hazards = Feature("hazards")


def _crash_needs(op: faults.Crash) -> Iterator[str]:
    if op.kind == "power-loss":
        yield "power-loss"
    if op.again is not None or op.kind == "power-loss":
        yield "disk-errors"
    if op.beside:
        yield "database"


def _io_error_needs(op: faults.IoError) -> Iterator[str]:
    if op.kind == "brief-lock":
        yield "database"
    else:
        yield "world" if op.kind in faults.LOCKS else "disk-errors"
    if op.beside:
        yield "database"


def _race_needs(op: Race) -> Iterator[str]:
    yield "world" if op.by == "steering" else op.by
    if op.by == "processes" and op.at is not None:
        yield "pauses"


def _add(
    kind: type[Op], offered_with: str, needs: Callable[[Any], Iterator[str]] | None = None
) -> None:
    """Only scenarios draw these."""
    calling = Calling(calls=lambda *_: [], offered_with=offered_with, needs=needs)
    hazards.operation(kind, calling, st.nothing())


_add(faults.Crash, "crash", _crash_needs)
_add(faults.IoError, "faults", _io_error_needs)
_add(faults.Cancel, "cancel")
_add(faults.Disconnect, "disconnect")
_add(Race, "races", _race_needs)


def struck(step: Step, *kinds: type[Op]) -> bool:
    return bool(step.hazard and step.hazard.has_struck) and isinstance(step.act, kinds)


@hazards.situation("a fault undid a write", "faults")
def _write_was_undone(step: Step) -> bool:
    return struck(step, Append, Rewrite) and step.after.chats == step.before.chats


@hazards.situation("a delete outlasted the fault that struck it", "faults", "delete")
def _delete_outlasted(step: Step) -> bool:
    return struck(step, Delete) and bool(step.died)


@hazards.situation("a fault struck a purge", "crash", "purge")
def _purge_was_struck(step: Step) -> bool:
    return struck(step, Purge)


@hazards.situation("a crash struck the recovery from another", "disk-errors")
def _recovery_was_struck(step: Step) -> bool:
    return isinstance(step.op, faults.Crash) and step.op.again is not None and struck(step, Op)


def _overlapping(step: Step) -> Iterator[tuple[Op, Op]]:
    """Each pair of operations of a race that were under way at one time, in both orders."""
    for ours, theirs in combinations(step.hazard.calls if step.hazard else (), 2):
        for one, other in product(ours, theirs):
            if one.start < other.end and other.start < one.end:
                yield from ((one.op, other.op), (other.op, one.op))


def _on_one_chat(step: Step, first: type[OnChat], second: type[OnChat]) -> Iterator[str]:
    for one, other in _overlapping(step):
        if isinstance(one, first) and isinstance(other, second) and one.chat == other.chat:
            yield one.chat


@hazards.situation("two creates of one id overlapped", "races", "caller")
def _creates_overlapped(step: Step) -> bool:
    return any(
        isinstance(one, Create) and isinstance(other, Create) and one.id and one.id == other.id
        for one, other in _overlapping(step)
    )


@hazards.situation("two appends to one chat overlapped", "races")
def _appends_overlapped(step: Step) -> bool:
    return any(_on_one_chat(step, Append, Append))


@hazards.situation("two first writes to a chat overlapped", "races")
def _first_writes_overlapped(step: Step) -> bool:
    chats = _on_one_chat(step, Append, Append)
    return any(
        chat in step.before.chats and not step.before.chats[chat].is_written for chat in chats
    )


@hazards.situation("a read overlapped a delete", "races", "delete")
def _read_overlapped_a_delete(step: Step) -> bool:
    return any(_on_one_chat(step, Read, Delete))
