"""What only some stores promise: of message ids, times, the order of chats, and other configs."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

from sessionspec.model.answers import Error
from sessionspec.model.features.chat_order import CHAT_ORDER
from sessionspec.model.features.message_ids import SAVED_AGAIN
from sessionspec.model.features.other_configs import UnderOtherConfig
from sessionspec.model.features.times import Instant
from sessionspec.model.lifecycle import Create, Recreate, Reopen, SetClock
from sessionspec.model.operations import parts
from sessionspec.model.state import METHODS
from sessionspec.model.transcript import Append, Said, as_read

from ..observe.step import Failure, Read, Step
from .comparisons import caused_by_the_step
from .invariant import invariant

TIME_READS = "chat_times", "message_times"
LISTINGS = "chats", "chats_of", "page_chats"


def _reads_a_message_saved_again(step: Step) -> bool:
    return any(SAVED_AGAIN.of(step.after, str(read.chat)) for read, _ in step.answers("read"))


@invariant("message-ids", is_tested_by=_reads_a_message_saved_again)
def messages_kept_once(step: Step) -> Iterator[Failure]:
    """A message that is saved again under its id is there once, as it was last saved.

    Why: a client retries, or sends its whole transcript with each turn, and a reply is saved as it
    streams. A store that takes each for a new message doubles the chat, and then the prompt.

    Not claimed: anything of a store with no `resend` or `replace_message`. What is sent again is
    the end of the chat, in its order.

    Broken by: a = create(); append(a, "one"); resend(a, 1, "two"); a has "one", "one", "two".
    """
    for read, seen in step.answers("read"):
        saved_again = tuple(SAVED_AGAIN.of(step.after, str(read.chat)))
        if saved_again and read in step.unexplained:
            surplus = _counted(seen) - _counted(as_read(step.after.chats[str(read.chat)].messages))
            if surplus & _counted(as_read(saved_again)):
                yield step.wrong_answer(read)


def _counted(messages: list[Said]) -> Counter[tuple[str, str]]:
    return Counter((message.role, message.text) for message in messages)


def _reads_a_time(step: Step) -> bool:
    return any(_by_key(seen) for _, seen in step.answers(*TIME_READS))


@invariant("times", is_tested_by=_reads_a_time)
def times_are_kept(step: Step) -> Iterator[Failure]:
    """A time reads back as the instant that was given, or at which it was made, in any time zone.

    Why: a time that is written as UTC and read as local is right on a host in UTC. Anywhere else
    it sorts chats wrongly, expires them early, and takes a fresh copy for a stale one.

    A time that the store makes must be within 20 minutes of the system's clock, or of what
    `set_clock` had last said. No time moves at a reopen, and no append moves "created".

    Not claimed: fractions of a second, or which writes other than an append count as an update.

    Broken by: set_zone("Asia/Kolkata"); a = create(); a was updated five and a half hours ago.
    """
    for read, seen in step.answers(*TIME_READS):
        if read in step.unexplained:
            yield step.wrong_answer(read)
        elif moved := _times_that_moved(step, read, seen):
            as_it_was = seen.copy()
            for key, then in moved.items():
                as_it_was[key] = then
            yield step.wrong_answer(read, as_it_was)


def _by_key(times: Any) -> dict[Any, Instant]:
    """A chat's times by name, or its messages' by position."""
    pairs = times.items() if isinstance(times, dict) else enumerate(times)
    return {key: time for key, time in pairs if time is not None}


def _times_that_moved(step: Step, read: Read, seen: object) -> dict[Any, Instant]:
    """Each as it was at the last such read, of those that nothing since could have changed."""
    fixed = _by_key(seen)
    for later in step.backwards():
        if isinstance(later.op, Append) and not later.born:
            fixed = {key: time for key, time in fixed.items() if key == "created"}
        elif later.is_upgrade or not isinstance(later.op, Reopen | SetClock):
            break
        earlier = later.earlier.answers.get(read)
        if earlier is not None and not isinstance(earlier, Error):
            then = _by_key(earlier)
            return {k: then[k] for k in fixed if k in then and not _is_same(then[k], fixed[k])}
    return {}


def _is_same(then: Instant, now: Instant) -> bool:
    """A time may have come from memory, and then from a column of milliseconds or seconds."""
    gap = abs(then.seconds - now.seconds)
    is_in_seconds, is_in_milliseconds = (round(now.seconds, n) == now.seconds for n in (0, 3))
    return gap < (1 if is_in_seconds else 1e-3 if is_in_milliseconds else 2e-6)


class _Span(NamedTuple):
    """The earliest and the latest step that can have given a chat its place in the order."""

    earliest: int
    latest: int


def _pairs_in_known_order(step: Step) -> Iterator[tuple[Read, str, str, bool]]:
    """Each two ids of a listing whose order is settled, as listed, and whether that is right."""
    key, _, direction = CHAT_ORDER.of(step.policy).partition("-")
    answers = step.answers(*LISTINGS) if direction else ()
    # A listing that has the wrong chats is another invariant's to report.
    listings = [(read, seen) for read, seen in answers if read not in step.unexplained]
    if not listings or any(each.after.clock < each.before.clock for each in step.backwards()):
        return
    chats = step.after.chats
    holders = Counter(chat.id for chat in chats.values())
    names = {chat.id: name for name, chat in chats.items() if holders[chat.id] == 1}
    spans = _spans(step, key)
    times = {read.chat: seen.get(key) for read, seen in step.answers("chat_times")}
    if "chat_times" in METHODS.of(step.after):  # Only its own times can tell whether two tie.
        names = {chat_id: name for chat_id, name in names.items() if name in times}
    for read, seen in listings:
        for first, second in combinations([each for each in seen if each in names], 2):
            one, other = names[first], names[second]
            is_older = spans[one].latest < spans[other].earliest
            is_newer = spans[other].latest < spans[one].earliest
            is_a_tie = times.get(one) is not None and times.get(one) == times.get(other)
            if (is_older or is_newer) and not is_a_tie:
                yield read, first, second, is_older == (direction == "asc")


def _spans(step: Step, key: str) -> dict[str, _Span]:
    """Only a plain create or append is sure to count. Any other use of the chat's id may."""
    steps = list(step.backwards())[::-1]
    spans = dict.fromkeys(step.after.chats, _Span(-1, len(steps)))
    for number, each in enumerate(steps):
        op, after = each.op, each.after
        born = after.chats.keys() - each.before.chats.keys()
        used = set(born)
        if key == "updated":
            named = [getattr(part, "chat", "") for part in parts(op)] + op.chats_named()
            ids = {after.record(name).id for name in named if after.knows(name)}
            used |= {name for name, chat in after.chats.items() if chat.id in ids}
        for name in used:
            is_created = isinstance(op, Create | Recreate) and name in born
            is_appended = isinstance(op, Append) and op.chat == name and bool(op.messages)
            is_sure = (is_created or is_appended) and not each.has_failed
            spans[name] = _Span(number if is_sure else -1, number)
    return spans


