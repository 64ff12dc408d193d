"""Regression seeds: a failing history as a small JSON file."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import attrs
import cattrs
from attrs import evolve, frozen

from sessionspec.model.operations import Birth, Op, parts

from ..errors import CannotRun
from .differences import kind_of_difference
from .notation import Kinds, converter, from_json, to_json
from .signature import Signature, without_generated_names
from .text import printable
from .violation import Violation

FORMAT = 2
MAX_BYTES = 10_000_000
MAX_OPERATIONS = 10_000
MAX_NESTING = 2  # A race's lanes hold operations, and so does a fault. Nothing goes deeper.


@frozen
class Seed:
    target: str
    invariant: str
    operations: tuple[Op, ...]
    config: str | None = None  # None is the target's first.
    signature: dict[str, str] | None = None  # Those of its parts that the seed's owner has kept.
    reason: str = ""
    question: str = ""
    expected: str = ""
    seen: str = ""
    # What a seed of format 1 says of its failure, as parts of a signature.
    recorded: dict[str, str] | None = None

    def is_shown_by(self, found: Violation) -> bool:
        """Whether that is the seed's own failure, by as much as the seed says of it."""
        if self.signature is not None:
            return found.signature.has(self.signature)
        # Format 1 named one invariant for each wrong answer, and not always today's.
        is_same_question = bool(self.recorded) and found.question == self.question
        is_same_claim = found.invariant == self.invariant or is_same_question
        # Of an exception, it kept only the type.
        difference = re.sub(r"^(raises [^\s:]+).*", r"\1", found.signature.difference)
        signature = evolve(found.signature, difference=difference)
        return is_same_claim and signature.has(self.recorded or {})

    @property
    def has_failed(self) -> bool:
        """One that was written by hand may never have."""
        return self.signature is not None or self.recorded is not None or bool(self.seen)


def render(target: str, violation: Violation) -> str:
    head = {
        "format": FORMAT,
        "target": target,
        "config": violation.config,
        "invariant": violation.invariant,
        "signature": violation.signature.parts,
        "question": violation.question,
        "expected": violation.expected,
        "seen": violation.seen,
    }
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}," for key, value in head.items()]
    steps = ",\n".join(f"    {json.dumps(to_json(op))}" for op in violation.trace)
    return "\n".join(["{", *lines, '  "operations": [', steps, "  ]", "}", ""])


def save(target: str, violation: Violation, folder: Path) -> Path:
    """Write the seed, whole or not at all, under a name that comes from its history."""
    operations = [to_json(op) for op in violation.trace]
    history = [target, violation.signature.parts, violation.config, operations]
    checksum = hashlib.sha256(json.dumps(history).encode()).hexdigest()[:8]
    path = folder / f"{violation.invariant}-{checksum}.json"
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


def read(path: Path) -> dict[str, object]:
    """The seed as JSON of today's format. Only its target is checked."""
    with _naming(path):
        data = _read(path)
        if not isinstance(data.get("target"), str):
            raise ValueError('"target" must be the name of a target')
        return data


def target_of(path: Path) -> str:
    return str(read(path)["target"])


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
    if not 1 <= version <= FORMAT:
        kind = "newer than" if version > FORMAT else "unknown to"
        raise ValueError(f'"format": {version} is {kind} this release, which reads up to {FORMAT}')
    if "recorded" in data:
        raise ValueError("extra fields found (recorded)")
    return _from_format_1(data) if version == 1 else data


def _from_format_1(data: dict[str, object]) -> dict[str, object]:
    """It had a `journal` for a config, and told of its failure in words that were for display."""
    journal = data.pop("journal", "default")
    subject, difference = data.pop("subject", ""), data.pop("difference", "")
    data.pop("also", None)
    if journal not in ("default", "rollback", "wal"):
        raise ValueError(f'"journal" is one of default, rollback, wal, not {journal!r}')
    if not (isinstance(subject, str) and isinstance(difference, str)):
        raise ValueError('"subject" and "difference" must be text')
    difference = difference or _of_two_lists(data.get("expected"), data.get("seen"))
    recorded = _recorded(str(data.get("invariant")), subject, difference) if subject else None
    return {"config": None if journal == "default" else journal, **data, "recorded": recorded}


def _of_two_lists(expected: object, seen: object) -> str:
    """The earliest seeds have no `difference`, but show short answers whole, as JSON."""
    with suppress(ValueError):
        answers = json.loads(str(expected)), json.loads(str(seen))
        if all(isinstance(each, list) for each in answers):
            return kind_of_difference(*answers)
    return ""


def _recorded(invariant: str, subject: str, difference: str) -> dict[str, str]:
    """`subject` was such as "read after append", "append raises KeyError" or "table grants"."""
    if invariant in ("all-or-nothing", "linearizable"):  # At another point, it shows another way.
        return {}
    what, _, exception = subject.partition(" after ")[0].partition(" raises ")
    if what.endswith((" hung", " died")):
        return {"difference": what.split()[-1]}
    parts = {"subject": without_generated_names(what)}
    if exception:
        parts["difference"] = f"raises {exception}"
    elif difference in ("missing", "extra", "order", "reordered", "not refused"):
        parts["difference"] = "reordered" if difference == "order" else difference
    return parts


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
    parts_of_one = attrs.fields_dict(Signature)
    if strange := (seed.signature or {}).keys() - parts_of_one.keys():
        raise ValueError(f'"signature" has {", ".join(parts_of_one)}, and no {min(strange)!r}')
    if seed.signature == {}:
        raise ValueError('"signature" must keep a part, or it would stand for every failure')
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
