"""Backups, and databases that are restored or lost while the files beside them stay."""

import re
from typing import ClassVar

from attrs import evolve, frozen

from ..features.compaction import SNAPSHOTS
from ..inputs import is_bad_text
from ..operations import Effect, Op
from ..state import State
from .sweep import BACKUP, LOST, settle


@frozen
class Backup(Op):
    """It is made as `file` in the store's folder, and then moved away.

    One that goes `over` the latest backup's file must be refused, and so must one whose name is
    SQLite's own, or is no path at all.
    """

    over: bool = False
    file: str = "backup"

    may_purge: ClassVar = True

    def apply(self, state: State) -> Effect:
        state = settle(state)
        return BACKUP.set(state, BACKUP.set(state, None))

    def is_bad(self) -> bool:
        is_sqlites = re.fullmatch(r"sessions\.db(-journal|-wal|-shm)?", self.file) is not None
        return self.over or is_sqlites or "\0" in self.file or is_bad_text(self.file)

    def why_malformed(self) -> str | None:
        # Whether other characters make a path depends on the locale and the disk.
        is_portable = re.fullmatch("[^/\x80-\ud7ff\udc00-\U0010ffff]{1,100}", self.file)
        if not is_portable or self.file.lower() in (".", "..", "chats", "checkpoints"):
            return "a backup's file has a short ASCII name, and no folder"
        return None

    def why_not(self, state: State) -> str | None:
        return "no backup was taken" if self.over and BACKUP.of(state) is None else None


@frozen
class Restore(Op):
    """The store is closed, its database is replaced with the latest backup, and it is opened.

    Every chat is then as it was at the backup, its files included.
    """

    reopens: ClassVar = True

    def apply(self, state: State) -> Effect:
        state = settle(state)
        backup = BACKUP.of(state)
        assert backup
        return settle(_with_database_of(state, backup))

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
        half_deleted=frozenset(),
        shared=outside | inside,
        history=other.history,
    )
    snapshots = {n: evolve(each, is_comparable=False) for n, each in SNAPSHOTS.of(state).items()}
    return SNAPSHOTS.set(LOST.set(replaced, lost), snapshots)
