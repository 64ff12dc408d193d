"""Values and operations as text for people."""

import json
from typing import Any

import attrs

from sessionspec.model.answers import Error, Refusal
from sessionspec.model.features.items import AppendItems
from sessionspec.model.llm import Round
from sessionspec.model.operations import Birth, Op
from sessionspec.model.state import Message
from sessionspec.model.transcript import Said


def show(value: object, width: int = 200) -> str:
    """A value on one line, with nothing in it that a terminal would act on."""
    text = _written(value, width)
    return printable(text if len(text) <= width else text[: width - 1] + "…")


def _written(value: object, width: int) -> str:
    if value is None or isinstance(value, bool | Error):
        return str(value)
    if isinstance(value, Refusal):
        return f"a refusal ({value.reason})"
    if isinstance(value, Said):
        data = "" if value.data is None else f" with data {_json(value.data)}"
        return f"{value.role}: {_json(value.text[:width])}{data}"
    if isinstance(value, list) and any(isinstance(item, Said) for item in value[:1]):
        return f"[{', '.join(_written(item, width) for item in value[:width])}]"
    return _json(value)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(map(_spelled_out, text))


def _spelled_out(character: str) -> str:
    return character if character.isprintable() else ascii(character)[1:-1]


def call(op: Op) -> str:
    """An operation as a line of code, such as `b = fork(a, keep=1)`."""
    fields = sorted(attrs.fields(type(op)), key=lambda field: field.kw_only)
    arguments = [_argument(op, field) for field in fields if not _goes_without_saying(op, field)]
    text = f"{op.name}({', '.join(arguments)})"
    return printable(f"{op.chat} = {text}" if isinstance(op, Birth) else text)


def _goes_without_saying(op: Op, field: "attrs.Attribute[Any]") -> bool:
    value = getattr(op, field.name)
    if field.name == "look" or value == field.default:
        return True
    if isinstance(op, Birth):
        return field.name == "chat"
    return field.name == "source" and value == getattr(op, "chat", None)


def _argument(op: Op, field: "attrs.Attribute[Any]") -> str:
    value = getattr(op, field.name)
    match field.name:
        case "chat" | "source":
            return str(value)
        case "inner":
            return call(value)
        case "lanes":
            return " | ".join("; ".join(map(call, lane)) for lane in value)
        case "messages":
            return ", ".join(map(_message, value)) or "[]"
        case "items" if isinstance(op, AppendItems):
            return ", ".join(show(json.loads(item)) for item in value)
        case "script":
            return ", ".join(map(_round, value))
        case "files":
            return show(dict(value), 80)
        case "value" if hasattr(op, "field"):  # It is JSON already.
            return show(json.loads(value), 60)
    is_named = field.default is not attrs.NOTHING or field.name == "at"
    return f"{field.name}={show(value, 60)}" if is_named else show(value, 60)


def _round(round: Round) -> str:
    arguments = (f"{name}={show(value)}" for name, value in unusual_fields(round).items())
    return f"round({', '.join(arguments)})"


def unusual_fields(round: Round) -> dict[str, object]:
    return attrs.asdict(round, recurse=False, filter=lambda field, value: value != field.default)


def _message(message: Message) -> str:
    role = "" if message.role == "user" else f"{message.role}: "
    return role + show(message.text, 60) + (f" with data {message.data}" if message.data else "")
