"""Message ids, times, the order of chats, and other configs. `table.py` says how to read a row."""

from sessionspec.model.faults import Crash
from sessionspec.model.features.message_ids import ReplaceMessage, Resend
from sessionspec.model.features.other_configs import ITS_MESSAGE, UnderOtherConfig
from sessionspec.model.features.selection import Select
from sessionspec.model.features.times import AppendAt, Instant
from sessionspec.model.features.zones import SetZone
from sessionspec.model.lifecycle import Fork, Reopen, SetClock
from sessionspec.model.state import START, Message
from sessionspec.model.transcript import Rewind
from tests.invariants.table import (
    ID_OF_A,
    ID_OF_B,
    RAISES,
    A,
    B,
    breaks,
    gives,
    holds,
    reads_as,
    said,
    say,
    shows,
    strikes,
    table,
)

TWO = [A, say("a", "one", "two")]
REPLAY = Resend("a", 2, (Message("three"),))

NOW, HOUR, DAY = 1_900_000_000.25, 3600, 86_400
CLOCK = START.timestamp()
INDIA = SetZone("Asia/Kolkata")
GIVEN = AppendAt("a", "old", "1990-01-01T00:00:00Z")

A_FIRST, B_FIRST = (shows("chats", answer=ids) for ids in ([ID_OF_A, ID_OF_B], [ID_OF_B, ID_OF_A]))
OLDEST_FIRST = "any", "created-asc", "updated-asc"
NEWEST_FIRST = "created-desc", "updated-desc"
BY_UPDATE = "updated-asc", "updated-desc"


def times(chat="a", **seconds):
    return shows("chat_times", chat=chat, answer={k: Instant(s, NOW) for k, s in seconds.items()})


def message_times(*seconds):
    return shows("message_times", chat="a", answer=[s and Instant(float(s), NOW) for s in seconds])


def other_config(action, *it_read):
    return UnderOtherConfig("a", action), gives(said(*it_read))


# fmt: off
test_messages_kept_once = table(
    "messages-kept-once",
    holds("a replay adds only what is new", [*TWO, REPLAY, reads_as("a", "one", "two", "three")]),
    breaks("it adds everything", [*TWO, REPLAY, reads_as("a", "one", "two", "one", "two", "three")],
           "messages-kept-once"),
    breaks("a retry doubles, which shows later",
           [*TWO, Resend("a", 1), say("a", "x"), reads_as("a", "one", "two", "two", "x")],
           "messages-kept-once"),
    holds("equal text under a new id is a new message",
          [*TWO, Resend("a", 1, (Message("two"),)), reads_as("a", "one", "two", "two")]),
    breaks("the new one is lost", [*TWO, REPLAY, reads_as("a", "one", "two")], "matches-model"),
    holds("a message is replaced", [*TWO, ReplaceMessage("a", 0, "1"), reads_as("a", "1", "two")]),
    breaks("the old one stays",
           [*TWO, ReplaceMessage("a", 0, "1"), reads_as("a", "one", "two", "1")],
           "messages-kept-once"),
    breaks("it loses its place", [*TWO, ReplaceMessage("a", 0, "1"), reads_as("a", "two", "1")],
           "matches-model"),
)

