"""What a search reports: counterexamples, which are gathered into findings for display.

Nothing that decides a verdict, the exit code or what is saved looks at how they are gathered.
"""

from collections.abc import Iterable
from pathlib import Path

from attrs import define, field

from ..history.signature import NOTHING
from ..history.violation import Violation
from .hints import Hint


@define(eq=False)
class Counterexample:
    violation: Violation
    reproduced: tuple[int, int] | None = None  # In how many replays it recurred, and of how many.
    replays_to_shrink: int = 0
    path: Path | None = None  # Its regression seed, or the known one that excuses it.
    known: bool = False
    reason: str = ""  # Why it is known, as that seed says.
    hints: tuple[Hint, ...] = ()  # The policies under which this history would pass.

    @property
    def is_flaky(self) -> bool:
        return self.reproduced is not None and self.reproduced[0] < self.reproduced[1]


@define(eq=False)
class Finding:
    """Counterexamples that look like one bug. The first is shown in full."""

    lead: Counterexample
    related: list[Counterexample] = field(factory=list)

    @property
    def violation(self) -> Violation:
        return self.lead.violation

    @property
    def known(self) -> bool:
        return self.lead.known

    @property
    def path(self) -> Path | None:
        return self.lead.path

    @property
    def counterexamples(self) -> list[Counterexample]:
        return [self.lead, *self.related]


def gathered(counterexamples: Iterable[Counterexample]) -> list[Finding]:
    findings: list[Finding] = []
    for each in sorted(counterexamples, key=_plainness):
        if home := next((finding for finding in findings if _belongs(each, finding)), None):
            home.related.append(each)
        else:
            findings.append(Finding(each))
    return findings


def _plainness(counterexample: Counterexample) -> tuple[object, ...]:
    violation = counterexample.violation
    is_of_a_fault = violation.signature.under != NOTHING and violation.blames_the_step
    return (
        not counterexample.known,
        counterexample.is_flaky or counterexample.reproduced is None,
        len(violation.trace),
        not is_of_a_fault,
        violation.invariant == "matches-model",  # It says the least.
    )


def _belongs(counterexample: Counterexample, finding: Finding) -> bool:
    """It has the same history as one that is there, or the same wrong answer."""
    if counterexample.known or finding.known:
        return counterexample.known == finding.known and counterexample.path == finding.path
    ours = counterexample.violation
    return any(
        ours.trace == theirs.trace or _wrong_answer(ours) == _wrong_answer(theirs)
        for theirs in (each.violation for each in finding.counterexamples)
    )


def _wrong_answer(violation: Violation) -> tuple[object, ...]:
    signature = violation.signature
    return signature.subject, signature.difference, signature.under == NOTHING
