"""Regression seeds: a failing history as a small JSON file."""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cattrs
from attrs import evolve, frozen

from sessionspec.model.operations import Birth, Op, parts

from ..errors import CannotRun
from .notation import Kinds, converter, from_json, to_json
from .text import printable
from .violation import Violation

FORMAT = 1
MAX_BYTES = 10_000_000
MAX_OPERATIONS = 10_000
MAX_NESTING = 2  # A race's lanes hold operations, and so does a fault. Nothing goes deeper.
JOURNALS = ("default", "rollback", "wal")


@frozen
class Seed:
    target: str
    invariant: str
    operations: tuple[Op, ...]
    journal: str = "default"
    subject: str = ""
    question: str = ""
    expected: str = ""
    seen: str = ""
    difference: str = ""
    also: tuple[tuple[str, str], ...] | None = None


def render(target: str, violation: Violation) -> str:
    head: dict[str, object] = {
        "format": FORMAT,
        "target": target,
        "journal": violation.journal,
        "invariant": violation.invariant,
        "subject": violation.full_subject,
        "question": violation.question,
        "expected": violation.expected,
        "seen": violation.seen,
        "difference": violation.difference,
    }
    if violation.also is not None:
        head["also"] = violation.also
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
        try:
            draft.write_text(render(target, violation), encoding="utf-8")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    return path


def find(paths: Iterable[Path]) -> Iterator[Path]:
    """Each file named, and each .json file under each folder named."""
    for path in paths:
        yield from sorted(path.rglob("*.json")) if path.is_dir() else [path]


def load(path: Path, kinds: Kinds, invariants: Collection[str]) -> Seed:
    """`kinds` and `invariants` are those that the target knows: a seed imports nothing."""
    with _naming(path):
        return _parse(_read(path), kinds, invariants)


def target_of(path: Path) -> str:
    with _naming(path):
        if not isinstance(target := _read(path).get("target"), str):
            raise ValueError('"target" must be the name of a target')
        return target


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotRun(f"{path}: {error.strerror}") from None
    except RecursionError:
        raise CannotRun(f"{path}: the JSON is nested too deeply") from None
    except ValueError as error:
        raise CannotRun(printable(f"{path}: {error}")) from None


def _read(path: Path) -> dict[str, object]:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError("a seed may take 10 MB, and this file is larger")
    data = json.loads(content, object_pairs_hook=_without_repeats)
    if not isinstance(data, dict) or type(version := data.pop("format", None)) is not int:
        raise ValueError('a seed is a JSON object with a whole number under "format"')
    if version != FORMAT:
        kind = "newer than" if version > FORMAT else "unknown to"
        raise ValueError(f'"format": {version} is {kind} this release, which reads {FORMAT}')
    return data


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields: dict[str, object] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"the key {key!r} is given twice in one object")
        fields[key] = value
    return fields


def _parse(data: dict[str, object], kinds: Kinds, invariants: Collection[str]) -> Seed:
    listed = data.get("operations")
    if not isinstance(listed, list) or not 0 < len(listed) <= MAX_OPERATIONS:
        raise ValueError(f'"operations" must list from 1 to {MAX_OPERATIONS:,} operations')
    born: set[str] = set()
    operations = []
    for number, item in enumerate(listed, 1):
        try:
            if _nesting(item) > MAX_NESTING:
                raise ValueError("a fault or a race cannot hold another")
            operations.append(from_json(item, kinds))
            _check(operations[-1], born)
        except (ValueError, cattrs.BaseValidationError) as error:
            raise ValueError(f"operation {number}: {_explain(error)}") from None
    try:
        seed = converter.structure(data | {"operations": []}, Seed)
    except cattrs.BaseValidationError as error:
        raise ValueError(_explain(error)) from None
    if seed.invariant not in invariants:
        raise ValueError(f'"invariant": none is called {seed.invariant!r}')
    if seed.journal not in JOURNALS:
        raise ValueError(f'"journal" is one of {", ".join(JOURNALS)}, not {seed.journal!r}')
    return evolve(seed, operations=tuple(operations))


def _nesting(data: object) -> int:
    """How many operations deep the JSON is."""
    if isinstance(data, list):
        return max(map(_nesting, data), default=0)
    if isinstance(data, dict) and "op" in data:
        return 1 + _nesting([data.get("inner"), data.get("lanes")])
    return 0


def _check(op: Op, born: set[str]) -> None:
    if reason := op.why_malformed():
        raise ValueError(reason)
    for part in parts(op):
        for name in part.chats_named():
            if name not in born:
                raise ValueError(f"chat {name!r} was never created")
        if isinstance(part, Birth):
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
