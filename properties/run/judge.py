"""Puts each step to the invariants, and keeps the record of what they find."""

from collections.abc import Iterator, Sequence

from sessionspec.model.answers import Error, Refusal
from sessionspec.model.operations import Op, parts
from sessionspec.model.races import NEVER, Race

from ..history import differences
from ..history.text import show
from ..history.violation import Named, Violation
from ..observe.step import Failure, Step
from ..targets.target import Target
from .tally import Tally

Found = list[tuple[str, Failure]]  # Each with the name of its invariant.

# An adapter that lists no refusals may refuse with any exception, but these are seldom meant.
TYPOS = ("NameError", "UnboundLocalError", "AttributeError", "ImportError", "ModuleNotFoundError")


def failures_of(step: Step, target: Target) -> Found:
    """For each thing that went wrong, the most particular invariant that it breaks."""
    found: dict[str, tuple[str, Failure]] = {}
    for invariant, check in target.checks:
        for failure in check(step):
            found.setdefault(_concern(failure, target), (invariant.name, failure))
    failures = list(found.values())
    # A wrong result or a lost chat makes other reads raise, and those are not what went wrong.
    answered = [each for each in failures if not (each[1].read and isinstance(each[1].seen, Error))]
    is_fatal = any(
        isinstance(failure.seen, Error) and failure.seen.is_fatal for _, failure in failures
    )
    if is_fatal or all(failure.is_harmless for _, failure in answered):
        return [each for each in failures if each not in answered][:1] + answered
    return answered


def _concern(failure: Failure, target: Target) -> str:
    """The reads of one feature tend to go wrong together, and count once."""
    if failure.read is not None:
        return target.readings[failure.read.method].feature
    return failure.subject


class Judge:
    def __init__(
        self, target: Target, journal: str, tally: Tally, warnings: dict[str, str]
    ) -> None:
        self.target, self.journal, self.tally, self.warnings = target, journal, tally, warnings
        self.violations: list[Violation] = []
        self.is_over = False
        # Features with a wrong read. The history goes on without them, to what may lie behind.
        self.muted: set[str] = set()
        self.notes: list[str] = []
        self._alive: list[tuple[str, ...]] = []
        self._counted: set[object] = set()  # What the latest step has been counted for.
        self._late_writes: set[str] = set()  # Ids that a dead handle has written to.

    def give_up(self) -> None:
        self.is_over = True
        self.tally.undecided += 1

    def record(self, step: Step, failures: Found, trace: Sequence[Op]) -> None:
        """The last step of a history comes here twice, the second time with a full look."""
        if len(self.notes) < len(trace):
            self._begin(step)
        self._count(step, {name for name, _ in failures})
        for name, failure in failures:
            violation = self._violation(step, name, failure, tuple(trace))
            if not any(violation.symptom == earlier.symptom for earlier in self.violations):
                self.violations.append(violation)
            if violation.feature not in (None, "transcript") and not violation.is_fatal:
                self.muted.add(str(violation.feature))
            elif not failure.is_harmless:
                self.is_over = True

    def _begin(self, step: Step) -> None:
        self._counted.clear()
        self.notes.append(
            step.after.chats[step.born].id if step.born else "refused" * step.is_refused
        )
        self._alive.append(tuple(step.after.chats))
        self._late_writes -= {step.before.chats[name].id for name in step.died}
        if step.dead_handle and getattr(step.op, "when_late", None) in ("message", "usage"):
            self._late_writes.add(step.before.dead[step.dead_handle].id)
        if waiver := step.outcome.waiver:
            self.tally.waived[
                "stale-handles-refused" if step.dead_handle else "usage-is-conserved", waiver
            ] += 1
        if step.hazard:
            self.tally.kills += any(lane and lane[-1].end == NEVER for lane in step.hazard.calls)
        if step.is_refused and isinstance(error := step.result, Error) and error.kind in TYPOS:
            where = error.stack[-1] if error.stack else "the adapter"
            self.warnings[where] = (
                f"{step.op.name} was taken as refused, but it raised {error}: {where}"
            )

    def _count(self, step: Step, broken: set[str]) -> None:
        for name in set(self._exercised(step)) | broken:
            self.tally.exercised[name] += name not in self._counted
            self._counted.add(name)
        for situation in self.target.situations:
            if situation.name not in self._counted and situation.is_reached(step):
                self.tally.situations[situation.name] += 1
                self._counted.add(situation.name)

    def _exercised(self, step: Step) -> Iterator[str]:
        for invariant, check in self.target.checks:
            if check is invariant.check and invariant.is_tested_by(step):
                yield invariant.name

    def _violation(
        self, step: Step, name: str, failure: Failure, trace: tuple[Op, ...]
    ) -> Violation:
        expected, seen, read = failure.expected, failure.seen, failure.read
        subject, error = failure.subject, seen if isinstance(seen, Error) else None
        if error and subject != "results":
            subject += f" {error.kind}" if error.is_fatal else f" raises {error.kind}"
        everyone = {**step.after.dead, **step.after.chats}
        is_second = read is not None and failure.question == read.text(1)
        is_residue = expected is None and isinstance(seen, str) and not read
        return Violation(
            name,
            subject,
            failure.question,
            *(("nothing", show(seen)) if is_residue else differences.contrast(expected, seen)),
            trace=trace,
            journal=self.journal,
            circumstance=self._circumstance(step, name, failure),
            difference=differences.kind_of_difference(expected, seen),
            diff=tuple(differences.diff(expected, seen)),
            stack=error.stack if error else (),
            is_fatal=bool(error and error.is_fatal),
            feature=self.target.readings[read.method].feature if read else None,
            read=(*read, int(is_second)) if read else None,
            right_answer=expected
            if isinstance(expected, Refusal) or len(repr(expected)) < 10**5
            else ...,
            found=str(seen) if is_residue else "",
            has_diverged=not failure.is_harmless,
            notes=tuple(self.notes),
            alive=tuple(self._alive),
            chats=tuple(Named(chat, each.id, each.owner) for chat, each in everyone.items()),
        )

    def _circumstance(self, step: Step, invariant: str, failure: Failure) -> str:
        if invariant == "no-inheritance":
            is_late = step.born and step.after.chats[step.born].id in self._late_writes
            return "after a late write" if is_late else ""
        if failure.is_harmless or failure.subject == step.op.name or isinstance(step.op, Race):
            return ""
        return f"after {list(parts(step.op))[-1].name}"
