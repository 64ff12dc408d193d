"""What is played against the built-in store alone, and what only it promises."""

import stat
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from hypothesis import strategies as st

from sessionspec.model.answers import allows, nearest
from sessionspec.model.builtin import backups, callers, damage, limits, older_build, searches, sweep
from sessionspec.model.builtin.limits import APPLICATION_ID, SCHEMA, SCHEMA_1_TABLES
from sessionspec.model.faults import LOCKS, IoError
from sessionspec.model.features.checkpoints import CHECKPOINTS, Checkpoint
from sessionspec.model.features.grants import GRANTS
from sessionspec.model.features.search import Search
from sessionspec.model.features.selection import SELECTION
from sessionspec.model.features.usage import BOOKINGS
from sessionspec.model.lifecycle import Purge, Reopen, Reset, owners, split_id
from sessionspec.model.operations import Op
from sessionspec.model.state import START, Chat, State
from sessionspec.model.step import step as outcomes_of
from sessionspec.model.text import COMMON_WORD, planted_in
from sessionspec.model.transcript import Append
from sessionspec.store import Store

from ..features import FEATURES, return_types, strategies
from ..features.faults import struck
from ..features.feature import NOTHING, Calling, Feature, Offers, as_argument, handle
from ..features.search import HITS, out_of_rank
from ..features.transcript import tiny_batch
from ..history.text import call
from ..host.session import Call
from ..invariants.identity import MINTING, below
from ..observe.step import Failure, Step
from ..observe.storage import Storage, connect
from .adapter import StoreAdapter
from .environment import BACKUP

FEW_MESSAGES = 50  # Searching more of them after every step costs more than it finds.

builtin = Feature("built-in")
builtin.methods |= {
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
        _of_the_environment("keep_backup", path),
    ]


def _of_the_environment(method: str, *arguments: object) -> Call:
    return None, method, arguments, NOTHING


def _write_of(op: callers.FromElsewhere, state: State, offers: Offers) -> tuple[object, ...]:
    """The adapter's method, and its arguments."""
    [(_, method, arguments, _)] = OPERATIONS[op.inner.name].calls(op.inner, state, offers)
    return method, *arguments


def _in_fork(op: callers.InFork, state: State, offers: Offers) -> list[Call]:
    fork = _of_the_environment("fork", op.child_closes, *_write_of(op, state, offers))
    write = _of_the_environment("let_child_write")
    return [fork, *CLOSE_BOTH, write, *OPEN_BOTH] if op.parent_closes else [fork, write]


def _from_elsewhere(op: callers.FromElsewhere, state: State, offers: Offers) -> list[Call]:
    return [_of_the_environment(op.name, *_write_of(op, state, offers))]


def _while_purge_is_blocked(op: callers.FromElsewhere, state: State, offers: Offers) -> list[Call]:
    return [(None, op.name, _write_of(op, state, offers), None)]


def _owners_to_search(state: State, _: None) -> list[tuple[str | None, str]]:
    if not owners(state) or sum(len(chat.messages) for chat in state.chats.values()) > FEW_MESSAGES:
        return []
    return [(owner, COMMON_WORD) for owner in (None, *owners(state))]


def _open_foreign(op: limits.OpenForeign, *_: object) -> list[Call]:
    arguments = op.text, op.application_id, op.user_version, as_argument(op.tables)
    return [(None, "open_foreign", arguments, NOTHING)]


def _runs_and_tiers(_: Op) -> list[str]:
    return ["runs", "tiers"]


def _one_append(_: State, chat: str) -> list[dict[str, Any]]:
    return [{"inner": Append(chat, tiny_batch(chat))}]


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

builtin.operation(
    older_build.OldCreate,
    Calling(calls=_old_create, offered_with="built-in", touches=_runs_and_tiers),
    affiliation=st.sampled_from(["clinic", "clinic", None]),
)
builtin.operation(
    older_build.OldDelete,
    Calling(calls=_old_delete, offered_with="built-in", touches=_runs_and_tiers),
)
builtin.operation(
    older_build.OldWrite,
    Calling(calls=_old_write, offered_with="built-in", is_drawn_for_a_chat=True, tiny=_one_append),
    inner=old_writes(),
)
builtin.operation(backups.Backup, Calling(calls=_backup, offered_with="built-in", copies_to="*.db"))
builtin.operation(
    backups.Restore,
    Calling(
        calls=lambda *_: [*CLOSE_BOTH, (None, "restore", (), NOTHING)], offered_with="built-in"
    ),
)
builtin.operation(
    backups.LoseDatabase,
    Calling(
        calls=lambda *_: [*CLOSE_BOTH, (None, "lose_database", (), NOTHING)],
        offered_with="built-in",
    ),
)
builtin.operation(
    limits.OpenForeign,
    Calling(calls=_open_foreign, offered_with="built-in", tiny=lambda *_: []),
    foreign_files,
)

