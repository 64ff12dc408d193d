"""What is played against the built-in store alone, and what only it promises."""

import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from hypothesis import strategies as st

from sessionspec.model.answers import allows
from sessionspec.model.builtin import backups, callers, damage, limits, older_build, sweep
from sessionspec.model.builtin.limits import APPLICATION_ID, SCHEMA, SCHEMA_1_TABLES
from sessionspec.model.faults import LOCKS, IoError
from sessionspec.model.features.checkpoints import CHECKPOINTS, Checkpoint
from sessionspec.model.features.grants import GRANTS
from sessionspec.model.features.selection import SELECTION
from sessionspec.model.features.usage import BOOKINGS
from sessionspec.model.lifecycle import Purge, Reopen, Reset, split_id
from sessionspec.model.operations import Op
from sessionspec.model.state import START, Chat, State
from sessionspec.model.step import step as outcomes_of
from sessionspec.model.text import planted_in
from sessionspec.store import Store

from ..features import FEATURES, shapes, strategies
from ..features.feature import NOTHING, Calling, Feature, Offers, as_argument, handle
from ..features.hazards import struck
from ..features.search import out_of_rank
from ..host.session import Call
from ..invariants.identity import MINTING, below
from ..observe.step import Failure, Step
from ..observe.storage import connect
from .adapter import StoreAdapter

world = Feature("world")
world.methods |= {
    "create_under": "prefix, affiliation",
    "recreate_for": "owner, id",
    "take_write_lock": "",
}
OPERATIONS = {each.name: each for feature in FEATURES for each in feature.operations}
CLOSE_BOTH: list[Call] = [(0, "@close", (), NOTHING), (1, "@close", (), NOTHING)]
OPEN_BOTH: list[Call] = [(0, "@open", (), NOTHING), (1, "@open", (), NOTHING)]


def _as_older_build(
    state: State, method: str, *arguments: object, keep: tuple[str, str] = NOTHING
) -> list[Call]:
    return [
        (None, "as_older_build", (method, int(START.timestamp()) + state.clock, *arguments), keep)
    ]


def _old_create(op: older_build.OldCreate, state: State, _: Offers) -> list[Call]:
    parent_id = op.source and state.record(op.source).id
    return _as_older_build(state, "create", op.affiliation, parent_id, keep=handle(op.chat))


def _old_delete(op: older_build.OldDelete, state: State, _: Offers) -> list[Call]:
    return _as_older_build(state, "delete", state.record(op.chat).id)


def _old_write(op: older_build.OldWrite, state: State, offers: Offers) -> list[Call]:
    [(_, method, (_, *arguments), _)] = OPERATIONS[op.inner.name].calls(op.inner, state, offers)
    return _as_older_build(state, method, state.record(op.write.chat).id, *arguments)


def _backup(op: backups.Backup, *_: object) -> list[Call]:
    path = "path", "backup"
    return [
        (None, "backup_path", (op.over, op.file), path),
        (op.via, "backup", (path,), NOTHING),
        _of_the_world("keep_backup", path),
    ]


def _of_the_world(method: str, *arguments: object) -> Call:
    return None, method, arguments, NOTHING


def _write_of(op: callers.FromElsewhere, state: State, offers: Offers) -> tuple[object, ...]:
    """The adapter's method, and its arguments."""
    [(_, method, arguments, _)] = OPERATIONS[op.inner.name].calls(op.inner, state, offers)
    return method, *arguments


def _in_fork(op: callers.InFork, state: State, offers: Offers) -> list[Call]:
    fork = _of_the_world("fork", op.child_closes, *_write_of(op, state, offers))
    write = _of_the_world("let_child_write")
    return [fork, *CLOSE_BOTH, write, *OPEN_BOTH] if op.parent_closes else [fork, write]


def _from_elsewhere(op: callers.FromElsewhere, state: State, offers: Offers) -> list[Call]:
    return [_of_the_world(op.name, *_write_of(op, state, offers))]


def _open_foreign(op: limits.OpenForeign, *_: object) -> list[Call]:
    arguments = op.text, op.application_id, op.user_version, as_argument(op.tables)
    return [(None, "open_foreign", arguments, NOTHING)]


