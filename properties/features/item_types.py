"""Makes items from a type: its plainest value, and that with some fields set.

A route leads from the type to one field or variant. Each of its steps is the name of a field, or
the position of a choice in a union, a `Literal` or an enum. Lists and dicts take no step.
"""

import inspect
import sys
import types
import typing
from collections import abc
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin
from uuid import UUID

from attrs import frozen

from ..host import items

Route = tuple[str | int, ...]
MAX_MEMBERS = 8  # Of an enum. Some list every language or error code.
MAX_DEPTH = 24


class CannotMake(Exception):
    """The type does not say enough, or its own validation refuses the value."""


class Member(NamedTuple):
    hint: Any
    is_required: bool


@frozen
class Leaves:
    """Where the simple values come from. Each word is new, so that no two ids are alike."""

    new_word: Callable[[], str]
    suffix: str = ""
    integer: int = 7
    fraction: float = 0.123456789012
    flag: bool = True

    def of(self, kind: Any) -> Any:
        if kind in (Any, object):
            return self._any_json()
        makers: dict[Any, Callable[[], Any]] = {
            str: lambda: self.new_word() + self.suffix,
            bytes: lambda: self.new_word().encode() + b"\x00\xff\xfe",
            bool: lambda: self.flag,
            int: lambda: self.integer,
            float: lambda: self.fraction,
            type(None): lambda: None,
            datetime: lambda: datetime(2026, 3, 1, 12, 30, 15, 250_000, tzinfo=UTC),
            Decimal: lambda: Decimal("1.25"),
            UUID: lambda: UUID(bytes=self.new_word().encode()[:16], version=4),
        }
        if kind in makers:
            return makers[kind]()
        if isinstance(kind, type) and items.is_written_as_text(kind):
            is_a_url = hasattr(kind, "unicode_string")  # One with no host, in case it is fetched.
            return kind(f"data:,{self.new_word()}" if is_a_url else self.new_word())
        raise CannotMake(f"no value is known for {kind}")

    def _any_json(self) -> object:
        return {self.new_word(): [self.of(str), self.integer, self.fraction, False, None]}


def bare(hint: Any) -> Any:
    """Without the wrappers that do not change which values it has."""
    origin = get_origin(hint)
    if origin is Annotated or getattr(origin, "_name", "") in (
        "Required",
        "NotRequired",
        "ReadOnly",
    ):
        return bare(get_args(hint)[0])
    if type(hint).__name__ == "TypeAliasType":
        return Any if hint.__name__ == "JsonValue" else bare(hint.__value__)
    if hasattr(hint, "__supertype__"):
        return bare(hint.__supertype__)
    if isinstance(hint, typing.TypeVar) or hint is inspect.Parameter.empty:
        return Any
    return type(None) if hint is None else hint


def choices(hint: Any) -> list[Any] | None:
    """Each alternative as a type of its own. `None` is left out: a field that is unset has it."""
    origin = get_origin(hint)
    if origin in (Union, types.UnionType):
        return [each for each in get_args(hint) if each is not type(None)]
    if origin is Literal and len(get_args(hint)) > 1:
        return [Literal[each] for each in get_args(hint)]
    if isinstance(hint, type) and issubclass(hint, Enum):
        return [Literal[each] for each in list(hint)[:MAX_MEMBERS]]
    return None


def _collection(hint: Any) -> type | None:
    kind = get_origin(hint) or hint
    if kind in (dict, abc.Mapping, abc.MutableMapping):
        return dict
    if kind in (set, frozenset, abc.Set, abc.MutableSet):
        return set
    is_a_list = kind in (
        list,
        tuple,
        abc.Sequence,
        abc.MutableSequence,
        abc.Iterable,
        abc.Collection,
    )
    return list if is_a_list else None


def _element(hint: Any) -> Any:
    arguments = get_args(hint) or (Any,)
    return arguments[-1] if _collection(hint) is dict else arguments[0]


def _is_a_typed_dict(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, dict) and hasattr(kind, "__total__")


@cache
def members(kind: type) -> dict[str, Member]:
    """The fields of a class, or none if it is not made of fields."""
    if _is_a_typed_dict(kind):
        return {name: _key(kind, name, hint) for name, hint in kind.__annotations__.items()}
    if kind.__module__.partition(".")[0] in sys.stdlib_module_names - {"types"}:
        return {}
    fields = items.fields_of(kind) if items.is_made_of_fields(kind) else {}
    return {
        name: Member(_resolved(each.hint, kind), each.default is items.NO_DEFAULT)
        for name, each in fields.items()
    }


def _key(kind: Any, name: str, written: Any) -> Member:
    """`__required_keys__` is wrong where the annotations are strings."""
    hint = _resolved(written, kind)
    marked = get_args(hint)[0] if get_origin(hint) is Annotated else hint
    mark = getattr(get_origin(marked), "_name", "")
    is_required = mark == "Required" or (mark != "NotRequired" and name in kind.__required_keys__)
    return Member(hint, is_required)


def _resolved(hint: Any, owner: type) -> Any:
    """One at a time, since a name that is imported only for type checkers spoils just its own."""
    for base in owner.__mro__:
        module = getattr(hint, "__forward_module__", None) or base.__module__
        names = {owner.__name__: owner, **vars(sys.modules.get(module, typing))}
        holder = types.SimpleNamespace(__annotations__={"field": hint})
        try:
            return typing.get_type_hints(holder, names, include_extras=True)["field"]
        except (NameError, AttributeError, TypeError):
            continue
    return hint


