"""Crashes, disk errors, failed statements, cancellation and broken connections."""

from collections.abc import Iterator, Sequence
from functools import partial

from sessionspec.model.answers import Refusal
from sessionspec.model.faults import Crash, FailedStatement, Fault
from sessionspec.model.features.turns import RECORDS, Send
from sessionspec.model.lifecycle import Delete
from sessionspec.model.operations import adds_messages

from ..observe.step import Failure, Step
from ..observe.storage import Storage
from .comparisons import caused_by_the_step, outside_the_allowed_states
from .invariant import Control, invariant
from .races import without_a_serial_order


def damage(step: Step, storage: Storage) -> list[str]:
    return storage.damage() if step.is_struck else []


def _stopped_a_write(kind: str, step: Step) -> bool:
    """The store reported the fault, or came back from it without all of the write."""
    if not (isinstance(step.op, Fault) and step.op.category == kind and step.fault):
        return False
    is_a_write = adds_messages(type(step.act))
    is_seen = bool(step.observation) or isinstance(step.act, Send)  # The next turn reads it.
    if not (is_a_write and step.is_struck and is_seen and not step.dead_handle):
        return False
    if isinstance(step.op, Crash) and isinstance(step.act, Send):
        return step.is_new_process and not RECORDS.of(step.after)[step.act.text].has_returned
    if isinstance(step.op, Crash):
        could_have_changed = any(each.state.chats != step.before.chats for each in step.allowed)
        return step.is_new_process and could_have_changed and step.after.chats == step.before.chats
    return step.fault.gave_up_with is not None or kind == "lock"  # A store may wait for a lock.


def _failed_a_statement(step: Step) -> bool:
    """A delete counts too, for a store may keep its messages outside its `database`."""
    is_a_delete = isinstance(step.op, FailedStatement) and isinstance(step.act, Delete)
    if is_a_delete and step.fault and not step.dead_handle:
        return step.fault.gave_up_with is not None
    return _stopped_a_write("failed statement", step)


def _control(kind: str, otherwise: str, needs: Sequence[str], *matters_with: str) -> Control:
    return Control(partial(_stopped_a_write, kind), otherwise, tuple(needs), kind, matters_with)


PERSISTENT = "files", "close", "server"
NOT_IN_FILES = "none changed a write: have the store write to files in its folder, within the call"
EACH_KIND_STRIKES = [
    _control("crash", NOT_IN_FILES, ["crash", "travel", "disk-errors"], *PERSISTENT),
    _control("power loss", NOT_IN_FILES, ["disk-errors", "travel"], "power-loss"),
    _control("disk error", NOT_IN_FILES, ["disk-errors"], *PERSISTENT),
    _control("lock", "its `database` could not be locked during a write", [], "database"),
    Control(
        _failed_a_statement,
        "no write or delete changed a row of its `database` within the call",
        kind="failed statement",
        matters_with=("failed-statements",),
    ),
    _control("cancel", "no write ever waited, and so none could be cancelled", [], "cancel"),
    _control(
        "broken connection",
        "no write used a connection that the suite could break",
        ["disconnect"],
        "server",
    ),
]


def _writes_out_of_reach(step: Step) -> list[str]:
    return [step.fault.unseen] if step.fault and step.fault.unseen else []


@invariant(
    "faults",
    is_tested_by=lambda step: step.is_struck,
    controls=EACH_KIND_STRIKES,
    blind_spots=_writes_out_of_reach,
    is_about_faults=True,
)
def all_or_nothing(step: Step) -> Iterator[Failure]:
    """After a fault, the state is the one before the operation or the one after, and the store
    goes on working.

    Why: processes are killed, disks fill, power fails, statements fail, tasks are cancelled and
    connections break. What was acknowledged must be there afterwards, nothing may happen twice, the
    file must be sound, and no lock may be left held.

    Control: a fault of each kind that could befall this store stopped a write. After a crash, a
    new process did the reading.

    Not claimed: which of the two states it is, when the operation was not acknowledged. A prefix
    of a batch may stay, unless the policy says batch="atomic". A power loss is tried only where
    the policy claims it, and nothing is claimed of a disk that lies about a sync.

    Broken by: a = create(); append(a, "x"); snapshot(a); crash(rewrite(a, "y")); a is empty.
    """
    is_the_next_call = isinstance(step.previous, Fault) and not (step.race or step.is_struck)
    was_due_to_work = not isinstance(step.outcome.result, Refusal)
    if is_the_next_call and was_due_to_work and step.has_failed and not step.has_right_result:
        yield from caused_by_the_step([step.wrong_result()])
    if not (step.fault and step.fault.has_struck):
        return
    yield from without_a_serial_order(step)
    yield from outside_the_allowed_states(step)
    for error in filter(None, step.fault.next_writes):
        yield Failure("lock", "a write after the error", None, error)
    if complaints := step.evidence.get("damage"):
        yield Failure("integrity", "SQLite's integrity checks", [], complaints)
