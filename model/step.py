"""The model: what each operation does."""

from collections.abc import Iterable

from attrs import evolve

from . import operations as ops
from .reads import search
from .state import (
    APPLICATION_ID,
    BAD_INPUT,
    CALENDAR,
    CHANGED,
    CONFLICT,
    FOREIGN,
    GONE,
    IS_RUN,
    NEWER,
    Booking,
    Chat,
    Database,
    Refusal,
    State,
    split_id,
)
from .text import batch, is_bad_input


def step(state: State, op: ops.Op, minted: str = "") -> tuple[State, object]:
    """The next state, and the result: a `Refusal`, a search's hits, or None.

    The model does not pick ids. `minted` is the one that the store gave to a new chat.
    A fault or a race is not one step: it allows several outcomes, each made of these steps.
    """
    if is_bad_input(op) or (isinstance(op, ops.Create) and state.clock not in CALENDAR):
        return state, BAD_INPUT
    match op:
        case ops.Search():
            return state, search(state, op.query, op.chat)
        case ops.OpenForeign():
            is_ours = op.application_id == APPLICATION_ID and not op.text
            return state, NEWER if is_ours and op.user_version > 2 else FOREIGN
        case ops.Birth():
            outcome = _birth(state, op, minted)
        case ops.OnChat():
            outcome = _use_handle(state, op)
        case ops.OldWrite(inner=ops.OnChat() as write):
            outcome = _old_write(state, write)
        case _:
            outcome = _whole_store(state, op)
    return (state, outcome) if isinstance(outcome, Refusal) else (outcome, None)


def _birth(state: State, op: ops.Birth, chat_id: str) -> State | Refusal:
    chat = Chat(chat_id, born=state.clock)
    match op:
        case ops.Spawn() | ops.Fork() if op.source not in state.db.chats:
            return GONE
        case ops.Create():
            chat = evolve(chat, affiliation=op.affiliation)
        case ops.Spawn():
            affiliation = state.db.chats[op.source].affiliation
            chat = evolve(chat, affiliation=affiliation, spawner=op.source, parent=op.source)
        case ops.Fork():
            source = state.db.chats[op.source]
            chat = evolve(chat, affiliation=source.affiliation, messages=source.messages[: op.keep])
        case ops.OldCreate():
            state = state.with_db(schema=state.db.schema or 1)
            chat = evolve(chat, affiliation=op.affiliation, spawner=op.source, parent=op.source)
    if not isinstance(op, ops.OldCreate | ops.Recreate):  # Those know no marks and no tiers.
        chat = evolve(chat, private=chat.affiliation is not None)
        state = _mark(state, [chat_id])
    return evolve(state, ids={**state.ids, op.chat: chat_id}).with_chat(op.chat, chat)


def _use_handle(state: State, op: ops.OnChat) -> State | Refusal:
    if op.chat in state.db.chats:
        return _on_chat(state, op)
    # The handle is dead. What follows is policy.
    policy, chat_id = state.policy, state.ids[op.chat]
    is_write = not isinstance(op, ops.Delete | ops.Rewind | ops.Revoke)
    if policy.handles == "incarnation":
        return GONE
    if successor := state.holder(chat_id):
        guarded = is_write and policy.handles == "writes"
        return GONE if guarded else _on_chat(state, evolve(op, chat=successor))
    late = policy.late_usage if isinstance(op, ops.RecordUsage) else policy.late_write
    if late == "afresh" and isinstance(op, ops.Append):
        return _on_chat(state.with_chat(op.chat, Chat(chat_id, born=state.clock)), op)
    # Policy speaks of messages and usage. Any other late write need only come to nothing.
    must_refuse = late == "refused" and isinstance(op, ops.Append | ops.RecordUsage)
    return GONE if must_refuse else state


def _on_chat(state: State, op: ops.OnChat) -> State | Refusal:
    name, chat = op.chat, state.db.chats[op.chat]
    match op:
        case ops.Delete():
            return _delete(state, name)
        case ops.OldDelete():
            return _bury(state, name)
        case ops.Append():
            chat = _edit(chat, keep=len(chat.messages), added=batch(op))
        case ops.Rewind():
            if op.count:
                chat = _edit(chat, keep=-op.count)
            if state.policy.usage_on_rewind == "refunded":
                chat = evolve(chat, bookings=tuple(b for b in chat.bookings if b.turn <= chat.turn))
        case ops.Snapshot():
            return evolve(state, snapshots={**state.snapshots, name: chat})
        case ops.Rewrite():
            then = state.snapshots[op.source]
            if (op.source, then.edits, then.messages) != (name, chat.edits, chat.messages):
                return CHANGED
            chat = _edit(chat, keep=0, added=op.messages)
        case ops.Checkpoint():
            state = evolve(state, files=state.files | {(name, op.files)})
            chat = evolve(chat, checkpoints=(*chat.checkpoints, op.files))
        case ops.Select():
            return evolve(state, selections={**state.selections, name: op.value})
        case ops.Grant():
            if chat.spawner:
                return IS_RUN
            chat = evolve(chat, grants=chat.grants | {(op.extension, op.affiliation)})
        case ops.Revoke():
            chat = evolve(chat, grants=chat.grants - {(op.extension, op.affiliation)})
        case ops.Declassify():
            state = state.with_db(audit=(*state.db.audit, name))
            chat = evolve(chat, private=False)
        case _:
            assert isinstance(op, ops.RecordUsage)
            return _record_usage(state, op)
    return state.with_chat(name, chat)


