"""Crashes, disk errors, cancellation and broken connections."""

from collections.abc import Iterator

from sessionspec.model.answers import Refusal
from sessionspec.model.faults import Fault

from ..observe.step import Failure, Step
from ..observe.storage import Storage
from .comparisons import caused_by_the_step, outside_the_allowed_states
from .invariant import invariant
from .races import without_a_serial_order


def damage(step: Step, storage: Storage) -> list[str]:
    return storage.damage() if step.is_struck else []


@invariant("faults", is_tested_by=lambda step: step.is_struck)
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
    is_the_next_call = isinstance(step.previous, Fault) and not (step.race or step.is_struck)
    was_due_to_work = not isinstance(step.outcome.result, Refusal)
    if is_the_next_call and was_due_to_work and step.has_failed:
        yield from caused_by_the_step([step.wrong_result()])
    if not (step.fault and step.fault.has_struck):
        return
    yield from without_a_serial_order(step)
    yield from outside_the_allowed_states(step)
    for error in filter(None, step.fault.next_writes):
        yield Failure("lock", "a write after the error", None, error)
    if complaints := step.evidence.get("damage"):
        yield Failure("integrity", "SQLite's integrity checks", [], complaints)
