"""Measures how soon the search finds a mutant."""

from typing import Any

from attrs import define

from ..builtin.mutants import Mutant
from ..builtin.target import builtin_target
from ..history.notation import to_json
from ..history.violation import Violation
from .check import ROUND, batches, default_examples, numbered
from .results import Result
from .search import Options, Search


@define
class Catch:
    """`steps` and `seconds` are counted to the end of the first history that fails at all."""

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


def catch(mutant: Mutant, seed: int, examples: int | None = None) -> Catch:
    """Search as `check` does, until the invariant that names the mutant's harm is broken."""

    def named(result: Result) -> list[Violation]:
        shrunk = (each.violation for finding in result.findings for each in finding.evidence)
        return [each for each in shrunk if each.invariant == mutant.breaks]

    target = builtin_target(f"mutant:{mutant.name}", mutant.store)
    search = Search(target, seed, Options(is_enough=lambda result: bool(named(result))))
    result = search.run(numbered(batches(search, ROUND, examples or default_examples(target))))
    found = named(result) or [finding.violation for finding in result.findings]
    return Catch(mutant, found[0] if found else None, *search.first_failure or (None, None))
