"""Faults. A fault calls nothing itself: `run/faults.py` performs what it wraps."""

from collections.abc import Callable, Iterator
from typing import Any

from hypothesis import strategies as st

from sessionspec.model import faults as model
from sessionspec.model.features.compaction import Rewrite
from sessionspec.model.lifecycle import Delete, Purge
from sessionspec.model.operations import Op
from sessionspec.model.transcript import Append

from ..invariants.faults import damage
from ..observe.step import Step
from . import simpler
from .feature import Calling, Feature

faults = Feature("faults")


def _crash_needs(op: model.Crash) -> Iterator[str]:
    if op.kind == "power-loss":
        yield "power-loss"
    if op.again is not None or op.kind == "power-loss":
        yield "disk-errors"
    if op.beside:
        yield "database"


def _io_error_needs(op: model.IoError) -> Iterator[str]:
    if op.kind == "brief-lock":
        yield "database"
    else:
        yield "held-locks" if op.kind in model.LOCKS else "disk-errors"
    if op.beside:
        yield "database"


def _add(
    kind: type[Op], offered_with: str, needs: Callable[[Any], Iterator[str]] | None = None
) -> None:
    calling = Calling(calls=lambda *_: [], offered_with=offered_with, needs=needs, is_drawn=False)
    faults.operation(kind, calling, st.nothing())
    faults.simplify(kind, at=simpler.one_of())  # Each point is as plain as another.


_add(model.Crash, "crash", _crash_needs)
_add(model.IoError, "faults", _io_error_needs)
_add(model.FailedStatement, "failed-statements")
_add(model.Cancel, "cancel")
_add(model.Disconnect, "disconnect")
faults.observer(damage)


def struck(step: Step, *kinds: type[Op]) -> bool:
    return step.is_struck and isinstance(step.act, kinds)


@faults.situation("a fault undid a write", "faults", "append")
def _write_was_undone(step: Step) -> bool:
    return struck(step, Append, Rewrite) and step.after.chats == step.before.chats


@faults.situation("a delete outlasted the fault that struck it", "faults", "delete")
def _delete_outlasted(step: Step) -> bool:
    return struck(step, Delete) and bool(step.died)


@faults.situation("a fault struck a purge", "crash", "purge")
def _purge_was_struck(step: Step) -> bool:
    return struck(step, Purge)


@faults.situation("a crash struck the recovery from another", "disk-errors")
def _recovery_was_struck(step: Step) -> bool:
    return isinstance(step.op, model.Crash) and step.op.again is not None and struck(step, Op)