test_times_are_kept = table(
    "times-are-kept",
    holds("by the system's clock", [INDIA, A, times(created=NOW - 2, updated=NOW)]),
    breaks("UTC is read as local", [INDIA, A, times(updated=NOW - 5.5 * HOUR)], "times-are-kept"),
    breaks("it is in milliseconds", [A, times(created=NOW * 1000)], "times-are-kept"),
    holds("by the clock that was set",
          [A, say("a", "x"), SetClock(DAY), say("a", "y"),
           times(created=CLOCK, updated=CLOCK + DAY)]),
    breaks("an append is no update", [A, SetClock(DAY), say("a", "x"), times(updated=CLOCK)],
           "times-are-kept"),
    holds("a title need not be", [A, SetClock(DAY), Select("a", "x"), times(updated=CLOCK)]),
    holds("a fork may keep its source's time",
          [A, SetClock(DAY), Fork("b", "a"), times("b", created=CLOCK)]),
    breaks("a reopen makes it anew",
           [A, times(created=NOW - 0.125), Reopen(), times(created=NOW)], "times-are-kept"),
    holds("or only rounds it", [A, times(created=NOW), Reopen(), times(created=NOW - 0.25)]),
    breaks("an append makes it anew",
           [A, times(created=NOW - 3), say("a", "x"), Reopen(), times(created=NOW)],
           "times-are-kept"),
    holds("an append moves the update",
          [A, times(updated=NOW - 3), say("a", "x"), times(updated=NOW)]),
    breaks("another zone shifts it", [A, INDIA, times(created=NOW - 5.5 * HOUR)],
           "times-are-kept", "reopen-changes-nothing"),
    holds("a given time comes back", [A, GIVEN, say("a", "x"), message_times(GIVEN.seconds, NOW)]),
    breaks("a second off", [A, GIVEN, message_times(GIVEN.seconds + 1)], "times-are-kept"),
    breaks("it is ignored", [A, GIVEN, message_times(NOW)], "times-are-kept"),
    holds("it goes with its message", [A, GIVEN, Rewind("a"), say("a", "x"), message_times(NOW)]),
    breaks("the read raises", [A, shows("chat_times", chat="a", answer=RAISES)], "matches-model"),
)

test_chats_in_order = table(
    "chats-in-order",
    holds("oldest first", [A, B, A_FIRST], chat_order=OLDEST_FIRST),
    breaks("where the newest is due", [A, B, A_FIRST], "chats-in-order", chat_order=NEWEST_FIRST),
    holds("an append moves a chat", [A, B, say("a", "x"), B_FIRST], chat_order="updated-asc"),
    breaks("or fails to", [A, B, say("a", "x"), A_FIRST], "chats-in-order",
           chat_order="updated-asc"),
    breaks("or must not", [A, B, say("a", "x"), B_FIRST], "chats-in-order",
           chat_order="created-asc"),
    holds("a title may move it", [A, B, Select("a", "x"), B_FIRST], chat_order=BY_UPDATE),
    holds("and so may an append that was cut short",
          [A, B, Crash(say("a", "x"), "kill", 0), strikes(), B_FIRST], chat_order=BY_UPDATE),
    holds("the clock stepped back", [A, SetClock(-1), B, B_FIRST]),
    holds("their times tie", [A, B, B_FIRST, times(created=NOW, updated=NOW),
                              times("b", created=NOW, updated=NOW)]),
    breaks("they do not", [A, B, B_FIRST, times(created=NOW - 1), times("b", created=NOW)],
           "chats-in-order", chat_order="created-asc"),
    breaks("one is missing", [A, B, shows("chats", answer=[ID_OF_B])], "matches-model"),
)

test_unreadable_survives = table(
    "unreadable-survives",
    holds("it reads nothing, and drops nothing",
          [*TWO, *other_config("rewind"), reads_as("a", "one", "two")]),
    breaks("it drops one", [*TWO, *other_config("rewind"), reads_as("a", "one")],
           "unreadable-survives"),
    breaks("a read clears all", [*TWO, *other_config("read"), reads_as("a")],
           "unreadable-survives"),
    holds("it drops what it read", [*TWO, *other_config("rewind", "two"), reads_as("a", "one")]),
    breaks("and the rest with it", [*TWO, *other_config("rewind", "two"), reads_as("a")],
           "unreadable-survives"),
    holds("its message is hidden", [*TWO, *other_config("append"), reads_as("a", "one", "two")]),
    holds("or is not",
          [*TWO, *other_config("append"), reads_as("a", "one", "two", ITS_MESSAGE.text)]),
    breaks("it overwrites the chat",
           [*TWO, *other_config("append"), reads_as("a", ITS_MESSAGE.text)], "unreadable-survives"),
    breaks("it loses what it could read",
           [*TWO, *other_config("read", "one", "two"), reads_as("a")], "matches-model"),
)
