"""Stored times: those that a caller gives with a message, and those that the store makes."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import ClassVar

from attrs import field, frozen

from ..answers import Allowed
from ..lifecycle import Create, Recreate, SetClock
from ..operations import Birth, Effect, OnChat, Op
from ..state import START, Message, Slot, State
from ..transcript import Append, Rewind

# Seconds. It is longer than a history takes, and shorter than the gap between two of its zones.
SLACK = 20 * 60
# They come before any time that a history sets a clock to, so a store may sort by time.
GIVEN_TIME = re.compile(r"19(7[1-9]|8\d|9[0-3])-\d\d-\d\dT\d\d:\d\d:\d\dZ")

# The times that the chat's first messages were given, in Unix seconds.
GIVEN = Slot[tuple[int, ...]]("given times", (), may_be_cleared=False)


@frozen
class AppendAt(OnChat):
    """Adds a message that comes with its own time, as one of an imported chat does."""

    text: str
    at: str  # Such as "1990-01-01T00:00:00Z".

    when_late: ClassVar = None

    @property
    def seconds(self) -> int:
        return int(datetime.fromisoformat(self.at).timestamp())

    def apply(self, state: State) -> Effect:
        messages = (*state.chats[self.chat].messages, Message(self.text))
        times = (*GIVEN.of(state, self.chat), self.seconds)
        return GIVEN.set(state.with_messages(self.chat, messages), self.chat, times)

    def why_malformed(self) -> str | None:
        try:
            is_well_formed = bool(GIVEN_TIME.fullmatch(self.at) and self.seconds)
        except ValueError:
            is_well_formed = False
        return None if is_well_formed else 'a time is like "1990-01-01T00:00:00Z", in 1971 to 1993'

    def why_not(self, state: State) -> str | None:
        times = GIVEN.of(state, self.chat)
        is_all_given = len(times) == len(state.record(self.chat).messages)
        if not is_all_given or any(earlier >= self.seconds for earlier in times):
            return "a store may sort by time, so a message is given none before an earlier one's"
        return None


def given_times_go_with_their_messages(before: State, op: Op, after: State) -> State:
    """Any edit but an append or a rewind may write the messages anew, with new times."""
    if not isinstance(op, OnChat) or op.chat not in before.chats or op.chat not in after.chats:
        return after
    old, new = before.chats[op.chat], after.chats[op.chat]
    is_edited = (old.edits, old.idle_edits) != (new.edits, new.idle_edits)
    if not (is_edited and GIVEN.of(after, op.chat)):
        return after
    kept = len(new.messages) if isinstance(op, Append | AppendAt | Rewind) else 0
    return GIVEN.set(after, op.chat, GIVEN.of(after, op.chat)[:kept])


@frozen
class Instant:
    """A time as a read gave it, and when that was by the system's clock. Both are Unix seconds."""

    seconds: float
    read_at: float = field(default=0.0, eq=False, repr=False)

    def __str__(self) -> str:
        try:
            return datetime.fromtimestamp(self.seconds, UTC).isoformat().replace("+00:00", "Z")
        except (OverflowError, OSError, ValueError):
            return f"{self.seconds} seconds after 1970"


@frozen
class Plausible(Allowed):
    """No time, or one near the system's clock or near any of these."""

    times: frozenset[int]

    def allows(self, seen: object) -> bool:
        if not isinstance(seen, Instant):
            return seen is None
        return any(abs(seen.seconds - each) <= SLACK for each in (seen.read_at, *self.times))

    def nearest(self, seen: object) -> object:
        if not isinstance(seen, Instant) or self.allows(seen):
            return seen if self.allows(seen) else None
        candidates = (int(seen.read_at), *self.times)
        return Instant(min(candidates, key=lambda each: abs(each - seen.seconds)))


@frozen
class ChatTimes(Allowed):
    """A dict with any of these keys."""

    by_key: Mapping[str, Plausible]

    def allows(self, seen: object) -> bool:
        return self.nearest(seen) == seen

    def nearest(self, seen: object) -> object:
        times = seen if isinstance(seen, dict) else {}
        return {key: each.nearest(times[key]) for key, each in self.by_key.items() if key in times}


@frozen
class MessageTimes(Allowed):
    """A list of `count` times. The first were given, and the store made the rest."""

    count: int
    given: Sequence[int]
    made: Plausible

    def allows(self, seen: object) -> bool:
        return self.nearest(seen) == seen

    def nearest(self, seen: object) -> object:
        times = seen if isinstance(seen, list) else []
        rest = (times + [None] * self.count)[len(self.given) : self.count]
        return [*map(Instant, map(float, self.given)), *map(self.made.nearest, rest)]


def chat_times(state: State, chat: str) -> object:
    """A store may first save a chat at its first message. Any later write may count as an update,
    and so may a message's own time."""
    birth, appends = _birth_and_appends(state, chat)
    if not isinstance(state.history[birth] if state.history else None, Create | Recreate):
        birth = 0  # A copy may keep its source's times.
    born = _unix(state.chats[chat].born)
    created = _clocks(state, birth, appends[0] if appends else None) | {born}
    updated = _clocks(state, appends[-1] if appends else birth, None)
    given = _all_given(state)
    return ChatTimes({"created": Plausible(created | given), "updated": Plausible(updated | given)})


def message_times(state: State, chat: str) -> object:
    made = Plausible(_clocks(state, 0, None) | _all_given(state))
    return MessageTimes(len(state.chats[chat].messages), GIVEN.of(state, chat), made)


def _birth_and_appends(state: State, chat: str) -> tuple[int, list[int]]:
    """Their places in the history. A store may take a chat's last message for its last update, so
    no append counts once it has lost messages."""
    birth, appends = 0, list[int]()
    for place, op in enumerate(state.history):
        if isinstance(op, Birth) and op.chat == chat:
            birth, appends = place, []
        elif isinstance(op, Append) and op.chat == chat and op.messages:
            appends.append(place)
    return birth, [] if state.chats[chat].dropped else appends


def _clocks(state: State, start: int, end: int | None) -> frozenset[int]:
    """Each time that the clock showed between these places in the history."""
    earlier = [op.to for op in state.history[:start] if isinstance(op, SetClock)]
    between = [op.to for op in state.history[start:end] if isinstance(op, SetClock)]
    return frozenset(map(_unix, [earlier[-1] if earlier else 0, *between]))


def _all_given(state: State) -> frozenset[int]:
    return frozenset(op.seconds for op in state.history if isinstance(op, AppendAt))


def _unix(clock: int) -> int:
    return int(START.timestamp()) + clock
