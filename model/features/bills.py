"""What the scripted LLM billed, and so the totals that a runtime may show."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from attrs import evolve, frozen

from ..answers import Allowed, OneOf
from ..llm import Exchange, Record, Tokens
from ..state import State
from .turns import CHARGES, DELETED_CHARGES, RECORDS, Charge
from .usage import BOOKINGS, COUNTS, DELETED_SPEND, Booking, total

Counts = tuple[int, ...]  # In the order of COUNTS.

MAX_TOTALS = 10_000  # With more ways to add up what is in doubt, only their bounds are checked.


@frozen
class Bill(Allowed):
    """Totals that have all of `certain`, and any of `doubtful`.

    `input` may include the cached tokens, as OpenAI counts it, or leave them out, as Anthropic
    does. A count that the adapter does not give is not compared.
    """

    recorded: Mapping[str, int]  # By `record_usage`, in other chats.
    certain: Sequence[Tokens] = ()
    doubtful: Sequence[Tokens] = ()

    def allows(self, seen: object) -> bool:
        return isinstance(seen, dict) and seen == self.nearest(seen)

    def nearest(self, seen: object) -> object:
        shown = seen if isinstance(seen, dict) else dict.fromkeys(COUNTS, 0)
        totals = (
            {count: value for count, value in zip(COUNTS, counts, strict=True) if count in shown}
            for has_cached in (True, False)
            for counts in self._totals(has_cached, shown)
        )
        return min(totals, key=lambda each: sum(abs(each[key] - shown[key]) for key in each))

    def _totals(self, has_cached: bool, seen: Mapping[str, int]) -> list[Counts]:
        def counts(tokens: Tokens) -> Counts:
            return tokens.input + has_cached * tokens.cached, tokens.output, tokens.cached, 0

        least = _sum([tuple(self.recorded[count] for count in COUNTS), *map(counts, self.certain)])
        totals = {least}
        for tokens in self.doubtful:
            totals |= {_sum([each, counts(tokens)]) for each in totals}
            if len(totals) > MAX_TOTALS:
                bounds = zip(COUNTS, least, _sum([least, *map(counts, self.doubtful)]), strict=True)
                return [tuple(min(max(seen.get(key, 0), low), high) for key, low, high in bounds)]
        return sorted(totals)


def _sum(counts: Iterable[Counts]) -> Counts:
    return tuple(map(sum, zip(*counts, strict=True)))


@frozen
class Rows(Allowed):
    """Rows by day and model, of which only the sum is known."""

    bill: Bill

    def allows(self, seen: object) -> bool:
        return isinstance(seen, list) and self.bill.allows(_added(seen))

    def nearest(self, seen: object) -> object:
        return [["any day", "any model", self.bill.nearest(_added(seen))]]


def _added(rows: Any) -> dict[str, int]:
    listed = [counts for *_, counts in rows] if isinstance(rows, list) else []
    kept = [count for count in COUNTS if all(count in counts for counts in listed)]
    return {count: sum(counts[count] for counts in listed) for count in kept}


def usage(state: State, chat: str) -> Bill:
    return _bill(state, CHARGES.of(state, chat), BOOKINGS.of(state, chat))


def total_usage(state: State) -> OneOf:
    """Over all living chats, or over the default owner's alone."""

    def of(chats: Sequence[str]) -> Bill:
        charges = [charge for chat in chats for charge in CHARGES.of(state, chat)]
        return _bill(state, charges, [each for chat in chats for each in BOOKINGS.of(state, chat)])

    unowned = [name for name, chat in state.chats.items() if chat.owner is None]
    return OneOf((of(list(state.chats)), of(unowned)))


def deleted_usage(state: State) -> Rows:
    """What a living chat may have lost, as by a clear, may be here too."""
    charges = [each for chat in state.chats for each in CHARGES.of(state, chat) if each.is_doubtful]
    return Rows(_bill(state, [*DELETED_CHARGES.of(state), *charges], DELETED_SPEND.of(state)))


def _bill(state: State, charges: Iterable[Charge], bookings: Iterable[Booking]) -> Bill:
    certain, doubtful = list[Tokens](), list[Tokens]()
    for charge in charges:
        record = RECORDS.of(state).get(charge.text, Record())
        record = evolve(record, may_lose_usage=record.may_lose_usage or charge.is_doubtful)
        for exchange, must_count in _billed(record):
            (certain if must_count else doubtful).append(exchange.billed)
    return Bill(total(booking.request for booking in bookings), certain, doubtful)


def _billed(record: Record) -> Iterator[tuple[Exchange, bool]]:
    """Each response that cost something, and whether it must count."""
    for number, exchange in enumerate(record.exchanges):
        if exchange.billed != Tokens():
            later = record.exchanges[number + 1 :]
            yield exchange, not record.may_lose_usage and _was_acted_on(exchange, later, record)


def _was_acted_on(exchange: Exchange, later: Sequence[Exchange], record: Record) -> bool:
    """It did if it made a call, quoted the response in a request, or finished the turn."""
    if exchange.ending != "answered":
        return False
    if exchange.calls:
        is_followed = any(each.round == (exchange.round or 0) + 1 for each in later)
        return is_followed or any(call.was_made for call in exchange.calls)
    return record.is_complete or any(exchange.said in each.words for each in later)
