"""The built-in store's surroundings: its folder, its disk, its scheduler and an older build."""

import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from attrs import evolve

from sessionspec.model import operations as ops
from sessionspec.store import Store

from .. import scratch
from ..storage import Storage
from ..target import Target, describe
from . import vfs
from .adapter import StoreAdapter
from .faults import photograph
from .older_build import OlderBuild
from .steering import Baton

PATIENT, IMPATIENT = 30.0, 0.005  # Outside a race, nobody is going to release a lock.


class Rigged(Store):
    """The real store, on the VFS that injects faults. Mutants are subclasses of this."""

    _INLINE_BYTES = 40  # Small, so that ordinary histories reach the blob table.

    def __init__(self, world: "World", clock: Any) -> None:
        self.world = world
        journal = {"wal": True} if world.wal else {}  # So that the default is tried too.
        super().__init__(world.folder, clock=clock, timeout=world.timeout, **journal)

    def _connect(self, uri: str) -> sqlite3.Connection:
        return super()._connect(f"{uri}?vfs={vfs.NAME}" if vfs.shim() else uri)

    def _run(self, sql: str, *args: object) -> Any:
        if self.world.baton is None:
            return Store._run(self, sql, *args)
        return self.world.baton.execute(self._db, sql, partial(Store._run, self, sql, *args))


class World:
    def __init__(self, store: type[Rigged], folder: Path, journal: str) -> None:
        self.store, self.folder, self.wal = store, folder, journal == "wal"
        self.database = folder / StoreAdapter.database
        self.backup = folder.parent / "backup.db"
        self.older_build = OlderBuild(self.database)
        self.baton: Baton | None = None
        self.timeout = IMPATIENT

    def connect(self, _: Path) -> StoreAdapter:
        return StoreAdapter(partial(self.store, self))

    def lose_database(self) -> None:
        for path in self.folder.glob(f"{self.database.name}*"):
            path.unlink()

    def restore(self) -> None:
        shutil.copyfile(self.backup, self.database)

    def open_foreign(self, op: ops.OpenForeign) -> None:
        with scratch.folder() as folder:
            beside = World(self.store, Path(folder), "wal" if self.wal else "rollback")
            _forge(beside.database, op)
            before = photograph(beside.folder)
            try:
                beside.connect(beside.folder).abandon()
            finally:
                if photograph(beside.folder) != before:
                    raise AssertionError("the open altered the file or its folder")

    @contextmanager
    def racing(self, adapters: Iterable[StoreAdapter], baton: Baton | None) -> Iterator[None]:
        """`adapters` is a live view: a lane may replace its connection."""
        self._set_timeout(adapters, PATIENT)
        self.baton = baton
        try:
            yield
        finally:
            self.baton = None
            self._set_timeout(adapters, IMPATIENT)

    def _set_timeout(self, adapters: Iterable[StoreAdapter], seconds: float) -> None:
        self.timeout = seconds
        for adapter in adapters:
            adapter.store._timeout = seconds
            adapter.store._db.execute(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")


def _forge(path: Path, op: ops.OpenForeign) -> None:
    if op.text:
        path.write_text(op.text, encoding="ascii")
        return
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA application_id = {op.application_id}")
        db.execute(f"PRAGMA user_version = {op.user_version}")
        for table in op.tables:
            db.execute(f'CREATE TABLE IF NOT EXISTS "{table}" (id)')


def builtin_target(name: str, store: type[Rigged] = Rigged) -> Target:
    # Described unopened, since a mutant that cannot open is a finding and not a broken adapter.
    unopened = StoreAdapter(lambda _: store.__new__(store))
    target = describe(name, StoreAdapter, unopened, is_async=False)
    return evolve(
        target,
        capabilities=target.capabilities
        | {"world", "listing"}
        | ({"faults"} if vfs.shim() else set()),
        journals=("rollback", "wal"),
        world=partial(World, store),
    )


@cache
def fresh_schema() -> list[str]:
    with scratch.folder() as name:
        try:
            Store(name).close()
        except Exception as error:  # A fault of the store, which must not stop the suite.
            return [repr(error)]
        return Storage(Path(name), Path(name) / StoreAdapter.database, frozenset()).schema()
