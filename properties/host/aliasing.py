"""Changes values in place, as a caller may once a call has returned."""

import dataclasses
from contextlib import suppress
from typing import Any

from . import items

MARK = " (changed by the caller)"


def change(value: Any, seen: set[int]) -> Any:
    """What should stand in its place: for a list, a dict or an item, the same object.

    Each keeps its shape, so that an adapter can still read it: a list repeats its last element.
    """
    if type(value) is str:
        return value + MARK
    if type(value) in (int, float):
        return value + 1
    if id(value) in seen:
        return value
    seen.add(id(value))
    if isinstance(value, list):
        value[:] = [change(each, seen) for each in value]
        value.extend(value[-1:])
    elif isinstance(value, tuple):
        for each in value:
            change(each, seen)
    elif isinstance(value, dict):
        for key, each in list(value.items()):
            value[key] = change(each, seen)
    else:
        for name in _fields(type(value)):
            with suppress(AttributeError, TypeError, ValueError):  # It is frozen, or validates.
                setattr(value, name, change(getattr(value, name), seen))
    return value


def _fields(kind: Any) -> list[str]:
    """Of an item, or of a part of one. Any other object is left alone."""
    is_a_record = dataclasses.is_dataclass(kind) or hasattr(kind, "model_fields")
    is_of_an_item = is_a_record or kind in items.CLASSES.values()
    return list(items.fields_of(kind)) if is_of_an_item and items.is_made_of_fields(kind) else []