def _edit(chat: Chat, keep: int, added: tuple[ops.Message, ...] = ()) -> Chat:
    return evolve(
        chat,
        messages=chat.messages[:keep] + added,
        dropped=chat.dropped + chat.messages[keep:],
        edits=chat.edits + bool(chat.messages or added),
    )


def _record_usage(state: State, op: ops.RecordUsage) -> State | Refusal:
    chat, request = state.db.chats[op.chat], evolve(op, via=0, look=False)
    for earlier in (booking.request for booking in chat.bookings):
        if earlier.request == request.request:
            return state if evolve(earlier, copies=op.copies) == request else CONFLICT
    kept = chat.bookings
    if state.policy.usage_in_turn == "replaced":
        kept = tuple(booking for booking in kept if booking.turn != chat.turn)
    booking = Booking(request, f"{state.now:%Y-%m-%d}", chat.turn)
    return state.with_chat(op.chat, evolve(chat, bookings=(*kept, booking)))


def _old_write(state: State, write: ops.OnChat) -> State | Refusal:
    if write.chat not in state.db.chats:
        return GONE
    chat = state.db.chats[write.chat]
    if isinstance(write, ops.Append):  # It counts no edits.
        return state.with_chat(write.chat, evolve(chat, messages=chat.messages + batch(write)))
    # The upgrade keeps a grant only if it is strictly later than its chat: in doubt, no.
    in_doubt = state.db.schema == 1 and state.clock <= chat.born
    if isinstance(write, ops.Grant) and (in_doubt or chat.spawner):
        return state
    return _on_chat(state, write)


def _whole_store(state: State, op: ops.Op) -> State:
    match op:
        case ops.SetClock():
            return evolve(state, clock=op.to)
        case ops.ForgetIds():
            return state.with_db(marks={})
        case ops.Reset():
            for name in state.db.chats:
                state = _delete(state, name)
    state = settle(state)  # As every open, clean close and purge does.
    match op:
        case ops.Backup():
            return evolve(state, backup=state.db)
        case ops.Restore() if state.backup:
            return settle(evolve(state, db=state.backup))
        case ops.LoseDatabase():
            return evolve(state, db=Database())
    return state


def settle(state: State) -> State:
    """Upgrade, raise the marks above every id still named, sweep, and backfill the tiers."""
    db = state.db
    named = [*db.chats, *db.audit]
    named += [name for name, chat in db.unswept.items() if db.schema == 2 or _has_rows(chat)]
    state = _mark(state, (state.ids[name] for name in named))
    for name in db.unswept:
        state = _sweep(state, name)
    for name, chat in db.chats.items():
        if chat.affiliation is not None and not chat.private and name not in db.audit:
            state = state.with_chat(name, evolve(chat, private=True))
    return state.with_db(schema=2)


def _has_rows(chat: Chat) -> bool:
    return bool(chat.messages or chat.grants or chat.checkpoints or chat.bookings)


def _mark(state: State, chat_ids: Iterable[str]) -> State:
    marks = dict(state.db.marks)
    for prefix, number in map(split_id, chat_ids):
        marks[prefix] = max(marks.get(prefix, 0), number)
    return state.with_db(marks=marks)


def _delete(state: State, name: str) -> State:
    return _sweep(_bury(_mark(state, [state.ids[name]]), name), name)


def _bury(state: State, name: str) -> State:
    """What any reader can see of a delete: the chat is gone, and its runs belong to nobody."""
    db, dead = state.db, evolve(state.db.chats[name], died=state.clock)
    chats = {
        other: evolve(chat, parent=None) if chat.parent == name else chat
        for other, chat in db.chats.items()
        if other != name
    }
    spend = db.deleted_spend + (dead.bookings if state.policy.spend_on_delete == "kept" else ())
    return state.with_db(chats=chats, deleted_spend=spend, unswept={**db.unswept, name: dead})


def _sweep(state: State, name: str) -> State:
    """What only the storage shows of a delete."""
    unswept = dict(state.db.unswept)
    retired = {**state.db.retired, name: unswept.pop(name)}
    return evolve(
        state.with_db(unswept=unswept, retired=retired),
        files=frozenset(entry for entry in state.files if entry[0] != name),
        selections={other: value for other, value in state.selections.items() if other != name},
    )
