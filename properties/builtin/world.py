"""The built-in store's surroundings, inside its host: its folder, its scheduler, an older build."""

import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from sessionspec.store import Store

from ..faults.images import photograph
from .adapter import StoreAdapter
from .older_build import OlderBuild
from .steering import Baton

PATIENT, IMPATIENT = 15.0, 0.005  # Seconds. Outside a race, nobody is going to release a lock.


class Rigged(Store):
    """The real store, whose statements can take turns in a race. Mutants are subclasses of this."""

    _INLINE_BYTES = 40  # Small, so that ordinary histories reach the blob table.

    def __init__(self, world: "World", clock: Any) -> None:
        self.world = world
        journal = {"wal": True} if world.wal else {}  # So that the default is tried too.
        super().__init__(world.folder, clock=clock, timeout=world.timeout, **journal)

    def _run(self, sql: str, *args: object) -> Any:
        if self.world.baton is None:
            return Store._run(self, sql, *args)
        return self.world.baton.execute(self._db, sql, partial(Store._run, self, sql, *args))


class World:
    has_world = True
    refusals = StoreAdapter.refusals
    store: ClassVar[type[Rigged]] = Rigged

    def __init__(self, folder: Path, journal: str) -> None:
        self.folder, self.wal = folder, journal == "wal"
        self.database = folder / StoreAdapter.database
        self.backup = folder.with_name("backup.db")
        self.baton: Baton | None = None
        self.timeout = IMPATIENT
        self._adapters: list[StoreAdapter] = []

    def connect(self, _: Path) -> StoreAdapter:
        self._adapters.append(adapter := StoreAdapter(partial(self.store, self)))
        return adapter

    def as_older_build(self, method: str, *arguments: object) -> object:
        return getattr(OlderBuild(self.database), method)(*arguments)

    def backup_path(self, is_kept: bool) -> Path:
        if not is_kept:
            self.backup.unlink(missing_ok=True)
        return self.backup

    def lose_database(self) -> None:
        for path in self.folder.glob(f"{self.database.name}*"):
            path.unlink()

    def restore(self) -> None:
        self.lose_database()
        shutil.copyfile(self.backup, self.database)

    def open_foreign(
        self, text: str, application_id: int, user_version: int, tables: list[str]
    ) -> None:
        with tempfile.TemporaryDirectory(dir=self.folder.parent) as folder:
            beside = type(self)(Path(folder), "wal" if self.wal else "rollback")
            if text:
                beside.database.write_text(text, encoding="ascii")
            else:
                _forge(beside.database, application_id, user_version, tables)
            before = photograph(beside.folder)
            try:
                beside.connect(beside.folder).abandon()
            finally:
                if photograph(beside.folder) != before:
                    raise AssertionError("the open altered the file or its folder")

    @contextmanager
    def racing(
        self, lanes: int, turns: list[int] | None
    ) -> Iterator[Callable[[int], AbstractContextManager[None]]]:
        """Gives the context in which each lane runs. With `turns`, the lanes are steered."""
        self.be_patient(True)
        self.baton = None if turns is None else Baton(lanes, turns)
        try:
            yield self.baton.lane if self.baton else lambda _: nullcontext()
        finally:
            self.baton = None
            self.be_patient(False)

    def be_patient(self, is_patient: bool) -> None:
        self.timeout = PATIENT if is_patient else IMPATIENT
        self._adapters = [each for each in self._adapters if each.is_open]
        for adapter in self._adapters:
            adapter.store._timeout = self.timeout
            adapter.store._db.execute(f"PRAGMA busy_timeout = {self.timeout * 1000:.0f}")


def _forge(path: Path, application_id: int, user_version: int, tables: list[str]) -> None:
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA application_id = {application_id}")
        db.execute(f"PRAGMA user_version = {user_version}")
        for table in tables:
            db.execute(f'CREATE TABLE IF NOT EXISTS "{table}" (id)')
