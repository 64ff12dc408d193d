"""Faults, each of which strikes one operation, and what a correct store may show afterwards."""

from abc import ABC, abstractmethod
from typing import Final, Literal

from attrs import evolve, frozen

from .lifecycle import ForgetIds, Restart, SetClock
from .operations import Birth, OnChat, Op, Outcome
from .state import State
from .step import step, taken_effect, why_not, with_newborn

LOCKS: Final = ("read-lock", "write-lock", "brief-lock")
AFTERWARDS = 999  # As a crash's point: just after the acknowledgement.
MAX_HALF_DELETED = 5  # Chats. Any subset of them may be gone after a fault in a bulk delete.


@frozen
class Fault(Op, ABC):
    inner: Op

    @property
    def opens_store(self) -> bool:  # type: ignore[override]
        return self.inner.opens_store

    @property
    @abstractmethod
    def category(self) -> str:
        """The kind of fault, as a signature and a report name it."""

    def wrapped(self) -> tuple[Op, ...]:
        return (self.inner,)

    def can_strike(self, kind: type[Op]) -> bool:
        return not issubclass(kind, SetClock | ForgetIds | Restart)

    def why_malformed(self) -> str | None:
        if self.inner.wrapped():
            return f"a fault cannot strike {self.inner.name}"
        if not self.can_strike(type(self.inner)):
            return f"{self.name} cannot strike {self.inner.name}"
        return self.inner.why_malformed()

    def why_not(self, state: State) -> str | None:
        is_bulk = not self.inner.chats_named() and type(self.inner).half_done is not Op.half_done
        is_large = len(state.chats) > MAX_HALF_DELETED
        if is_bulk and is_large and state.policy.batch != "atomic":
            return "there are too many chats to work out which a fault has left"
        return why_not(state, self.inner)


@frozen
class Crash(Fault):
    """The process or the power goes at point `at` of `inner`, or just after it if it has fewer.

    With `again`, the open that recovers is killed too, at that point.
    """

    kind: Literal["kill", "power-loss"]
    at: int
    beside: bool = False  # Count only the points in files beside the database.
    again: int | None = None

    @property
    def category(self) -> str:
        return "power loss" if self.kind == "power-loss" else "crash"


@frozen
class IoError(Fault):
    """The disk fails at point `at` of `inner`, or another program holds a lock throughout.

    A brief lock is soon released. The built-in store must wait for it; another may raise.
    """

    kind: Literal[
        "full-disk", "failed-write", "failed-sync", "read-lock", "write-lock", "brief-lock"
    ]
    at: int = 0
    beside: bool = False

    @property
    def category(self) -> str:
        return "lock" if self.kind in LOCKS else "disk error"


@frozen
class FailedStatement(Fault):
    """The SQL statement by which `inner` changes its row number `at` fails, and is undone alone.

    As on a full disk, so does any later one of the call that would change more rows than that.
    """

    at: int = 0

    @property
    def category(self) -> str:
        return "failed statement"

    def can_strike(self, kind: type[Op]) -> bool:
        """An operation on the whole store, such as a backup, would meet what makes it fail."""
        return issubclass(kind, OnChat | Birth)


@frozen
class Cancel(Fault):
    """The task that runs `inner` is cancelled at its suspension `at`."""

    at: int = 0

    @property
    def category(self) -> str:
        return "cancel"


@frozen
class Disconnect(Fault):
    """The store's connection to its server breaks at send or receive `at` of `inner`."""

    at: int = 0

    @property
    def category(self) -> str:
        return "broken connection"


def unacknowledged(state: State, op: Op, minted: str | None = None) -> list[Outcome]:
    """An operation that was cut short happened or did not, or for a batch, a prefix did."""
    states = [state, *(outcome.state for outcome in step(state, op, minted))]
    if state.policy.batch != "atomic":
        states += _half_done(state, op, minted)
    written = {name for each in states for name in each.chats if state.knows(name)}
    return [Outcome(_with_leftovers(state, each, written)) for each in states]


def _with_leftovers(before: State, after: State, written: set[str]) -> State:
    """What the operation was writing may stay for good in a temporary file or a log, with the text
    of any chat that outlived it. What it had begun to delete must go when the store next opens.

    `written` has the living chats, and a dead one that the operation may have begun to start again.
    """
    deleted = before.chats.keys() - after.chats.keys() - before.lingering
    return evolve(
        after,
        lingering=after.lingering.union(written),
        half_deleted=after.half_deleted | deleted,
    )


def _half_done(state: State, op: Op, minted: str | None) -> list[State]:
    start = state
    if isinstance(op, OnChat):
        op = evolve(op, chat=state.aliases.get(op.chat, op.chat))
    if isinstance(op, Birth):
        start = with_newborn(state, op, op.id_in(state) or minted or "")
    states = [taken_effect(state, op, each) for each in op.half_done(start)]
    latest = [state]
    for piece in op.pieces()[:-1]:
        latest = [outcome.state for outcome in step(latest[0], piece)]
        states += latest
    return states
