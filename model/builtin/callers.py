"""A write that comes from an unusual place. It must have the effect that it has from any other."""

from typing import ClassVar

from attrs import frozen

from ..features.checkpoints import Checkpoint
from ..features.fields import SetField
from ..features.grants import Grant
from ..features.selection import Select
from ..features.usage import RecordUsage
from ..operations import Effect, Op, Outcome
from ..state import State
from ..step import step, why_not
from ..transcript import Append, Rewind
from .sweep import settle

WRITES = Append, Checkpoint, Grant, RecordUsage, Select, SetField


@frozen
class FromElsewhere(Op):
    inner: Op

    takes: ClassVar[tuple[type[Op], ...]] = WRITES

    @property
    def opens_or_closes(self) -> bool:
        return False

    def wrapped(self) -> tuple[Op, ...]:
        return (self.inner,)

    def chats_named(self) -> list[str]:
        return self.inner.chats_named()

    def apply(self, state: State) -> Effect:
        return step(settle(state) if self.opens_or_closes else state, self.inner)[0].state

    def why_malformed(self) -> str | None:
        if not isinstance(self.inner, self.takes):
            return f"{self.name} takes a write to one chat, and not {self.inner.name}"
        return self.inner.why_malformed()

    def why_not(self, state: State) -> str | None:
        if reason := why_not(state, self.inner):
            return reason
        if any(outcome.result is not None for outcome in step(state, self.inner)):
            return f"{self.name} takes only a write that must be accepted"
        return None


@frozen
class InFork(FromElsewhere):
    """The process forks, and the child writes through the store that it has inherited.

    With `parent_closes`, the parent closes before that write, and opens again after it. Without
    `child_closes`, the child ends as a killed worker does.
    """

    parent_closes: bool = False
    child_closes: bool = False

    @property
    def opens_or_closes(self) -> bool:
        return self.parent_closes or self.child_closes


@frozen
class InAsciiLocale(FromElsewhere):
    """A new interpreter, whose locale has only ASCII, opens the store, writes and closes."""

    @property
    def opens_or_closes(self) -> bool:
        return True


@frozen
class OnDeepStack(FromElsewhere):
    """The caller is close to Python's limit on recursion."""


@frozen
class WhilePurgeIsBlocked(FromElsewhere):
    """A new connection writes, and then closes while another program is reading.

    No purge can run. The result is whether the close raised, which it must do if this connection
    deleted text, and must not do for text that another deleted.
    """

    takes: ClassVar = Append, Checkpoint, Grant, RecordUsage, Rewind
    is_query: ClassVar = True

    def apply(self, state: State) -> Effect:
        after = step(settle(state), self.inner)[0].state
        [chat] = self.chats_named()
        has_deleted = len(after.chats[chat].messages) < len(state.chats[chat].messages)
        return Outcome(after, has_deleted)
