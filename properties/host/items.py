"""An adapter's own items, from JSON and back to it.

An instance is an object with its class under "$type", and each field that is not at its default.
What else JSON lacks has one of these forms:

    {"$bytes": base64}, {"$set": [...]}, {"$datetime": iso}, {"$path": text}, {"$float": "nan"}
    {"$pairs": [[key, value], ...]}, for a dict with a key that is no string or begins with $
    {"$type": class, "$value": ...}, for a member of an enum, a UUID, a decimal or a URL
"""

import base64
import dataclasses
import inspect
import math
import pkgutil
from collections.abc import Callable, Mapping
from datetime import datetime
from decimal import Decimal
from enum import Enum
from functools import cache
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from uuid import UUID

NO_DEFAULT: Any = object()
MAX_DEPTH = 60  # A value may hold itself.

# By module:name. A forked host inherits these, and so has even a class that cannot be imported.
CLASSES: dict[str, type] = {}


class Field(NamedTuple):
    name: str
    keyword: str  # By which the constructor takes it.
    hint: Any
    default: Any  # NO_DEFAULT if it has none, or a new one each time, such as an id or the time.


def address_of(kind: type) -> str:
    address = f"{kind.__module__}:{kind.__qualname__}"
    CLASSES[address] = kind
    return address


def is_written_as_text(kind: type) -> bool:
    return issubclass(kind, (UUID, PurePath, Decimal)) or hasattr(kind, "unicode_string")


def is_made_of_fields(kind: Any) -> bool:
    if issubclass(kind, Enum) or is_written_as_text(kind):
        return False
    try:
        return bool(fields_of(kind))
    except ValueError:  # It is built in, and has no signature.
        return False


@cache
def fields_of(kind: Any) -> dict[str, Field]:
    """Of a pydantic model, of a dataclass, or else as the class's constructor has them."""
    if hasattr(kind, "model_fields"):
        found = [
            _of_a_model(name, each) for name, each in kind.model_fields.items() if not each.exclude
        ]
    elif dataclasses.is_dataclass(kind):
        found = [_of_a_dataclass(each) for each in dataclasses.fields(kind) if each.init]
    else:
        found = [
            Field(name, name, each.annotation, _unless(each.default, each.empty))
            for name, each in inspect.signature(kind).parameters.items()
            if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        ]
    return {each.name: each for each in found}


def _of_a_model(name: str, info: Any) -> Field:
    keyword = info.validation_alias if isinstance(info.validation_alias, str) else name
    default = NO_DEFAULT if info.is_required() else info.default
    if info.default_factory:
        default = _made_by(info.default_factory)
    return Field(name, keyword, info.annotation, default)


def _of_a_dataclass(field: Any) -> Field:
    default = _unless(field.default, dataclasses.MISSING)
    if field.default_factory is not dataclasses.MISSING:
        default = _made_by(field.default_factory)
    return Field(field.name, field.name, field.type, default)


def _unless(default: Any, absent: Any) -> Any:
    return NO_DEFAULT if default is absent else default


def _made_by(factory: Callable[[], Any]) -> Any:
    try:
        value = factory()
    except TypeError:  # It takes the other fields.
        return NO_DEFAULT
    is_new_each_time = value and isinstance(value, (str, int, float, datetime, UUID))
    return NO_DEFAULT if is_new_each_time else value


def to_json(value: Any, depth: int = 0) -> Any:
    def inner(each: Any) -> Any:
        return to_json(each, depth + 1)

    if depth > MAX_DEPTH:
        return "…"
    if isinstance(value, Enum):
        return {"$type": address_of(type(value)), "$value": inner(value.value)}
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return "".join(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {"$float": str(value)}
    if isinstance(value, (bytes, bytearray)):
        return {"$bytes": base64.b64encode(value).decode()}
    if isinstance(value, datetime):
        return {"$datetime": value.isoformat()}
    if isinstance(value, PurePath):
        return {"$path": str(value)}
    if isinstance(value, (set, frozenset)):
        return {"$set": sorted(map(inner, value), key=repr)}
    if isinstance(value, (list, tuple)) and not hasattr(value, "_fields"):
        return [inner(each) for each in value]
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {"".join(key): inner(each) for key, each in value.items()}
        return {"$pairs": sorted(([inner(k), inner(v)] for k, v in value.items()), key=repr)}
    return _instance_to_json(value, inner)


def _instance_to_json(value: Any, inner: Callable[[Any], Any]) -> dict[str, Any]:
    kind: Any = type(value)
    written = {"$type": address_of(kind)}
    if not (is_made_of_fields(kind) or hasattr(kind, "model_fields")):
        return {**written, "$value": str(value)}
    for name, field in fields_of(kind).items():
        held = getattr(value, name, field.default)
        if held is field.default:
            continue
        if field.default is NO_DEFAULT or repr(inner(held)) != repr(inner(field.default)):
            written[name] = inner(held)
    extra = getattr(value, "model_extra", None) or {}
    return {**written, **{name: inner(each) for name, each in extra.items()}}


def from_json(data: Any) -> Any:
    if isinstance(data, list):
        return [from_json(each) for each in data]
    if not isinstance(data, dict):
        return data
    values = {key: from_json(each) for key, each in data.items()}
    if "$type" in values:
        address = values.pop("$type")
        kind = CLASSES.get(address) or pkgutil.resolve_name(address)
        return kind(values["$value"]) if "$value" in values else construct(kind, values)
    tag = next((key for key in values if key in TAGS), None)
    return TAGS[tag](values[tag]) if tag else values


def construct(kind: Any, values: Mapping[str, Any]) -> Any:
    fields = fields_of(kind)
    return kind(**{fields[k].keyword if k in fields else k: v for k, v in values.items()})


TAGS: dict[str, Callable[[Any], Any]] = {
    "$bytes": base64.b64decode,
    "$datetime": datetime.fromisoformat,
    "$float": float,
    "$pairs": dict,
    "$path": Path,
    "$set": set,
}