@st.composite
def old_writes(draw: st.DrawFn) -> Op:
    operation = OPERATIONS[draw(st.sampled_from(["append", "grant", "checkpoint", "record_usage"]))]
    return operation.kind(chat=draw(strategies.machine).focus, **draw(operation.fields))  # type: ignore[call-arg]


foreign_files = st.fixed_dictionaries(
    {"text": st.sampled_from(["x", "xy", "not a database " * 100])}
) | st.fixed_dictionaries(
    {
        "application_id": st.sampled_from(
            [0, 7, APPLICATION_ID, APPLICATION_ID, APPLICATION_ID + 1]
        ),
        "user_version": st.integers(-1, SCHEMA + 1),
        "tables": st.sampled_from([(), ("notes",), SCHEMA_1_TABLES[:2], SCHEMA_1_TABLES]),
    }
)

world.operation(
    older_build.OldCreate,
    Calling(calls=_old_create, offered_with="world"),
    affiliation=st.sampled_from(["clinic", "clinic", None]),
)
world.operation(older_build.OldDelete, Calling(calls=_old_delete, offered_with="world"))
world.operation(
    older_build.OldWrite,
    Calling(calls=_old_write, offered_with="world", is_drawn_for_a_chat=True),
    inner=old_writes(),
)
world.operation(backups.Backup, Calling(calls=_backup, offered_with="world"))
world.operation(
    backups.Restore,
    Calling(calls=lambda *_: [*CLOSE_BOTH, (None, "restore", (), NOTHING)], offered_with="world"),
)
world.operation(
    backups.LoseDatabase,
    Calling(
        calls=lambda *_: [*CLOSE_BOTH, (None, "lose_database", (), NOTHING)], offered_with="world"
    ),
)
world.operation(
    limits.OpenForeign, Calling(calls=_open_foreign, offered_with="world"), foreign_files
)

# These cost too much to be drawn at random, so like faults and races they are left to scenarios.
hazards = Feature("hazards")


def _hazard(kind: type[Op], calls: Callable[[Any, State, Offers], list[Call]]) -> None:
    hazards.operation(kind, Calling(calls=calls, offered_with="world"), st.nothing())


_hazard(callers.InFork, _in_fork)
_hazard(callers.InAsciiLocale, _from_elsewhere)
_hazard(callers.OnDeepStack, _from_elsewhere)
_hazard(damage.OpenDamaged, lambda op, *_: [_of_the_world(op.name, op.junk)])
_hazard(limits.OpenLocked, lambda op, *_: [_of_the_world(op.name)])
_hazard(limits.SetLargeField, lambda op, *_: [_of_the_world(op.name, handle(op.chat), op.over)])
_hazard(
    limits.WriteNonJson, lambda op, *_: [_of_the_world(op.name, handle(op.chat), op.kind, op.into)]
)
_hazard(older_build.BackToSchema2, lambda *_: [*CLOSE_BOTH, _of_the_world("back_to_schema_2")])

world.read(sweep.listing, shape=shapes.IDS)
world.limit(limits.past_a_limit)
world.after(sweep.marks_and_sweeps_follow)
world.precondition(limits.why_not_outside_the_calendar)
world.precondition(older_build.why_not_beside_the_older_build)


@world.precondition
def why_not_move_the_database(state: State, op: Op) -> str | None:
    moves = backups.Backup | backups.Restore | backups.LoseDatabase | limits.OpenForeign
    for part in op.wrapped():
        if isinstance(part, moves):
            return "a backup, a restore or a foreign file is never struck by a fault, or raced"
        if any(type(part) is each.kind for each in hazards.operations):
            return f"{part.name} is never struck by a fault, or raced"
    return None


@world.clause("monotone-ids")
def each_number_exceeds_its_mark(step: Step) -> Iterator[Failure]:
    if step.born and isinstance(step.act, MINTING):
        yield from below(
            step, (f"{prefix}{n}" for prefix, n in sweep.MARKS.of(step.before).items())
        )


