"""Whether two violations have one cause. The store is a black box, so this is judged on evidence.

A shrunk history has only what its failure needs. So a violation is put down to another if it needs
all that the other needs, and the other's failure shows along the way.
"""

from collections.abc import Collection

from attrs import frozen

from sessionspec.model.faults import Fault
from sessionspec.model.lifecycle import SetClock
from sessionspec.model.operations import Op
from sessionspec.model.races import Race

from ..history.violation import Violation
from ..run.injection import AFTERWARDS
from .needs import FAMILIES, needs

HAZARDS = ("all-or-nothing", "linearizable")
# Reads that one wrong value shows through.
SUBJECTS = {
    **dict.fromkeys(
        ("usage_from_events", "usage_events", "total_usage", "total_usage_from_events"), "usage"
    ),
    **dict.fromkeys(("listing", "page_chats"), "chats"),
    **dict.fromkeys(("checkpoints", "selection"), "saved files"),
}
WAYS_TO_RESIDUE = {"reused id", "tidying", "death", "dead handle", "search"}


@frozen
class Evidence:
    """A shrunk violation, and all that goes wrong in its history when every step is looked at."""

    violation: Violation
    failures: tuple[Violation, ...] = ()
    inherited: tuple[Violation, ...] = ()  # If it ends in a death, by the id's next holder.
    reproduced: tuple[int, int] | None = None  # In how many replays it recurred, and of how many.

    @property
    def shown(self) -> tuple[Violation, ...]:
        """Itself, what goes wrong with it, and what goes wrong earlier and may lead to it."""
        related = (each for each in self.failures if _leads_to(each, each, self.violation))
        return self.violation, *related, *self.inherited

    def as_saved(self, also: Collection[tuple[str, str]]) -> "Evidence":
        """Without the failures that its history did not have when its seed was saved."""
        symptoms = {self.violation.symptom, *also}
        return Evidence(
            self.violation,
            tuple(each for each in self.failures if each.symptom in symptoms),
            tuple(each for each in self.inherited if each.symptom in symptoms),
        )

    @property
    def is_flaky(self) -> bool:
        return self.reproduced is not None and self.reproduced[0] < self.reproduced[1]


def explains(cause: Evidence, effect: Evidence) -> bool:
    ours, theirs = cause.violation, effect.violation
    if (cause.is_flaky or effect.is_flaky) and ours.difference == theirs.difference and ours.stack:
        return True
    if ours.has_diverged and _sets_the_clock_back(ours) and _sets_the_clock_back(theirs):
        return not (ours.stack or theirs.stack)  # Whatever is ordered by time goes wrong alike.
    if _is_stale_read(ours) and _is_stale_read(theirs) and ours.subject == theirs.subject:
        return True
    for known in cause.shown:
        for shown in (theirs, *effect.failures):
            if is_like(known, shown) and _leads_to(known, shown, theirs):
                return True
    return False


def _sets_the_clock_back(violation: Violation) -> bool:
    times = [0, *(op.to for op in violation.trace if isinstance(op, SetClock))]
    return times != sorted(times)


def _is_stale_read(violation: Violation) -> bool:
    """As with a cache, it takes an earlier read and then a write from elsewhere."""
    *earlier, last = violation.trace
    is_by_another = bool(last.via or last.wrapped()) and not isinstance(last, Fault)
    was_read = any(op.look or op.is_query for op in earlier)
    return is_by_another and was_read and bool(violation.read) and not violation.stack


def is_like(known: Violation, other: Violation) -> bool:
    """Whether `other` fails as `known` does, with all that `known` needs."""
    is_hazard = known.invariant in HAZARDS
    if known.stack and other.stack and known.difference == other.difference:
        return known.stack[-1] == other.stack[-1] and (not is_hazard or other.invariant in HAZARDS)
    if is_hazard:
        return other.invariant in HAZARDS and _is_one_weakness(known, other)
    if _is_lost_by_one_writer(known, other):
        return True
    is_alike = _symptom(known) == _symptom(other) or _is_raised_in_one_place(known, other)
    return is_alike and needs(known) <= needs(other)


def _is_raised_in_one_place(known: Violation, other: Violation) -> bool:
    """By one line, reached by the same calls. The error's words may depend on the input."""
    is_plain = not (known.is_fatal or other.is_fatal or other.invariant in HAZARDS)
    return is_plain and bool(known.stack) and known.stack == other.stack


def _is_lost_by_one_writer(known: Violation, other: Violation) -> bool:
    """If a forked child's write is lost, say, it does not matter what it wrote."""
    ours, theirs = known.trace[-1], other.trace[-1]
    has_a_writer = bool(ours.wrapped()) and not isinstance(ours, Fault | Race)
    is_lost = known.difference == other.difference == "missing"
    return has_a_writer and is_lost and type(ours) is type(theirs)


def _symptom(violation: Violation) -> tuple[str, str]:
    subject = violation.subject
    if violation.is_fatal:
        return "", violation.difference
    if violation.invariant == "monotone-ids":
        return "id", ""
    if subject == "bytes":  # Text in a log has another cause than text in the database.
        return subject, "log" if violation.question.endswith(("-wal", "-journal")) else ""
    is_vague = subject in ("ranking", "id")
    return SUBJECTS.get(subject, subject), "" if is_vague else violation.difference


def _leads_to(known: Violation, shown: Violation, effect: Violation) -> bool:
    """What went wrong earlier need not be why something else goes wrong later."""
    if len(shown.trace) >= len(effect.trace):
        return True
    if known.subject == "id":  # An id that comes back is harmless to an otherwise sound store.
        return effect.subject == "id"
    needs_little_more = needs(effect) - needs(known) <= WAYS_TO_RESIDUE
    if not known.has_diverged:  # What was left behind can later be read, but nothing else can.
        return needs_little_more
    if known.feature in (None, "transcript"):
        return True
    if known.feature == "listing":
        return len(known.trace) > 1
    # A wrong value stays wrong in its feature's other reads. What two chats share, either can harm.
    is_related = known.feature == effect.feature or known.invariant == "no-inheritance"
    return is_related and needs_little_more


def _is_one_weakness(known: Violation, other: Violation) -> bool:
    """The same operation is not atomic, or the same kind of fault loses what was acknowledged."""
    ours, theirs = (_hazards(each) for each in (known, other))
    loses_power = [
        any(getattr(op, "kind", "") == "power-loss" for op in ops) for ops in (ours, theirs)
    ]
    if all(loses_power):
        return True
    struck = [
        {part.name for op in ops for part in op.wrapped()} - {"read"} for ops in (ours, theirs)
    ]
    if loses_power[0]:  # Unless it came in mid-operation, it only shows that a sync is missing.
        is_midway = all(getattr(op, "at", None) != AFTERWARDS for op in ours)
        return is_midway and struck[0] == struck[1] and known.symptom == other.symptom
    if not (struck[0] and struck[1]):
        return False
    if known.stack or other.stack:
        return known.difference == other.difference
    if _main(struck[0]) == _main(struck[1]):
        return True
    has_a_death_too = "death" in _main(struck[1]) - _main(struck[0])
    return struck[0] <= struck[1] and not has_a_death_too


def _hazards(violation: Violation) -> list[Op]:
    return [op for op in violation.trace if isinstance(op, Fault | Race)]


def _main(names: set[str]) -> set[str]:
    """In a race, an append is mostly there to be lost."""
    return {
        FAMILIES.get(name, name) if FAMILIES.get(name) == "death" else name
        for name in names - {"append"}
    } or names
