"""Measures how soon the search finds a mutant."""

import time
from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any

from attrs import define

from .builtin.mutants import Mutant
from .builtin.world import builtin_target
from .check import EXAMPLES, halves
from .notation import to_json
from .reports.text import table
from .runner import Violation
from .search import Search


@define
class Catch:
    """`steps` and `seconds`, of CPU time, are counted to the first failure of any invariant."""

    mutant: Mutant
    violation: Violation | None = None
    steps: int | None = None
    seconds: float | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.mutant.name,
            "fault": self.mutant.fault,
            "report": self.mutant.report,
            "caught_by": self.violation and self.violation.invariant,
            "steps": self.steps,
            "seconds": self.seconds and round(self.seconds, 3),
            "trace": [to_json(op) for op in self.violation.trace] if self.violation else [],
        }


def hunt(mutant: Mutant, seed: int, examples: int = EXAMPLES) -> Catch:
    """Search as `check` does, until the invariant that names the mutant's harm is broken."""
    catch, target = Catch(mutant), builtin_target(f"mutant:{mutant.name}", mutant.store)
    started, earlier_steps = time.process_time(), 0
    for half_seed, half in halves(target, seed, examples):
        search = Search(target, half_seed)
        search.wanted = mutant.breaks
        search.explore(half)
        if search.first_failure and catch.steps is None:
            steps, clock = search.first_failure
            catch.steps, catch.seconds = earlier_steps + steps, clock - started
        earlier_steps = search.tally.steps
        for violation in search.violations:
            if catch.violation is None or violation.invariant == mutant.breaks:
                catch.violation = violation
        if search.stopped:
            break
    return catch


def track_record(catches: list[Catch]) -> Iterator[str]:
    rows: list[Sequence[object]] = [("mutant", "caught by", "steps", "ms", "shrunk")]
    lengths = [len(catch.violation.trace) for catch in catches if catch.violation]
    for catch in catches:
        if found := catch.violation:
            figures = catch.steps, round(1000 * (catch.seconds or 0)), len(found.trace)
            rows.append((catch.mutant.name, found.invariant, *figures))
        else:
            rows.append((catch.mutant.name, "SURVIVED", "", "", ""))
    head, *lines = table(rows)
    yield head
    for catch, line in zip(catches, lines, strict=True):
        yield f"\n{line}\n  {catch.mutant.fault}\n  {catch.mutant.report or 'synthetic'}"
    yield f"\n{len(lengths)} of {len(catches)} caught. Steps and ms are to the first failure."
    if lengths:
        yield f"Shrunk histories: median {median(lengths):g} operations, longest {max(lengths)}."
