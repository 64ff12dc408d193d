"""Operations as JSON."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import partial
from typing import Any, Literal, get_args, get_origin

import cattrs

from sessionspec.model.operations import Op
from sessionspec.model.state import Message

from .text import show

Kinds = Mapping[str, type[Op]]  # The operations that a target knows, by name.

converter = cattrs.Converter(omit_if_default=True, forbid_extra_keys=True)
_kinds: ContextVar[Kinds] = ContextVar("kinds")


def to_json(op: Op) -> dict[str, Any]:
    fields = converter.unstructure(op, type(op))
    last = {key: fields.pop(key) for key in ("via", "look") if key in fields}
    return {"op": op.name, **fields, **last}


def from_json(data: object, kinds: Kinds) -> Op:
    _kinds.set(kinds)
    return _operation(data)


def _operation(data: object, _: object = None) -> Op:
    if not isinstance(data, dict) or not isinstance(data.get("op"), str):
        raise ValueError('an operation is an object with an "op" key')
    fields = dict(data)
    name = fields.pop("op")
    if name not in _kinds.get():
        raise ValueError(f"unknown operation {name!r}")
    return converter.structure(fields, _kinds.get()[name])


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
    items, kinds = _exactly(list)(value, None), get_args(kind)
    if kinds[-1] is Ellipsis:
        return tuple(converter.structure(items, list[kinds[0]]))  # type: ignore[valid-type]
    if len(items) != len(kinds):
        raise ValueError(f"expected a list of {len(kinds)}, not of {len(items)}")
    return tuple(map(converter.structure, items, kinds))


def _message(value: object, _: object) -> Message:
    return _message_fields(_exactly(dict)(value, None), Message)  # type: ignore[no-any-return]


def _has_origin(origin: object, kind: object) -> bool:
    return get_origin(kind) is origin


for _kind in (str, int, bool):
    converter.register_structure_hook(_kind, _exactly(_kind))
_message_fields = converter.get_structure_hook(Message)
converter.register_structure_hook_func(partial(_has_origin, Literal), _one_of)
converter.register_structure_hook_func(partial(_has_origin, tuple), _items)
converter.register_structure_hook(Message, _message)
converter.register_structure_hook_func(lambda kind: kind is Op, _operation)
converter.register_unstructure_hook_func(lambda kind: kind is Op, to_json)
