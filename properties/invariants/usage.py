"""Token accounting."""

from collections.abc import Iterable, Iterator

from attrs import evolve

from sessionspec.model.answers import SomeKeys
from sessionspec.model.features.transfer import ImportChat
from sessionspec.model.features.turns import CHARGES
from sessionspec.model.features.usage import (
    BOOKINGS,
    CONFLICT,
    COUNTS,
    RecordUsage,
    is_booked_by_turn,
    total,
)
from sessionspec.model.step import answer_by_a_rule
from sessionspec.model.transcript import ClearChat

from ..observe.step import Failure, Read, Step
from .invariant import invariant

FROM_EVENTS = {"usage": "usage_from_events", "total_usage": "total_usage_from_events"}
TOTALS = (*FROM_EVENTS, *FROM_EVENTS.values(), "deleted_usage")


def _sees_usage(step: Step) -> bool:
    chats = [*step.before.chats.values(), *step.after.chats.values()] if step.observation else []
    return any(BOOKINGS in chat.slots or CHARGES in chat.slots for chat in chats)


@invariant("spend", "usage_from_events", is_tested_by=_sees_usage)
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
    return [step.outcome.waiver] if step.outcome.waiver and not step.is_late else []


@invariant("spend", is_tested_by=_sees_usage, waivers=_excused_by_policy)
def usage_is_conserved(step: Step) -> Iterator[Failure]:
    """Live and deleted spend add up to all that was ever recorded, or that the LLM billed.

    Why: two sums can agree and both be wrong. Tokens were paid for whatever their purpose, and
    whatever later becomes of the chat: a rewind, a rewrite, a fork, a delete or a reset.

    Of a turn, a response that the runtime acted on must count, even if the turn then fails or is
    cancelled. One that it may not have seen may count, as may those of a turn that a crash or a
    disk error struck. Cached tokens may be counted within `input`, or apart from it.

    Not claimed: that spend outlives a rewind or a delete, or that two records in one turn add
    up, where the adapter's policy says otherwise. A lost database loses its spend.

    Broken by: a = create(); record_usage(a, input=10); delete(a); lifetime spend is 0.
    """
    state = step.after
    if step.outcome.result == CONFLICT and not step.has_failed:
        yield step.wrong_result()
    billed = [read for read, _ in step.answers(*TOTALS) if _has_a_bill(step, read)]
    yield from (step.wrong_answer(read) for read in billed if read in step.unexplained)
    if billed:
        answers = step.observation.answers.items()
        recorded_only = {read: seen for read, seen in answers if read not in billed}
        step = evolve(step, observation=evolve(step.observation, answers=recorded_only))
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


def _has_a_bill(step: Step, read: Read) -> bool:
    return answer_by_a_rule(step.after, read.method, read.chat) is not None


def _spend(step: Step, chats: Iterable[str]) -> SomeKeys:
    return SomeKeys(total(request for chat in chats for request in _requests(step, chat)))


def _requests(step: Step, chat: str) -> Iterable[RecordUsage]:
    """Each request that was recorded for the chat, once. If the store was free to drop or copy
    some, those that it has chosen to keep."""
    life = step.life_of(chat)
    if is_booked_by_turn(step.after) or any(isinstance(op, ClearChat | ImportChat) for op in life):
        return [booking.request for booking in BOOKINGS.of(step.after, chat)]
    return {op.request: op for op in life if isinstance(op, RecordUsage)}.values()
