"""New seeds as Markdown, for the pull request."""

import json
import os
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

import cattrs

from ..history.notation import Kinds, from_json
from ..history.text import call, printable
from ..search.loading import is_ours, load_target
from .artifacts import SavedSeed

MAX_CHARACTERS = 60_000  # GitHub refuses a description of over 65,536.
MAX_STEPS, MAX_WIDTH = 40, 400  # Of one seed, so that it leaves room for the others.


def describe(new: Mapping[Path, SavedSeed]) -> str:
    """All that comes from a seed is in an indented block, where Markdown leaves it alone."""
    lines = ["Each of these seeds fails on replay until its fault is fixed."]
    if run := run_url():
        lines.append(f"The reports, and plain Python tests, are among the artifacts of {run}")
    kinds = load_target("store").kinds
    for number, (path, seed) in enumerate(new.items(), 1):
        block = [f"    {printable(line)}" for line in _told(path, seed, kinds)]
        lines += ["", f"### Seed {number} of {len(new)}", "", *block]
    text = "\n".join(lines) + "\n"
    if len(text) > MAX_CHARACTERS:
        return text[:MAX_CHARACTERS] + "\n\nThe rest does not fit here: see the files.\n"
    return text


def run_url() -> str | None:
    parts = [os.environ.get(f"GITHUB_{each}") for each in ("SERVER_URL", "REPOSITORY", "RUN_ID")]
    return "{}/{}/actions/runs/{}".format(*parts) if all(parts) else None


def _told(path: Path, seed: SavedSeed, kinds: Kinds) -> Iterator[str]:
    yield f"{seed.target}: {seed.invariant} is broken"
    yield ""
    if (left_out := len(seed.operations) - MAX_STEPS) > 0:
        yield f"({left_out:,} earlier operations)"
    yield from (_step(each, kinds)[:MAX_WIDTH] for each in seed.operations[-MAX_STEPS:])
    yield f"{seed.question}: expected {seed.expected}, got {seed.seen}"
    yield ""
    options = [] if is_ours(seed.target) else ["--target", seed.target]
    yield shlex.join(["sessionspec", "replay", str(path), *options])


def _step(operation: object, kinds: Kinds) -> str:
    try:
        return call(from_json(operation, kinds))
    except (ValueError, cattrs.BaseValidationError):  # It is an extension's.
        return json.dumps(operation)
