"""Usage: the tokens that each request to a model has cost."""

from collections.abc import Iterable
from typing import ClassVar

from attrs import evolve, frozen

from ..answers import OneOf, Refusal, SomeKeys
from ..inputs import is_bad_count, is_bad_text
from ..operations import Effect, OnChat, Op, Outcome
from ..policy import PolicyKey
from ..state import Shared, Slot, State
from ..transcript import ClearChat, Rewind

COUNTS = ("input", "output", "cache_read", "cache_write")
PURPOSES = ("turn", "compaction", "evaluation")
MAX_COPIES = 1000
CONFLICT = Refusal("the request is booked with other figures")

USAGE_ON_REWIND = PolicyKey("usage_on_rewind", ("kept", "refunded"))
USAGE_IN_TURN = PolicyKey("usage_in_turn", ("added", "replaced"))
SPEND_ON_DELETE = PolicyKey("spend_on_delete", ("gone", "kept"))
REPEATED_REQUEST = PolicyKey("repeated_request", ("untried", "ignored"))


@frozen
class RecordUsage(OnChat):
    """`copies` is how many messages and tool calls the request produced."""

    request: str
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    model: str = "small"
    purpose: str = "turn"
    copies: int = 0

    when_late: ClassVar = "usage"

    def apply(self, state: State) -> Effect:
        request, booked = evolve(self, via=0, look=False), BOOKINGS.of(state, self.chat)
        for earlier in (booking.request for booking in booked):
            if earlier.request == request.request:
                return state if evolve(earlier, copies=self.copies) == request else CONFLICT
        new = Booking(request, f"{state.now:%Y-%m-%d}", turn(state, self.chat))
        kept = booked
        if USAGE_IN_TURN.of(state.policy) == "replaced":
            kept = tuple(booking for booking in booked if booking.turn != new.turn)
        waiver = 'usage_in_turn="replaced": a request replaced another' if kept != booked else None
        return Outcome(BOOKINGS.set(state, self.chat, (*kept, new)), waiver=waiver)

    def is_bad(self) -> bool:
        counts = (getattr(self, count) for count in COUNTS)
        return any(map(is_bad_count, counts)) or is_bad_text(self.request + self.model)

    def why_malformed(self) -> str | None:
        return None if 0 <= self.copies <= MAX_COPIES else f"copies is at most {MAX_COPIES:,}"

    def why_not(self, state: State) -> str | None:
        policy, holder = state.policy, state.successor(self.chat)
        if REPEATED_REQUEST.of(policy) == "untried" and self.request in request_ids(state):
            return "the policy does not say what a repeated request does"
        if holder is None or (holder != self.chat and policy.handles != "id"):
            return None
        if holder != self.chat and policy.late_usage == "ignored":
            return (
                "the policy does not say whether late usage is ignored or goes to the id's holder"
            )
        if is_booked_by_turn(state) and not turn(state, holder):
            return "the store books usage to a turn, and the chat has had none"
        return None


@frozen
class Booking:
    request: RecordUsage
    day: str
    turn: int  # How many user messages the chat had.


def _keep_spend(state: State, bookings: tuple[Booking, ...]) -> State:
    if SPEND_ON_DELETE.of(state.policy) == "gone":
        return state
    return DELETED_SPEND.set(state, DELETED_SPEND.of(state) + bookings)


BOOKINGS = Slot[tuple[Booking, ...]]("usage", (), on_loss=_keep_spend)
DELETED_SPEND = Shared[tuple[Booking, ...]]("deleted spend", ())


def a_rewind_may_refund(before: State, op: Op, after: State) -> State:
    if not (isinstance(op, Rewind) and USAGE_ON_REWIND.of(after.policy) == "refunded"):
        return after
    turns = turn(after, op.chat)
    kept = tuple(booking for booking in BOOKINGS.of(after, op.chat) if booking.turn <= turns)
    return BOOKINGS.set(after, op.chat, kept)


def why_not_beside_usage(state: State, op: Op) -> str | None:
    if isinstance(op, ClearChat) and is_booked_by_turn(state):
        if BOOKINGS.of(state, state.successor(op.chat) or op.chat):
            return "the policy does not say which turn follows a clear"
    if REPEATED_REQUEST.of(state.policy) == "untried":
        sent = [part.request for part in op.wrapped() if isinstance(part, RecordUsage)]
        if len(set(sent)) < len(sent):
            return "the policy does not say what a repeated request does"
    if len(op.wrapped()) > 1 and is_booked_by_turn(state):
        if any(isinstance(part, RecordUsage) for part in op.wrapped()):
            return "in a race, the policy does not say to which turn usage is booked"
    return None


def usage(state: State, chat: str) -> object:
    return SomeKeys(total(booking.request for booking in BOOKINGS.of(state, chat)))


def usage_events(state: State, chat: str) -> list[list[object]]:
    """Each request, and then its copies."""
    requests = [booking.request for booking in BOOKINGS.of(state, chat)]
    return [
        [request.request, request.model, request.purpose, copy > 0, total([request])]
        for request in requests
        for copy in range(request.copies + 1)
    ]


def total_usage(state: State) -> object:
    """Over all living chats, or over the default owner's alone."""
    unowned = [name for name, chat in state.chats.items() if chat.owner is None]
    sums = (
        total(booking.request for name in names for booking in BOOKINGS.of(state, name))
        for names in (state.chats, unowned)
    )
    return OneOf(tuple(map(SomeKeys, sums)))


def deleted_usage(state: State) -> list[list[object]]:
    groups: dict[tuple[str, str], list[RecordUsage]] = {}
    for booking in DELETED_SPEND.of(state):
        groups.setdefault((booking.day, booking.request.model), []).append(booking.request)
    return [[day, model, total(groups[day, model])] for day, model in sorted(groups)]


def total(requests: Iterable[RecordUsage]) -> dict[str, int]:
    listed = list(requests)
    return {count: sum(getattr(request, count) for request in listed) for count in COUNTS}


def turn(state: State, chat: str) -> int:
    return sum(message.role == "user" for message in state.chats[chat].messages)


def is_booked_by_turn(state: State) -> bool:
    return (
        USAGE_IN_TURN.of(state.policy) == "replaced"
        or USAGE_ON_REWIND.of(state.policy) == "refunded"
    )


def request_ids(state: State) -> set[str]:
    return {op.request for op in state.history if isinstance(op, RecordUsage)}
