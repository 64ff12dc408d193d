"""The operations of a history, as data.

Chats have symbolic names ("a", "b"), so a history survives shrinking and a change of target.
"""

from typing import Literal

from attrs import field, frozen

Files = tuple[tuple[str, str], ...]  # Name and content.


@frozen
class Message:
    text: str
    role: str = "user"
    data: str | None = None  # JSON, as text.


@frozen
class Op:
    """`via` picks the connection. With `look`, the suite reads everything after the operation."""

    via: Literal[0, 1] = field(default=0, kw_only=True)
    look: bool = field(default=False, kw_only=True)


@frozen
class Birth(Op):
    """Starts a chat, known from then on as `chat`."""

    chat: str


@frozen
class OnChat(Op):
    """Uses the handle of `chat`, which may be dead."""

    chat: str


@frozen
class Create(Birth):
    affiliation: str | None = None
    prefix: str | None = None


@frozen
class Spawn(Birth):
    source: str


@frozen
class Fork(Birth):
    source: str
    keep: int | None = None


@frozen
class Recreate(Birth):
    """A new chat under the id of the dead chat `source`."""

    source: str


@frozen
class Delete(OnChat): ...


@frozen
class Reset(Op): ...


@frozen
class Reopen(Op):
    """A clean close of one connection, then an open."""


@frozen
class SetClock(Op):
    """Seconds from the start of the history, which is an hour before midnight."""

    to: int


@frozen
class Append(OnChat):
    """One batch: `messages`, then `filler` generated ones. `padding` spaces open the first."""

    messages: tuple[Message, ...]
    filler: int = 0
    padding: int = 0


@frozen
class Rewind(OnChat):
    count: int = 1


@frozen
class Snapshot(OnChat): ...


@frozen
class Rewrite(OnChat):
    """Replace the transcript, given the latest snapshot of `source`."""

    source: str
    messages: tuple[Message, ...]


@frozen
class Search(Op):
    query: str
    chat: str | None = None


@frozen
class Checkpoint(OnChat):
    files: Files


@frozen
class Select(OnChat):
    value: str


@frozen
class Grant(OnChat):
    extension: str
    affiliation: str


@frozen
class Revoke(OnChat):
    extension: str
    affiliation: str


@frozen
class Declassify(OnChat): ...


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


@frozen
class ForgetIds(Op): ...


@frozen
class OldCreate(Birth):
    """The older build starts a chat, or a run of `source`."""

    affiliation: str | None = None
    source: str | None = None


@frozen
class OldWrite(Op):
    """The older build performs an append, a grant, a checkpoint or a record_usage."""

    inner: Op


@frozen
class OldDelete(OnChat): ...


@frozen
class Backup(Op):
    """One that goes `over` the latest backup's file must be refused."""

    over: bool = False


@frozen
class Restore(Op):
    """The store is closed, and its database replaced with the latest backup."""


@frozen
class LoseDatabase(Op):
    """The store is closed, and its database removed. Its other files stay."""


@frozen
class OpenForeign(Op):
    """A store is opened elsewhere, on a file that holds `text` or else on a SQLite database."""

    text: str = ""
    application_id: int = 0
    user_version: int = 0
    tables: tuple[str, ...] = ()


@frozen
class Purge(Op): ...


@frozen
class Crash(Op):
    """The process or the power goes at I/O point `at` of `inner`, or just after if it has fewer."""

    inner: Op
    kind: Literal["kill", "power-loss"]
    at: int
    beside: bool = False  # Count only the points in files beside the database.


@frozen
class IoError(Op):
    """The disk fails at I/O point `at` of `inner`, or another program holds a lock throughout.

    A brief lock is soon released, and `inner` must wait for it and succeed.
    """

    inner: Op
    kind: Literal[
        "full-disk", "failed-write", "failed-sync", "read-lock", "write-lock", "brief-lock"
    ]
    at: int = 0
    beside: bool = False


@frozen
class Race(Op):
    """Lanes of operations that run at once, each on a connection of its own.

    Steered lanes take turns, of `turns` SQL statements each. Threads and processes run freely.
    Processes get SIGKILL once `kill_after` operations are acknowledged.
    """

    lanes: tuple[tuple[Op, ...], ...]
    by: Literal["steering", "threads", "processes"] = "steering"
    turns: tuple[int, ...] = ()
    kill_after: int | None = None