# These cost too much to be drawn at random, so like faults and races they are left to scenarios.


def _for_scenarios(kind: type[Op], calls: Callable[[Any, State, Offers], list[Call]]) -> None:
    builtin.operation(
        kind, Calling(calls=calls, offered_with="built-in", is_drawn=False), st.nothing()
    )


_for_scenarios(callers.InFork, _in_fork)
_for_scenarios(callers.InAsciiLocale, _from_elsewhere)
_for_scenarios(callers.OnDeepStack, _from_elsewhere)
_for_scenarios(callers.WhilePurgeIsBlocked, _while_purge_is_blocked)
_for_scenarios(damage.OpenDamaged, lambda op, *_: [_of_the_environment(op.name, op.junk)])
_for_scenarios(limits.OpenLocked, lambda op, *_: [_of_the_environment(op.name)])
_for_scenarios(
    limits.SetLargeField, lambda op, *_: [_of_the_environment(op.name, handle(op.chat), op.over)]
)
_for_scenarios(
    limits.WriteNonJson,
    lambda op, *_: [_of_the_environment(op.name, handle(op.chat), op.kind, op.into)],
)
_for_scenarios(
    older_build.BackToSchema2, lambda *_: [*CLOSE_BOTH, _of_the_environment("back_to_schema_2")]
)

builtin.read(sweep.listing, returns=return_types.IDS, derived_from="chats")
builtin.read(searches.unowned_chats, returns=return_types.IDS, derived_from="chats")
builtin.read(searches.search_of, arguments=_owners_to_search, returns=HITS, derived_from="read")
builtin.limit(limits.past_a_limit)
builtin.after(sweep.marks_and_sweeps_follow)
builtin.precondition(limits.why_not_outside_the_calendar)
builtin.precondition(older_build.why_not_beside_the_older_build)


@builtin.precondition
def why_not_move_the_database(state: State, op: Op) -> str | None:
    moves = backups.Backup | backups.Restore | backups.LoseDatabase | limits.OpenForeign
    for part in op.wrapped():
        if isinstance(part, moves):
            return "a backup, a restore or a foreign file is never struck by a fault, or raced"
        if any(type(part) is each.kind for each in builtin.operations if not each.calling.is_drawn):
            return f"{part.name} is never struck by a fault, or raced"
    return None


@builtin.clause("monotone-ids")
def each_number_exceeds_its_mark(step: Step) -> Iterator[Failure]:
    """A new number also exceeds every one that any row still named at the latest open."""
    if step.born and isinstance(step.act, MINTING):
        yield from below(
            step, (f"{prefix}{n}" for prefix, n in sweep.MARKS.of(step.before).items())
        )


@builtin.clause("matches-model")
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


@builtin.clause("matches-model")
def common_words_rank_by_bm25_too(step: Step) -> Iterator[Failure]:
    """Hits are ranked by BM25 even for a word that most messages have."""
    return out_of_rank(step, are_common_words_ranked=True)


@builtin.clause("matches-model")
def unspaced_words_are_found(step: Step) -> Iterator[Failure]:
    """In a script without spaces, such as Chinese or Thai, a search finds exactly the messages
    that have the query's characters in a row."""
    op = step.op
    if not (isinstance(op, Search) and searches.UNSPACED_WORD.fullmatch(op.query)):
        return
    expected = searches.search_unspaced(step.after, op.chat, op.query)
    if isinstance(step.result, list) and not allows(expected, step.result):
        right = nearest(expected, step.result)
        yield Failure("unspaced words", call(op), right, step.result, is_harmless=True)


@builtin.clause("owners-kept-apart")
def no_owner_is_not_everyone(step: Step) -> Iterator[Failure]:
    """A search or a listing for one owner shows no other's chat. `None` is the owner of the chats
    that have no other, and never stands for everyone."""
    owner_of = {chat.id: chat.owner for chat in step.after.chats.values()}
    for read, seen in step.answers("search_of", "unowned_chats"):
        is_search = read.method == "search_of"
        owner = read.args[0] if is_search else None
        shown = [chat_id for chat_id, _ in seen] if is_search else seen
        if any(owner_of.get(chat_id, owner) != owner for chat_id in shown):
            yield step.wrong_answer(read)