@world.clause("matches-model")
def an_id_is_the_day_and_the_next_number(step: Step) -> Iterator[Failure]:
    """The prefix is the UTC day unless one was asked for, and no number is skipped."""
    if not (step.born and isinstance(step.op, MINTING)):
        return
    prefix = (getattr(step.op, "prefix", None) or f"{step.before.now:%Y%m%d}") + "_"
    earlier = [
        split_id(chat.id) for chat in (*step.before.chats.values(), *step.before.dead.values())
    ]
    most = max((number for start, number in earlier if start == prefix), default=0) + 1
    chat_id = step.after.chats[step.born].id
    if chat_id not in [f"{prefix}{number}" for number in range(1, most + 1)]:
        yield Failure(
            "id", f"the id of {step.born}", f"{prefix}{most} at most", chat_id, is_harmless=True
        )


@world.clause("matches-model")
def common_words_rank_by_bm25_too(step: Step) -> Iterator[Failure]:
    return out_of_rank(step, are_common_words_ranked=True)


@world.clause("reopen-changes-nothing")
def an_open_keeps_the_journal_and_unknown_files(step: Step) -> Iterator[Failure]:
    if not (step.storage and step.storage.database and step.has_opened):
        return
    with connect(step.storage.database) as db:
        journal = "wal" if db.execute("PRAGMA journal_mode").fetchone()[0] == b"wal" else "rollback"
    if journal != step.journal:
        yield Failure("journal", "the file's journal", step.journal, journal, is_harmless=True)
    spared = [*step.after.chats, *sweep.LOST.of(step.after)]
    saved = [
        repr(slot.of(step.after, name)) for name in spared for slot in (CHECKPOINTS, SELECTION)
    ]
    if missing := planted_in(saved) - planted_in(step.storage.beside().values()):
        yield Failure("files", "the files of a chat never deleted", min(missing), None)


@world.clause("upgrade-keeps-everything")
def an_upgrade_ends_in_a_fresh_schema(step: Step) -> Iterator[Failure]:
    if _upgraded(step) and step.storage and step.storage.database:
        if different := sorted(_schema(step.storage.database) ^ _fresh_schema()):
            yield Failure(
                "schema", "differences from a fresh schema", [], different, is_harmless=True
            )


@world.clause("upgrade-keeps-everything")
def an_older_build_still_finds_each_parent(step: Step) -> Iterator[Failure]:
    """It goes by the column `parent_id`, which the store itself never reads."""
    if not (_upgraded(step) and step.storage and step.storage.database):
        return
    chats = step.after.chats
    expected = {chat.id: chats[chat.parent].id for chat in chats.values() if chat.parent}
    with connect(step.storage.database) as db:
        rows = db.execute("SELECT id, parent_id FROM chats WHERE parent_id IS NOT NULL")
        seen = {run.decode(): parent.decode() for run, parent in rows}
    if seen != expected:
        yield Failure("parent_id", "each run's parent_id", expected, seen, is_harmless=True)


def _schema(database: Path) -> set[str]:
    with connect(database) as db:
        return {sql.decode() for (sql,) in db.execute("SELECT sql FROM sqlite_schema") if sql}


@cache
def _fresh_schema() -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            Store(folder).close()
        except Exception as error:  # A fault of the store, which must not stop the suite.
            return {repr(error)}
        return _schema(Path(folder) / StoreAdapter.database)


@world.clause("all-or-nothing")
def a_fault_is_reported_by_its_own_error(step: Step) -> Iterator[Failure]:
    """A purge that is blocked says so. A reset and a close end with a purge."""
    error = step.hazard and step.hazard.gave_up_with
    if not error:
        return
    if any(allows(each.result, error) for each in outcomes_of(step.before, step.act)):
        return  # It was due to be refused anyway.
    named = ["StorageError"]
    if getattr(step.op, "kind", None) in LOCKS and isinstance(step.act, Purge):
        named = ["PurgeBlocked"]
    elif getattr(step.op, "kind", None) in LOCKS and isinstance(step.act, Reset | Reopen):
        named = ["PurgeBlocked", "StorageError"]
    if error.kind not in named:
        yield Failure(
            "error", "the error that reports the fault", named[0], error.kind, is_harmless=True
        )


