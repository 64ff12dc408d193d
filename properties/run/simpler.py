"""Plainer versions of one operation, the plainest first."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import attrs
from attrs import evolve

from sessionspec.model.faults import Crash, Fault
from sessionspec.model.features.compaction import Rewrite
from sessionspec.model.features.usage import COUNTS, RecordUsage
from sessionspec.model.lifecycle import Create, Delete, Purge, Recreate, Reopen
from sessionspec.model.operations import Birth, OnChat, Op
from sessionspec.model.races import Race
from sessionspec.model.state import Message
from sessionspec.model.text import COMMON_WORD, planted_word
from sessionspec.model.transcript import Append, batch

from ..features.feature import Operation
from .injection import AFTERWARDS

Trace = tuple[Op, ...]


def unwrapped(op: Op) -> Iterator[Trace]:
    """The same operations with no fault or race."""
    if isinstance(op, Fault):
        yield (op.inner,)
        yield op.inner, Reopen()
    if isinstance(op, Race):
        for lanes in (op.lanes, op.lanes[::-1]):
            yield tuple(racer for lane in lanes for racer in lane)


def of_plainer_kinds(op: Op, chats: Sequence[str]) -> Iterator[Op]:
    """Core operations that might have the same effect. `chats` are those born before it."""
    if isinstance(op, Birth) and not isinstance(op, Create):
        yield Create(op.chat, getattr(op, "affiliation", None), look=op.look)
    if isinstance(op, Birth) and not isinstance(op, Create | Recreate):
        yield from (Recreate(op.chat, dead) for dead in chats[-3:])
    if isinstance(op, OnChat) and not isinstance(op, Delete | Append):
        yield Delete(op.chat)
        yield Append(op.chat, op.messages if isinstance(op, Rewrite) else (Message("hello"),))
    if not isinstance(op, Birth | OnChat | Purge | Reopen) and not op.wrapped():
        yield from (Delete(chat) for chat in chats[-3:])
        yield Purge()
    if isinstance(op, RecordUsage) and (op.output or op.cache_read or op.cache_write):
        yield evolve(op, input=10, output=0, cache_read=0, cache_write=0)
    if isinstance(op, Append) and 0 < op.padding < 100:
        yield evolve(op, messages=batch(op)[: len(op.messages)], padding=0)
    if op.wrapped() and not isinstance(op, Fault | Race):
        yield from op.wrapped()


def of_other_kinds(op: Op, offered: Sequence[Operation]) -> Iterator[Op]:
    """The same job, done by a writer other than the store itself, or by a plain append."""
    if isinstance(op, Fault) and isinstance(op.inner, OnChat) and not isinstance(op.inner, Append):
        append = Append(op.inner.chat, (Message("hello"),))
        yield evolve(op, inner=append)
        if isinstance(op, Crash):
            yield evolve(op, inner=append, at=AFTERWARDS)
    for each in offered:
        if isinstance(op, Birth) and issubclass(each.kind, Birth) and not each.needs_a_chat:
            if each.kind is not Create and _has_no_arguments(each.kind):
                yield each.kind(op.chat)
        elif isinstance(op, Append) and "inner" in attrs.fields_dict(each.kind):
            yield each.kind(inner=op)  # type: ignore[call-arg]


def _has_no_arguments(kind: type[Op]) -> bool:
    return all(
        each.default is not attrs.NOTHING for each in attrs.fields(kind) if each.name != "chat"
    )


def with_plainer_fields(op: Op, position: int) -> Iterator[Op]:
    for field in attrs.fields(type(op)):
        value = getattr(op, field.name)
        has_default = field.default is not attrs.NOTHING
        if field.name in ("chat", "source") and not has_default:
            continue
        if (
            isinstance(op, RecordUsage) and field.name == "input"
        ):  # A request of no tokens says little.
            has_default = False
        # Which values an extension's operation can take, only its own strategies know.
        is_ours = type(op).__module__.startswith("sessionspec.model.")
        smaller = _smaller(op, field.name, value, position) if is_ours else ()
        for plainer in [*([field.default] if has_default else []), *smaller]:
            if plainer == value:
                break
            yield evolve(op, **{field.name: plainer})


def _smaller(op: Op, name: str, value: Any, position: int) -> Iterator[object]:
    word = planted_word(str(position))
    match name, value:
        case "inner", _:
            yield from with_plainer_fields(value, position)
        case "lanes", _:
            yield from _lanes(value, position)
        case "messages", _:
            yield from ((Message(text),) for text in ("hello", COMMON_WORD, word))
            if 1 < len(value) <= 8:
                yield tuple(Message(planted_word(f"{position} {n}")) for n in range(len(value)))
            yield from _messages(value)
        case "files", _:
            yield (("notes.txt", word),)
        case "value", str() if hasattr(op, "field"):
            yield from map(json.dumps, ("hello", word))
            yield from _smaller_json(value)
        case "request", _:
            yield from ("r1", "r2", "r3")
        case "extension", _:
            yield "db"
        case "affiliation", _:
            yield "clinic"
        case "owner", str():
            yield from ("alice", "bruno")
        case "kind", "power-loss":
            yield "kill"
        case "turns", _:
            yield from ((turn,) for turn in range(1, 4))
        case "to", _:
            yield from (0, 1, -1, 2, 86_400)
        case "at" | "again", int():
            yield from range(min(value, 4))
        case _, int() if name in COUNTS:
            yield 10
        case _, int() if not isinstance(value, bool) and value > 1:  # Down to the threshold.
            yield from (1, *(value - (value >> n) for n in range(1, value.bit_length())))
        case "id" | "chat" | "source" | "field" | "kind" | "by" | "purpose" | "prefix", _:
            return
        case _, str():
            yield from ("hello", word, *_shorter(value))
        case _, tuple():
            yield from combinations(value, len(value) - 1) if value else ()


def _lanes(lanes: tuple[Trace, ...], position: int) -> Iterator[tuple[Trace, ...]]:
    for n, lane in enumerate(lanes):
        for k, op in enumerate(lane):
            for rest in (
                (),
                *((plain,) for plain in with_plainer_fields(op, position + 100 * (n + k + 1))),
            ):
                yield (*lanes[:n], (*lane[:k], *rest, *lane[k + 1 :]), *lanes[n + 1 :])


def _messages(messages: tuple[Message, ...]) -> Iterator[tuple[Message, ...]]:
    if len(messages) > 8:
        yield from (messages[: len(messages) // 2], messages[len(messages) // 2 :])
    if len(messages) > 1:
        yield from combinations(messages, len(messages) - 1)
    for n, message in enumerate(messages[:8]):
        plainer = [evolve(message, data=None), evolve(message, role="user")]
        texts = ["hello"] if message.text != "hello" and len(messages) == 1 else []
        texts += [*_shorter(message.text), re.sub("[^A-Za-z ]", "x", message.text)]
        plainer += [evolve(message, text=text) for text in texts]
        plainer += [evolve(message, data=data) for data in _smaller_json(message.data or "0")]
        yield from (
            (*messages[:n], each, *messages[n + 1 :]) for each in plainer if each != message
        )


def _shorter(text: str) -> Iterator[str]:
    """By a word, or if it is one odd word, by a character."""
    words = text.split(" ")
    if len(words) > 1:
        yield from (" ".join(words[:n] + words[n + 1 :]) for n in range(min(len(words), 6)))
        yield " ".join(words[: len(words) // 2])
    elif 1 < len(text) < 20 and not (text.isascii() and text.isalpha()):
        yield from (text[:n] + text[n + 1 :] for n in range(len(text)))


def _smaller_json(text: str) -> Iterator[str]:
    value = json.loads(text)
    smaller: list[object] = []
    if isinstance(value, dict):
        smaller = [
            *value.values(),
            *({k: v for k, v in value.items() if k != key} for key in value),
        ]
    elif isinstance(value, list):
        smaller = [*value, *(value[:n] + value[n + 1 :] for n in range(len(value)))]
    elif isinstance(value, str):
        smaller = list(_shorter(value))
    return (json.dumps(each, ensure_ascii=False) for each in smaller if each is not None)
