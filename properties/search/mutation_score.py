"""Measures how soon the search finds a mutant."""

from typing import Any

from attrs import define

from ..builtin.mutants import Mutant
from ..builtin.target import builtin_target
from ..history.notation import to_json
from ..history.violation import Violation
from .check import EXAMPLES, check
from .findings import Counterexample
from .results import Result
from .search import Options


@define
class Catch:
    """`steps` and `seconds` are counted to the end of the first history that fails at all."""

    mutant: Mutant
    violation: Violation | None = None
    steps: int | None = None
    seconds: float | None = None
    replays: int | None = None  # That it took to shrink that first failure.

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.mutant.name,
            "fault": self.mutant.fault,
            "report": self.mutant.report,
            "caught_by": self.violation and self.violation.invariant,
            "steps": self.steps,
            "seconds": self.seconds and round(self.seconds, 3),
            "replays": self.replays,
            "trace": [to_json(op) for op in self.violation.trace] if self.violation else [],
        }


def catch(mutant: Mutant, seed: int, examples: int | None = None) -> Catch:
    """Search as `check` does, until the invariant that names the mutant's harm is broken."""

    def named(result: Result) -> list[Counterexample]:
        return [each for each in result.new if each.violation.invariant == mutant.breaks]

    target = builtin_target(f"mutant:{mutant.name}", mutant.store)
    options = Options(is_enough=lambda result: bool(named(result)))
    result = check(target, seed, examples or EXAMPLES, options)
    if not (found := named(result) or result.new):
        return Catch(mutant)
    best = min(found, key=lambda each: len(each.violation.trace))
    steps, seconds = result.first_failure or (None, None)
    return Catch(mutant, best.violation, steps, seconds, result.new[0].replays_to_shrink)
