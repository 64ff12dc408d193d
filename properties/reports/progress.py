"""What standard error shows while a search runs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..search.findings import Counterexample
from ..search.results import Result
from ..search.search import Progress
from .text import as_it_is_found


@contextmanager
def progress(examples: int | None, seconds: float | None) -> Iterator[Progress]:
    """A line for each failure as it is found, and on a terminal a bar."""
    shown: set[Counterexample] = set()

    def announce(result: Result) -> None:
        for found in (each for each in result.new if each not in shown):
            shown.add(found)
            print(as_it_is_found(found), file=sys.stderr, flush=True)

    if not sys.stderr.isatty():
        yield announce
        return
    from rich import console, progress  # Only now, for it is slow to import.

    note = progress.TextColumn("{task.description}", markup=False)
    # It is drawn only when told to: a thread of its own could hold a lock across a fork.
    with progress.Progress(
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        note,
        console=console.Console(stderr=True),
        transient=True,
        auto_refresh=False,
    ) as bar:
        task = bar.add_task("", total=examples or seconds)

        def show(result: Result) -> None:
            announce(result)
            done = result.tally.examples if examples else result.seconds
            counts = f"{result.tally.steps:,} operations, {len(shown)} found"
            bar.update(task, completed=done, description=counts, refresh=True)

        yield show
