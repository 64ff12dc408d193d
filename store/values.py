"""The values that the store takes and returns."""

from typing import Any, Literal

from attrs import frozen


@frozen
class Handle:
    """Names one chat for ever: an id can pass to another chat, an incarnation cannot."""

    id: str
    incarnation: str


@frozen
class ChatInfo:
    """`parent` is None for an ordinary chat, and for a run whose parent is deleted."""

    affiliation: str | None
    private: bool
    parent: Handle | None
    owner: str | None = None


@frozen
class Message:
    """`data` is any JSON value."""

    role: str
    text: str
    data: Any = None


@frozen
class Snapshot:
    """A transcript as it once stood: the ticket for a rewrite."""

    chat: Handle
    revision: int
    messages: tuple[Message, ...]


@frozen
class Hit:
    """A message that a search found."""

    chat: Handle
    message: Message


@frozen
class AuditEntry:
    """One declassification. `at` is in seconds since the epoch."""

    chat: Handle
    at: int


@frozen
class Tokens:
    """Four disjoint counts."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


@frozen
class Request:
    """One call to a model. Its id is unique within a chat."""

    id: str
    model: str
    tokens: Tokens
    purpose: Literal["turn", "compaction", "evaluation"] = "turn"


@frozen
class UsageEvent:
    """A request's canonical event, or a copy stamped on what it produced. Never sum copies."""

    request: Request
    stamped_on: str | None


@frozen
class Usage:
    """One total, reached in two independent ways."""

    from_events: Tokens
    from_totals: Tokens


@frozen
class Spend:
    """Lifetime spend: that of living chats, and that of deleted ones by (UTC date, model)."""

    live: Usage
    deleted: dict[tuple[str, str], Tokens]
