"""The short search, and the long one."""

import secrets
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, cycle

from ..errors import CannotRun
from ..history import seeds
from ..machines.generation import warm_up
from ..machines.opening import opening_pass
from ..machines.sources import FOCUSED, ROUND, SOURCES, feasible
from ..targets.target import Target
from .batch import Batch, run_batch, run_histories
from .results import Result
from .search import Options, Search
from .workers import Job

BATCH = 5  # Examples. Hypothesis begins to mutate, and so to repeat, its examples after ten.
MACHINES = ("everything", "plain", "scenarios", *FOCUSED, "processes")
LONG = 4  # How many times as long as a check's the longer histories of a fuzz run are.


def new_seed() -> int:
    return secrets.randbelow(10**9)


def check(
    target: Target,
    seed: int | None = None,
    examples: int | None = None,
    options: Options = Options(),  # noqa: B008  It is frozen.
    machine: str | None = None,
) -> Result:
    """With a time and no number of examples, it goes on until the time is up."""
    if machine and machine not in MACHINES:
        raise CannotRun(f"no machine is called {machine!r}; there are {', '.join(MACHINES)}")
    search = Search(target, new_seed() if seed is None else seed, options)
    if examples is None and options.seconds is None:
        examples = target.examples
    sources = ROUND if machine in (None, "everything") else (str(machine),)
    return after_the_opening_pass(search, batches(search, sources, examples))


def fuzz(target: Target, seed: int, options: Options) -> Result:
    """Longer histories, real kills and many processes, until the time is up."""
    search = Search(target, seed, options)
    drawn = batches(search, (*ROUND, "processes"), None, LONG)
    result = after_the_opening_pass(search, drawn, first=_earlier_failures(search))
    result.note_if_vacuous()
    return result


def after_the_opening_pass(
    search: Search, jobs: Iterable[Job], first: Iterable[Job] = ()
) -> Result:
    """A run that had no time for all of that pass has not earned a green."""
    histories, turns = opening_pass(search.target), Counter[str]()

    def opening() -> Iterator[Job]:
        warm_up()
        for history in histories:
            seed = f"{search.result.seed} {history.title}"
            batch = Batch(SOURCES[history.source], seed, 1, turns[history.source])
            turns[history.source] += 1
            yield Job(run_batch, (search.terms, batch))

    result = search.run(chain(first, opening(), jobs))
    unplayed = [each.title for each in histories if not result.tally.opening[each.title]]
    if unplayed and not result.new and time.monotonic() > search.deadline:
        untested = [name for name, status in result.invariants.items() if status == "unexercised"]
        result.problems.append(
            "the time ended before the opening pass did, so give it more."
            + (f" Not checked: {', '.join(untested)}." if untested else "")
            + f" Not played: {', '.join(unplayed)}"
        )
    return result


def batches(
    search: Search, sources: Sequence[str], examples: int | None, length: int = 1
) -> Iterator[Job]:
    turns = Counter[str]()
    for number, wanted in enumerate(cycle(sources)):
        size = BATCH if examples is None else min(BATCH, examples - number * BATCH)
        if size <= 0:
            return
        source = feasible(SOURCES[wanted], search.target, number)
        seed = f"{search.result.seed} {number}"
        # Half of a long search is as short as a check, for some bugs need a fresh store.
        batch = Batch(source, seed, size, turns[source.name], length if number % 2 else 1)
        turns[source.name] += size
        yield Job(run_batch, (search.terms, batch))


def _earlier_failures(search: Search) -> Iterator[Job]:
    """A run begins with the histories that earlier runs have saved for this target."""
    target, folder, histories = search.target, search.options.save, []
    for path in seeds.find([folder]) if folder and folder.is_dir() else ():
        with suppress(CannotRun):
            seed = seeds.load(path, target.kinds, target.invariants)
            if seed.target == target.name:
                histories.append((seed.operations, seed.config))
    yield Job(run_histories, (search.terms, "earlier failures", histories))
