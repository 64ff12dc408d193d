"""Performs operations and reads on a target, through its adapter."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from attrs import frozen

from sessionspec.model import operations as ops
from sessionspec.model.reads import COUNTS, Read
from sessionspec.model.state import START, Refusal
from sessionspec.model.text import batch

from .errors import CannotRun
from .notation import name_of
from .shapes import ID, shaped
from .target import Target, connect


@frozen
class Raised:
    """An exception that the adapter has not declared to be a refusal."""

    kind: str
    message: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


class Driver:
    """Holds the open connections, and the handle and id of every chat, dead ones too."""

    def __init__(self, target: Target, folder: Path, journal: str) -> None:
        self.target, self.folder, self.journal = target, folder, journal
        self.world = target.world and target.world(folder, journal)
        self.connections: dict[int, Any] = {}
        self.handles: dict[str, Any] = {}
        self.ids: dict[str, str] = {}
        self.snapshots: dict[str, Any] = {}
        self.clock = 0
        self.upgrading: set[str] = set()  # Chats that get their incarnations during this race.
        self._attached: dict[int, dict[str, Any]] = {}

    def attempt(self, action: Callable[..., object], *args: object) -> object:
        """The action's result, or the exception it raised as a `Refusal` or a `Raised`."""
        try:
            return action(*args)
        except CannotRun:
            raise
        except (Exception, SystemExit) as error:
            for kind, reason in self.target.refusals.items():
                if isinstance(error, kind):
                    return Refusal(reason or f"{type(error).__name__}: {error}")
            return Raised(type(error).__name__, str(error).replace(str(self.folder), "."))

    def perform(self, op: ops.Op) -> object:
        return self.attempt(self._perform, op)

    def read(self, read: Read, via: int) -> object:
        return self.attempt(self._read, read, via)

    def open(self, vias: Iterable[int] | None = None) -> None:
        """Open those of the connections that are not open."""
        both = (0, 1) if "connections" in self.target.capabilities else (0,)
        for via in both if vias is None else vias:
            if via not in self.connections:
                factory = self.world.connect if self.world else self.target.factory
                self.connections[via] = connect(self.target.is_async, factory, self.folder)
                self._attached[via] = {}
                self._tell_time(via)

    def close(self, via: int) -> None:
        if via in self.connections:
            self.target.call(self.connections.pop(via).close)

    def abandon(self) -> None:
        """Let go of the connections, with none of the work of a clean close if that can be."""
        while self.connections:
            _, adapter = self.connections.popitem()
            with suppress(Exception):
                self.target.call(adapter.abandon if self.world else adapter.close)

    def look_up(self, name: str, chat_id: str) -> None:
        """Take the handle of a chat whose creation returned none."""
        self.ids[name] = chat_id
        self.handles[name] = self._call(0, "lookup", chat_id) or self.handles.get(name)

    def _call(self, via: int, method: str, *args: object) -> Any:
        return self.target.call(getattr(self.connections[via], method), *args)

    def _handle(self, name: str, via: int) -> Any:
        if name in self.upgrading:  # Another lane may have deleted it by now.
            return self._call(via, "lookup", self.ids[name]) or self.handles[name]
        if "attach" not in self.target.capabilities:
            return self.handles[name]
        if name not in self._attached[via]:
            self._attached[via][name] = self._call(via, "attach", self.handles[name])
        return self._attached[via][name]

    def _tell_time(self, via: int) -> None:
        if "set_clock" in self.target.capabilities:
            self._call(via, "set_clock", int(START.timestamp()) + self.clock)

    def _read(self, read: Read, via: int) -> object:
        if read.chat is not None:
            value = self._call(via, read.what, self._handle(read.chat, via), *read.args)
        else:
            everywhere = (None,) if read.what == "search" else ()
            value = self._call(via, read.what, *everywhere, *read.args)
        if read.what == "lookup":  # Whose handle is it?
            names = (name for name, handle in self.handles.items() if handle == value)
            return None if value is None else next(names, "an unknown chat")
        return shaped(self.target.name, read.what, value)

    def _perform(self, op: ops.Op) -> object:
        match op:
            case ops.Search():
                return self._read(Read("search", op.chat, (op.query,)), op.via)
            case ops.OldCreate() | ops.OldWrite() | ops.OldDelete():
                self._as_older_build(op)
            case ops.Birth():
                self._birth(op)
            case ops.OnChat():
                result = self._call(op.via, name_of(op), *self._arguments(op))
                if isinstance(op, ops.Snapshot):
                    self.snapshots[op.chat] = result
            case ops.SetClock():
                self.clock = op.to
                for via in self.connections:
                    self._tell_time(via)
            case ops.Reopen():
                self.close(op.via)
                self.open([op.via])
            case ops.OpenForeign():
                assert self.world
                self.world.open_foreign(op)
            case ops.Backup() | ops.Restore() | ops.LoseDatabase():
                self._move_database(op)
            case _:
                self._call(op.via, name_of(op))
        return None

    def _birth(self, op: ops.Birth) -> None:
        call, chosen = partial(self._call, op.via), self._choose_id(op)
        match op:
            case ops.Spawn():
                handle = call("spawn", self._handle(op.source, op.via), chosen)
            case ops.Fork():
                handle = call("fork", self._handle(op.source, op.via), op.keep, chosen)
            case ops.Recreate() if hasattr(self.connections[op.via], "recreate"):
                handle = call("recreate", chosen)
            case ops.Create(prefix=str()):
                handle = call("create_under", op.prefix, op.affiliation)
            case ops.Create(affiliation=str()):
                handle = call("create_private", chosen, op.affiliation)
            case _:
                handle = call("create", chosen)
        if handle is None:
            raise CannotRun(f"{self.target.name}: {name_of(op)} must return a handle, not None")
        policy = self.target.policy
        is_callers = (policy.ids, policy.handles) == ("caller", "id") and isinstance(handle, ID)
        if is_callers and str(chosen) not in str(handle):
            raise CannotRun(
                f"{self.target.name}: {name_of(op)} was given the id {chosen!r} and returned"
                f' {handle!r}; a store that picks its own ids needs policy ids="store"'
            )
        self.ids[op.chat] = chosen or shaped(self.target.name, "create", handle)
        self.handles[op.chat] = self._attached[op.via][op.chat] = handle

    def _choose_id(self, op: ops.Birth) -> str | None:
        if isinstance(op, ops.Recreate):
            return self.ids[op.source]
        if self.target.policy.ids != "caller":
            return None
        # chat_1, chat_10, chat-1, chat_11, ...: they trip a store that matches by prefix or LIKE.
        self.ids[op.chat] = ""
        group, place = divmod(list(self.ids).index(op.chat), 3)
        return ("chat_{}", "chat_{}0", "chat-{}")[place].format(10 * group + 1)

    def _arguments(self, op: ops.OnChat) -> tuple[object, ...]:
        chat = self._handle(op.chat, op.via)
        match op:
            case ops.Append():
                return chat, [*map(_message, batch(op))]
            case ops.Rewind():
                return chat, op.count
            case ops.Rewrite():
                return chat, self.snapshots[op.source], [*map(_message, op.messages)]
            case ops.Checkpoint():
                return chat, dict(op.files)
            case ops.Select():
                return chat, op.value
            case ops.Grant() | ops.Revoke():
                return chat, op.extension, op.affiliation
            case ops.RecordUsage():
                fields = (*COUNTS, "model", "purpose", "copies")
                return chat, {"id": op.request, **{name: getattr(op, name) for name in fields}}
        return (chat,)

    def _as_older_build(self, op: ops.Op) -> None:
        assert self.world
        handle = self.world.older_build.perform(op, self.ids, int(START.timestamp()) + self.clock)
        if isinstance(op, ops.Birth) and handle:
            self.ids[op.chat], self.handles[op.chat] = handle.id, handle

    def _move_database(self, op: ops.Op) -> None:
        assert self.world
        if isinstance(op, ops.Backup):
            if not op.over:
                self.world.backup.unlink(missing_ok=True)
            self._call(op.via, "backup", self.world.backup)
            return
        self.close(0)
        self.close(1)
        self.world.lose_database()
        if isinstance(op, ops.Restore):
            self.world.restore()
            self.open()


def _message(message: ops.Message) -> dict[str, object]:
    data = {"data": json.loads(message.data)} if message.data else {}
    return {"role": message.role, "text": message.text, **data}
