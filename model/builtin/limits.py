"""The built-in store's own limits, and the files that it must not take for its database."""

import json
import re
from typing import Any, Literal, get_args

from attrs import frozen

from ..answers import BAD_INPUT, Refusal
from ..features.checkpoints import Checkpoint
from ..features.compaction import Rewrite
from ..features.fields import SetField
from ..features.usage import PURPOSES, RecordUsage
from ..lifecycle import Create, SetClock
from ..operations import Effect, OnChat, Op
from ..state import START, State
from ..transcript import Append

CALENDAR = range(-int(START.timestamp()), 253_402_300_800 - int(START.timestamp()))  # 1970-9999.
APPLICATION_ID = 0x53535043
SCHEMA = 4
MAX_DEPTH, MAX_FIELD_BYTES = 100, 32 * 1024 * 1024
SCHEMA_1_TABLES = ("chats", "messages", "recall", "grants", "checkpoints", "usage_events")

NonJson = Literal["nan", "infinity", "tuple", "int-key", "bytes", "cycle", "bottomless"]
NON_JSON: tuple[NonJson, ...] = get_args(NonJson)

FOREIGN = Refusal("the file is not a session store")
NEWER = Refusal("the file is a later release's")


@frozen
class OpenForeign(Op):
    """A store is opened elsewhere, on a file that holds `text` or else on a SQLite database."""

    text: str = ""
    application_id: int = 0
    user_version: int = 0
    tables: tuple[str, ...] = ()

    def apply(self, state: State) -> Effect:
        is_ours = self.application_id == APPLICATION_ID and not self.text
        return NEWER if is_ours and self.user_version > SCHEMA else FOREIGN

    def why_malformed(self) -> str | None:
        has_plain_tables = all(re.fullmatch("(?!sqlite_)[a-z_]+", name) for name in self.tables)
        if not (self.text.isascii() and has_plain_tables):
            return "a foreign file's text is ASCII, and its tables' names are plain lower case"
        if max(abs(self.application_id), abs(self.user_version)) >= 2**31:
            return "application_id and user_version have 32 bits"
        return None

    def why_not(self, state: State) -> str | None:
        stamp = self.application_id, self.user_version
        is_empty = stamp == (0, 0) and not self.tables
        is_schema_1 = stamp == (0, 1) and set(self.tables) >= set(SCHEMA_1_TABLES)
        is_ours = self.application_id == APPLICATION_ID and 2 <= self.user_version <= SCHEMA
        if not self.text and (is_empty or is_schema_1 or is_ours):
            return "that file is not foreign: it is empty, or passes for the store's own"
        return None


@frozen
class OpenLocked(Op):
    """A store elsewhere is to switch to WAL, while another program keeps the write lock.

    SQLite does not wait for that lock. The store must, until its timeout, and must then give up.
    """


@frozen
class WriteNonJson(OnChat):
    """A value that would not read back equal, as a message's data or in a field."""

    kind: NonJson
    into: Literal["message", "field"] = "message"

    def is_bad(self) -> bool:
        return True


@frozen
class SetLargeField(OnChat):
    """A value of the largest size, or one byte `over` it.

    One that fits would slow every later read, so it goes to a dead chat: the reason for the
    refusal then shows whether its size passed.
    """

    over: bool = False

    def is_bad(self) -> bool:
        return self.over

    def why_not(self, state: State) -> str | None:
        is_kept = not self.over and self.chat in state.chats
        return "the largest value is given only to a dead chat" if is_kept else None


def past_a_limit(state: State, op: Op) -> Refusal | None:
    if isinstance(op, Create) and state.clock not in CALENDAR:
        return BAD_INPUT
    return BAD_INPUT if is_past_a_limit(op) else None


def is_past_a_limit(op: Op) -> bool:
    match op:
        case Create(prefix=str(prefix)):
            return not re.fullmatch("[A-Za-z0-9_-]{1,64}", prefix)
        case Checkpoint():
            return is_unportable(op)
        case RecordUsage():
            return op.purpose not in PURPOSES
        case Append() | Rewrite():
            return any(is_too_deep(message.data or "") for message in op.messages)
        case SetField():
            return is_too_deep(op.value)
    return False


def is_too_deep(text: str) -> bool:
    """Whether this JSON has lists and dicts nested past the limit."""
    level = [json.loads(text)] if len(text) > 2 * MAX_DEPTH else []
    for _ in range(MAX_DEPTH if level else 0):
        lists = (each.values() if isinstance(each, dict) else each for each in _nests(level))
        level = [item for each in lists for item in each]
    return bool(_nests(level))


def _nests(values: list[Any]) -> list[Any]:
    return [each for each in values if isinstance(each, list | dict)]


def is_unportable(op: Checkpoint) -> bool:
    """Whether it has a name that some disk could not hold."""
    names = [name.encode(errors="replace") for name, _ in op.files]
    return any(
        len(name) > 512
        or re.search(rb"[^/]{256}|[\\:\0]", name)
        or any(other.startswith(name + b"/") for other in names)
        for name in names
    )


def why_not_outside_the_calendar(state: State, op: Op) -> str | None:
    if state.clock not in CALENDAR and not isinstance(op, Create | SetClock):
        return "while the clock is outside the years 1970 to 9999, only a create is tried"
    return None
