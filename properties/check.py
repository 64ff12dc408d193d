"""The short search."""

import secrets
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from . import scratch
from .branches import measuring
from .machines import MACHINES
from .replay import mark_known, save_once
from .results import Finding, Result
from .search import Search
from .target import Target

EXAMPLES = 300


def new_seed() -> int:
    return secrets.randbelow(10**9)


def check(
    target: Target,
    *,
    seed: int | None = None,
    examples: int | None = None,
    save: Path | None = None,
    known: Iterable[Path] = (),
    machine: str | None = None,
    with_coverage: bool = False,
    on_example: Callable[[Search], object] = lambda _: None,
) -> Result:
    started = time.monotonic()
    search = Search(target, new_seed() if seed is None else seed)
    search.on_example = lambda: on_example(search)
    result = Result(target, search.seed, tally=search.tally)
    with scratch.gentle_signals(), measuring(target, with_coverage) as branches:
        mark_known(result, known)
        search.seen |= {finding.violation.key for finding in result.findings}
        if machine:
            search.run(MACHINES[machine], examples or EXAMPLES)
        else:
            search.explore(examples or EXAMPLES)
    for violation in sorted(search.violations, key=lambda found: len(found.trace)):
        result.findings.append(Finding(violation, save and save_once(target, violation, save)))
    if scratch.interrupted.is_set():
        result.problems.append("the search was interrupted")
    result.note_if_vacuous()
    result.coverage, result.seconds = branches.summary(), time.monotonic() - started
    return result
