"""High-water marks, and the tidying that every open, clean close and purge does."""

from collections.abc import Iterable, Mapping

from attrs import evolve

from ..features.checkpoints import CHECKPOINTS
from ..features.grants import GRANTS
from ..features.runs import Spawn
from ..features.selection import SELECTION
from ..features.tiers import AFFILIATION, AUDIT, PRIVATE
from ..features.usage import BOOKINGS
from ..lifecycle import Create, Delete, DeleteOwner, ForgetIds, Fork, Purge, Reopen, Reset, split_id
from ..operations import Op
from ..state import Shared, State

SCHEMA_1, SCHEMA_2 = "the build with schema 1", "the release with schema 2"

MARKS = Shared[Mapping[str, int]]("marks", {})  # A new number must exceed its prefix's.
BACKUP = Shared[State | None]("backup", None, is_in_database=False)
# Chats that went with their database. Their files are neither inherited nor swept: only a
# reset removes them.
LOST = Shared[frozenset[str]]("lost", frozenset(), is_in_database=False)
# The older build has indexed text beyond ASCII, which the next sweep splits into words again.
IS_UNSPLIT = Shared[bool]("unsplit", False)


def marks_and_sweeps_follow(before: State, op: Op, after: State) -> State:
    if isinstance(op, ForgetIds):
        return MARKS.set(after, {})
    if isinstance(op, Create | Spawn | Fork):
        return _mark(after, [op.chat])
    if isinstance(op, Delete | DeleteOwner | Reset):
        died = [name for name in before.chats if name not in after.chats]
        after = _sweep(_mark(after, died), died)
    if isinstance(op, Reset):
        after = _without_lost_files(after)
    return settle(after) if isinstance(op, Reopen | Purge | Reset) else after


def settle(state: State) -> State:
    """Upgrade, raise the marks above every id still named, sweep, and backfill the tiers."""
    had_schema_1, due = state.older_writer == SCHEMA_1, unswept(state)
    evidence = [name for name in due if not had_schema_1 or _has_rows(state, name)]
    state = _sweep(_mark(state, [*state.chats, *AUDIT.of(state), *evidence]), due)
    for name in state.chats:
        if AFFILIATION.of(state, name) is not None and name not in AUDIT.of(state):
            state = PRIVATE.set(state, name, True)
    state = IS_UNSPLIT.set(state, False)
    is_older = state.older_writer in (SCHEMA_1, SCHEMA_2)
    return evolve(state, older_writer=None) if is_older else state


def unswept(state: State) -> list[str]:
    """Dead chats whose rows or files await the next sweep."""
    return [name for name in state.dead if name in state.lingering - LOST.of(state)]


def listing(state: State) -> list[str]:
    """The built-in store lists chats by prefix, and then by number."""
    return sorted((chat.id for chat in state.chats.values()), key=split_id)


def _has_rows(state: State, name: str) -> bool:
    belongings = (slot.of(state, name) for slot in (GRANTS, CHECKPOINTS, BOOKINGS))
    return bool(state.record(name).messages) or any(belongings)


def _mark(state: State, names: Iterable[str]) -> State:
    marks = dict(MARKS.of(state))
    for prefix, number in (split_id(state.record(name).id) for name in names):
        marks[prefix] = max(marks.get(prefix, 0), number)
    return MARKS.set(state, marks)


def _sweep(state: State, names: list[str]) -> State:
    return evolve(state, lingering=state.lingering.difference(names))


def _without_lost_files(state: State) -> State:
    dead = dict(state.dead)
    for name in LOST.of(state):
        slots = dead[name].slots.items()
        rows = {slot: value for slot, value in slots if slot not in (CHECKPOINTS, SELECTION)}
        dead[name] = evolve(dead[name], slots=rows)
    return evolve(state, dead=dead)
