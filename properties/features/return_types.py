"""What an adapter's reads must return, and the form in which the model answers them."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from sessionspec.model.answers import OneOf
from sessionspec.model.state import Message
from sessionspec.model.transcript import Said


class ReturnType(NamedTuple):
    convert: Callable[[Any], object]  # It raises if the value has another shape.
    description: str
    # A converted value, with a function applied to each chat id in it.
    map_ids: Callable[[Callable[[str], str], Any], object] = lambda _, value: value


def of(kind: Any, value: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError
    return value


def items(value: object) -> Any:
    return of(list | tuple, value)


def chat_id(value: object) -> str:
    return str(of(str | int, value))


def with_lists(value: Any) -> Any:
    """A tuple and a list of the same items are one answer."""
    if isinstance(value, OneOf):
        return OneOf(with_lists(value.choices))
    if isinstance(value, list | tuple):
        return [with_lists(item) for item in value]
    if isinstance(value, dict):
        return {key: with_lists(item) for key, item in value.items()}
    return value


def _messages(value: object) -> list[Said]:
    return [
        Said(of(str, message["role"]), of(str, message["text"]), message.get("data"))
        for message in map(dict, items(value))
    ]


def as_dict(message: Message) -> dict[str, object]:
    data = {"data": json.loads(message.data)} if message.data else {}
    return {"role": message.role, "text": message.text, **data}


ANY = ReturnType(with_lists, "a JSON value")
FLAG = ReturnType(lambda value: of(bool, value), "True or False")
IDS = ReturnType(
    lambda ids: [*map(chat_id, items(ids))],
    "a list of ids",
    map_ids=lambda change, ids: [*map(change, ids)],
)
MESSAGES = ReturnType(_messages, 'a list of {"role": str, "text": str}')