@world.clause("all-or-nothing")
def a_failed_checkpoint_leaves_no_files(step: Step) -> Iterator[Failure]:
    """One that a crash cuts short may."""
    if not (isinstance(step.op, IoError) and isinstance(step.act, Checkpoint) and step.storage):
        return
    everyone = *step.after.chats, *step.after.dead
    saved = planted_in(repr(step.after.record(name).slots.values()) for name in everyone)
    undone = planted_in(content for _, content in step.act.files) - saved
    if left := undone & planted_in(step.storage.beside().values()):
        yield Failure(
            "files", "the files of a failed checkpoint", None, min(left), is_harmless=True
        )


def _unswept_predecessors(step: Step) -> list[Chat]:
    return [
        step.before.dead[name] for name in step.predecessors if name in sweep.unswept(step.before)
    ]


def _upgraded(step: Step) -> bool:
    return step.before.older_writer is not None and step.after.older_writer is None


def _born_id(step: Step) -> tuple[str, int]:
    return split_id(step.after.chats[step.born].id if step.born else "")


@world.situation("an id came back while its predecessor's grant row was still on disk")
def _grant_row_was_left(step: Step) -> bool:
    return any(GRANTS in chat.slots for chat in _unswept_predecessors(step))


@world.situation("an id came back while its predecessor's usage was still unfolded")
def _usage_was_left(step: Step) -> bool:
    return any(BOOKINGS in chat.slots for chat in _unswept_predecessors(step))


@world.situation("an id came back beside the files of a lost database's chat")
def _files_were_left(step: Step) -> bool:
    lost = (
        step.before.dead[name] for name in step.predecessors if name in sweep.LOST.of(step.before)
    )
    return any(CHECKPOINTS in chat.slots or SELECTION in chat.slots for chat in lost)


@world.situation("N passed from 9 to 10")
def _number_gained_a_digit(step: Step) -> bool:
    return _born_id(step)[1] == 10


@world.situation("the clock went back over midnight")
def _day_came_back(step: Step) -> bool:
    if not step.born:
        return False
    everyone = (*step.before.chats.values(), *step.before.dead.values())
    days = {split_id(chat.id)[0] for chat in everyone if chat.id[:8].isdigit()}
    return _born_id(step)[0] in days and _born_id(step)[0] < max(days)


@world.situation("a restored checkpoint had lost its files")
def _checkpoint_lost_its_files(step: Step) -> bool:
    return any(None in saved for _, saved in step.answers("checkpoints"))


@world.situation("an upgrade met a reused id")
def _upgrade_met_a_reused_id(step: Step) -> bool:
    return _upgraded(step) and any(map(step.before.successor, sweep.unswept(step.before)))


@world.situation("a purge erased 64 messages or more")
def _purge_erased_much(step: Step) -> bool:
    return step.scan is not None and step.scan.erased >= 64


@world.situation("a crash fell between commit and file removal", "disk-errors")
def _files_outlived_the_commit(step: Step) -> bool:
    if not (step.hazard and step.died):
        return False
    saved = (
        repr(slot.of(step.before, name)) for name in step.died for slot in (CHECKPOINTS, SELECTION)
    )
    return bool(
        planted_in(saved) & planted_in(each.decode("latin-1") for each in step.hazard.files_left)
    )


@world.situation("a fault struck an upgrade", "faults")
def _upgrade_was_struck(step: Step) -> bool:
    return _upgraded(step) and struck(step, Reopen)


@world.situation("a reader blocked a purge", "faults")
def _purge_was_blocked(step: Step) -> bool:
    return bool(
        step.hazard and step.hazard.gave_up_with and step.hazard.gave_up_with.kind == "PurgeBlocked"
    )


@world.situation("two opens raced for a new file")
def _first_opens_raced(step: Step) -> bool:
    return bool(step.hazard and step.hazard.calls) and not (
        step.before.is_open or step.before.older_writer
    )


@world.situation("two opens raced to upgrade")
def _upgrades_raced(step: Step) -> bool:
    return bool(step.hazard and step.hazard.calls) and _upgraded(step)
