"""A store under test: how to open it, what it can do, and what it promises."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import attrs
from attrs import field, frozen

from sessionspec.model.policy import Policy

from . import scratch
from .errors import CannotRun

if TYPE_CHECKING:
    from .builtin.world import World

# Every method that an adapter may have, with its arguments.
METHODS = {
    "create": "id",
    "append": "chat, messages",
    "read": "chat",
    "delete": "chat",
    "open": "",
    "close": "",
    "attach": "chat",
    "chats": "",
    "lookup": "id",
    "recreate": "id",
    "forget_ids": "",
    "set_clock": "seconds",
    "spawn": "parent, id",
    "parent": "chat",
    "fork": "chat, keep, id",
    "reset": "",
    "tail": "chat, count",
    "rewind": "chat, count",
    "snapshot": "chat",
    "rewrite": "chat, snapshot, messages",
    "search": "chat, query",
    "checkpoint": "chat, files",
    "checkpoints": "chat",
    "select": "chat, value",
    "selection": "chat",
    "grant": "chat, extension, affiliation",
    "revoke": "chat, extension, affiliation",
    "is_granted": "chat, extension, affiliation",
    "create_private": "id, affiliation",
    "is_private": "chat",
    "declassify": "chat",
    "audit": "",
    "record_usage": "chat, request",
    "usage": "chat",
    "usage_from_events": "chat",
    "usage_events": "chat",
    "total_usage": "",
    "total_usage_from_events": "",
    "deleted_usage": "",
    "purge": "",
}
REQUIRED = ("create", "append", "read", "delete")
# A write that nothing can read back would be checked by nothing.
PARTNERS = {
    "spawn": "parent",
    "rewrite": "snapshot",
    "checkpoint": "checkpoints",
    "select": "selection",
    "grant": "is_granted",
    "create_private": "is_private",
    "declassify": "is_private",
    "record_usage": "usage",
    "usage_from_events": "usage",
    "total_usage_from_events": "total_usage",
}
ASYNC_TIMEOUT = 60


@frozen
class Target:
    """`capabilities` has the adapter's methods, and a word for each thing that follows from them.

    `world` plays the older build, the disk and the scheduler. Only the built-in store has one.
    """

    name: str
    factory: Callable[..., Any]
    capabilities: frozenset[str]
    policy: Policy
    refusals: Mapping[type[BaseException], str | None] = field(factory=dict)
    kept_tables: frozenset[str] = frozenset()
    sources: tuple[str, ...] = ()  # The modules whose branch coverage a report shows.
    is_async: bool = False
    journals: tuple[str, ...] = ("default",)
    world: "Callable[[Path, str], World] | None" = None

    def call(self, function: Callable[..., Any], *args: object) -> Any:
        return invoke(self.is_async, function, *args)


def invoke(is_async: bool, function: Callable[..., Any], *args: object) -> Any:
    """Call an adapter. All of an async one runs on one loop, its constructor included."""
    result = None if is_async else function(*args)
    if not is_async and not inspect.isawaitable(result):
        return result

    async def finish() -> Any:
        value = function(*args) if is_async else result
        if inspect.isawaitable(value):
            return await asyncio.wait_for(value, ASYNC_TIMEOUT)
        return value

    return asyncio.run_coroutine_threadsafe(finish(), _loop()).result()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def connect(is_async: bool, factory: Callable[..., Any], folder: Path) -> Any:
    adapter = invoke(is_async, factory, folder)
    if hasattr(adapter, "open"):
        invoke(is_async, adapter.open)
    return adapter


def inspect_adapter(name: str, factory: Callable[..., Any]) -> Target:
    """Open the adapter once, on an empty folder, to check it and learn what it offers."""
    is_async = bool(inspect.getmembers(factory, inspect.iscoroutinefunction))
    with scratch.folder() as folder:
        try:
            adapter = connect(is_async, factory, Path(folder))
        except CannotRun:
            raise
        except Exception as error:
            raise CannotRun(f"{name}: calling it with a folder raised {error!r}") from error
        try:
            return describe(name, factory, adapter, is_async)
        finally:
            try:
                invoke(is_async, adapter.close)
            except CannotRun:
                raise
            except Exception:
                pass  # If it has a close that fails, the search will report that with a history.


def describe(name: str, factory: Callable[..., Any], adapter: object, is_async: bool) -> Target:
    capabilities = _methods(name, adapter)
    policy = _policy(name, getattr(adapter, "policy", {}))
    database = getattr(adapter, "database", None)
    if not isinstance(database, str | Path | None):
        raise CannotRun(f"{name}: `database` must be the SQLite file's path, not {database!r}")
    implied = {
        "recreate": policy.ids == "caller",
        "monotone": policy.ids == "monotone",
        "bad_input": policy.bad_input == "refused",
        "database": database is not None,
        "connections": policy.sharing != "none",
        "threads": policy.sharing == "threads",
    }
    refusals = _collection(name, adapter, "refusals", type)
    return Target(
        name,
        factory,
        frozenset(capabilities | {word for word, holds in implied.items() if holds}),
        policy,
        refusals=refusals if isinstance(refusals, Mapping) else dict.fromkeys(refusals),
        kept_tables=frozenset(_collection(name, adapter, "kept_tables", str)),
        sources=tuple(_collection(name, adapter, "sources", str)),
        is_async=is_async,
    )


def _methods(name: str, adapter: object) -> set[str]:
    present = {method for method in METHODS if getattr(adapter, method, None) is not None}
    needed = [*REQUIRED, *(PARTNERS[method] for method in sorted(present & PARTNERS.keys()))]
    for method in needed:
        if method not in present:
            raise CannotRun(f"{name}: the adapter has no method {method}({METHODS[method]})")
    for method in sorted(present):
        try:
            inspect.signature(getattr(adapter, method)).bind(*METHODS[method].split())
        except TypeError:
            raise CannotRun(f"{name}: {method} must be a method of ({METHODS[method]})") from None
    return present


def _policy(name: str, declared: object) -> Policy:
    if not isinstance(declared, Mapping):
        raise CannotRun(f"{name}: `policy` must be a dict, not {declared!r}")
    choices = {field.name: get_args(field.type) for field in attrs.fields(Policy)}
    for key, value in declared.items():
        if key not in choices:
            raise CannotRun(f"{name}: no policy is called {key!r}; there are {', '.join(choices)}")
        if value not in choices[key]:
            raise CannotRun(f"{name}: policy {key} is one of {choices[key]}, not {value!r}")
    return Policy(**declared)


def _collection(name: str, adapter: object, attribute: str, kind: type) -> Any:
    value = getattr(adapter, attribute, ())
    is_collection = isinstance(value, list | tuple | set | frozenset | Mapping)
    if not is_collection or not all(isinstance(item, kind) for item in value):
        raise CannotRun(f"{name}: `{attribute}` must be a list of {kind.__name__}, not {value!r}")
    return value
