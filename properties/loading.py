"""From a target's name to the target."""

import importlib
import sys
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

from .adapters import SHIPPED, shipped_target
from .builtin.mutants import MUTANTS
from .builtin.world import builtin_target
from .child import child_target
from .errors import CannotRun
from .target import Target, inspect_adapter


def is_ours(name: str) -> bool:
    """Whether loading this target runs only code that sessionspec ships or names."""
    return name == "store" or name.startswith("mutant:") or name in SHIPPED


def load_target(target: str | Callable[..., Any]) -> Target:
    """Takes a name as on the command line, or an adapter class."""
    if callable(target):
        name = getattr(target, "__qualname__", repr(target))
        return inspect_adapter(f"{target.__module__}:{name}", target)
    kind, colon, rest = target.partition(":")
    if target == "store":
        return builtin_target(target)
    if target in SHIPPED:
        return shipped_target(target)
    if kind == "mutant":
        if rest not in MUTANTS:
            raise CannotRun(f"no mutant is called {rest!r}; `sessionspec mutants` lists them")
        return builtin_target(target, MUTANTS[rest].store)
    if kind == "exec" and colon:
        return child_target(rest)
    if not (kind and rest):
        choices = ", ".join(["store", "mutant:NAME", *SHIPPED, "module:attribute", "exec:COMMAND"])
        raise CannotRun(f"no target is called {target!r}; a target is one of {choices}")
    return inspect_adapter(target, _import(kind, rest))


def _import(module: str, attribute: str) -> Any:
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        found = reduce(getattr, attribute.split("."), importlib.import_module(module))
    except Exception as error:
        raise CannotRun(f"cannot import {module}:{attribute}: {error!r}") from error
    if not callable(found):
        raise CannotRun(f"{module}:{attribute} must be an adapter class, to call with a folder")
    return found
