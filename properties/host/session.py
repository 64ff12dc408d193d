"""One history's connections to a store, and the handles and tokens that its calls have returned.

A call is (via, method, arguments, keep). Among the arguments, a tuple is the key of something that
an earlier call returned, and `keep` is the key for what this one does: ("chat", name) for a handle.
A method that begins with @ is one of the session's own. With no `via`, it is the environment's.
"""

import asyncio
import gc
import inspect
import pickle
import uuid
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from . import aliasing, items, signals
from .inspection import method_of
from .replies import Misuse, ProgramDied, Reply, failure, plain
from .serving import SERVING, is_served
from .zones import enter_zone

Key = tuple[str, str]
Call = tuple["int | None", str, tuple[Any, ...], "Key | None"]

MAX_PAGES = 10_000
MAX_VALUES = 40  # Of those passed and of those read, how many of the latest the caller holds on to.


class Session:
    READS = ("lookup", "page_chats")  # Those of the adapter that it makes in a way of its own.

    def __init__(
        self,
        factory: Any,
        folder: Path,
        config: "str | None",
        loop: Callable[[], asyncio.AbstractEventLoop],
    ) -> None:
        self.folder, self.loop = folder, loop
        self._configs = _configs_of(factory)
        # Another build of the adapter may lack this config. It then has its first.
        arguments = self._configs.get(config or "", next(iter(self._configs.values())))
        # An environment opens the store's connections, and plays what surrounds the store.
        is_environment = getattr(factory, "is_environment", False) is True
        self.environment: Any = factory(folder, **arguments) if is_environment else None
        self.factory = factory
        self._connect = (
            self.environment.connect if self.environment else partial(factory, **arguments)
        )
        self.is_async = bool(inspect.getmembers(factory, inspect.iscoroutinefunction))
        self.refusals: Mapping[Any, Any] = getattr(self.environment, "refusals", {})
        self.connections: dict[int, Any] = {}
        self.kept: dict[Key, Any] = {}
        self.clock: int | None = None
        self._has_failed_to_open = False
        self._values: dict[str, deque[Any]] = {
            which: deque(maxlen=MAX_VALUES) for which in ("passed", "read")
        }
        self._attached: dict[int, dict[Key, Any]] = {}
        self._walk: tuple[list[Any], Any, int] = [], None, 1

    def perform(self, call: Call) -> Reply:
        try:
            function, arguments = self.resolve(call)
            value = function(*arguments) if call[1][0] == "@" else self.invoke(function, *arguments)
            return "ok", self.keep(call, value)
        except BaseException as error:
            return self.failure(error)

    def failure(self, error: BaseException) -> Reply:
        if death := SERVING.death():
            return "died", death, ()
        return failure(error, self.refusals, self.folder)

    def resolve(self, call: Call) -> tuple[Callable[..., Any], list[Any]]:
        via, method, arguments, _ = call
        if via is None:
            resolved = [self.kept[each] if type(each) is tuple else each for each in arguments]
            return getattr(self.environment, method), resolved
        resolved = [self.recall(via, each) if type(each) is tuple else each for each in arguments]
        if method[0] == "@":
            return getattr(self, method[1:]), [via, *resolved]
        if method == "append_items":
            resolved[1][:] = _made(resolved[1])
        return getattr(self.connections[via], method), resolved

    def recall(self, via: int, key: Key) -> Any:
        """What was kept, and for a handle, this connection's own version of it."""
        attach = method_of(self.connections[via], "attach")
        if key[0] != "chat" or attach is None:
            return self.kept[key]
        if key not in self._attached[via]:
            self._attached[via][key] = self.invoke(attach, self.kept[key])
        return self._attached[via][key]

    async def attach_on_the_loop(self, call: Call) -> None:
        """As `recall` does, for a handle that an earlier call of the same task has returned."""
        via, _, arguments, _ = call
        if via is None or not (attach := method_of(self.connections[via], "attach")):
            return
        for key in arguments:
            if type(key) is tuple and key[0] == "chat" and key not in self._attached[via]:
                handle = attach(self.kept[key])
                self._attached[via][key] = await handle if inspect.isawaitable(handle) else handle

    def keep(self, call: Call, value: Any) -> Any:
        """What to tell the suite: for a handle, its id and whether it is nothing more than that."""
        via, method, _, key = call
        self._hold_on_to_values(call, value)
        if key is None:
            return items.to_json(value) if method == "read_items" else plain(value)
        if key[0] == "nothing":
            return None
        if key[0] == "chat" and value is None:
            raise Misuse(f"{method} must return a handle, not None")
        self.kept[key] = value
        if key[0] != "chat":
            return None
        if via is not None:
            self._attached[via][key] = value
        return {
            "id": _id_of(value),
            "is_bare": isinstance(value, str | int | uuid.UUID),
            "incarnation": str(getattr(value, "incarnation", "")),
        }

    def _hold_on_to_values(self, call: Call, result: Any) -> None:
        via, method, arguments, key = call
        if via is not None and method[0] != "@" and method != "dump_storage":
            self._values["passed"].extend(each for each in arguments if type(each) in (list, dict))
            if key is None:
                self._values["read"].append(result)

    def change_values(self, _: int, which: str) -> None:
        aliasing.change(tuple(self._values[which]), set())
        self._values[which].clear()

    def invoke(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """All of an async adapter runs on one loop, its constructor included."""
        if self.is_async:
            is_ok, value = self.loop().run_until_complete(settled(function, *arguments))
        else:
            value = function(*arguments)
            if not inspect.isawaitable(value):
                return value
            awaitable = value
            is_ok, value = self.loop().run_until_complete(settled(lambda: awaitable))
        if not is_ok:
            raise value
        return value

    def open(self, via: int) -> None:
        if via in self.connections:
            return
        if self._has_failed_to_open:  # Its half-built connection may hold a lock until it goes.
            gc.collect()
        self._has_failed_to_open = True
        adapter = self.invoke(self._connect, self.folder)
        if is_served(adapter):
            SERVING.attach(via, adapter, self.folder)
        if method_of(adapter, "open"):
            self.invoke(adapter.open)
        self._has_failed_to_open = False
        self.connections[via], self._attached[via] = adapter, {}
        refusals = getattr(adapter, "refusals", ())
        with suppress(TypeError):  # The suite names that mistake when it inspects the adapter.
            self.refusals = refusals if isinstance(refusals, Mapping) else dict.fromkeys(refusals)
        self._tell_time(adapter)

    def configs(self, _: int) -> list[str]:
        return list(self._configs)

    def close(self, via: int) -> None:
        adapter = self.connections.pop(via, None)
        try:
            if method_of(adapter, "close"):
                self.invoke(adapter.close)
        finally:
            if is_served(adapter):
                SERVING.detach(via, adapter)

    def leave_server(self, _: int, keeps_running: bool) -> None:
        SERVING.leave(keeps_running)

    def abandon(self, _: int = 0) -> None:
        """Let go of every connection, with none of the work of a clean close if that can be."""
        for via in list(self.connections):
            try:
                if self.environment:
                    self.connections.pop(via).abandon()
                self.close(via)
            except ProgramDied:
                raise
            except Exception:
                continue  # A close that fails is reported by the histories that have one.

    def destroy(self, _: int) -> None:
        """Drop what a server holds for this history. The last connection does it, so that no
        other holds a lock on it."""
        with suppress(Exception):
            self.close(1)
        self.open(0)
        self.invoke(self.connections[0].destroy_storage)

    def set_clock(self, _: int, seconds: int) -> None:
        self.clock = seconds
        for adapter in self.connections.values():
            self._tell_time(adapter)

    def _tell_time(self, adapter: Any) -> None:
        if self.clock is not None and method_of(adapter, "set_clock"):
            self.invoke(adapter.set_clock, self.clock)

    def set_zone(self, _: int, zone: str) -> None:
        enter_zone(zone)

    def under_config(self, via: int, config: str, calls: list[Call]) -> Any:
        """Close the store, and have an instance under another config make these calls and close.

        It may refuse anything. The result is that of the first call, or else an empty list.
        """
        for each in list(self.connections):
            self.close(each)
        usual, refusals = self._connect, self.refusals
        self._connect = partial(self.factory, **self._configs[config])
        opening, closing = (via, "@open", (), None), (via, "@close", (), None)
        try:
            replies = [self.perform(call) for call in (opening, *calls, closing)]
        finally:
            self._connect, self.refusals = usual, refusals
        for kind, *details in replies:
            if kind in ("died", "misuse"):
                raise (ProgramDied if kind == "died" else Misuse)(*details)
        return replies[1][1] if replies[1][0] == "ok" else []

    def signal(self, _: int, url: str) -> Any:
        return signals.signal(url)

    def lookup(self, via: int, chat_id: str) -> "str | None":
        """The name of the chat whose handle the store gives for this id."""
        found = self.invoke(self.connections[via].lookup, chat_id)
        if found is None:
            return None
        for (kind, name), kept in self.kept.items():
            if kind == "chat" and kept == found:
                return name
        return "an unknown chat"

    def take_handle(self, via: int, name: str, chat_id: str) -> None:
        """For a chat whose creation returned no handle, or one that has since been replaced."""
        lookup = method_of(self.connections[via], "lookup")
        handle = self.invoke(lookup, chat_id) if lookup else chat_id
        self.kept["chat", name] = self.kept.get(("chat", name)) if handle is None else handle

    def first_page(self, via: int, size: int) -> None:
        self._walk = *self._page(via, None, size), size

    def remaining_pages(self, via: int) -> list[Any]:
        ids, cursor, size = self._walk
        for _ in range(MAX_PAGES):
            if cursor is None:
                break
            page, cursor = self._page(via, cursor, size)
            ids += page
            if len(ids) > len(set(map(str, ids))) + 3:  # It is going round in circles.
                break
        return ids

    def page_chats(self, via: int, size: int) -> list[Any]:
        under_way = self._walk
        try:
            self.first_page(via, size)
            return self.remaining_pages(via)
        finally:
            self._walk = under_way

    def _page(self, via: int, cursor: Any, size: int) -> tuple[list[Any], Any]:
        page = self.invoke(self.connections[via].page_chats, cursor, size)
        is_pair = isinstance(page, list | tuple) and len(page) == 2
        if not (is_pair and isinstance(page[0], list | tuple)):
            raise Misuse(f"page_chats must return a list of ids and a cursor, not {page!r:.80}")
        return list(page[0]), page[1]

    def pack(self, _: int, keys: "list[Key] | None" = None) -> "dict[Key, bytes] | None":
        """What was kept, for another process. None if something cannot travel."""
        can_attach = any(
            method_of(each, "attach") for each in (self.factory, *self.connections.values())
        )
        packed = {}
        for key in self.kept if keys is None else keys:
            content = _pickled(value := self.kept[key])
            if content is None and can_attach and key[0] == "chat":
                members = getattr(value, "__dict__", {}).items()
                content = _pickled(SimpleNamespace(**{k: v for k, v in members if _pickled(v)}))
            if content is None:
                return None
            packed[key] = content
        return packed

    def unpack(self, _: int, packed: dict[Key, bytes]) -> None:
        self.kept |= {key: pickle.loads(content) for key, content in packed.items()}


async def settled(function: Callable[..., Any], *arguments: Any) -> tuple[bool, Any]:
    """Whether the call returned, and its value or its exception: a loop would act on SystemExit."""
    try:
        value = function(*arguments)
        return True, await value if inspect.isawaitable(value) else value
    except BaseException as error:
        return False, error


def _made(written: list[Any]) -> Any:
    try:
        return items.from_json(written)
    except Exception as error:
        raise Misuse(f"an item cannot be made from its JSON: {error!r:.300}") from error


def _configs_of(factory: Any) -> "Mapping[str, Mapping[str, Any]]":
    configs = getattr(factory, "configs", {"default": {}})
    is_a_table = isinstance(configs, Mapping) and all(
        isinstance(name, str) and isinstance(arguments, Mapping)
        for name, arguments in configs.items()
    )
    if not (is_a_table and configs):
        raise Misuse(
            "`configs` must be a dict from a name to keyword arguments for the constructor,"
            f" not {configs!r:.80}"
        )
    return dict(configs)


def _id_of(handle: Any) -> "str | None":
    if not isinstance(handle, str | int | uuid.UUID):
        handle = handle.get("id") if isinstance(handle, Mapping) else getattr(handle, "id", None)
    return str(handle) if isinstance(handle, str | int | uuid.UUID) else None


def _pickled(value: Any) -> "bytes | None":
    try:
        return pickle.dumps(value, 4)
    except Exception:
        return None
