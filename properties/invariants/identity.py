"""Ids, handles, and what becomes of a dead chat."""

from collections.abc import Collection

from sessionspec.model import operations as ops
from sessionspec.model.reads import Read
from sessionspec.model.state import Chat, split_id

from ..moment import Moment
from ..outcomes import least_number
from ..storage import planted_in
from .base import invariant

USAGE = ("usage", "usage_from_events", "usage_events")
BELONGINGS = (*USAGE, "checkpoints", "selection")
SAMPLE = 8  # Of a dead chat's messages, how many to look for.


@invariant()
def no_inheritance(now: Moment) -> bool:
    """A new chat has nothing it was not given.

    Why: ids come back, through a delete, a restored backup or an older build. The next holder
    must not get the dead chat's approvals, messages, files or bill, nor usage booked to it late.

    Not claimed: that ids never come back. A fork is given its source's messages, and a run sees
    its parent's grants.

    Broken by: a = create(); grant(a, "db", "clinic"); delete(a); b = recreate(a); b is granted.
    """
    if not (now.born and now.look):
        return False
    now.expect_reads(*BELONGINGS, of=[now.born])
    given = now.after.db.chats[now.born].messages
    if not given or (isinstance(now.op, ops.Append) and _has_more(now, len(given))):
        now.expect_reads("read", "search", of=[now.born])
    if not now.after.db.chats[now.born].parent:
        now.expect_reads("is_granted", of=[now.born])
    dead = {**now.before.db.retired, **now.before.db.unswept}
    return any(_owned_something(dead[name]) for name in now.predecessors if name in dead)


def _has_more(now: Moment, given: int) -> bool:
    seen = now.look and now.look.seen[Read("read", now.born)]
    return isinstance(seen, list) and len(seen) > given


def _owned_something(chat: Chat) -> bool:
    return bool(chat.messages or chat.grants or chat.checkpoints or chat.bookings)


@invariant("monotone")
def monotone_ids(now: Moment) -> bool:
    """Under one prefix, each new number exceeds every earlier one.

    Why: logs, links and other programs remember ids. One that is never minted twice is the
    first defence against inheritance.

    Not claimed: anything about ids that the database cannot know of, because its marks were lost
    or wound back. Even then a new number exceeds those present, and those still named at an open.

    Broken by: a = create(); delete(a); b = create(); b has the id of a.
    """
    if isinstance(now.op, ops.Create):
        now.expect_result()
    chat_id = now.born and now.after.ids[now.born]
    if not (chat_id and isinstance(now.act, ops.Create | ops.Spawn | ops.Fork)):
        return False
    (prefix, number), least = split_id(chat_id), least_number(now.before, chat_id)
    if now.before.holder(chat_id):
        now.diverge("id", f"the id of {now.born}", f"{prefix}{least} or later", chat_id)
    elif number < least:
        now.expect("id", f"the id of {now.born}", f"{prefix}{least} or later", chat_id)
    return bool(least) and not now.before.holder(f"{prefix}{least - 1}")


@invariant()
def stale_handles_refused(now: Moment) -> bool:
    """A dead chat's handle neither revives it nor touches its successor.

    Why: a reply still streaming, or usage that arrives late, holds a handle across the delete.
    Dropped in silence it hides lost spend, and accepted it lands in somebody else's chat.

    Not claimed: a refusal, where the adapter's policy says that a late write is ignored or starts
    the chat afresh, or that a handle is only an id and so names the id's next holder.

    Broken by: a = create(); delete(a); append(a, "late"); the append succeeds.
    """
    if now.dead_handle:
        now.expect_result()
        now.expect_reads()
    elif now.look and now.after.policy.handles == "incarnation":
        now.expect_reads(of=now.after.ids.keys() - now.after.db.chats.keys())
    return bool(now.dead_handle)


@invariant("database")
def nothing_left_behind(now: Moment) -> bool:
    """After a delete, no table, index or file names the chat or holds its text.

    Why: a row that no read shows today is what the id's next holder inherits tomorrow. So this
    is read from the storage itself, with no knowledge of the schema.

    Not claimed: anything about tables kept by design, such as an audit ledger, or about bytes in
    free pages (see text-is-erased). What an older build deleted may stay until the next open, and
    text that a fork shared may stay while any chat that ever had it lives.

    Broken by: a = create(); grant(a, "db", "clinic"); delete(a); the grants table names a.
    """
    db = now.after.db
    lingering = {**db.chats, **db.unswept}
    dead = {name: chat for name, chat in db.retired.items() if name not in lingering}
    if not (now.storage and dead):
        return False
    names = {chat.id for chat in dead.values()} - {chat.id for chat in lingering.values()}
    names |= {getattr(now.handles[name], "incarnation", "") for name in dead}
    words = _planted(dead.values(), SAMPLE) - _planted(lingering.values())
    for place, found in now.storage.traces(names, words):
        now.expect(place, f"traces of a dead chat in {place}", None, found)
    return any(_owned_something(dead[name]) for name in now.died if name in dead)


def _planted(chats: Collection[Chat], sample: int | None = None) -> set[str]:
    texts = [message.text for chat in chats for message in chat.messages[:sample]]
    texts += [message.text for chat in chats for message in chat.dropped[:sample]]
    texts += [text for chat in chats for files in chat.checkpoints for _, text in files]
    return planted_in(texts)