@builtin.observer
def open_to_everyone(step: Step, storage: Storage) -> list[str]:
    """The older build's own checkpoints are left out: the store did not write them."""
    folder = storage.folder
    paths = [*folder.glob(f"{StoreAdapter.database}*"), *folder.glob("chats/**/*")]
    paths += filter(Path.exists, [folder / "chats", folder.with_name(BACKUP)])
    return sorted(path.name for path in paths if path.stat().st_mode & stat.S_IRWXO)


@builtin.clause("matches-model")
def files_are_private(step: Step) -> Iterator[Failure]:
    """Whatever the umask, the machine's other users have no access to the store's files or to a
    backup."""
    if names := step.evidence.get("open_to_everyone"):
        name = next((each for each in (StoreAdapter.database, BACKUP) if each in names), "chats")
        question = f"who can read {name}"
        yield Failure(f"permissions of {name}", question, "its user", "anyone", is_harmless=True)


@builtin.observer
def left_by_a_reset(step: Step, storage: Storage) -> list[str]:
    if not isinstance(step.op, Reset):
        return []
    return sorted(path.name for path in storage.folder.glob("chats/*/*"))


@builtin.clause("text-is-erased")
def a_reset_leaves_no_chats_files(step: Step) -> Iterator[Failure]:
    """A reset removes the files of every chat, even of one that a restored or a new database does
    not know."""
    if left := step.evidence.get("left_by_a_reset"):
        yield Failure("files", "how many files a reset left", 0, len(left), is_harmless=True)


WAL_FORMAT = b"\2\2"  # In bytes 18 and 19 of a database's header.


@builtin.observer
def journal(step: Step, storage: Storage) -> str | None:
    if not (storage.database and step.has_opened):
        return None
    with storage.database.open("rb") as file:
        return "wal" if file.read(20)[18:] == WAL_FORMAT else "rollback"


@builtin.observer
def words_in_files(step: Step, storage: Storage) -> set[str]:
    is_wanted = step.has_opened or isinstance(step.op, IoError)
    return planted_in(storage.beside().values()) if is_wanted else set()


@builtin.clause("reopen-changes-nothing")
def an_open_keeps_the_journal_and_unknown_files(step: Step) -> Iterator[Failure]:
    """An open leaves the file in its journal mode, and removes no file of a chat that was never
    deleted, even if the database no longer knows that chat."""
    if (mode := step.evidence.get("journal")) is None:
        return
    if mode != step.config:
        yield Failure("journal", "the file's journal", step.config, mode, is_harmless=True)
    spared = [*step.after.chats, *sweep.LOST.of(step.after)]
    saved = [
        repr(slot.of(step.after, name)) for name in spared for slot in (CHECKPOINTS, SELECTION)
    ]
    if missing := planted_in(saved) - step.evidence["words_in_files"]:
        yield Failure("files", "the files of a chat never deleted", min(missing), None)


@builtin.observer
def unlike_a_fresh_schema(step: Step, storage: Storage) -> list[str]:
    if not (step.is_upgrade and storage.database):
        return []
    return sorted(_schema(storage.database) ^ _fresh_schema())


@builtin.clause("upgrade-keeps-everything")
def an_upgrade_ends_in_a_fresh_schema(step: Step) -> Iterator[Failure]:
    """An upgraded file has the very schema of a new one."""
    if different := step.evidence.get("unlike_a_fresh_schema"):
        yield Failure("schema", "differences from a fresh schema", [], different, is_harmless=True)


@builtin.observer
def parent_ids(step: Step, storage: Storage) -> dict[str, str] | None:
    if not (step.is_upgrade and storage.database):
        return None
    with connect(storage.database) as db:
        rows = db.execute("SELECT id, parent_id FROM chats WHERE parent_id IS NOT NULL")
        return {run.decode(): parent.decode() for run, parent in rows}


@builtin.clause("upgrade-keeps-everything")
def an_older_build_still_finds_each_parent(step: Step) -> Iterator[Failure]:
    """After an upgrade, the column `parent_id` names each run's living parent. An older build
    goes by it, though the store itself never reads it."""
    chats, seen = step.after.chats, step.evidence.get("parent_ids")
    if seen is None:
        return
    expected = {chat.id: chats[chat.parent].id for chat in chats.values() if chat.parent}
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


