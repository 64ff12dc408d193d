"""Compaction: a transcript is rewritten, from a snapshot that was taken earlier."""

from collections.abc import Mapping
from typing import ClassVar

from attrs import frozen

from ..answers import Refusal, same
from ..operations import Effect, OnChat, Op, why_not_by_second_handle
from ..policy import Policy, PolicyKey
from ..state import Chat, Message, Shared, State
from ..transcript import are_bad, are_odd, as_read, why_not_json, why_not_those_roles

CHANGED = Refusal("the snapshot is stale")
UNDONE_CHANGE = PolicyKey("undone_change", ("untried", "stale"))


@frozen
class Taken:
    """A chat as a snapshot saw it."""

    chat: Chat
    is_comparable: bool = True  # False once the store's own counters may have been wound back.


SNAPSHOTS = Shared[Mapping[str, Taken]]("snapshots", {}, is_in_database=False)


@frozen
class Snapshot(OnChat):
    when_late: ClassVar = None

    def apply(self, state: State) -> Effect:
        taken = Taken(state.chats[self.chat])
        return SNAPSHOTS.set(state, {**SNAPSHOTS.of(state), self.chat: taken})

    def why_not(self, state: State) -> str | None:
        return why_not_by_second_handle(state, self)


@frozen
class Rewrite(OnChat):
    """Replaces the transcript, given the latest snapshot of `source`."""

    source: str
    messages: tuple[Message, ...]

    when_late: ClassVar = None

    def apply(self, state: State) -> Effect:
        """One store counts writes and another compares messages. Neither loses anything."""
        taken, now = SNAPSHOTS.of(state)[self.source], state.chats[self.chat]
        then, rewritten = taken.chat, state.with_messages(self.chat, self.messages)
        either: Effect = [rewritten, CHANGED]
        if not same(as_read(then.messages), as_read(now.messages)):
            return CHANGED
        if self.source != self.chat:
            return CHANGED if state.policy.handles == "incarnation" else either
        if not taken.is_comparable:
            return either
        if then.edits != now.edits:
            return CHANGED if UNDONE_CHANGE.of(state.policy) == "stale" else either
        if then.idle_edits != now.idle_edits and not self._is_spared_idle_edits(state):
            return either
        return rewritten

    def _is_spared_idle_edits(self, state: State) -> bool:
        """The policy promises that a write of nothing is no change. Putting back the very same
        messages may be one."""
        rewrites = (op for op in state.history if isinstance(op, Rewrite) and op.chat == self.chat)
        held = state.chats[self.chat].messages
        was_put_back = bool(held) and any(op.messages == held for op in rewrites)
        return UNDONE_CHANGE.of(state.policy) == "stale" and not was_put_back

    def is_odd(self, policy: Policy) -> bool:
        return are_odd(self.messages, policy)

    def is_bad(self) -> bool:
        return are_bad(self.messages)

    def why_malformed(self) -> str | None:
        return why_not_json(self.messages)

    def why_not(self, state: State) -> str | None:
        if self.source not in SNAPSHOTS.of(state):
            return f"no snapshot of {self.source} was taken"
        return why_not_those_roles(self.messages, state.policy)


def why_not_a_snapshot_at_risk(state: State, op: Op) -> str | None:
    if any(isinstance(part, Snapshot) for part in op.wrapped()):
        return "a snapshot cannot be struck by a fault, or take part in a race"
    return None
