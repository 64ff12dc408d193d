"""How what was seen differs from what was expected: for a reader, and as a kind of difference."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from sessionspec.model.answers import Error, Refusal, same
from sessionspec.model.transcript import Said

from .text import show

WIDTH = 160  # Characters of a value that fit on a line.
CONTEXT = 2  # Items shown on either side of a difference.
SHOWN = 4  # Items shown of the difference itself.
FRAME = re.compile(r'File "(?P<file>.*)", line \d+, in (?P<function>.*)')


def contrast(expected: Any, seen: Any) -> tuple[str, str]:
    """Both on one line each. What is long is shown from the first place in which they differ."""
    is_long = max(len(show(expected)), len(show(seen))) > WIDTH
    if is_long and isinstance(expected, list | tuple | str) and isinstance(seen, type(expected)):
        alike = _alike_at_start(expected, seen)
        if show(expected[alike:]) == show(seen[alike:]):  # They differ deep within one item.
            return contrast(expected[alike], seen[alike])
        if len(show(expected[:alike])) > WIDTH // 2:
            unit = "characters" if isinstance(expected, str) else "items"
            ours, theirs = _rest(expected, alike), _rest(seen, alike)
            return f"{alike:,} {unit}, then {ours}", f"those, then {theirs}"
        if len(expected) != len(seen):
            return _with_length(expected), _with_length(seen)
    if isinstance(expected, Refusal) and seen is None:
        return show(expected), "success"
    if isinstance(seen, Error) and expected is None:
        return "success", show(seen)
    return show(expected), show(seen)


def _rest(value: Sequence[object], start: int) -> str:
    return show(value[start:]) if value[start:] else "no more"


def _with_length(value: Sequence[object]) -> str:
    return f"{show(value, 120)} (length {len(value):,})"


def diff(expected: object, seen: object) -> list[str]:
    """Two lists, an item to a line, around the place where they part. - is expected, + seen."""
    if not (isinstance(expected, list) and isinstance(seen, list)):
        return []
    if max(len(expected), len(seen)) < 2:
        return []
    start = _alike_at_start(expected, seen)
    end = _alike_at_start(expected[start:][::-1], seen[start:][::-1])
    missing, extra = expected[start : len(expected) - end], seen[start : len(seen) - end]
    lines = [f"  … {start - CONTEXT:,} more, alike"] if start > CONTEXT else []
    lines += [f"  {show(item, WIDTH)}" for item in expected[max(start - CONTEXT, 0) : start]]
    if len(missing) == len(extra) == 1:
        ours, theirs = contrast(missing[0], extra[0])
        lines += [f"- {ours}", f"+ {theirs}"]
    else:
        lines += [*_marked("-", missing), *_marked("+", extra)]
    lines += [f"  {show(item, WIDTH)}" for item in expected[len(expected) - end :][:CONTEXT]]
    return lines + ([f"  … {end - CONTEXT:,} more, alike"] if end > CONTEXT else [])


def _marked(sign: str, items: list[object]) -> list[str]:
    lines = [f"{sign} {show(item, WIDTH)}" for item in items[:SHOWN]]
    return lines + ([f"{sign} … {len(items) - SHOWN:,} more"] if len(items) > SHOWN else [])


def _alike_at_start(left: Sequence[object], right: Sequence[object]) -> int:
    return sum(takewhile(bool, map(same, left, right)))


def kind_of_error(error: Error, sources: Sequence[str] = ()) -> str:
    """Its type, and the store's innermost function. `sources` are the store's modules."""
    if error.is_fatal:
        return error.kind
    frames = [match for frame in error.stack if (match := FRAME.fullmatch(frame))]
    paths = [f"/{module.replace('.', '/')}" for module in sources]
    in_sources = [each for each in frames if any(path in each["file"] for path in paths)]
    not_pythons = [each for each in frames if not is_standard_library(each["file"])]
    if own := in_sources or not_pythons:
        return f"raises {error.kind} in {own[-1]['function']}"
    # Another program has no frames to show, and so its words must tell its errors apart.
    return f"raises {error.kind}: {_without_values(error.message)}"


def is_standard_library(file: str) -> bool:
    return file.startswith("<") or bool(re.search(r"/lib/python3[.\d]*/(?!\w+-packages/)", file))


def kind_of_difference(expected: Any, seen: Any) -> str:
    """A few words that say how two answers differ, whatever their values."""
    if isinstance(expected, Refusal):
        return "not refused"
    if expected is None or seen is None:
        return "extra" if expected is None else "missing"
    if type(expected) is not type(seen):
        return "changed type"
    if isinstance(expected, list):
        return _of_lists(expected, seen)
    if isinstance(expected, tuple):
        if not (expected and seen):
            return "changed"
        place = min(_alike_at_start(expected, seen), len(expected) - 1, len(seen) - 1)
        part = Said._fields[place] if isinstance(expected, Said) else f"part {place + 1}"
        return f"{part} {kind_of_difference(expected[place], seen[place])}"
    if isinstance(expected, dict):
        if expected.keys() != seen.keys():
            return "extra" if seen.keys() - expected.keys() else "missing"
        key = next((key for key in expected if not same(expected[key], seen[key])), None)
        return kind_of_difference(expected.get(key), seen.get(key))
    if isinstance(expected, str):
        return _of_texts(expected, seen)
    if isinstance(expected, int | float):
        return "extra" if seen > expected else "missing"
    return "changed"


def _of_lists(expected: list[Any], seen: list[Any]) -> str:
    ours, theirs = Counter(map(repr, expected)), Counter(map(repr, seen))
    if ours == theirs:
        return "reordered"
    if ours <= theirs or theirs <= ours:
        return "extra" if ours <= theirs else "missing"
    if len(expected) != len(seen):
        return "changed"
    place = _alike_at_start(expected, seen)
    item, other = expected[place], seen[place]
    if isinstance(item, list) and isinstance(other, list):  # Such a row's parts are told apart.
        return kind_of_difference(tuple(item), tuple(other))
    return kind_of_difference(item, other)


def _of_texts(expected: str, seen: str) -> str:
    """By the first character that did not come back."""
    lost = expected[_alike_at_start(expected, seen) :][:1]
    if expected.split() == seen.split():
        return "changed in white space"
    if expected.casefold() == seen.casefold():
        return "changed in case"
    if lost and not lost.isascii():
        return "changed beyond ASCII"
    return "changed at a control character" if lost and not lost.isprintable() else "changed"


def _without_values(message: str) -> str:
    """An error's first line, less whatever it quotes or counts."""
    line = message.partition("\n")[0]
    return re.sub(r"""(?<!\w)(["']).*\1|\S*[\d/]\S*|[a-z]{24}""", "_", line)[:60]
