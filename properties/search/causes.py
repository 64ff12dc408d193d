"""Whether two violations have one cause. The store is a black box, so this is judged on evidence.

A shrunk history has only what its failure needs. So a violation is put down to another if it needs
all that the other needs, and the other's failure shows along the way.
"""

from collections.abc import Collection, Iterator

from attrs import frozen

from sessionspec.model.faults import Crash, Fault
from sessionspec.model.inputs import is_odd_name
from sessionspec.model.lifecycle import Create, Recreate, Reopen, SetClock
from sessionspec.model.operations import Birth, OnChat, Op, parts
from sessionspec.model.races import Race
from sessionspec.model.state import Message

from ..history.violation import Violation

HAZARDS = ("all-or-nothing", "linearizable")
# Operations that do one job, and that one bug is likely to lie behind.
FAMILIES = {
    **dict.fromkeys(
        ("delete", "reset", "delete_owner", "old_delete", "lose_database", "restore"), "death"
    ),
    **dict.fromkeys(("append", "rewrite"), "messages"),
    **dict.fromkeys(("purge", "backup", "reopen", "upgrade"), "tidying"),
    **dict.fromkeys(("checkpoint", "select"), "files"),
    **dict.fromkeys(
        ("read", "snapshot", "export_chat", "first_page", "old_write", "set_clock"), ""
    ),
}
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
    for known in cause.shown:
        for shown in (theirs, *effect.failures):
            if is_like(known, shown) and _leads_to(known, shown, theirs):
                return True
    return False


def _sets_the_clock_back(violation: Violation) -> bool:
    times = [0, *(op.to for op in violation.trace if isinstance(op, SetClock))]
    return times != sorted(times)


def is_like(known: Violation, other: Violation) -> bool:
    """Whether `other` fails as `known` does, with all that `known` needs."""
    is_hazard = known.invariant in HAZARDS
    if known.stack and other.stack and known.difference == other.difference:
        return known.stack[-1] == other.stack[-1] and (not is_hazard or other.invariant in HAZARDS)
    if is_hazard:
        return other.invariant in HAZARDS and _is_one_weakness(known, other)
    return _symptom(known) == _symptom(other) and needs(known) <= needs(other)


def _symptom(violation: Violation) -> tuple[str, str]:
    subject = violation.subject
    if violation.is_fatal:
        return "", violation.difference
    if violation.invariant == "monotone-ids":
        return "id", ""
    is_vague = subject in ("ranking", "bytes", "id")
    return SUBJECTS.get(subject, subject), "" if is_vague else violation.difference


def _leads_to(known: Violation, shown: Violation, effect: Violation) -> bool:
    """What went wrong earlier need not be why something else goes wrong later."""
    if len(shown.trace) >= len(effect.trace):
        return True
    if known.subject == "id":  # An id that comes back is harmless to an otherwise sound store.
        return effect.subject == "id"
    if not known.has_diverged:  # What was left behind can later be read, but nothing else can.
        return needs(effect) - needs(known) <= WAYS_TO_RESIDUE
    return known.feature in (None, "transcript") or (
        known.feature == "listing" and len(known.trace) > 1
    )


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
    if loses_power[0] or not (struck[0] and struck[1]):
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


def needs(violation: Violation) -> frozenset[str]:
    """What a history has, in words that another history might share."""
    words, dead = set(), set[str]()
    ids = [chat.id for chat in violation.chats]
    if len(set(ids)) < len(ids):
        words.add("reused id")
    for op, alive in zip(violation.trace, violation.alive, strict=False):
        for part in parts(op):
            words.update(_words(part))
            if isinstance(part, OnChat) and part.chat in dead:
                words.add("dead handle")
        dead |= {
            name
            for earlier in violation.alive[: violation.alive.index(alive) + 1]
            for name in earlier
        } - set(alive)
    if violation.subject == "id":
        words.discard("reused id")
    return frozenset(words - {""})


def _words(op: Op) -> Iterator[str]:
    if isinstance(op, Fault | Race):
        yield "hazard"
        if isinstance(op, Crash):
            yield "tidying"
    elif isinstance(op, Reopen) or not isinstance(op, Birth) or op.chats_named():
        yield "" if isinstance(op, Recreate) else FAMILIES.get(op.name, op.name)
    if op.name.startswith("old_") or op.name in ("lose_database", "restore"):
        yield "another writer"
    if isinstance(op, Create | Recreate) and op.owner is not None:
        yield "odd owner" if is_odd_name(op.owner) else ""
        yield "owner"
    if isinstance(op, Create) and is_odd_name(op.id):
        yield "odd id"
    if getattr(op, "filler", 0) or getattr(op, "padding", 0):
        yield "bulk"
    if op.is_bad():
        yield "bad input"
    for message in getattr(op, "messages", ()):
        yield from _words_of_message(message)


def _words_of_message(message: Message) -> Iterator[str]:
    if message.role != "user":
        yield "role"
    if message.data is not None:
        yield "data"
    if (
        not (message.text.isascii() and message.text.replace(" ", "").isalpha())
        or message.text != message.text.strip()
    ):
        yield "odd text"