@invariant("chat-order", is_tested_by=lambda step: any(_pairs_in_known_order(step)))
def chats_in_order(step: Step) -> Iterator[Failure]:
    """Chats are listed in the order that the policy `chat_order` promises.

    Why: a runtime resumes the first or the last of the list, as the chat that was most recently
    active. A database gives rows in the order of their insertion only until it stops doing so.

    Not claimed: any order once the clock has stepped back, or between chats to which `chat_times`
    gives the same time. Of the writes, only a create and an append must move a chat.

    Broken by: a = create(); b = create(); append(a, "x"); by "updated-asc", a is listed first.
    """
    for read, first, second, is_right in _pairs_in_known_order(step):
        if not is_right:
            question = f"the order of two chats in {read.text(step.observation.via)}"
            yield Failure("order", question, [second, first], [first, second], is_harmless=True)
            return


def _unreadable(step: Step) -> Counter[tuple[str, str]]:
    """The chat's messages that an instance under another config did not read in this step."""
    if not isinstance(step.op, UnderOtherConfig) or not isinstance(step.result, list):
        return Counter()
    return _counted(as_read(step.before.chats[step.op.chat].messages)) - _counted(step.result)


@invariant("same_storage", is_tested_by=lambda step: _unreadable(step) and step.observation)
def unreadable_survives(step: Step) -> Iterator[Failure]:
    """What an instance under another config cannot read is still there after its calls.

    Why: a deployment starts with the wrong key, and sees empty chats. That is mended by putting
    the key back, unless the store has meanwhile dropped or overwritten what it took for garbage.

    Not claimed: that either config reads what the other wrote, or that the other's calls succeed.
    It is asked to delete no chat, since that rightly takes everything.

    Broken by: a = create(); append(a, "x"); under_other_config(a, "rewind") reads nothing; a is
    empty.
    """
    if not (unreadable := _unreadable(step)):
        return
    [chat] = step.op.chats_named()
    for read, seen in step.answers("read", of=[chat]):
        if unreadable - _counted(seen):
            lost = step.wrong_answer(read, as_read(step.before.chats[chat].messages))
            yield from caused_by_the_step([lost])
