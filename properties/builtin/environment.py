"""The built-in store's surroundings, inside its host: its folder, its scheduler, an older build."""

import math
import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from functools import partial, reduce
from pathlib import Path
from typing import Any, ClassVar

from sessionspec.model.builtin.limits import MAX_FIELD_BYTES
from sessionspec.store import Handle, PurgeBlocked, StorageError, Store, StoreError

from ..faults.images import photograph
from . import callers, damage, schema_2
from .adapter import StoreAdapter, logged_errors
from .older_build import OlderBuild
from .steering import Baton

PATIENT, IMPATIENT = 15.0, 0.005  # Seconds. Outside a race, nobody is going to release a lock.
BOTTOMLESS = 20_000  # Levels of nesting: more than Python recurses through.
BACKUP = "backup.db"  # Beside the store's folder.
USUAL_UMASK = 0o022


class Rigged(Store):
    """The real store, whose statements can take turns in a race. Mutants are subclasses of this."""

    _INLINE_BYTES = 40  # Small, so that ordinary histories reach the blob table.

    def __init__(self, environment: "Environment", clock: Any) -> None:
        self.environment = environment
        journal = {"wal": True} if environment.wal else {}  # So that the default is tried too.
        super().__init__(environment.folder, clock=clock, timeout=environment.timeout, **journal)

    def _run(self, sql: str, *args: object) -> Any:
        if self.environment.baton is None:
            return Store._run(self, sql, *args)
        return self.environment.baton.execute(self._db, sql, partial(Store._run, self, sql, *args))


class Environment:
    is_environment = True
    configs: ClassVar = {"rollback": {"wal": False}, "wal": {"wal": True}}
    refusals = StoreAdapter.refusals
    store: ClassVar[type[Rigged]] = Rigged

    def __init__(self, folder: Path, wal: bool = False) -> None:
        os.umask(USUAL_UMASK)  # A stricter one would hide that the store leaves its files to it.
        self.folder, self.wal = folder, wal
        self.database = folder / StoreAdapter.database
        self.backup = folder.with_name(BACKUP)
        self.baton: Baton | None = None
        self.timeout = IMPATIENT
        self._adapters: list[StoreAdapter] = []

    def connect(self, _: Path) -> StoreAdapter:
        self._adapters.append(adapter := StoreAdapter(partial(self.store, self)))
        return adapter

    def as_older_build(self, method: str, *arguments: object) -> object:
        return getattr(OlderBuild(self.database), method)(*arguments)

    def back_to_schema_2(self) -> None:
        schema_2.rewrite(self.database)

    @property
    def _adapter(self) -> StoreAdapter:
        return next(each for each in reversed(self._adapters) if each.is_open)

    def fork(self, closes: bool, method: str, *arguments: object) -> None:
        def write() -> None:
            getattr(self._adapter, method)(*arguments)
            if closes:
                self._adapter.close()

        self._child = callers.Child(write)

    def let_child_write(self) -> None:
        self._child.finish()

    def in_ascii_locale(self, method: str, *arguments: object) -> None:
        place = self.store, os.fsencode(self.folder), self._adapter.seconds
        callers.in_ascii_locale(partial(_open_and_write, *place, method, *arguments))

    def on_deep_stack(self, method: str, *arguments: object) -> None:
        callers.on_deep_stack(partial(getattr(self._adapter, method), *arguments))

    def while_purge_is_blocked(self, method: str, *arguments: object) -> bool:
        """Whether the close raised."""
        visitor = StoreAdapter(partial(self.store, self))
        visitor.set_clock(self._adapter.seconds)
        getattr(visitor, method)(*arguments)
        with closing(sqlite3.connect(self.database)) as reader, logged_errors():
            reader.executescript("BEGIN; SELECT * FROM chats")
            try:
                visitor.store.close()
            except PurgeBlocked:
                return True
        return False

    def write_non_json(self, chat: Handle, kind: str, into: str) -> None:
        if into == "field":
            self._adapter.set_field(chat, "summary", _non_json(kind))
        else:
            self._adapter.append(chat, [{"role": "user", "text": kind, "data": _non_json(kind)}])

    def set_large_field(self, chat: Handle, over: bool) -> None:
        """The limit is in bytes of JSON, which differ from characters and from escapes."""
        filler = "x" * (MAX_FIELD_BYTES - len('"é"'.encode()) + over)
        self._adapter.set_field(chat, "summary", f"é{filler}")

    def backup_path(self, over: bool, file: str) -> Path:
        return self.backup if over else self.folder / file

    def keep_backup(self, path: Path) -> None:
        path.replace(self.backup)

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
            beside = type(self)(Path(folder), self.wal)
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

    def open_locked(self) -> None:
        with tempfile.TemporaryDirectory(dir=self.folder.parent) as root:
            beside = type(self)(Path(root, "not", "yet", "made"))
            beside.connect(beside.folder).abandon()
            beside.wal, beside.timeout = True, 4 * IMPATIENT
            with closing(sqlite3.connect(beside.database)) as other:
                other.execute("BEGIN IMMEDIATE")
                start = time.monotonic()
                with suppress(StorageError):
                    beside.connect(beside.folder).abandon()
                    raise AssertionError("the open returned, though it could not switch to WAL")
                if time.monotonic() - start < beside.timeout:
                    raise AssertionError("the open gave up before its timeout")

    def open_damaged(self, junk: str) -> None:
        with tempfile.TemporaryDirectory(dir=self.folder.parent) as root:
            copy = type(self)(Path(root, "copy"), self.wal)
            damage.copy_with_junk(self.database, copy.database, junk)
            (outside := Path(root, damage.OUTSIDE)).mkdir()
            (outside / "notes.txt").write_text("another program's")
            before = photograph(outside)
            with suppress(StoreError):
                damage.use_all_of(copy.connect(copy.folder))
            if not outside.exists() or photograph(outside) != before:
                raise AssertionError("the store altered files outside its folder")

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


def _open_and_write(
    store: type[Rigged], folder: bytes, seconds: int, method: str, *arguments: object
) -> None:
    adapter = StoreAdapter(partial(store, Environment(Path(os.fsdecode(folder)))))
    adapter.set_clock(seconds)
    getattr(adapter, method)(*arguments)
    adapter.close()


def _non_json(kind: str) -> object:
    if kind == "bottomless":
        return reduce(lambda inner, _: [inner], range(BOTTOMLESS), list[Any]())
    if kind == "cycle":
        cycle: list[object] = []
        cycle.append(cycle)
        return cycle
    values = {
        "nan": math.nan,
        "infinity": math.inf,
        "tuple": (1, 2),
        "int-key": {1: 2},
        "bytes": b"x",
    }
    return [values[kind]]


def _forge(path: Path, application_id: int, user_version: int, tables: list[str]) -> None:
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA application_id = {application_id}")
        db.execute(f"PRAGMA user_version = {user_version}")
        for table in tables:
            db.execute(f'CREATE TABLE IF NOT EXISTS "{table}" (id)')
