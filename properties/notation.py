"""Operations as JSON, and as text for people."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal, TypeVar, get_args, get_origin

import attrs
import cattrs

from sessionspec.model import operations as ops

AnyOp = TypeVar("AnyOp", bound=ops.Op)

NAMES: dict[type[ops.Op], str] = {
    kind: re.sub("(?<=.)([A-Z])", r"_\1", kind.__name__).lower()
    for kind in vars(ops).values()
    if isinstance(kind, type) and issubclass(kind, ops.Op)
    if kind not in (ops.Op, ops.Birth, ops.OnChat)
}
KINDS = {name: kind for kind, name in NAMES.items()}

converter = cattrs.Converter(omit_if_default=True, forbid_extra_keys=True)


def name_of(op: ops.Op) -> str:
    return NAMES[type(op)]


def parts(op: ops.Op) -> Iterator[ops.Op]:
    """The operation, and any that it wraps."""
    yield op
    if isinstance(op, ops.Crash | ops.IoError | ops.OldWrite):
        yield from parts(op.inner)
    if isinstance(op, ops.Race):
        yield from (part for lane in op.lanes for inner in lane for part in parts(inner))


def with_field(op: AnyOp, name: str, value: Any) -> AnyOp:
    return attrs.evolve(op, **{name: value})


def to_json(op: ops.Op) -> dict[str, Any]:
    fields = converter.unstructure(op, type(op))
    return {
        "op": name_of(op),
        **dict(sorted(fields.items(), key=lambda f: f[0] in ("via", "look"))),
    }


def from_json(data: object, _: object = None) -> ops.Op:
    if not isinstance(data, dict) or not isinstance(data.get("op"), str):
        raise ValueError('an operation is an object with an "op" key')
    fields = dict(data)
    name = fields.pop("op")
    if name not in KINDS:
        raise ValueError(f"unknown operation {name!r}")
    return converter.structure(fields, KINDS[name])


def _exactly(kind: type) -> Callable[[Any, Any], Any]:
    def check(value: object, _: object = None) -> object:
        if type(value) is not kind:
            raise ValueError(f"expected {kind.__name__}, not {type(value).__name__}")
        return value

    return check


def _one_of(value: object, kind: Any) -> object:
    if repr(value) not in map(repr, get_args(kind)):
        raise ValueError(f"expected {' or '.join(map(show, get_args(kind)))}, not {show(value)}")
    return value


def _items(value: Any, kind: Any) -> tuple[Any, ...]:
    """Left to itself, cattrs would take a string's letters, or an object's keys, for a list."""
    first, second = get_args(kind)
    items = _exactly(list)(value, None)
    if second is not Ellipsis and len(items) != 2:
        raise ValueError(f"expected a list of 2, not of {len(items)}")
    return tuple(converter.structure(items, list[first]))  # type: ignore[valid-type]


def _message_from(value: object, _: object) -> ops.Message:
    return _message_fields(_exactly(dict)(value, None), ops.Message)  # type: ignore[no-any-return]


def _has_origin(origin: object, kind: object) -> bool:
    return get_origin(kind) is origin


for _kind in (str, int, bool):
    converter.register_structure_hook(_kind, _exactly(_kind))
_message_fields = converter.get_structure_hook(ops.Message)
converter.register_structure_hook_func(partial(_has_origin, Literal), _one_of)
converter.register_structure_hook_func(partial(_has_origin, tuple), _items)
converter.register_structure_hook(ops.Message, _message_from)
converter.register_structure_hook_func(lambda kind: kind is ops.Op, from_json)
converter.register_unstructure_hook_func(lambda kind: kind is ops.Op, to_json)


def show(value: object, width: int = 200) -> str:
    """A value on one line, with nothing in it that a terminal would act on."""
    if value is None or isinstance(value, bool) or attrs.has(type(value)):
        text = str(value)
    else:
        text = json.dumps(value, ensure_ascii=False, default=str)
    return printable(text if len(text) <= width else text[: width - 1] + "…")


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def call(op: ops.Op) -> str:
    """An operation as a line of code, such as `b = fork(a, keep=1)`."""
    arguments = [
        _argument(field, value)
        for field in sorted(attrs.fields(type(op)), key=lambda field: field.kw_only)
        if (value := getattr(op, field.name)) != field.default
        if field.name != "look" and not (field.name == "chat" and isinstance(op, ops.Birth))
        if not (isinstance(op, ops.Rewrite) and field.name == "source" and value == op.chat)
    ]
    text = f"{name_of(op)}({', '.join(filter(None, arguments))})"
    return printable(f"{op.chat} = {text}" if isinstance(op, ops.Birth) else text)


def _argument(field: "attrs.Attribute[Any]", value: Any) -> str:
    match field.name:
        case "chat" | "source":
            return str(value)
        case "inner":
            return call(value)
        case "lanes":
            return " | ".join("; ".join(map(call, lane)) for lane in value)
        case "messages":
            return ", ".join(map(_message, value)) or "[]"
        case "files":
            return show(dict(value), 80)
    named = field.default is not attrs.NOTHING or field.name == "at"
    return f"{field.name}={show(value, 60)}" if named else show(value, 60)


def _message(message: ops.Message) -> str:
    role = "" if message.role == "user" else f"{message.role}: "
    return role + show(message.text, 60) + (f" with data {message.data}" if message.data else "")
