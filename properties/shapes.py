"""What an adapter's reads must return, and the form in which the model answers them."""

from collections.abc import Callable, Mapping
from typing import Any
from uuid import UUID

from sessionspec.model.reads import COUNTS

from .errors import CannotRun
from .notation import show

ID = str | int | UUID


def _of(kind: Any, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError
    return value


def _list(value: object) -> Any:
    return _of(list | tuple, value)


def _id(value: object) -> str:
    return str(_of(ID, value))


def _messages(value: object) -> object:
    return [
        (_of(str, message["role"]), _of(str, message["text"]), message.get("data"))
        for message in map(dict, _list(value))
    ]


def _counts(value: Any) -> dict[str, int]:
    """An adapter may leave out counts that its store does not keep."""
    counts = {name: _of(int, value[name]) for name in COUNTS if name in _of(Mapping, value)}
    return _of(dict, counts or None)  # type: ignore[no-any-return]


def _events(value: object) -> object:
    return [[e["id"], e["model"], e["purpose"], e["copy"], _counts(e)] for e in _list(value)]


def _deleted(value: object) -> object:
    rows = [[_of(str, row["day"]), _of(str, row["model"]), _counts(row)] for row in _list(value)]
    return sorted(rows, key=lambda row: row[:2])


def _handle_id(handle: Any) -> str:
    if isinstance(handle, ID):
        return str(handle)
    return _id(handle["id"] if isinstance(handle, Mapping) else handle.id)


MESSAGES = _messages, 'a list of {"role": str, "text": str}'
USAGE = _counts, 'a dict of counts, such as {"input": 10, "output": 2}'
FLAG = (lambda value: _of(bool, value)), "True or False"

SHAPES: dict[str, tuple[Callable[[Any], object], str]] = {
    "create": (_handle_id, "the new chat's handle: its id, or an object with an `id`"),
    "read": MESSAGES,
    "tail": MESSAGES,
    "chats": (lambda ids: sorted(map(_id, _list(ids))), "a list of ids"),
    "listing": (lambda ids: [*map(_id, _list(ids))], "a list of ids"),
    "audit": (lambda ids: [*map(_id, _list(ids))], "a list of ids"),
    "parent": (lambda value: value if value is None else _id(value), "an id or None"),
    "search": (
        lambda hits: [(_id(hit["id"]), _of(str, hit["text"])) for hit in _list(hits)],
        'a list of {"id": the chat\'s id, "text": str}',
    ),
    "checkpoints": (
        lambda saved: [_of(dict | None, files) for files in _list(saved)],
        "a list of dicts from file name to text",
    ),
    "selection": (lambda value: _of(str | None, value), "a str or None"),
    "is_granted": FLAG,
    "is_private": FLAG,
    "usage": USAGE,
    "usage_from_events": USAGE,
    "total_usage": USAGE,
    "total_usage_from_events": USAGE,
    "usage_events": (_events, "a list of dicts with id, model, purpose, copy and the counts"),
    "deleted_usage": (_deleted, "a list of dicts with day, model and the counts"),
}


def shaped(target: str, method: str, value: object) -> Any:
    convert, description = SHAPES[method]
    try:
        return convert(value)
    except (AttributeError, KeyError, TypeError, ValueError):
        returned = f"{type(value).__name__} {show(value, 80)}"
        raise CannotRun(f"{target}: {method} must return {description}, not {returned}") from None
