"""Violations, grouped by their cause: one bug is one finding."""

from collections import Counter
from pathlib import Path

from attrs import define, field

from ..history.violation import Violation
from .causes import Evidence, explains, is_like


@define(eq=False)
class Finding:
    lead: Evidence  # The shortest, or the one that the user's seed has.
    members: list[Evidence] = field(factory=list)  # The others of the same cause.
    path: Path | None = None  # Its regression seed.
    known: bool = False

    @property
    def violation(self) -> Violation:
        return self.lead.violation

    @property
    def consequences(self) -> list[Violation]:
        """Each other way in which the bug shows, by its shortest history."""
        shown = [each.violation for each in self.members]
        shown += [each for each in self.lead.shown if each.invariant != self.violation.invariant]
        shortest: dict[tuple[str, str], Violation] = {
            (self.violation.invariant, self.violation.subject): self.violation
        }
        for violation in sorted(shown, key=lambda each: len(each.trace)):
            shortest.setdefault((violation.invariant, violation.subject), violation)
        return list(shortest.values())[1:]

    @property
    def evidence(self) -> list[Evidence]:
        return [self.lead, *self.members]

    def explains(self, new: Evidence) -> bool:
        """A member's history may show a second bug as well, so only its own failure counts."""
        members = [Evidence(each.violation) for each in self.members]
        return any(explains(old, new) for old in (self.lead, *members))

    def choose_lead(self) -> None:
        if not self.known:
            self.lead, *self.members = sorted(self.evidence, key=_plainness)


class Findings:
    def __init__(self) -> None:
        self.all: list[Finding] = []
        self._seen: Counter[tuple[str, str, str]] = Counter()

    def is_worth_shrinking(self, found: Violation) -> bool:
        """Any long history has what a short one needs, so one that looks explained may not be.
        Those are sampled: the 1st, 2nd, 4th, 8th... of each kind."""
        if not self.looks_explained(found):
            self._seen["unexplained", *found.symptom] += 1
            return self._seen["unexplained", *found.symptom] <= 8 or self._is_sampled(found)
        return not found.is_fatal and self._is_sampled(found)

    def looks_explained(self, found: Violation) -> bool:
        evidence = (each for finding in self.all for each in finding.evidence)
        return any(is_like(known, found) for each in evidence for known in each.shown)

    def _is_sampled(self, found: Violation) -> bool:
        self._seen[found.invariant, *found.symptom] += 1
        return self._seen[found.invariant, *found.symptom].bit_count() == 1

    def add_known(self, evidence: Evidence, path: Path) -> None:
        self.all.append(Finding(evidence, path=path, known=True))

    def add(self, new: Evidence) -> list[Finding]:
        """Gives the findings that it has shown to be mere consequences, which are dropped."""
        causes = [each for each in self.all if each.explains(new)]
        home = next((each for each in causes if each.known), causes[0] if causes else None)
        if home is None:
            self.all.append(home := Finding(new))
        elif all(_outline(new) != _outline(old) for old in home.evidence):
            home.members.append(new)
        home.choose_lead()
        others = [each for each in self.all if each is not home and not each.known]
        absorbed = [each for each in others if home.explains(each.lead)]
        for each in absorbed:
            self.all.remove(each)
            home.members += each.evidence
        home.choose_lead()
        self.all.sort(key=lambda each: (not each.known, len(each.violation.trace)))
        return absorbed


def _outline(evidence: Evidence) -> tuple[object, ...]:
    return evidence.violation.key, *(op.name for op in evidence.violation.trace)


def _plainness(evidence: Evidence) -> tuple[bool, int, int, bool]:
    trace = evidence.violation.trace
    says_least = evidence.violation.invariant == "matches-model"
    return evidence.is_flaky, len(trace), sum(len(op.wrapped()) for op in trace), says_least
