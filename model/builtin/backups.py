"""Backups, and databases that are restored or lost while the files beside them stay."""

from typing import ClassVar

from attrs import evolve, frozen

from ..features.compaction import SNAPSHOTS
from ..features.selection import SELECTION
from ..operations import Effect, Op
from ..state import State
from .sweep import BACKUP, LOST, settle


@frozen
class Backup(Op):
    """One that goes `over` the latest backup's file must be refused."""

    over: bool = False

    may_purge: ClassVar = True

    def apply(self, state: State) -> Effect:
        state = settle(state)
        return BACKUP.set(state, BACKUP.set(state, None))

    def is_bad(self) -> bool:
        return self.over

    def why_not(self, state: State) -> str | None:
        return "no backup was taken" if self.over and BACKUP.of(state) is None else None


@frozen
class Restore(Op):
    """The store is closed, its database is replaced with the latest backup, and it is opened."""

    def apply(self, state: State) -> Effect:
        state = settle(state)
        backup = BACKUP.of(state)
        assert backup
        restored = _with_database_of(state, backup)
        for name in restored.chats:
            if name in state.chats or name in LOST.of(state):  # Its file is as it was last left.
                restored = SELECTION.set(restored, name, SELECTION.of(state, name))
        return settle(restored)

    def why_not(self, state: State) -> str | None:
        return "no backup was taken" if BACKUP.of(state) is None else None


@frozen
class LoseDatabase(Op):
    """The store is closed, and its database removed."""

    def apply(self, state: State) -> Effect:
        return evolve(_with_database_of(settle(state), State(state.policy)), is_open=False)


def _with_database_of(state: State, other: State) -> State:
    everyone = {**state.dead, **state.chats}
    lost = LOST.of(state).union(state.chats).difference(other.chats)
    outside = {key: value for key, value in state.shared.items() if not key.is_in_database}
    inside = {key: value for key, value in other.shared.items() if key.is_in_database}
    replaced = evolve(
        state,
        chats=other.chats,
        dead={name: chat for name, chat in everyone.items() if name not in other.chats},
        lingering=lost,
        shared=outside | inside,
        history=other.history,
    )
    snapshots = {n: evolve(each, is_comparable=False) for n, each in SNAPSHOTS.of(state).items()}
    return SNAPSHOTS.set(LOST.set(replaced, lost), snapshots)
