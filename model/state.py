"""What the model knows. No mapping here is ever changed in place."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from attrs import evolve, field, frozen

from .operations import Files, Message, RecordUsage
from .policy import Policy

START = datetime(2026, 3, 1, 23, 0, tzinfo=UTC)
CALENDAR = range(-int(START.timestamp()), 253_402_300_800 - int(START.timestamp()))  # 1970-9999.
APPLICATION_ID = 0x53535043
SCHEMA_1_TABLES = ("chats", "messages", "recall", "grants", "checkpoints", "usage_events")


@frozen
class Refusal:
    """The result of an operation that the store must turn down, changing nothing."""

    reason: str


GONE = Refusal("the chat is deleted")
BAD_INPUT = Refusal("bad input")
CHANGED = Refusal("the snapshot is stale")
CONFLICT = Refusal("the request is booked with other figures")
IS_RUN = Refusal("a run holds no grants")
FOREIGN = Refusal("the file is not a session store")
NEWER = Refusal("the file is a later release's")


@frozen
class Booking:
    request: RecordUsage
    day: str
    turn: int  # How many user messages the chat had.


@frozen
class Chat:
    id: str
    born: int
    died: int | None = None
    affiliation: str | None = None
    private: bool = False
    spawner: str | None = None  # What makes it a run.
    parent: str | None = None  # Its spawner, while that lives.
    messages: tuple[Message, ...] = ()
    dropped: tuple[Message, ...] = ()  # By a rewind or a rewrite. A store may keep them for undo.
    edits: int = 0
    grants: frozenset[tuple[str, str]] = frozenset()
    checkpoints: tuple[Files, ...] = ()
    bookings: tuple[Booking, ...] = ()

    @property
    def turn(self) -> int:
        return sum(message.role == "user" for message in self.messages)


@frozen
class Database:
    """All that a backup saves and a lost file takes with it. Chats go by their symbolic names."""

    schema: int = 0  # 0 is no file, and 1 is the older build's.
    chats: Mapping[str, Chat] = field(factory=dict)
    marks: Mapping[str, int] = field(factory=dict)  # A new number must exceed its prefix's.
    audit: tuple[str, ...] = ()
    deleted_spend: tuple[Booking, ...] = ()
    unswept: Mapping[str, Chat] = field(factory=dict)  # Dead, but rows or files may remain.
    retired: Mapping[str, Chat] = field(factory=dict)  # Dead, and nothing may remain.


@frozen
class State:
    policy: Policy
    db: Database = field(factory=Database)
    backup: Database | None = None
    # Beside the database.
    files: frozenset[tuple[str, Files]] = frozenset()
    selections: Mapping[str, str] = field(factory=dict)
    # In the callers' hands.
    clock: int = 0
    ids: Mapping[str, str] = field(factory=dict)  # Of every chat there has been.
    snapshots: Mapping[str, Chat] = field(factory=dict)

    @property
    def now(self) -> datetime:
        return START + timedelta(seconds=self.clock)

    def holder(self, chat_id: str) -> str | None:
        """The living chat that has this id."""
        return next((name for name, chat in self.db.chats.items() if chat.id == chat_id), None)

    def with_db(self, **changes: object) -> "State":
        return evolve(self, db=evolve(self.db, **changes))  # type: ignore[arg-type]

    def with_chat(self, name: str, chat: Chat) -> "State":
        return self.with_db(chats={**self.db.chats, name: chat})


def split_id(chat_id: str) -> tuple[str, int]:
    """An id's prefix and its final number."""
    prefix = chat_id.rstrip("0123456789")
    return prefix, int(chat_id[len(prefix) :] or 0)
