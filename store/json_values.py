"""JSON values: a message's data, and the value of a field."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from .errors import InvalidInput

MAX_DEPTH = 100

T = TypeVar("T")


def encode(what: str, value: object) -> str:
    """Encode a value, provided that it would read back equal."""
    too_deep = f"{what} is nested more than {MAX_DEPTH} levels deep"
    try:
        encoded = _with_room(json.dumps, value, ensure_ascii=False, allow_nan=False)
        decoded = decode(encoded)
    except RecursionError:
        raise InvalidInput(too_deep) from None
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"{what} is not JSON: {error}") from None
    if encoded.count("[") + encoded.count("{") > MAX_DEPTH and _depth(decoded) > MAX_DEPTH:
        raise InvalidInput(too_deep)
    if _with_room(lambda: decoded != value):
        raise InvalidInput(f"{what} is not JSON: it has a tuple, or a key that is not a string")
    return encoded


def decode(encoded: str) -> Any:
    try:
        return json.loads(encoded)
    except RecursionError:
        return _on_a_new_stack(json.loads, encoded)


def same(one: object, other: object) -> bool:
    """Equal, types included. To Python, 0, 0.0 and False are all equal."""
    if one is None or other is None:
        return one is other
    try:
        first, second = (_with_room(json.dumps, value, sort_keys=True) for value in (one, other))
    except (TypeError, ValueError):
        return False
    return first == second


def _depth(value: object) -> int:
    depth, level = 0, [value]
    while nests := [item for item in level if isinstance(item, list | dict)]:
        depth += 1
        level = [x for nest in nests for x in (nest.values() if isinstance(nest, dict) else nest)]
    return depth


def _with_room(function: Callable[..., T], *args: object, **options: object) -> T:
    """Call a recursive function, however deep the caller's stack already is."""
    try:
        return function(*args, **options)
    except RecursionError:
        return _on_a_new_stack(function, *args, **options)


def _on_a_new_stack(function: Callable[..., T], *args: object, **options: object) -> T:
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *args, **options).result()
