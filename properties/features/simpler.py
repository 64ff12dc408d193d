"""Plainer versions of a value, the plainest first. Features name these for their fields."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import combinations
from typing import Any

from attrs import evolve

from sessionspec.model.state import Message
from sessionspec.model.text import COMMON_WORD, PLANTED

Simplifier = Callable[[Any], Iterable[Any]]

PLAINEST_TEXT = "hello"
FEW = 8  # Of more items than this, halves are tried, and not each one.


def one_of(*plain: object) -> Simplifier:
    return lambda _: plain


def number(value: int | None) -> Iterator[int]:
    """1, and then steps down towards whatever threshold it must pass."""
    if value is not None and value > 1:
        yield 1
        yield from (value - (value >> bits) for bits in range(1, value.bit_length()))


def optional_count(value: int) -> Iterator[int]:
    yield 0
    yield from number(value)


def text(value: str) -> Iterator[str]:
    yield PLAINEST_TEXT
    yield from PLANTED.findall(value)[:1]
    yield from _shorter(value)


def fewer(items: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    if len(items) > FEW:
        yield from (items[: len(items) // 2], items[len(items) // 2 :])
    if len(items) > 1:
        yield from combinations(items, len(items) - 1)


def messages(batch: tuple[Message, ...]) -> Iterator[tuple[Message, ...]]:
    yield (Message(PLAINEST_TEXT),)
    words = [(PLANTED.findall(message.text) or [COMMON_WORD])[0] for message in batch]
    yield from ((Message(word),) for word in words[:1])
    yield tuple(map(Message, words))
    yield from fewer(batch)
    for position, message in enumerate(batch[:FEW]):
        for plainer in _message(message):
            yield (*batch[:position], plainer, *batch[position + 1 :])


def _message(message: Message) -> Iterator[Message]:
    yield evolve(message, data=None)
    yield evolve(message, role="user")
    if message.data is not None or message.role != "user":
        yield evolve(message, text=PLAINEST_TEXT)
    if not re.fullmatch("[a-z]*", message.text):
        yield from (evolve(message, text=shorter) for shorter in _shorter(message.text))
    if message.data is not None:
        yield from (evolve(message, data=data) for data in _smaller_json(message.data))


def json_text(value: str) -> Iterator[str]:
    yield json.dumps(PLAINEST_TEXT)
    yield from map(json.dumps, PLANTED.findall(value)[:1])
    yield from _smaller_json(value)


def of_any_type(value: object) -> Iterator[Any]:
    """For an extension's field that has no simplifier. Only its strategy knows which values it
    may take, so one that is short already, and may be one of a few choices, is left alone."""
    if isinstance(value, str) and len(value) > FEW and not PLANTED.fullmatch(value):
        yield from PLANTED.findall(value)[:1]
        for length in number(len(value)):
            yield from (value[:length], value[-length:])
    elif isinstance(value, Message):
        yield from (message for (message,) in messages((value,)))
    elif isinstance(value, tuple):
        yield from fewer(value)
        for position, item in enumerate(value[:FEW]):
            for plainer in of_any_type(item):
                yield (*value[:position], plainer, *value[position + 1 :])
    elif type(value) is int and value > FEW:
        yield from number(value)


def _shorter(value: str) -> Iterator[str]:
    """By a word, or if it is one odd word, by a character."""
    words = value.split(" ")
    if len(words) > 1:
        yield from (" ".join(rest) for rest in fewer(tuple(words)))
    elif 1 < len(value) < 20 and not (value.isascii() and value.isalpha()):
        yield from (value[:at] + value[at + 1 :] for at in range(len(value)))


def _smaller_json(value: str) -> Iterator[str]:
    whole = json.loads(value)
    smaller: list[object] = []
    if isinstance(whole, dict):
        smaller = [*whole.values(), {}, *map(dict, fewer(tuple(whole.items())))]
    elif isinstance(whole, list):
        smaller = [*whole, [], *map(list, fewer(tuple(whole)))]
    elif isinstance(whole, str):
        smaller = list(_shorter(whole))
    return (json.dumps(each, ensure_ascii=False) for each in smaller if each is not None)
