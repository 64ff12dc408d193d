"""What a run found, in the form that every report reads."""

from collections import Counter
from pathlib import Path
from typing import Any

from attrs import define, field

from .invariants import INVARIANTS
from .moment import Moment
from .notation import name_of, to_json
from .outcomes import NEVER
from .runner import Violation
from .situations import SITUATIONS
from .target import Target

LONG_RUN = 100_000  # Operations, after which every situation must have been reached.


@define
class Tally:
    examples: int = 0
    undecided: int = 0  # Races whose check ran out of time.
    kills: int = 0  # Real processes killed before their work was done.
    crowded: int = 0  # Chats made by many processes at once.
    operations: Counter[str] = field(factory=Counter)
    exercised: Counter[str] = field(factory=Counter)
    situations: Counter[str] = field(factory=Counter)

    @property
    def steps(self) -> int:
        return self.operations.total()

    def count(self, now: Moment, exercised: list[str]) -> None:
        self.operations[name_of(now.op)] += 1
        self.exercised.update(exercised)
        self.undecided += now.is_undecided
        self.kills += any(lane[-1].end == NEVER for lane in now.calls)
        if now.born or now.dead_handle or now.look or now.scan:  # Any situation has one of these.
            self.situations.update(each.name for each in SITUATIONS if each.reached(now))

    def add(self, other: "Tally") -> None:
        self.examples += other.examples
        self.undecided += other.undecided
        self.kills += other.kills
        self.crowded += other.crowded
        self.operations += other.operations
        self.exercised += other.exercised
        self.situations += other.situations


@define
class Finding:
    violation: Violation
    path: Path | None = None  # Its regression seed.
    known: bool = False


@define
class Result:
    target: Target
    seed: int | None
    seconds: float = 0.0
    tally: Tally = field(factory=Tally)
    findings: list[Finding] = field(factory=list)
    fixed: list[Path] = field(factory=list)  # Seeds marked as known that no longer fail.
    problems: list[str] = field(factory=list)  # Why the run cannot be trusted as complete.
    coverage: dict[str, tuple[int, int]] = field(factory=dict)  # Branches taken, and in all.

    @property
    def new_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.known]

    @property
    def exit_code(self) -> int:
        return 1 if self.new_findings else 2 if self.problems else 0

    @property
    def invariants(self) -> dict[str, str]:
        broken = {finding.violation.invariant for finding in self.findings}
        statuses = {}
        for name, invariant in INVARIANTS.items():
            if name in broken:
                statuses[name] = "broken"
            elif not invariant.applies(self.target):
                statuses[name] = "not-applicable"
            else:
                statuses[name] = "held" if self.tally.exercised[name] else "unexercised"
        return statuses

    @property
    def situations(self) -> dict[str, int]:
        """How often each situation that the target allows was reached."""
        allowed = (each.name for each in SITUATIONS if each.applies(self.target))
        return {name: self.tally.situations[name] for name in allowed}

    def note_if_vacuous(self) -> None:
        missed = [name for name, count in self.situations.items() if not count]
        if missed and self.tally.steps >= LONG_RUN:
            self.problems.append(f"the run is vacuous, for it never happened that {missed[0]}")

    def to_json(self) -> dict[str, Any]:
        return {
            "target": self.target.name,
            "seed": self.seed,
            "examples": self.tally.examples,
            "steps": self.tally.steps,
            "seconds": round(self.seconds, 2),
            "operations": dict(sorted(self.tally.operations.items())),
            "invariants": self.invariants,
            "exercised": {name: self.tally.exercised[name] for name in INVARIANTS},
            "situations": self.situations,
            "undecided": self.tally.undecided,
            "kills": self.tally.kills,
            "crowded": self.tally.crowded,
            "violations": [
                {
                    "invariant": finding.violation.invariant,
                    "subject": finding.violation.key[1],
                    "message": finding.violation.message,
                    "trace": [to_json(op) for op in finding.violation.trace],
                    "journal": finding.violation.journal,
                    "known": finding.known,
                    "file": finding.path and str(finding.path),
                }
                for finding in self.findings
            ],
            "fixed": [str(path) for path in self.fixed],
            "problems": self.problems,
        }
