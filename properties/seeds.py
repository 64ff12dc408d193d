"""Regression seeds: a failing history as a small JSON file."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import cattrs
from attrs import frozen

from sessionspec.model import operations as ops

from .errors import CannotRun
from .invariants import INVARIANTS
from .notation import converter, from_json, parts, printable, to_json
from .possible import chats_named, malformed
from .runner import Violation

FORMAT = 1
MAX_BYTES = 10_000_000
MAX_OPERATIONS = 10_000
JOURNALS = ("default", "rollback", "wal")


@frozen
class Seed:
    target: str
    invariant: str
    operations: tuple[ops.Op, ...]
    journal: str = "default"
    subject: str = ""
    question: str = ""
    expected: str = ""
    seen: str = ""


def render(target: str, violation: Violation) -> str:
    head = {
        "format": FORMAT,
        "target": target,
        "journal": violation.journal,
        "invariant": violation.invariant,
        "subject": violation.key[1],
        "question": violation.question,
        "expected": violation.expected,
        "seen": violation.seen,
    }
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}," for key, value in head.items()]
    steps = ",\n".join(f"    {json.dumps(to_json(op))}" for op in violation.trace)
    return "\n".join(["{", *lines, '  "operations": [', steps, "  ]", "}", ""])


def save(target: str, violation: Violation, folder: Path) -> Path:
    """Write the seed, whole or not at all, under a name that comes from its history."""
    history = [target, violation.key, violation.journal, [*map(to_json, violation.trace)]]
    digest = hashlib.sha256(json.dumps(history).encode()).hexdigest()[:8]
    path = folder / f"{violation.invariant}-{digest}.json"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}.draft")  # Two workers may find one history.
        draft.write_text(render(target, violation), encoding="utf-8")
        draft.replace(path)
    return path


def find(paths: Iterable[Path]) -> Iterator[Path]:
    """Each file named, and each .json file under each folder named."""
    for path in paths:
        yield from sorted(path.rglob("*.json")) if path.is_dir() else [path]


def load(path: Path) -> Seed:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError("a seed may take 10 MB, and this file is larger")
        return _parse(json.loads(content, object_pairs_hook=_without_repeats))
    except OSError as error:
        raise CannotRun(f"{path}: {error.strerror}") from None
    except RecursionError:
        raise CannotRun(f"{path}: the JSON is nested too deeply") from None
    except ValueError as error:
        raise CannotRun(printable(f"{path}: {error}")) from None


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields: dict[str, object] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"the key {key!r} is given twice in one object")
        fields[key] = value
    return fields


def _parse(data: object) -> Seed:
    if not isinstance(data, dict) or type(version := data.pop("format", None)) is not int:
        raise ValueError('a seed is a JSON object with a whole number under "format"')
    if version != FORMAT:
        kind = "newer than" if version > FORMAT else "unknown to"
        raise ValueError(f'"format": {version} is {kind} this release, which reads {FORMAT}')
    listed = data.get("operations")
    if not isinstance(listed, list) or not 0 < len(listed) <= MAX_OPERATIONS:
        raise ValueError(f'"operations" must list from 1 to {MAX_OPERATIONS:,} operations')
    born: set[str] = set()
    for number, item in enumerate(listed, 1):
        try:
            _check(from_json(item), born)
        except (ValueError, cattrs.BaseValidationError) as error:
            raise ValueError(f"operation {number}: {_explain(error)}") from None
    try:
        seed = converter.structure(data, Seed)
    except cattrs.BaseValidationError as error:
        raise ValueError(_explain(error)) from None
    if seed.invariant not in INVARIANTS:
        raise ValueError(f'"invariant": none is called {seed.invariant!r}')
    if seed.journal not in JOURNALS:
        raise ValueError(f'"journal" is one of {", ".join(JOURNALS)}, not {seed.journal!r}')
    return seed


def _check(op: ops.Op, born: set[str]) -> None:
    if reason := malformed(op):
        raise ValueError(reason)
    for part in parts(op):
        for name in chats_named(part):
            if name not in born:
                raise ValueError(f"chat {name!r} was never created")
        if isinstance(part, ops.Birth):
            if part.chat in born or not part.chat:
                raise ValueError(f"a new chat needs a name of its own, not {part.chat!r}")
            born.add(part.chat)


def _explain(error: Exception) -> str:
    def describe(cause: BaseException, kind: type | None) -> str:
        is_ours = isinstance(cause, ValueError)
        return str(cause) if is_ours else cattrs.v.format_exception(cause, kind)

    first = cattrs.transform_error(error, path="", format_exception=describe)[0]
    message, _, place = first.rpartition(" @ ")
    return f"{place.lstrip('.')}: {message}" if place else message