@builtin.clause("all-or-nothing")
def a_fault_is_reported_by_its_own_error(step: Step) -> Iterator[Failure]:
    """A fault is reported as a `StorageError`, and a purge that a lock blocks as `PurgeBlocked`.
    A reset and a close end with a purge, and so may report either."""
    error = step.fault and step.fault.gave_up_with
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


@builtin.clause("all-or-nothing")
def a_failed_checkpoint_leaves_no_files(step: Step) -> Iterator[Failure]:
    """A checkpoint that a disk error stops leaves no files. One that a crash cuts short may."""
    if not (isinstance(step.op, IoError) and isinstance(step.act, Checkpoint)):
        return
    everyone = *step.after.chats, *step.after.dead
    saved = planted_in(repr(step.after.record(name).slots.values()) for name in everyone)
    undone = planted_in(content for _, content in step.act.files) - saved
    if left := undone & step.evidence.get("words_in_files", set()):
        yield Failure(
            "files", "the files of a failed checkpoint", None, min(left), is_harmless=True
        )


def _unswept_predecessors(step: Step) -> list[Chat]:
    return [
        step.before.dead[name] for name in step.predecessors if name in sweep.unswept(step.before)
    ]


def _born_id(step: Step) -> tuple[str, int]:
    return split_id(step.after.chats[step.born].id if step.born else "")


@builtin.situation("an id came back while its predecessor's grant row was still on disk")
def _grant_row_was_left(step: Step) -> bool:
    return any(GRANTS in chat.slots for chat in _unswept_predecessors(step))


@builtin.situation("an id came back while its predecessor's usage was still unfolded")
def _usage_was_left(step: Step) -> bool:
    return any(BOOKINGS in chat.slots for chat in _unswept_predecessors(step))


@builtin.situation("an id came back beside the files of a lost database's chat")
def _files_were_left(step: Step) -> bool:
    lost = (
        step.before.dead[name] for name in step.predecessors if name in sweep.LOST.of(step.before)
    )
    return any(CHECKPOINTS in chat.slots or SELECTION in chat.slots for chat in lost)


@builtin.situation("N passed from 9 to 10")
def _number_gained_a_digit(step: Step) -> bool:
    return _born_id(step)[1] == 10


@builtin.situation("the clock went back over midnight")
def _day_came_back(step: Step) -> bool:
    if not step.born:
        return False
    everyone = (*step.before.chats.values(), *step.before.dead.values())
    days = {split_id(chat.id)[0] for chat in everyone if chat.id[:8].isdigit()}
    return _born_id(step)[0] in days and _born_id(step)[0] < max(days)


@builtin.situation("a restore brought back a deleted chat's files")
def _files_came_back(step: Step) -> bool:
    revived = (chat for name, chat in step.after.chats.items() if name in step.before.dead)
    return any(CHECKPOINTS in chat.slots or SELECTION in chat.slots for chat in revived)


@builtin.situation("an upgrade met a reused id")
def _upgrade_met_a_reused_id(step: Step) -> bool:
    return step.is_upgrade and any(map(step.before.successor, sweep.unswept(step.before)))


@builtin.situation("a purge erased 64 messages or more")
def _purge_erased_much(step: Step) -> bool:
    return step.scan is not None and step.scan.erased >= 64


@builtin.situation("a crash fell between commit and file removal", "disk-errors")
def _files_outlived_the_commit(step: Step) -> bool:
    if not (step.fault and step.died):
        return False
    saved = (
        repr(slot.of(step.before, name)) for name in step.died for slot in (CHECKPOINTS, SELECTION)
    )
    return bool(
        planted_in(saved) & planted_in(each.decode("latin-1") for each in step.fault.files_left)
    )


@builtin.situation("a fault struck an upgrade", "faults")
def _upgrade_was_struck(step: Step) -> bool:
    return step.is_upgrade and struck(step, Reopen)


@builtin.situation("a reader blocked a purge", "faults")
def _purge_was_blocked(step: Step) -> bool:
    return bool(
        step.fault and step.fault.gave_up_with and step.fault.gave_up_with.kind == "PurgeBlocked"
    )


@builtin.situation("two opens raced for a new file")
def _first_opens_raced(step: Step) -> bool:
    return bool(step.race) and not (step.before.is_open or step.before.older_writer)


@builtin.situation("two opens raced to upgrade")
def _upgrades_raced(step: Step) -> bool:
    return bool(step.race) and step.is_upgrade
