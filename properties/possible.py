"""Which operations a target can be asked to perform, and when one means anything."""

import json
import re

from sessionspec.model import operations as ops
from sessionspec.model.reads import COUNTS
from sessionspec.model.state import APPLICATION_ID, CALENDAR, SCHEMA_1_TABLES, State
from sessionspec.model.step import settle, step
from sessionspec.model.text import PURPOSES, is_bad_input, is_unportable

from .notation import name_of, parts
from .target import Target

OLD = ops.OldCreate | ops.OldWrite | ops.OldDelete
WORLD = OLD | ops.Backup | ops.Restore | ops.LoseDatabase | ops.OpenForeign
FAULT = ops.Crash | ops.IoError
OLD_WRITES = ops.Append | ops.Grant | ops.Checkpoint | ops.RecordUsage
RACERS = ops.Create | ops.Spawn | ops.Fork | ops.OnChat | ops.Search | ops.Reopen | ops.Purge
STRUCK = ops.Birth | ops.OnChat | ops.Reset | ops.Reopen | ops.Purge
MAX_FILLER, MAX_PADDING, MAX_COPIES, MAX_LANES = 10_000, 2**26, 1000, 16
DECADES = 10**9  # Seconds. Any store's clock may be moved this far.
UNDONE = "the policy does not say whether writes that add up to no change make a snapshot stale"
SURROGATE = re.compile("[\ud800-\udfff]")


def lacking(target: Target, op: ops.Op) -> str | None:
    """What the target would need in order to perform `op`, if it lacks anything."""
    for part in parts(op):
        if (need := _capability(part)) not in target.capabilities:
            return need
        if part.via and "connections" not in target.capabilities:
            return "connections"
        if isinstance(part, ops.Append) and target.policy.message_data == "untried":
            if any(message.data for message in part.messages):
                return "message_data"
        if "bad_input" not in target.capabilities and is_bad_input(part):
            return "bad_input"
    return None


def _capability(op: ops.Op) -> str:
    match op:
        case ops.Crash() | ops.IoError():
            return "faults"
        case ops.Race():
            return "threads" if op.by == "threads" else "world"
        case ops.Reopen():
            return "close"
        case ops.Create(prefix=str()):
            return "world"
        case ops.Create(affiliation=str()):
            return "create_private"
        case ops.Checkpoint() if is_unportable(op.files):
            return "world"
        case ops.RecordUsage() if op.purpose not in PURPOSES:
            return "world"
        case ops.SetClock() if abs(op.to) > DECADES:
            return "world"
    return "world" if isinstance(op, WORLD) else name_of(op)


def opens_store(state: State, op: ops.Op) -> bool:
    """Where there is no database, the first operation that needs one opens the store."""
    while isinstance(op, FAULT):
        op = op.inner
    if isinstance(op, ops.Race):
        return state.db.schema == 0 and not _opens(op)
    return state.db.schema == 0 and not isinstance(op, OLD | ops.SetClock | ops.Reopen)


def _opens(race: ops.Race) -> bool:
    return race.by == "processes" or all(isinstance(lane[0], ops.Reopen) for lane in race.lanes)


def malformed(op: ops.Op) -> str | None:
    """Why no history could have this operation."""
    match op:
        case ops.Append() if not op.messages:
            return "an append needs a message"
        case ops.Append() if not (0 <= op.filler <= MAX_FILLER and 0 <= op.padding <= MAX_PADDING):
            return f"filler is at most {MAX_FILLER:,}, and padding at most {MAX_PADDING:,}"
        case ops.Append() | ops.Rewrite():
            if not all(message.data is None or _is_json(message.data) for message in op.messages):
                return "a message's data must be JSON, written as a string"
        case ops.OldCreate() if is_bad_input(op):
            return "the older build is given only a valid affiliation"
        case ops.Checkpoint() if any(SURROGATE.search(content) for _, content in op.files):
            return "a file's content cannot have a lone surrogate"
        case ops.OpenForeign():
            return _not_foreign(op)
        case ops.RecordUsage() if not 0 <= op.copies <= MAX_COPIES:
            return f"copies is at most {MAX_COPIES:,}"
        case ops.SetClock() if abs(op.to) > 10**15:
            return "the clock moves by at most 10^15 seconds"
        case ops.OldWrite() | ops.Crash() | ops.IoError() if malformed(op.inner):
            return malformed(op.inner)
        case ops.OldWrite() if not isinstance(op.inner, OLD_WRITES) or is_bad_input(op.inner):
            return "the older build writes only a valid append, grant, checkpoint or record_usage"
        case ops.Crash() | ops.IoError() if isinstance(op.inner, OLD):
            return "a fault cannot strike the older build"
        case ops.Crash() | ops.IoError() if not isinstance(op.inner, STRUCK):
            return f"a fault cannot strike {name_of(op.inner)}"
        case ops.Crash() | ops.IoError() if isinstance(op.inner, ops.Snapshot):
            return "a snapshot writes nothing for a fault to strike"
        case ops.Race():
            racers = [racer for lane in op.lanes for racer in lane]
            most = MAX_LANES if op.by == "processes" else 2
            if not (op.lanes and all(op.lanes) and len(op.lanes) <= most):
                return f"a race by {op.by} has from 1 to {most} lanes, none of them empty"
            if op.kill_after is not None and (op.by != "processes" or len(op.lanes) > 1):
                return "kill_after needs a race by processes with one lane"
            for racer in racers:
                if not isinstance(racer, RACERS) or isinstance(racer, OLD | ops.Snapshot):
                    return f"{name_of(racer)} cannot take part in a race"
                if reason := malformed(racer):
                    return reason
    return None


