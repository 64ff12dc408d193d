"""What a run found, in the form that every report reads."""

from collections import Counter
from pathlib import Path
from typing import Any

from attrs import define, field

from ..history.notation import to_json
from ..run.tally import Tally
from ..targets.target import Target
from .findings import Counterexample, Finding, gathered
from .verdicts import Verdict, faults_by_kind, verdict_on

LONG_RUN = 100_000  # Operations, after which every situation must have been reached.


@define
class Result:
    target: Target
    seed: int | None
    seconds: float = 0.0
    tally: Tally = field(factory=Tally)
    counterexamples: list[Counterexample] = field(factory=list)  # Most often one for a signature.
    fixed: list[Path] = field(factory=list)  # Seeds marked as known that no longer fail.
    problems: list[str] = field(factory=list)  # Why the run cannot be trusted as complete.
    warnings: list[str] = field(factory=list)  # What the user should know, though it fails nothing.
    coverage: dict[str, tuple[int, int]] = field(factory=dict)  # Branches taken, and in all.
    planned: Counter[str] = field(factory=Counter)  # How many cases each group has.
    has_run_out_of_time: bool = False
    first_failure: tuple[int, float] | None = None  # The operations, and seconds, up to it.
    # Of an exhaustive search: the length up to which it has tried every history, and over what.
    depth: int | None = None
    covered: str = ""

    @property
    def new(self) -> list[Counterexample]:
        return [each for each in self.counterexamples if not each.known]

    @property
    def exit_code(self) -> int:
        return 1 if self.new else 2 if self.problems else 0

    @property
    def findings(self) -> list[Finding]:
        return gathered(self.counterexamples)

    @property
    def new_findings(self) -> list[Finding]:
        return gathered(self.new)

    def breaking(self, invariant: str) -> list[Counterexample]:
        """New ones come first."""
        found = [each for each in self.counterexamples if each.violation.invariant == invariant]
        return sorted(found, key=lambda each: each.known)

    @property
    def judgements(self) -> dict[str, Verdict]:
        return {
            name: verdict_on(invariant, self.target, self.tally, self.counterexamples)
            for name, invariant in self.target.invariants.items()
        }

    @property
    def verdicts(self) -> dict[str, str]:
        return {name: verdict.status for name, verdict in self.judgements.items()}

    @property
    def invariants(self) -> dict[str, str]:
        return {name: verdict.coarse for name, verdict in self.judgements.items()}

    @property
    def unchecked(self) -> dict[str, list[str]]:
        verdicts = self.judgements.items()
        return {name: [*each.unchecked] for name, each in verdicts if each.status == "unchecked"}

    @property
    def faults(self) -> dict[str, str]:
        return faults_by_kind(self.target, self.tally, self.breaking("all-or-nothing"))

    @property
    def untried(self) -> list[str]:
        """What could not be tried on this store, and why."""
        faults = self.unchecked.get("all-or-nothing", [])
        return [*self.target.notes, *(f"all-or-nothing was not checked: {why}" for why in faults)]

    @property
    def waived(self) -> dict[str, dict[str, int]]:
        """For each invariant, what was excused and how often: 0 for what is never tried."""
        waived = {name: dict.fromkeys(whys, 0) for name, whys in self.target.waivers.items()}
        for (invariant, waiver), times in sorted(self.tally.waived.items()):
            waived.setdefault(invariant, {})[waiver] = times
        return waived

    @property
    def situations(self) -> dict[str, int]:
        """How often each situation that the target allows was reached."""
        return {each.name: self.tally.situations[each.name] for each in self.target.situations}

    @property
    def cases(self) -> dict[str, tuple[int, int]]:
        """For each group of the cases by rule, how many were played, and how many there are."""
        played, ruled_out = (+self.tally.cases).keys(), (+self.tally.unplayable).keys()
        done = Counter(group for group, _ in played)
        possible = self.planned - Counter(group for group, _ in ruled_out - played)
        return {group: (done[group], count) for group, count in possible.items()}

    def note_if_vacuous(self) -> None:
        missed = [name for name, count in self.situations.items() if not count]
        if missed and self.tally.steps >= LONG_RUN and not self.counterexamples:
            self.problems.append(f"the run is vacuous, for it never happened that {missed[0]}")

    def to_json(self) -> dict[str, Any]:
        exhaustive = {} if self.depth is None else {"depth": self.depth, "covered": self.covered}
        return {
            "target": self.target.name,
            "seed": self.seed,
            "examples": self.tally.examples,
            "steps": self.tally.steps,
            "seconds": round(self.seconds, 2),
            "speed": self.target.speed,
            **exhaustive,
            "sources": dict(sorted(self.tally.sources.items())),
            "operations": dict(sorted(self.tally.operations.items())),
            "invariants": self.invariants,
            "verdicts": self.verdicts,
            "exercised": {name: self.tally.exercised[name] for name in self.target.invariants},
            "unchecked": self.unchecked,
            "faults": self.faults,
            "opening": sorted(self.tally.opening),
            "cases": {name: {"played": n, "of": of} for name, (n, of) in self.cases.items()},
            "waived": self.waived,
            "situations": self.situations,
            "undecided": self.tally.undecided,
            "kills": self.tally.kills,
            "crowded": self.tally.crowded,
            "violations": [_finding(finding) for finding in self.findings],
            "fixed": [str(path) for path in self.fixed],
            "problems": self.problems,
            "warnings": self.warnings,
            "untried": self.untried,
        }


def _finding(finding: Finding) -> dict[str, Any]:
    related = [_counterexample(each) for each in finding.related]
    return {**_counterexample(finding.lead), "consequences": related}


def _counterexample(counterexample: Counterexample) -> dict[str, Any]:
    violation, recurred = counterexample.violation, counterexample.reproduced
    return {
        "invariant": violation.invariant,
        "subject": violation.subject,
        "signature": violation.signature.parts,
        "message": violation.message,
        "trace": [to_json(op) for op in violation.trace],
        "config": violation.config,
        "known": counterexample.known,
        "reason": counterexample.reason,
        "policies": [hint.to_json() for hint in counterexample.hints],
        "file": counterexample.path and str(counterexample.path),
        "diff": list(violation.diff),
        "stack": list(violation.stack),
        "log": list(violation.log),
        "reproduced": recurred and {"times": recurred[0], "replays": recurred[1]},
    }
