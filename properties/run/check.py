"""Puts a step to the invariants. All here is a pure function of what was recorded."""

from collections.abc import Iterator, Sequence

from attrs import evolve

from sessionspec.model.answers import Error, Refusal
from sessionspec.model.faults import Fault

from ..history import differences
from ..history.signature import LATE_WRITE, NOTHING, Signature, without_generated_names
from ..history.text import show
from ..history.violation import Named, Violation
from ..invariants import Invariant
from ..observe.step import Failure, Step
from ..targets.target import Target

LONGEST_ANSWER = 10**5  # Characters. A longer right answer is not kept for a plain test.


def failures_of(step: Step, target: Target) -> dict[Signature, Failure]:
    """Every invariant that the step breaks, in each way that it does."""
    found = [
        (invariant, failure)
        for invariant, check in target.checks
        for failure in check(step)
        if not _follows_from_another_read(failure, step, target)
    ]
    spoiled = {failure.read for by, failure in found if by.spoils_every_field}
    found = [(by, each) for by, each in found if by.spoils_every_field or each.read not in spoiled]
    claimed = {failure.read or failure.subject for by, failure in found if not by.is_catch_all}
    failures: dict[Signature, Failure] = {}
    for invariant, failure in found:
        if not (invariant.is_catch_all and (failure.read or failure.subject) in claimed):
            for part in [failure] if invariant.spoils_every_field else _parts_of(failure, target):
                failures.setdefault(_signature(invariant, part, step, target), part)
    return failures


def _parts_of(failure: Failure, target: Target) -> Iterator[Failure]:
    """Each field that a read has wrong, so that a known loss of one excuses no other."""
    find = target.readings[failure.read.method].differences if failure.read else None
    if not (find and isinstance(failure.expected, list) and isinstance(failure.seen, list)):
        yield failure
        return
    for path, place, expected, seen in find(failure.expected, failure.seen):
        subject, question = f"{failure.subject} {path}".strip(), failure.question + place
        yield evolve(failure, subject=subject, question=question, expected=expected, seen=seen)


def _follows_from_another_read(failure: Failure, step: Step, target: Target) -> bool:
    """A lost message is lost from `tail` too, and a broken store raises alike at every read."""
    read = failure.read
    if read is None or read not in step.unexplained:
        return False
    seen = step.observation.answers
    source = target.readings[read.method].derived_from
    for other in step.unexplained[: step.unexplained.index(read)]:
        is_of_one_chat = read.chat is None or other.chat in (None, read.chat)
        if other.method == source and is_of_one_chat:
            return True
        if other.method != read.method and _are_raised_alike(seen[other], seen[read]):
            return True
    return False


def _are_raised_alike(one: object, other: object) -> bool:
    if not (isinstance(one, Error) and isinstance(other, Error)):
        return False
    return one == other and one.stack[-1:] == other.stack[-1:]


def _signature(invariant: Invariant, failure: Failure, step: Step, target: Target) -> Signature:
    name, subject = invariant.name, without_generated_names(failure.subject)
    if failure.difference:
        difference = failure.difference
    elif isinstance(failure.seen, Error):
        difference = differences.kind_of_error(failure.seen, target.sources)
        if failure.seen.is_fatal and failure.read:  # Reads are sent together, and end together.
            subject = "a read"
    else:
        difference = differences.kind_of_difference(failure.expected, failure.seen)
    if step.race:
        return Signature(name, subject, difference, "kill" if step.is_struck else "race")
    struck = step.op if step.is_struck else None
    if invariant.is_about_faults and not struck:  # The call after a fault has failed.
        struck = step.previous
    if isinstance(struck, Fault):
        return Signature(name, subject, difference, struck.category, struck.inner.name)
    under = LATE_WRITE if failure.follows_a_late_write else NOTHING
    return Signature(name, subject, difference, under)


def violation_of(
    signature: Signature, failure: Failure, steps: Sequence[Step], target: Target
) -> Violation:
    """A failure of the last of these steps, with all that a report shows of it."""
    step, expected, seen, read = steps[-1], failure.expected, failure.seen, failure.read
    error = seen if isinstance(seen, Error) else None
    is_residue = expected is None and isinstance(seen, str) and not read
    is_by_second = read is not None and failure.question.startswith(read.text(1))
    is_short = isinstance(expected, Refusal) or len(repr(expected)) < LONGEST_ANSWER
    everyone = {**step.after.dead, **step.after.chats}
    return Violation(
        signature,
        failure.question,
        *(("nothing", show(seen)) if is_residue else differences.contrast(expected, seen)),
        trace=tuple(each.op for each in steps),
        config=step.config,
        diff=tuple(differences.diff(expected, seen)),
        stack=error.stack if error else (),
        is_fatal=bool(error and error.is_fatal),
        had_a_real_crash=any(each.fault and each.is_new_process for each in steps),
        blames_the_step=failure.blames_the_step,
        feature=target.readings[read.method].feature if read else None,
        read=(*read, int(is_by_second)) if read else None,
        right_answer=expected if is_short else ...,
        found=str(seen) if is_residue else "",
        notes=tuple(each.note for each in steps),
        alive=tuple(tuple(each.after.chats) for each in steps),
        chats=tuple(Named(name, chat.id, chat.owner) for name, chat in everyone.items()),
    )