def _members_of(hint: Any) -> dict[str, Member]:
    kind = get_origin(hint) or hint
    return members(kind) if isinstance(kind, type) else {}


def branches(hint: Any) -> dict[str | int, Any]:
    """The steps that a route can take from this type, and the type that each leads to."""
    hint = bare(hint)
    if (alternatives := choices(hint)) is not None:
        return dict(enumerate(alternatives))
    if _collection(hint):
        return branches(_element(hint))
    return {name: each.hint for name, each in _members_of(hint).items()}


def field_path(route: Route) -> str:
    return ".".join(step for step in route if isinstance(step, str))


def routes(item_type: Any, is_left_out: Callable[[str], bool]) -> Iterator[Route]:
    """To each field and variant, the shallowest first. A class that several fields hold is gone
    through only under the first."""
    seen: set[object] = set()
    queue: list[tuple[Route, Any]] = [((), item_type)]
    for route, hint in queue:
        onward = branches(hint)
        if any(isinstance(step, str) for step in onward):
            identity = repr(onward)
            onward = {} if identity in seen else onward
            seen.add(identity)
        if not onward or len(route) > MAX_DEPTH:
            yield route
            continue
        further = (((*route, step), each) for step, each in onward.items())
        queue += [each for each in further if not is_left_out(field_path(each[0]))]


def make(hint: Any, wanted: Sequence[Route], leaves: Leaves, depth: int = 0) -> Any:
    """A value with what its type requires, and with whatever lies on the wanted routes. Where
    those part at a union, the first decides. Under `Annotated[type, function]`, the function then
    has its say, for rules that the type cannot state."""
    value = _make(hint, wanted, leaves, depth)
    for note in get_args(hint)[1:] if get_origin(hint) is Annotated else ():
        if inspect.isfunction(note):
            value = note(value)
    return value


def _make(hint: Any, wanted: Sequence[Route], leaves: Leaves, depth: int) -> Any:
    hint, wanted = bare(hint), [route for route in wanted if route]
    if depth > 2 * MAX_DEPTH:
        raise CannotMake("it requires a value of its own type")
    if (alternatives := choices(hint)) is not None:
        return _one_of(alternatives, wanted, leaves, depth)
    if get_origin(hint) is Literal:
        return get_args(hint)[0]
    if collection := _collection(hint):
        return _collected(collection, hint, wanted, leaves, depth)
    if _members_of(hint) or hasattr(hint, "model_fields"):
        return _record(get_origin(hint) or hint, wanted, leaves, depth)
    return {} if _is_a_typed_dict(hint) else leaves.of(hint)


def _one_of(alternatives: list[Any], wanted: list[Route], leaves: Leaves, depth: int) -> Any:
    if wanted:
        position = int(wanted[0][0])
        return make(alternatives[position], _past(position, wanted), leaves, depth + 1)
    for each in alternatives:
        try:
            return make(each, [], leaves, depth + 1)
        except CannotMake:
            continue
    raise CannotMake("none of its alternatives can be made")


def _past(step: str | int, wanted: Sequence[Route]) -> list[Route]:
    return [route[1:] for route in wanted if route[0] == step]


def _collected(kind: type, hint: Any, wanted: list[Route], leaves: Leaves, depth: int) -> Any:
    arguments = get_args(hint)
    if get_origin(hint) is tuple and arguments[-1:] != (...,):
        return [
            make(each, wanted * (n == 0), leaves, depth + 1) for n, each in enumerate(arguments)
        ]
    if kind is dict:
        key_type = arguments[0] if arguments and bare(arguments[0]) is not Any else str
        key = leaves.new_word() if key_type is str else make(key_type, [], leaves, depth + 1)
        return {key: make(_element(hint), wanted, leaves, depth + 1)}
    element = str if kind is set and not arguments else _element(hint)
    each_apart = [[route] for route in wanted] or [[]]  # So that two routes give two parts.
    return kind(make(element, one, leaves, depth + 1) for one in each_apart)


def _record(kind: type, wanted: list[Route], leaves: Leaves, depth: int) -> Any:
    fields = members(kind)

    def value_of(name: str) -> Any:
        return make(fields[name].hint, _past(name, wanted), leaves, depth + 1)

    def other_than_default(name: str) -> Any:
        value = value_of(name)
        return not value if value is True and items.fields_of(kind)[name].default is True else value

    names = [name for name, each in fields.items() if each.is_required or _past(name, wanted)]
    if _is_a_typed_dict(kind):
        return {name: value_of(name) for name in names}
    values = {name: other_than_default(name) for name in names}
    try:
        return _constructed(kind, values, leaves)
    except CannotMake as error:
        refusal = error
    # A class may insist on one of its optional fields, as an image does on a URL, or on all.
    optional = [name for name in fields if name not in values]
    for names in [*([name] for name in optional), optional]:
        try:
            return _constructed(kind, values | {name: value_of(name) for name in names}, leaves)
        except CannotMake:
            continue
    raise refusal


def _constructed(kind: type, values: dict[str, Any], leaves: Leaves) -> Any:
    """An id that the class would make up is given to it, so that each run has the same item."""
    try:
        one, other = (items.construct(kind, values) for _ in range(2))
        made_up = [
            name
            for name in members(kind)
            if isinstance(held := getattr(one, name, None), str) and held != getattr(other, name)
        ]
        ids = {name: leaves.new_word() for name in made_up}
        return items.construct(kind, values | ids) if ids else one
    except Exception as error:
        raise CannotMake(f"{kind.__name__} raised {type(error).__name__}: {error}") from error
