"""Sees that no step or fault is blamed for what would have gone wrong without it.

A store that trims every message may first be read after a crash. That read differs from the model,
but `all-or-nothing` is not what is broken: the same history with no crash shows the same. Reading
before the crash would not do instead, since a read can hide a bug.
"""

from collections.abc import Callable, Iterator

from attrs import evolve

from sessionspec.model.lifecycle import Create
from sessionspec.model.operations import OnChat, nth_name
from sessionspec.model.races import Race

from ..history.edits import Trace, handle_in, unwrapped
from ..history.signature import LATE_WRITE, NOTHING
from ..history.violation import Violation


def blame(violation: Violation, play: Callable[[Trace], list[Violation]]) -> Violation:
    """The violation, or else the same wrong answer in a history without what it blames."""
    for control in _controls(violation):
        for other in play(control):
            if _is_the_same_answer(other, violation):
                return blame(other, play)
    return violation


def needs_controls(violation: Violation) -> bool:
    return next(_controls(violation), None) is not None


def _controls(violation: Violation) -> Iterator[Trace]:
    *earlier, last = violation.trace
    if violation.blames_the_step and violation.read and earlier:
        yield tuple(earlier)
    if violation.signature.under == LATE_WRITE:
        yield _without_late_writes(violation)
    elif violation.signature.under != NOTHING:
        yield tuple(part for op in violation.trace for part in unwrapped(op))
        if isinstance(last, Race):
            yield (*earlier, *unwrapped(evolve(last, lanes=last.lanes[::-1])))
    elif violation.blames_the_step and isinstance(last, OnChat) and earlier:
        ids = {chat.name: chat.id for chat in violation.chats}
        living = violation.alive[-2]
        if last.chat not in living:  # A dead handle may act as a living one, bugs and all.
            holders = [name for name in living if ids.get(name) == ids.get(last.chat)]
            new = nth_name(len(ids) + 100)
            births = () if holders else (Create(new),)
            yield (*earlier, *births, evolve(last, chat=holders[0] if holders else new))


def _without_late_writes(violation: Violation) -> Trace:
    steps = zip(violation.trace, ((), *violation.alive), strict=False)
    return tuple(op for op, living in steps if op.is_query or handle_in(op) in (None, *living))


def _is_the_same_answer(other: Violation, violation: Violation) -> bool:
    ours, theirs = violation.signature, other.signature
    if isinstance(violation.trace[-1], Race) and not (violation.read or violation.found):
        # No serial order explains the results. One of those orders has a wrong result of its own.
        is_of_a_racer = len(other.trace) >= len(violation.trace) and not (other.read or other.found)
        return is_of_a_racer and (not violation.stack or ours.difference == theirs.difference)
    if (ours.subject, ours.difference) != (theirs.subject, theirs.difference):
        return False
    # A claim that blames no step, as that one owner sees another's words, is broken as it stands.
    return violation.blames_the_step or ours.invariant == theirs.invariant
