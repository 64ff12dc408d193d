"""From an adapter's `item_type` to the feature that tries its items."""

import inspect
from typing import Any

from attrs import evolve

from ..errors import CannotRun
from ..features.items import Items, feature_for
from .target import Target

MAX_NAMED = 5


def with_its_items(target: Target, factory: Any) -> Target:
    name, ignored = target.name, getattr(factory, "ignored_fields", ())
    if not hasattr(factory, "item_type") and getattr(factory, "append_items", None):
        raise CannotRun(f"{name}: an adapter with append_items must have `item_type`, on the class")
    if (item_type := _item_type(name, factory)) is None:
        return target
    if not (isinstance(ignored, list | tuple) and all(isinstance(each, str) for each in ignored)):
        raise CannotRun(f"{name}: `ignored_fields` must be a list of str, not {ignored!r}")
    try:
        items = Items(item_type, ignored)
    except Exception as error:
        raise CannotRun(f"{name}: no item can be drawn from its `item_type`: {error!r}") from error
    if not items.examples:
        why = next(iter(items.untried.values()), "it has no field that is not ignored")
        raise CannotRun(f"{name}: `item_type` must be a type or a strategy that gives items: {why}")
    notes = [f"these fields of items are ignored, as declared: {', '.join(ignored)}"] * bool(
        ignored
    )
    if untried := [path or "the item itself" for path in items.untried]:
        more = f", and {len(untried) - MAX_NAMED} more" if len(untried) > MAX_NAMED else ""
        named = ", ".join(untried[:MAX_NAMED]) + more
        notes.append(f"no valid value could be made for these fields of items: {named}")
    features = (*target.features, feature_for(items))
    return evolve(target, features=features, notes=(*target.notes, *notes))


def _item_type(name: str, factory: Any) -> Any:
    """It stands on the class, or is given by a static method, which can import what it needs."""
    declared = getattr(factory, "item_type", None)
    if not isinstance(
        inspect.getattr_static(factory, "item_type", None), staticmethod | classmethod
    ):
        return declared
    try:
        return factory.item_type()
    except Exception as error:
        raise CannotRun(f"{name}: its `item_type` cannot be loaded: {error!r}") from error
