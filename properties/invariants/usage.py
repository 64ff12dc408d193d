"""Token accounting."""

from sessionspec.model import operations as ops
from sessionspec.model.reads import Read

from ..moment import Moment, question
from .base import invariant

OTHER_WAY = {"usage": "usage_from_events", "total_usage": "total_usage_from_events"}


@invariant("record_usage", "usage_from_events")
def usage_sums_agree(now: Moment) -> bool:
    """Canonical events and running totals give the same sums, per chat and overall.

    Why: one page of an application sums events and another reads a counter. If a request is
    summed once per event that it is stamped on, or a counter is missed, the two bills differ.

    Not claimed: that the sums are right (see usage-is-conserved).

    Broken by: a = create(); record_usage(a, input=10, copies=2); events give 30 and totals 10.
    """
    if not now.look:
        return False
    for read, totals in now.look.seen.items():
        other = Read(OTHER_WAY.get(read.what, ""), read.chat)
        events = now.look.seen.get(other)
        if isinstance(totals, dict) and isinstance(events, dict) and events != totals:
            odd, sound = (read, other) if read in now.look.wrong else (other, read)
            asked = f"{question(odd)} beside {question(sound)}"
            now.diverge(read.what, asked, now.look.seen[sound], now.look.seen[odd])
    return any(chat.bookings for chat in now.after.db.chats.values())


@invariant("record_usage")
def usage_is_conserved(now: Moment) -> bool:
    """Live and deleted spend add up to all that was ever recorded.

    Why: two sums can agree and both be wrong. Tokens were paid for whatever their purpose, and
    whatever later becomes of the chat: a rewind, a rewrite, a fork, a delete or a reset.

    Not claimed: that spend outlives a rewind or a delete, or that two records in one turn add
    up, where the adapter's policy says otherwise. A lost database loses its spend.

    Broken by: a = create(); record_usage(a, input=10); delete(a); lifetime spend is 0.
    """
    if isinstance(now.op, ops.RecordUsage):
        now.expect_result()
    if not now.has_lost_a_chat:
        now.expect_reads(*OTHER_WAY, *OTHER_WAY.values(), "deleted_usage")
    return bool(now.look) and any(chat.bookings for chat in now.before.db.chats.values())
