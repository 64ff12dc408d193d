"""The short search, and the long one."""

import secrets
from collections import Counter
from collections.abc import Iterator
from itertools import count, cycle

import hypothesis
from hypothesis import strategies as st

from ..errors import CannotRun
from ..features import strategies
from ..targets.target import Target
from .batch import FOCUSED, PLAIN, Batch, run_batch, scenarios_of
from .results import Result
from .search import Options, Search
from .workers import Job

BATCH = 5  # Examples. Hypothesis begins to mutate, and so to repeat, its examples after ten.
# One round of batches, by their sources. The plain machine has over a third of it.
ROUND = (
    PLAIN, "scenarios", "sweeps", PLAIN, "scenarios", "faults", PLAIN, "races", "scenarios", "bulk",
    PLAIN, "scenarios", PLAIN, "faults", "scenarios", PLAIN, "free races",
    "scenarios", PLAIN, "scenarios",
)  # fmt: skip
MACHINES = ("everything", PLAIN, "scenarios", *FOCUSED, "processes")


def new_seed() -> int:
    return secrets.randbelow(10**9)


def default_examples(target: Target) -> int:
    """More where histories are cheap. The built-in store's are not: it has so many reads."""
    return 400 if target.can("fast") and not target.can("world") else 200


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
        examples = default_examples(target)
    sources = ROUND if machine in (None, "everything") else (str(machine),)
    return search.run(numbered(batches(search, sources, examples)))


def batches(
    search: Search, sources: tuple[str, ...], examples: int | None, length: int = 1
) -> Iterator[Job]:
    warm_up_hypothesis()
    target, turns = search.target, Counter[str]()
    for number, wanted in enumerate(cycle(sources)):
        size = BATCH if examples is None else min(BATCH, examples - number * BATCH)
        if size <= 0:
            return
        source = _feasible(target, wanted, number)
        seed = f"{search.result.seed} {number}"
        # Half of a long search is as short as a check, for some bugs need a fresh store.
        batch = Batch(
            source, seed, size, turns[source], length if number % 2 else 1, search.deadline
        )
        turns[source] += size
        yield Job(None, run_batch, (batch,))


def numbered(jobs: Iterator[Job]) -> Iterator[Job]:
    return (Job(number, job.function, job.arguments) for number, job in zip(count(), jobs))


def _feasible(target: Target, source: str, number: int) -> str:
    """Where the target lacks what a source needs, its batch goes to the general scenarios."""
    if source == "scenarios" and target.old and number % 2:
        return "upgrades"
    return source if source == PLAIN or scenarios_of(target, source) else "scenarios"


def warm_up_hypothesis() -> None:
    """It builds its Unicode tables and scans local modules on first use. Workers inherit those."""

    @hypothesis.settings(
        max_examples=3,
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.seed(0)
    @hypothesis.given(st.tuples(strategies.fragments, strategies.odd_names, st.integers(0, 1000)))
    def draw(_: object) -> None:
        pass

    draw()
