"""From a target's name to the target."""

import importlib
import inspect
import os
import shlex
import shutil
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

from attrs import evolve

from .. import adapters
from ..adapters import SHIPPED
from ..builtin.mutants import MUTANTS
from ..builtin.target import builtin_target
from ..errors import CannotRun
from ..features import FEATURES
from ..features.feature import Feature
from ..history import seeds
from ..history.text import printable
from ..invariants import INVARIANTS
from ..targets.inspection import inspect_adapter
from ..targets.target import CALL_TIMEOUT, Target, parameters_of

Adapter = str | Callable[..., Any]
EXEC_TIMEOUT = "SESSIONSPEC_EXEC_TIMEOUT"


def is_ours(name: str) -> bool:
    """Whether loading this target runs only code that sessionspec ships or names."""
    return name == "store" or name.startswith("mutant:") or name in SHIPPED


def own_target(path: Path) -> str:
    """A seed is data: it cannot have a module imported or a command started."""
    if not is_ours(name := seeds.target_of(path)):
        named = printable(repr(name))
        raise CannotRun(
            f"{path}: a seed cannot make {named} run; pass it as --target if you trust it"
        )
    return name


def load_target(
    adapter: Adapter,
    call_timeout: float | None = None,
    old: Adapter | None = None,
    old_python: str | None = None,
) -> Target:
    """Takes a name as on the command line, or an adapter class. `old` is the old build's."""
    target = _load(adapter, call_timeout)
    if old is None and old_python is None:
        return target
    previous = _load(old or adapter, call_timeout, old_python)
    if not (previous.can("close") or previous.can("files")):
        raise CannotRun(f"{previous.name} keeps nothing in its folder for a new build to open")
    return evolve(target.having("from", "upgrade"), old=previous)


def _load(adapter: Adapter, call_timeout: float | None, python: str | None = None) -> Target:
    if python and not shutil.which(python):
        raise CannotRun(f"--from-python: there is no interpreter {python}")
    target = _unopened(adapter, python)
    target = evolve(target, call_timeout=call_timeout or _default_timeout(target))
    if target.can("world"):
        return target
    try:
        return inspect_adapter(target)
    except CannotRun as error:
        if isinstance(error.__cause__, ImportError) and target.name in SHIPPED and not python:
            raise _missing_package(target.name, error.__cause__) from error
        raise


def _unopened(adapter: Adapter, python: str | None) -> Target:
    if callable(adapter):
        name = f"{adapter.__module__}:{getattr(adapter, '__qualname__', repr(adapter))}"
        return _in_python(name, name if _resolves_to(name, adapter) else None, adapter, python)
    kind, colon, rest = adapter.partition(":")
    if adapter == "store":
        return (
            Target(adapter, ("store", None), FEATURES, python=python)
            if python
            else builtin_target(adapter)
        )
    if kind == "mutant":
        if rest not in MUTANTS:
            raise CannotRun(f"no mutant is called {rest!r}; `sessionspec mutants` lists them")
        return builtin_target(adapter, MUTANTS[rest].store)
    if kind == "exec" and colon:
        return Target(adapter, ("exec", rest), FEATURES)
    if adapter in SHIPPED:
        import_name = f"{adapters.__name__}.{SHIPPED[adapter].module}:{SHIPPED[adapter].adapter}"
    elif kind and rest:
        import_name = adapter
    else:
        choices = ", ".join(["store", "mutant:NAME", *SHIPPED, "module:attribute", "exec:COMMAND"])
        raise CannotRun(f"no target is called {adapter!r}; a target is one of {choices}")
    return _in_python(
        adapter, import_name, None if python else _import(adapter, import_name), python
    )


