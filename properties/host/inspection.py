"""The plain facts about an adapter, from which the suite works out what it offers."""

import inspect
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from .replies import plain
from .serving import is_served

ATTRIBUTES = (
    "policy",
    "database",
    "kept_tables",
    "sources",
    "field_scopes",
    "compound",
    "tool",
    "same_storage",
)


def method_of(adapter: Any, name: str) -> Any:
    """None if it has no such method. A value of that name, such as a dict of `chats`, is none."""
    member = getattr(adapter, name, None)
    return member if callable(member) else None


def facts(adapter: Any, methods: Mapping[str, list[str]]) -> dict[str, Any]:
    """`methods` has the parameters of each method that the suite knows."""
    present = {name: method for name in methods if (method := method_of(adapter, name))}
    attributes = {name: getattr(adapter, name) for name in ATTRIBUTES if hasattr(adapter, name)}
    if isinstance(attributes.get("database"), PurePath):
        attributes["database"] = str(attributes["database"])
    refusals = getattr(adapter, "refusals", ())
    is_listed = isinstance(refusals, list | tuple | set | frozenset | Mapping)
    are_classes = is_listed and all(isinstance(kind, type) for kind in refusals)
    return {
        "fits": {name: _takes(member, methods[name]) for name, member in present.items()},
        "async": [name for name, member in present.items() if inspect.iscoroutinefunction(member)],
        "members": [name for name in dir(adapter) if not name.startswith("_")],
        "declined": [name for name in methods if getattr(adapter, name, True) is None],
        "attributes": {name: plain(value) for name, value in attributes.items()},
        "bad_refusals": None if are_classes else repr(refusals),
        "is_served": is_served(adapter),
        "lists_refusals": bool(are_classes and refusals),
        "is_reopened": getattr(adapter, "is_reopened", True) is not False,
    }


def _takes(member: Any, parameters: list[str]) -> bool:
    try:
        inspect.signature(member).bind(*parameters)
    except TypeError:
        return False
    except ValueError:  # It is built in, and does not say.
        pass
    return True
