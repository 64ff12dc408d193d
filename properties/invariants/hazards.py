"""Faults, races and upgrades."""

from collections.abc import Iterator

from sessionspec.model.answers import Error, Refusal
from sessionspec.model.faults import Fault
from sessionspec.model.lifecycle import Reopen
from sessionspec.model.races import Race

from ..history.text import call, show
from ..observe.step import Failure, Step
from .comparisons import changed_reads
from .invariant import HAZARD, invariant


def _is_cut_short(step: Step) -> bool:
    is_killed = isinstance(step.op, Race) and step.op.kill_after is not None
    return isinstance(step.op, Fault) or is_killed


def _has_struck(step: Step) -> bool:
    return _is_cut_short(step) and step.hazard is not None and step.hazard.has_struck


@invariant("faults", is_tested_by=_has_struck, precedence=HAZARD)
def all_or_nothing(step: Step) -> Iterator[Failure]:
    """After a fault, the state is the one before the operation or the one after, and the store
    goes on working.

    Why: processes are killed, disks fill, power fails, tasks are cancelled and connections break.
    What was acknowledged must be there afterwards, nothing may happen twice, the file must be
    sound, and no lock may be left held.

    Not claimed: which of the two states it is, when the operation was not acknowledged. A prefix
    of a batch may stay, unless the policy says batch="atomic". A power loss is tried only where
    the policy claims it, and nothing is claimed of a disk that lies about a sync.

    Broken by: a = create(); append(a, "x"); snapshot(a); crash(rewrite(a, "y")); a is empty.
    """
    is_the_next_call = isinstance(step.previous, Fault) and not isinstance(step.op, Race)
    was_due_to_work = not isinstance(step.outcome.result, Refusal)
    if is_the_next_call and was_due_to_work and step.has_failed:
        yield step.wrong_result()
    if not (_is_cut_short(step) and step.hazard):
        return
    if not step.has_right_result:
        yield step.wrong_result()
    yield from _without_a_serial_order(step)
    yield from _between_the_allowed_states(step)
    for error in filter(None, step.hazard.next_writes):
        yield Failure("lock", "a write after the error", None, error)
    if step.storage and (damage := step.storage.damage()):
        yield Failure("integrity", "SQLite's integrity checks", [], damage)


def _between_the_allowed_states(step: Step) -> Iterator[Failure]:
    """A step is judged against each allowed state in turn, and fails only if it fits none. What
    is then reported is how it differs from the nearest."""
    return map(step.wrong_answer, step.unexplained)


def _has_overlapped(step: Step) -> bool:
    if not (step.hazard and step.hazard.has_serial_order is not None):
        return False
    spans = [(lane[0].start, lane[-1].end) for lane in step.hazard.calls if lane]
    return len(spans) > 1 and max(start for start, _ in spans) < min(end for _, end in spans)


@invariant("races", is_tested_by=_has_overlapped, precedence=HAZARD)
def linearizable(step: Step) -> Iterator[Failure]:
    """Concurrent results equal those of some serial order that respects real time.

    Why: a window, a command line and a background job share one store. None of them should see
    "database is locked", an id minted twice, or an update lost.

    Not claimed: fairness, or that two batches do not interleave, unless the policy says
    batch="atomic". A check that runs out of time is counted as undecided, never as held.

    Broken by: a = create(); race(append(a, "x") | append(a, "y")); one raises "locked".
    """
    if not isinstance(step.op, Race) or step.op.kill_after is not None:
        return
    if step.has_failed:
        yield step.wrong_result()
    yield from _without_a_serial_order(step)
    yield from _between_the_allowed_states(step)


def _without_a_serial_order(step: Step) -> Iterator[Failure]:
    if not (step.hazard and step.hazard.has_serial_order is False):
        return
    calls = [each for lane in step.hazard.calls for each in lane]
    errors = [each.result for each in calls if isinstance(each.result, Error)]
    told = [
        f"{call(each.op)} gave {each.minted or show(each.result)}"
        for each in calls
        if each.minted or each.result is not None
    ]
    question = f"the race's results ({'; '.join(told)})"
    # An error that is no refusal is the likeliest cause, and brings its stack along.
    seen = min(errors, key=lambda error: error.is_refusal) if errors else "none"
    yield Failure("results", question, "a serial order", seen)


def _is_upgrade(step: Step) -> bool:
    return step.before.older_writer is not None and step.after.older_writer is None


@invariant(
    "upgrade", is_tested_by=lambda step: _is_upgrade(step) and step.before.chats, precedence=HAZARD
)
def upgrade_keeps_everything(step: Step) -> Iterator[Failure]:
    """After an upgrade, every chat that lived reads as it did before.

    Why: it runs once, unattended, on the only copy. The built-in store must also end in a fresh
    file's schema.

    Not claimed: anything that the old build already got wrong. Nor that the built-in store can
    tell a chat's checkpoint in schema 1 from one that the id's last holder made in the same
    second, or judge rows stamped by a clock that ran backwards.

    Broken by: a = create(); append(a, "x"); upgrade() raises "no such column".
    """
    if not (_is_upgrade(step) and isinstance(step.op, Reopen)):
        return
    if step.has_failed:
        yield step.wrong_result()
    yield from map(step.wrong_answer, changed_reads(step))
