"""Where two lists of items differ. A field's path has no indices: `content.parts.text`."""

import json
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from sessionspec.model.answers import same


class Difference(NamedTuple):
    path: str  # Empty if it is of whole items.
    place: str  # With the indices, as code would have it.
    expected: Any
    seen: Any


def by_field(expected: list[Any], seen: list[Any]) -> Iterator[Difference]:
    ours, theirs = (
        [json.dumps(item, sort_keys=True) for item in each] for each in (expected, seen)
    )
    if sorted(ours) == sorted(theirs):
        yield Difference("", "", expected, seen)
        return
    matcher = SequenceMatcher(None, ours, theirs, autojunk=False)
    for kind, start, end, their_start, their_end in matcher.get_opcodes():
        lost, gained = expected[start:end], seen[their_start:their_end]
        if len(lost) > len(gained):
            yield Difference("", f"[{start}]", lost[0], None)
        elif len(lost) < len(gained):
            yield Difference("", f"[{their_start}]", None, gained[0])
        elif kind != "equal":
            for index, pair in enumerate(zip(lost, gained, strict=True), start):
                yield from _within("", f"[{index}]", *pair)


def _within(path: str, place: str, expected: Any, seen: Any) -> Iterator[Difference]:
    if same(expected, seen):
        return
    if _has_fields(expected) and _has_fields(seen) and expected.get("$type") == seen.get("$type"):
        for key in {**expected, **seen}:
            inner = _joined(path, key), f"{place}.{key}"
            if (key in expected) != (key in seen) and expected.get(key) is seen.get(key):
                sides = ("null" if key in each else None for each in (expected, seen))
                yield Difference(*inner, *sides)
            yield from _within(*inner, expected.get(key), seen.get(key))
    elif isinstance(expected, list) and isinstance(seen, list) and len(expected) == len(seen):
        for index, pair in enumerate(zip(expected, seen, strict=True)):
            yield from _within(path, f"{place}[{index}]", *pair)
    elif _has_fields(expected) and _has_fields(seen):
        classes = (each.get("$type", "dict") for each in (expected, seen))
        yield Difference(_joined(path, "$type"), f"{place}.$type", *classes)
    else:
        yield Difference(path, place, expected, seen)


def _has_fields(value: object) -> bool:
    """Bytes, sets and the like are objects too, in JSON, and are compared whole."""
    return isinstance(value, dict) and all(k == "$type" or not k.startswith("$") for k in value)


def _joined(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key


def comparable(value: Any, is_ignored: Callable[[str], bool], path: str = "") -> Any:
    """Without the ignored fields. A file's path is its text, as types that take one take both."""
    if isinstance(value, list):
        return [comparable(each, is_ignored, path) for each in value]
    if not _has_fields(value):
        return value.get("$path", value) if isinstance(value, dict) else value
    kept = (key for key in value if key == "$type" or not is_ignored(_joined(path, key)))
    return {key: comparable(value[key], is_ignored, _joined(path, key)) for key in kept}


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each simple value, with its path."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from leaves(each, _joined(path, key))
    elif isinstance(value, list):
        for each in value:
            yield from leaves(each, path)
    else:
        yield path, repr(value)
