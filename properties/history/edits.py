"""Questions about histories as plain data, and changes to them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from attrs import evolve

from sessionspec.model.faults import Fault
from sessionspec.model.lifecycle import Recreate
from sessionspec.model.operations import Birth, Op, parts
from sessionspec.model.races import Race

Trace = tuple[Op, ...]


def chats_in(op: Op) -> set[str]:
    """Those that it uses or starts."""
    named = (getattr(part, role, None) for part in parts(op) for role in ("chat", "source"))
    return {name for name in named if name is not None}


def handle_in(op: Op) -> str | None:
    """The chat whose handle it uses. A recreate names a chat only to ask for its id."""
    named = () if isinstance(op, Recreate) else op.chats_named()
    return named[-1] if named else None


def chats_born(trace: Iterable[Op]) -> list[str]:
    return [part.chat for op in trace for part in parts(op) if isinstance(part, Birth)]


def kinds_in(trace: Iterable[Op]) -> list[str]:
    return [part.name for op in trace for part in parts(op)]


def has_in_order(trace: Iterable[Op], kinds: Iterable[str]) -> bool:
    """Whether it has operations of these kinds in this order, perhaps with others between."""
    theirs = iter(kinds_in(trace))
    return all(kind in theirs for kind in kinds)


def playable(trace: Iterable[Op]) -> Trace:
    """Without each operation that names a chat which nothing before it has started."""
    born: set[str] = set()
    kept = []
    for op in trace:
        with_its_own = born.union(chats_born([op]))
        if chats_in(op) <= with_its_own:
            born = with_its_own
            kept.append(op)
    return tuple(kept)


def unwrapped(op: Op) -> Trace:
    """The same work with no fault or race."""
    if not isinstance(op, Fault | Race):
        return (op,)
    *first, last = op.wrapped()
    return (*first, evolve(last, look=True))  # A fault or a race is always followed by reads.


def is_a_free_race(op: Op) -> bool:
    """Nothing holds or steers its lanes."""
    return type(op) is Race and op.at is None and op.by != "steering" and len(op.lanes) > 1


def has_a_free_race(trace: Trace) -> bool:
    return any(map(is_a_free_race, trace))


def freed(op: Op) -> Op:
    """If it is a race, with no lane held."""
    return evolve(op, at=None, at_call=False) if type(op) is Race else op


def replaced(trace: Trace, position: int, *ops: Op) -> Trace:
    return (*trace[:position], *ops, *trace[position + 1 :])


def renamed(trace: Trace, names: Mapping[str, str]) -> Trace:
    for field in ("chat", "source"):
        trace = with_field(trace, field, lambda name: names.get(name, name))
    return trace


def with_field(trace: Trace, field: str, change: Callable[[Any], Any]) -> Trace:
    """With one field changed in every operation that has it, wrapped ones too."""
    changed = []
    for op in trace:
        changes: dict[str, Any] = {field: change(getattr(op, field))} if hasattr(op, field) else {}
        if isinstance(op, Race):
            changes["lanes"] = tuple(with_field(lane, field, change) for lane in op.lanes)
        elif op.wrapped():
            [changes["inner"]] = with_field(op.wrapped(), field, change)
        changed.append(evolve(op, **changes))
    return tuple(changed)
