"""From a target's name to the target."""

import importlib
import inspect
import os
import platform
import shlex
import shutil
import subprocess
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
from ..builtin.feature import builtin
from ..builtin.mutants import MUTANTS
from ..builtin.target import builtin_target
from ..errors import CannotRun
from ..features import FEATURES
from ..features.feature import Feature
from ..history import seeds
from ..history.text import printable
from ..invariants import INVARIANTS
from ..targets.inspection import inspect_adapter
from ..targets.items import with_its_items
from ..targets.target import CALL_TIMEOUT, Target, parameters_of

Adapter = str | Callable[..., Any]
EXEC_TIMEOUT = "SESSIONSPEC_EXEC_TIMEOUT"
MAX_DEFAULT_WORKERS = 8
HAS_THREADS = 10  # As the exit code of this program, which is given a module and a path.
COUNT_THREADS = f"""
import importlib, os, sys, threading
sys.path[:0] = sys.argv[2:]
importlib.import_module(sys.argv[1])
os._exit({HAS_THREADS} if threading.active_count() > 1 else 0)
"""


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


def load_seed(path: Path, target: Target) -> seeds.Seed:
    """It may have an operation that only the built-in store has, and then cannot be run."""
    kinds = {each.name: each.kind for each in builtin.operations} | target.kinds
    return seeds.load(path, kinds, target.invariants)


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
    if not previous.can("travel") and previous.seconds_per_append:
        raise CannotRun(f"{previous.name}: handles cannot be pickled, and there is no attach()")
    return evolve(target.having("from", "upgrade"), old=previous)


def _load(adapter: Adapter, call_timeout: float | None, python: str | None = None) -> Target:
    if python and not shutil.which(python):
        raise CannotRun(f"--from-python: there is no interpreter {python}")
    target = _unopened(adapter, python)
    target = evolve(target, call_timeout=call_timeout or _default_timeout(target))
    if target.methods:  # It is described already.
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
        import_name = name if _resolves_to(name, adapter) else None
        if python:
            return _in_old_python(name, import_name, python)
        needs_import = bool(import_name) and (
            _may_hold_a_real_key(adapter) or _starts_threads(adapter.__module__)
        )
        return _in_python(name, import_name, adapter, needs_import)
    kind, colon, rest = adapter.partition(":")
    if adapter == "store" and python:
        return Target(adapter, ("store", None), FEATURES, python=python)
    if adapter == "store":
        return builtin_target(adapter)
    if python and kind in ("mutant", "exec"):
        raise CannotRun(f"--from-python does not apply to {adapter}; name the old build by --from")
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
    if python:
        return _in_old_python(adapter, import_name, python)
    factory = _import(adapter, import_name)
    has_a_key = adapter not in SHIPPED and _may_hold_a_real_key(factory)
    return _in_python(adapter, import_name, factory, has_a_key or _has_threads() or _is_macos())


def _may_hold_a_real_key(factory: object) -> bool:
    """A client that was made as the module was imported has the provider's address and the user's
    key. A host that imports the module afresh makes it with those of the scripted LLM."""
    if getattr(factory, "send", None) is None:
        return False
    from ..llm.server import KEY_VARIABLES

    return any(os.environ.get(variable) for variable in KEY_VARIABLES)


def _in_python(name: str, import_name: str | None, factory: Any, needs_import: bool) -> Target:
    """A fork has no threads but the one that made it. So if a module has started any, which the
    adapter may rely on, each host is a new interpreter that imports it afresh. So it is on macOS,
    whose system libraries can crash a fork."""
    target = Target(
        name, ("object", factory), (*FEATURES, *_extensions(name, factory)), import_name
    )
    target = with_its_items(target, factory)
    if not needs_import:
        return target
    return evolve(target, source=("import", (import_name, list(sys.path))), python=sys.executable)


def _in_old_python(name: str, import_name: str | None, python: str) -> Target:
    if import_name is None:
        raise CannotRun(f"{name}: another interpreter cannot import a local class")
    return Target(name, ("import", (import_name, [])), FEATURES, import_name, python)


def _is_macos() -> bool:
    return platform.system() == "Darwin"


def _has_threads() -> bool:
    """Other than this one, the main one, and any that Python did not start."""
    ours = threading.current_thread(), threading.main_thread()
    others = [thread for thread in threading.enumerate() if thread not in ours]
    return any("Dummy" not in type(thread).__name__ for thread in others)


def _starts_threads(module: str) -> bool:
    """Under pytest a thread may be a fixture's, and then a new import would lack its set-up."""
    if not _has_threads():
        return False
    command = [sys.executable, "-c", COUNT_THREADS, module, *sys.path]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    return done.returncode == HAS_THREADS


def _resolves_to(name: str, adapter: object) -> bool:
    module, _, attribute = name.partition(":")
    if module == "__main__":
        return False
    try:
        return reduce(getattr, attribute.split("."), sys.modules[module]) is adapter
    except (AttributeError, KeyError):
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


def _extensions(name: str, factory: Any) -> list[Feature]:
    """They are listed, or given by a static method, which can import them when it is asked."""
    listed: Any = getattr(factory, "extensions", ())
    if isinstance(inspect.getattr_static(factory, "extensions", None), staticmethod | classmethod):
        try:
            listed = listed()
        except Exception as error:
            raise CannotRun(f"{name}: its extensions cannot be loaded: {error!r}") from error
    if not (isinstance(listed, list | tuple) and all(isinstance(each, Feature) for each in listed)):
        raise CannotRun(f"{name}: `extensions` must be a list of Feature, on the class")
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
    return list(listed)


def _default_timeout(target: Target) -> float:
    if target.source[0] != "exec":
        return CALL_TIMEOUT
    setting = os.environ.get(EXEC_TIMEOUT, CALL_TIMEOUT)
    with suppress(ValueError):
        if float(setting) > 0:
            return float(setting)
    raise CannotRun(f"{EXEC_TIMEOUT} must be a number of seconds above 0, not {setting!r}")


def default_workers(target: Target) -> int:
    """Two copies of an adapter might not get along, unless each history has storage of its own."""
    is_safe = is_ours(target.name) or target.can("files") or target.can("destroy_storage")
    if not is_safe:
        return 1
    if hasattr(os, "sched_getaffinity"):
        return min(len(os.sched_getaffinity(0)), MAX_DEFAULT_WORKERS)
    return min(os.cpu_count() or 1, MAX_DEFAULT_WORKERS)
