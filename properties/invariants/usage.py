"""Token accounting."""

from collections.abc import Iterable, Iterator

from sessionspec.model.answers import SomeKeys
from sessionspec.model.features.transfer import ImportChat
from sessionspec.model.features.usage import (
    BOOKINGS,
    CONFLICT,
    COUNTS,
    RecordUsage,
    is_booked_by_turn,
    total,
)
from sessionspec.model.transcript import ClearChat

from ..observe.step import Failure, Read, Step
from .invariant import invariant

FROM_EVENTS = {"usage": "usage_from_events", "total_usage": "total_usage_from_events"}


def _sees_usage(step: Step) -> bool:
    chats = [*step.before.chats.values(), *step.after.chats.values()] if step.observation else []
    return any(BOOKINGS in chat.slots for chat in chats)


@invariant("record_usage", "usage_from_events", is_tested_by=_sees_usage)
def usage_sums_agree(step: Step) -> Iterator[Failure]:
    """Canonical events and running totals give the same sums, per chat and overall.

    Why: one page of an application sums events and another reads a counter. If a request is
    summed once per event that it is stamped on, or a counter is missed, the two bills differ.

    Not claimed: that the sums are right (see usage-is-conserved).

    Broken by: a = create(); record_usage(a, input=10, copies=2); events give 30 and totals 10.
    """
    for read, totals in step.answers(*FROM_EVENTS):
        other = Read(FROM_EVENTS[read.method], read.chat)
        events = step.observation.answers.get(other)
        if not isinstance(events, dict):
            continue
        # An adapter may leave a count out of either.
        if any(events[count] != totals[count] for count in events.keys() & totals.keys()):
            suspect, witness = (read, other) if read in step.unexplained else (other, read)
            seen = step.observation.answers
            question = f"{suspect.text()} beside {witness.text()}"
            yield Failure(read.method, question, seen[witness], seen[suspect], suspect)


def _excused_by_policy(step: Step) -> list[str]:
    return [step.outcome.waiver] if step.outcome.waiver and not step.dead_handle else []


@invariant("record_usage", is_tested_by=_sees_usage, waivers=_excused_by_policy)
def usage_is_conserved(step: Step) -> Iterator[Failure]:
    """Live and deleted spend add up to all that was ever recorded.

    Why: two sums can agree and both be wrong. Tokens were paid for whatever their purpose, and
    whatever later becomes of the chat: a rewind, a rewrite, a fork, a delete or a reset.

    Not claimed: that spend outlives a rewind or a delete, or that two records in one turn add
    up, where the adapter's policy says otherwise. A lost database loses its spend.

    Broken by: a = create(); record_usage(a, input=10); delete(a); lifetime spend is 0.
    """
    state = step.after
    if step.outcome.result == CONFLICT and not step.has_failed:
        yield step.wrong_result()
    for read, seen in step.answers("usage", "usage_from_events"):
        recorded = _spend(step, [str(read.chat)])
        if not recorded.allows(seen):
            yield step.wrong_answer(read, recorded)
    unowned = [name for name, chat in state.chats.items() if chat.owner is None]
    for read, seen in step.answers("total_usage", "total_usage_from_events"):
        recorded = _spend(step, state.chats)
        if not (recorded.allows(seen) or _spend(step, unowned).allows(seen)):
            yield step.wrong_answer(read, recorded)
    for read, rows in step.answers("deleted_usage"):
        kept = {count: sum(counts.get(count, 0) for *_, counts in rows) for count in COUNTS}
        if read in step.unexplained and not _spend(step, state.dead).allows(kept):
            yield step.wrong_answer(read)


def _spend(step: Step, chats: Iterable[str]) -> SomeKeys:
    return SomeKeys(total(request for chat in chats for request in _requests(step, chat)))


def _requests(step: Step, chat: str) -> Iterable[RecordUsage]:
    """Each request that was recorded for the chat, once. If the store was free to drop or copy
    some, those that it has chosen to keep."""
    life = step.life_of(chat)
    if is_booked_by_turn(step.after) or any(isinstance(op, ClearChat | ImportChat) for op in life):
        return [booking.request for booking in BOOKINGS.of(step.after, chat)]
    return {op.request: op for op in life if isinstance(op, RecordUsage)}.values()