def _is_json(text: str) -> bool:
    """Strictly: with no NaN, infinity or lone surrogate."""
    try:
        json.dumps(json.loads(text), allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        return False
    return True


def _not_foreign(op: ops.OpenForeign) -> str | None:
    stamp = op.application_id, op.user_version
    if not op.text.isascii() or not all(re.fullmatch("(?!sqlite_)[a-z_]+", t) for t in op.tables):
        return "a foreign file's text is ASCII, and its tables' names are plain lower case"
    if max(map(abs, stamp)) >= 2**31:
        return "application_id and user_version have 32 bits"
    is_empty = stamp == (0, 0) and not op.tables
    is_older = stamp == (0, 1) and {*op.tables} >= {*SCHEMA_1_TABLES}
    if not op.text and (is_empty or is_older or stamp == (APPLICATION_ID, 2)):
        return "that file is not foreign: it is empty, or passes for the store's own"
    return None


def meaningless(state: State, op: ops.Op) -> str | None:
    """Why `op` cannot come next: it names what does not exist, or no answer to it is right."""
    db = state.db
    if state.clock not in CALENDAR and not isinstance(op, ops.Create | ops.SetClock):
        return "while the clock is outside the years 1970 to 9999, only a create is tried"
    match op:
        case ops.Crash() | ops.IoError():
            return meaningless(state, op.inner)
        case ops.Race():
            return _meaningless_race(state, op)
        case ops.OldWrite(inner=ops.OnChat() as write):
            return _unknown_chat(state, write) or _meaningless_old_write(state, write)
    if reason := _unknown_chat(state, op):
        return reason
    if db.schema == 1 and not isinstance(op, OLD | ops.SetClock | ops.Reopen):
        return "the file has schema 1, and needs a reopen first"
    match op:
        case ops.Recreate() if state.holder(state.ids[op.source]):
            return f"the id of {op.source} is in use"
        case ops.Rewrite() if op.source not in state.snapshots:
            return f"no snapshot of {op.source} was taken"
        case ops.Rewind() | ops.Rewrite() if _leaves_snapshot_in_doubt(state, op):
            return UNDONE
        case ops.Checkpoint() if op.chat in db.chats and op.files in db.chats[op.chat].checkpoints:
            if (op.chat, op.files) not in state.files:
                return "the model cannot tell a checkpoint from an equal one whose files are gone"
        case ops.Restore() | ops.Backup(over=True) if state.backup is None:
            return "no backup was taken"
        case ops.OldCreate() | ops.OldDelete():
            return _meaningless_to_older_build(state, op)
        case ops.SetClock() if db.schema == 1 and op.to < state.clock:
            return "an upgrade relies on the older build's clock not having run backwards"
        case ops.RecordUsage() if state.policy.repeated_request == "untried":
            if op.request in _requests(state):
                return "the policy does not say what a repeated request does"
    if isinstance(op, ops.Search) and not op.chat and state.policy.searched != "everything":
        return "the store searches one chat at a time"
    if isinstance(op, ops.RecordUsage) and (reason := _meaningless_usage(state, op)):
        return reason
    return _meaningless_by_policy(state, op)


def _leaves_snapshot_in_doubt(state: State, op: ops.Rewind | ops.Rewrite) -> bool:
    """One store counts writes and another compares messages. Neither loses anything."""
    name = state.holder(state.ids[op.chat]) or ""
    if name not in state.snapshots:
        return False
    then, chat = state.snapshots[name], state.db.chats[name]
    if then.messages != chat.messages:
        return False
    if state.policy.undone_change == "stale":  # Is putting the same messages back a change?
        return isinstance(op, ops.Rewrite) and bool(op.messages) and op.messages == chat.messages
    if isinstance(op, ops.Rewind):
        return not (op.count and chat.messages)
    return op.messages == chat.messages or then.edits != chat.edits


def _meaningless_usage(state: State, op: ops.RecordUsage) -> str | None:
    policy, holder = state.policy, state.holder(state.ids[op.chat])
    if holder is None or (holder != op.chat and policy.handles != "id"):
        return None
    if holder != op.chat and policy.late_usage == "ignored":
        return "the policy does not say whether late usage is ignored or goes to the id's holder"
    by_turn = policy.usage_in_turn == "replaced" or policy.usage_on_rewind == "refunded"
    if by_turn and not state.db.chats[holder].turn:
        return "the store books usage to a turn, and the chat has had none"
    return None


def chats_named(op: ops.Op) -> list[str]:
    """The chats that must exist, or have existed, before `op`."""
    roles = ["source"] if isinstance(op, ops.Birth) else ["source", "chat"]
    names = [getattr(op, role, None) for role in roles]
    return [name for name in names if name is not None]


def _unknown_chat(state: State, op: ops.Op) -> str | None:
    if isinstance(op, ops.Birth) and op.chat in state.ids:
        return f"the name {op.chat} is taken"
    unknown = [name for name in chats_named(op) if name not in state.ids]
    return f"chat {unknown[0]} was never created" if unknown else None


def _meaningless_by_policy(state: State, op: ops.Op) -> str | None:
    """A store whose handles are ids makes few promises about dead ones."""
    if state.policy.handles == "incarnation" or isinstance(op, ops.Recreate):
        return None
    if all(name in state.db.chats for name in chats_named(op)):
        return None
    if isinstance(op, ops.Rewrite) and op.chat in state.db.chats:  # With a dead chat's snapshot.
        loses_nothing = state.snapshots[op.source].messages == state.db.chats[op.chat].messages
        return UNDONE if loses_nothing else None
    promised = isinstance(op, ops.Append | ops.RecordUsage | ops.Delete | ops.Rewind | ops.Revoke)
    if state.policy.late_write != "afresh":
        promised |= isinstance(op, ops.Grant | ops.Checkpoint | ops.Select)
    return None if promised else f"the policy does not say what a late {name_of(op)} does"


def _meaningless_to_older_build(state: State, op: ops.Op) -> str | None:
    if any(name not in state.db.chats for name in chats_named(op)):
        return "the older build cannot see that chat"
    if isinstance(op, ops.OldCreate) and state.db.schema == 1:
        for chat in state.db.unswept.values():
            if chat.checkpoints and chat.died == state.clock:
                return "no upgrade could tell whose a checkpoint of this same second is"
    return None


def _meaningless_old_write(state: State, write: ops.OnChat) -> str | None:
    late = write.chat not in state.db.chats
    if late and (state.db.schema != 2 or state.holder(state.ids[write.chat])):
        return "nothing can keep the older build from writing to the wrong chat"
    if isinstance(write, ops.RecordUsage):
        if write.request in _requests(state) or not any(getattr(write, c) for c in COUNTS):
            return "the older build books only new requests that used tokens"
    return None


def _requests(state: State) -> set[str]:
    return {booking.request.request for c in state.db.chats.values() for booking in c.bookings}


def _meaningless_race(state: State, race: ops.Race) -> str | None:
    if state.db.schema == 1 and not _opens(race):
        return "the file has schema 1, so each lane must begin with a reopen"
    born = [op.chat for lane in race.lanes for op in lane if isinstance(op, ops.Birth)]
    if len(set(born)) < len(born):
        return "two chats of a race have one name"
    kinds = {type(op) for lane in race.lanes for op in lane}
    if state.policy.undone_change == "untried" and kinds >= {ops.Rewind, ops.Rewrite}:
        return UNDONE
    for lane in race.lanes:
        alone = settle(state)
        for op in lane:
            if reason := meaningless(alone, op):
                return reason
            if isinstance(op, ops.Create):  # A spawn or a fork might lose its source first.
                alone, _ = step(alone, op, f"{op.chat}_0")
    return None