def _in_python(name: str, import_name: str | None, factory: Any, python: str | None) -> Target:
    """A fork has no threads but the one that made it. So if a module has started any, which the
    adapter may rely on, each host is a new interpreter that imports it afresh."""
    extensions, warned = _extensions(name, factory)
    has_threads = any(
        thread.is_alive() and not _is_harmless(thread) for thread in threading.enumerate()
    )
    if python and not import_name:
        raise CannotRun(f"{name}: another interpreter cannot import a local class")
    if import_name and (python or has_threads):
        source: tuple[str, Any] = "import", (import_name, [] if python else list(sys.path))
        python = python or sys.executable
    else:
        source = "object", factory
    return Target(name, source, (*FEATURES, *extensions), import_name, python, warnings=warned)


def _is_harmless(thread: threading.Thread) -> bool:
    """This one, or one that only draws progress or serves pytest."""
    module = (
        getattr(getattr(thread, "_target", None), "__module__", None) or type(thread).__module__
    )
    is_a_tools = module.partition(".")[0] in ("rich", "execnet", "xdist", "pytest_timeout", "tqdm")
    return (
        is_a_tools
        or thread in (threading.current_thread(), threading.main_thread())
        or "Dummy" in type(thread).__name__
    )


def _resolves_to(name: str, adapter: object) -> bool:
    module, _, attribute = name.partition(":")
    with suppress(AttributeError, KeyError):
        return (
            module != "__main__"
            and reduce(getattr, attribute.split("."), sys.modules[module]) is adapter
        )
    return False


def _import(name: str, import_name: str) -> Any:
    if name not in SHIPPED and str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    module, _, attribute = import_name.partition(":")
    try:
        with warnings.catch_warnings(record=name in SHIPPED):  # Their packages warn of one another.
            found = reduce(getattr, attribute.split("."), importlib.import_module(module))
    except (Exception, SystemExit) as error:
        if isinstance(error, ImportError) and name in SHIPPED:
            raise _missing_package(name, error) from error
        raise CannotRun(f"cannot import {import_name}: {error!r}") from error
    if not callable(found):
        raise CannotRun(f"{import_name} must be an adapter class, to call with a folder")
    return found


def _missing_package(name: str, error: ImportError) -> CannotRun:
    install = shlex.join(["pip", "install", *SHIPPED[name].requires])
    return CannotRun(f"{name} cannot import {error.name or 'its store'}; run: {install}")


def _extensions(name: str, factory: Any) -> tuple[list[Feature], tuple[str, ...]]:
    """They may be listed, or be given by a static method, which can import them when it is asked."""
    listed = getattr(factory, "extensions", ())
    if isinstance(inspect.getattr_static(factory, "extensions", None), staticmethod | classmethod):
        try:
            listed = listed()
        except Exception as error:
            raise CannotRun(f"{name}: its extensions cannot be loaded: {error!r}") from error
    if not (isinstance(listed, list | tuple) and all(isinstance(each, Feature) for each in listed)):
        return [], ("`extensions` is ignored: it must be a list of Feature, on the class",)
    taken = {
        *parameters_of(FEATURES),
        *(each.name for f in FEATURES for each in f.operations),
        *INVARIANTS,
    }
    for feature in listed:
        feature.is_extension = True
        names = [each.name for each in (*feature.operations, *feature.invariants)]
        if clash := taken.intersection([*names, *(each.method for each in feature.readings)]):
            raise CannotRun(
                f"{name}: the extension {feature.name!r} cannot have a second {min(clash)!r}"
            )
        taken.update(names)
    return list(listed), ()


def _default_timeout(target: Target) -> float:
    setting = (
        os.environ.get(EXEC_TIMEOUT, CALL_TIMEOUT) if target.source[0] == "exec" else CALL_TIMEOUT
    )
    with suppress(ValueError):
        if float(setting) > 0:
            return float(setting)
    raise CannotRun(f"{EXEC_TIMEOUT} must be a number of seconds above 0, not {setting!r}")


def default_workers(target: Target) -> int:
    """Two copies of an adapter might not get along, unless each history has storage of its own."""
    is_safe = is_ours(target.name) or target.can("files") or target.can("destroy_storage")
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    return min(cores, 8) if is_safe else 1
