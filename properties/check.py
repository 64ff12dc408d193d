"""The short search."""

import multiprocessing
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from . import scratch
from .branches import Branches, measuring
from .errors import CannotRun
from .loading import load_target
from .machines import MACHINES
from .replay import mark_known, save_once
from .results import Finding, Result, Tally
from .runner import Violation
from .search import Search
from .target import Target

EXAMPLES = 200
SPLIT_FROM = 100  # Examples that repay the start of a second process.
SECOND_SEED = 10**9  # Added to the seed, for the second half.

Half = tuple[Tally, list[Violation], Branches]


def new_seed() -> int:
    return secrets.randbelow(10**9)


def halves(target: Target, seed: int, examples: int) -> list[tuple[int, int]]:
    """The seed and the examples of each part. Two copies of an adapter might not get along."""
    if not target.world or examples < SPLIT_FROM:
        return [(seed, examples)]
    return [(seed, examples - examples // 2), (seed + SECOND_SEED, examples // 2)]


def check(
    target: Target,
    *,
    seed: int | None = None,
    examples: int | None = None,
    save: Path | None = None,
    known: Iterable[Path] = (),
    machine: str | None = None,
    with_coverage: bool = False,
    in_parallel: bool = False,
    show: Callable[[float, str], None] = lambda *_: None,
) -> Result:
    started, result = time.monotonic(), Result(target, seed := new_seed() if seed is None else seed)
    if machine and machine not in MACHINES:
        raise CannotRun(f"no machine is called {machine!r}; there are {', '.join(MACHINES)}")
    with scratch.gentle_signals():
        mark_known(result, known)
        seen = {finding.violation.key for finding in result.findings}
        parts = halves(target, seed, examples or EXAMPLES)
        here, rest = (parts[:1], parts[1:]) if in_parallel else (parts, [])
        jobs = [(target.name, *half, machine, seen, with_coverage) for half in rest]
        with _elsewhere(jobs) as collect:
            done = [_search(target, *half, machine, seen, with_coverage, show) for half in here]
            done += collect()
    branches = Branches()
    for tally, _, taken in done:
        result.tally.add(tally)
        branches.add(taken)
    for violation in sorted((v for _, found, _ in done for v in found), key=lambda v: len(v.trace)):
        if violation.key not in seen:
            seen.add(violation.key)
            result.findings.append(Finding(violation, save and save_once(target, violation, save)))
    if scratch.interrupted.is_set():
        result.problems.append("the search was interrupted")
    result.note_if_vacuous()
    result.coverage, result.seconds = branches.summary(), time.monotonic() - started
    return result


def _search(
    target: Target,
    seed: int,
    examples: int,
    machine: str | None,
    seen: set[tuple[str, str]],
    with_coverage: bool,
    show: Callable[[float, str], None],
) -> Half:
    search = Search(target, seed)
    search.seen |= seen
    search.on_example = lambda: show(
        search.tally.examples / examples, f"{len(search.violations)} found"
    )
    with measuring(target, with_coverage) as branches:
        if machine:
            search.run(MACHINES[machine], examples)
        else:
            search.explore(examples)
    return search.tally, search.violations, branches


@contextmanager
def _elsewhere(jobs: list[tuple[Any, ...]]) -> Iterator[Callable[[], Iterator[Half]]]:
    """Run each job in a process of its own, and give a way to wait for them."""
    context, children = multiprocessing.get_context("spawn"), {}
    for job in jobs:
        ours, theirs = context.Pipe()
        children[ours] = context.Process(target=_child, args=(theirs, *job))
        children[ours].start()
        theirs.close()

    def collect() -> Iterator[Half]:
        for pipe in children:
            with suppress(EOFError, ConnectionError):
                while not pipe.poll(0.1):
                    if scratch.interrupted.is_set():
                        pipe.send("stop")
                yield pipe.recv()
                continue
            if not scratch.interrupted.is_set():
                raise CannotRun("the second process of the search died")

    try:
        yield collect
    finally:
        for pipe, child in children.items():
            pipe.close()  # Which it also takes as the word to stop.
            child.join()


def _child(pipe: Connection, name: str, *orders: Any) -> None:
    def heed_parent(*_: object) -> None:
        if pipe.poll():
            scratch.interrupted.set()

    with scratch.gentle_signals(), suppress(ConnectionError, KeyboardInterrupt):
        pipe.send(_search(load_target(name), *orders, show=heed_parent))  # type: ignore[misc]
