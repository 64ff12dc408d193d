"""Executes an operation under a fault."""

import time
from collections.abc import Sequence

from attrs import evolve

from sessionspec.model.answers import Error
from sessionspec.model.faults import (
    AFTERWARDS,
    LOCKS,
    Cancel,
    Crash,
    Disconnect,
    FailedStatement,
    Fault,
    IoError,
    unacknowledged,
)
from sessionspec.model.lifecycle import Reopen, Upgrade
from sessionspec.model.operations import Birth, Op, Outcome
from sessionspec.model.races import Race
from sessionspec.model.state import State
from sessionspec.model.step import step

from ..faults import disk, locks, network, syscalls
from ..faults.statements import FailingStatements
from ..features.feature import NOTHING
from ..features.lifecycle import fresh_handles
from ..observe.step import FaultRecord, Read
from ..targets.process import Handler
from ..targets.target import Target
from .driver import Done, Driver
from .execution import Allowed, Execution, after, reopened, unchanged

KILL_POINTS, KILL_SPACING = 8, 0.0002  # Without seccomp, a point is this many seconds into a call.
SERVER_SETTLING = 0.02  # Seconds for a server to finish with what it got before the break.
SMALL_FILE = 1000
BRIEF_LOCK = 0.01  # Seconds.
TIME_TO_ROLL_BACK = 0.5  # Seconds after a call has failed, in which a store may release its lock.


def is_a_lock(op: Op) -> bool:
    return isinstance(op, IoError) and op.kind in LOCKS


def needs_tracing(op: Op, target: Target) -> bool:
    if isinstance(op, Crash):
        return target.can("disk-errors")
    return isinstance(op, Disconnect | IoError) and not is_a_lock(op)


def lacks_seccomp_for(trace: Sequence[Op]) -> bool:
    """Whether this history aims at a system call, on a machine where none can be seen."""
    return any(map(_aims_at_a_system_call, trace)) and bool(syscalls.unavailable())


def _aims_at_a_system_call(op: Op) -> bool:
    if isinstance(op, Race):
        return op.by == "processes" and op.at is not None
    return isinstance(op, Crash | Disconnect | IoError) and not is_a_lock(op)


def why_not_strike(op: Fault, target: Target, state: State) -> str | None:
    if isinstance(op, Cancel):
        calls = target.operations[op.inner.name].calls(op.inner, state, target.methods)
        if len(calls) != 1 or calls[0][1] not in target.async_methods:
            return f"{op.inner.name} is not one call of an async method"
    runs_to_its_end = isinstance(op, Crash) and target.can("disk-errors")
    if isinstance(op.inner, Birth) and not runs_to_its_end:
        if not _can_find_handle(op.inner, target, state):
            return "there would be no handle to a chat whose creation never returned"
    has_failed_a_sync = any(map(_is_failed_sync, state.history))
    if isinstance(op, Crash) and has_failed_a_sync and not target.can("undone-syncs"):
        return "a commit whose sync failed may rightly come back after a crash"
    return None


def _can_find_handle(op: Birth, target: Target, state: State) -> bool:
    if op.owner_in(state) is not None and not target.can("owned-lookups"):
        return False
    knows_id = op.id_in(state) is not None or target.can("chats")
    return knows_id and (target.can("bare-handles") or target.can("lookup"))


def _is_failed_sync(op: Op) -> bool:
    return isinstance(op, IoError) and op.kind == "failed-sync"


def strike(driver: Driver, op: Fault, states: Sequence[State]) -> Execution:
    if error := save_earlier_work(driver, op, states[0]):
        return Execution(error, unchanged(states))
    if isinstance(op, Crash):
        crash = _crash if driver.target.can("disk-errors") else _kill
        return crash(driver, op, states)
    inner, state = op.inner, states[0]
    if isinstance(op, Cancel):
        done, record = _cancel(driver, op, state)
    elif isinstance(op, IoError) and is_a_lock(op):
        done, record = _lock(driver, op, state)
    elif isinstance(op, FailedStatement):
        done, record = _fail_a_statement(driver, op, state)
        if any(record.next_writes) and not record.has_struck:  # Our triggers cannot be removed.
            return Execution(done.result, unchanged(states), is_undecided=True)
    else:
        fault = network.Disconnect(op.at) if isinstance(op, Disconnect) else _disk_error(driver, op)
        done = _perform(driver, inner, state, fault.handle)
        record = FaultRecord(fault.struck, fault.points)
        if isinstance(fault, disk.DiskError) and fault.struck_a_folder:
            driver.count_all_as_synced()  # Not every system can sync a folder, so stores go on.
    is_reopened = _strikes_a_close_too(op, state) or _must_be_reopened(op, record, state)
    is_reopened &= driver.host.is_alive
    if is_reopened and (error := driver.abandon() or driver.open()):
        return Execution(error, unchanged(states), fault=record)
    must_wait = getattr(op, "kind", None) == "brief-lock" and driver.target.can("waits-for-locks")
    may_give_up = record.has_struck and not must_wait
    if not (may_give_up and isinstance(done.result, Error) and not done.result.is_fatal):
        execution = Execution(done.result, after(states, inner, done.minted), fault=record)
    else:
        execution = _gave_up(driver, op, states, evolve(record, gave_up_with=done.result))
    if isinstance(inner, Reopen) and execution.result is None:
        error = driver.open() or refresh_handles(driver, state)
        return evolve(
            execution, result=error, allowed=_restarted(execution.allowed, inner), has_opened=True
        )
    if is_reopened:
        execution = evolve(execution, allowed=reopened(execution.allowed), has_opened=True)
    return _with_next_writes(driver, execution)


def _strikes_a_close_too(op: Fault, state: State) -> bool:
    """A store that saves on close has acknowledged an operation only when it has closed. A cancel
    is spared that, since it loses nothing that is in memory."""
    return state.policy.durability == "close" and op.category != "cancel"


def save_earlier_work(driver: Driver, op: Fault, state: State) -> Error | None:
    """A store that saves on close is reopened before a fault, which then risks only what it
    strikes."""
    if _strikes_a_close_too(op, state) and state.is_open:
        return driver.close() or driver.open()
    return None


def _must_be_reopened(op: Fault, record: FaultRecord, state: State) -> bool:
    fails_writes = isinstance(op, IoError | FailedStatement) and not is_a_lock(op)
    return fails_writes and record.has_struck and state.policy.after_disk_error == "reopen"


def _perform(driver: Driver, op: Op, state: State, handler: Handler | None = None) -> Done:
    """The operation, and the close that saves it if the store needs one."""
    done = driver.perform(op, state, handler)
    if state.policy.durability == "close" and not done.has_failed:
        if error := driver.close(handler):
            return Done(error, done.minted)
    return done


def _gave_up(driver: Driver, op: Fault, states: Sequence[State], record: FaultRecord) -> Execution:
    if isinstance(op, Disconnect):
        time.sleep(SERVER_SETTLING)
    driver.count_all_as_synced()  # The reads that follow decide for good whether it happened.
    minted = find_unannounced(driver, op.inner, states[0])
    allowed = _in_doubt(states, op.inner, minted)
    # The history remembers the fault, for a later crash may bring back what it seemed to undo.
    noted = [
        (
            before,
            [Outcome(evolve(each.state, history=(*each.state.history, op))) for each in outcomes],
        )
        for before, outcomes in allowed
    ]
    return Execution(None, noted, fault=record)


def _in_doubt(states: Sequence[State], op: Op, minted: str | None) -> Allowed:
    if isinstance(op, Birth) and minted is None:
        return unchanged(states)
    return [(state, unacknowledged(state, op, minted)) for state in states]


def _restarted(allowed: Allowed, inner: Op) -> Allowed:
    if isinstance(inner, Upgrade):  # Whether or not it was cut short, the next open finishes it.
        allowed = [(before, step(before, inner)) for before, _ in allowed]
    return reopened(allowed)


def find_unannounced(driver: Driver, op: Op, state: State, newer: Sequence[str] = ()) -> str | None:
    """A create that never returned may still have happened. Give its id, and take its handle."""
    if not isinstance(op, Birth):
        return None
    chat_id = op.id_in(state)
    if chat_id is None:
        listed = driver.observe([Read("chats")], 0).answers[Read("chats")]
        known = {*newer, *(chat.id for chat in state.chats.values())}
        chat_id = min(set(listed) - known, default=None) if isinstance(listed, list) else None
    if chat_id is not None:
        driver.calls(
            [(0, "@take_handle", (op.chat, driver.ids.stored(chat_id)), NOTHING)], "lookup"
        )
    return chat_id


def refresh_handles(driver: Driver, state: State) -> Error | None:
    error: Error | None = driver.calls(fresh_handles(0, state), "lookup")
    return error


def _with_next_writes(driver: Driver, execution: Execution) -> Execution:
    """A store with `take_write_lock` can be asked outright whether it gets the lock."""
    if not (driver.target.can("take_write_lock") and execution.fault and driver.host.is_alive):
        return execution
    errors = [driver.calls([(via, "take_write_lock", (), NOTHING)], "lock") for via in driver.vias]
    next_writes = *execution.fault.next_writes, *errors
    return evolve(execution, fault=evolve(execution.fault, next_writes=next_writes))


def _cancel(driver: Driver, op: Cancel, state: State) -> tuple[Done, FaultRecord]:
    [call] = driver.calls_for(op.inner, state)
    answer = driver.ask(("cancel", call, op.at), op.name)
    if isinstance(answer, Error):
        return Done(answer), FaultRecord(has_struck=True)
    reply, points = answer
    return driver.done(op.inner, state, driver.result_of(reply)), FaultRecord(
        points > op.at, points
    )


def _lock(driver: Driver, op: IoError, state: State) -> tuple[Done, FaultRecord]:
    target = driver.target
    database = driver.folder / str(target.database)
    if not (database.exists() or target.can("held-locks")):
        return _perform(driver, op.inner, state), FaultRecord()
    seconds = BRIEF_LOCK
    if not target.can("waits-for-locks"):  # It is given the time to stop waiting.
        seconds = 5 * BRIEF_LOCK + 2 * target.seconds_per_append
    _set_patience(driver, op.kind == "brief-lock")
    with locks.held(database, op.kind, seconds) as is_held:
        done = _perform(driver, op.inner, state)
    _set_patience(driver, False)
    driver.count_all_as_synced()  # Our connection may have moved the log into the database.
    return done, FaultRecord(is_held)


def _fail_a_statement(
    driver: Driver, op: FailedStatement, state: State
) -> tuple[Done, FaultRecord]:
    """A store may swallow the error, so there is no telling whether it came to that row."""
    statements = FailingStatements(driver.folder / str(driver.target.database), op.at)
    if not statements.install():
        return driver.perform(op.inner, state), FaultRecord()
    done = driver.perform(op.inner, state)
    record = FaultRecord(has_struck=op.at < AFTERWARDS or done.has_failed)
    if _must_be_reopened(op, record, state):  # Until it is closed, it may keep the lock.
        driver.abandon()
    error = statements.remove(TIME_TO_ROLL_BACK)
    driver.count_all_as_synced()  # As after a lock.
    our_write = Error(type(error).__name__, str(error)) if error else None
    return done, evolve(record, points=statements.points, next_writes=(our_write,))


def _set_patience(driver: Driver, is_patient: bool) -> None:
    if driver.target.can("waits-for-locks"):
        driver.calls([(None, "be_patient", (is_patient,), NOTHING)], "lock")


def _disk_error(driver: Driver, op: Fault) -> disk.DiskError:
    assert isinstance(op, IoError)
    database = driver.folder / str(driver.target.database) if op.beside else None
    return disk.DiskError(driver.folder, op.kind, op.at, database)


def _crash(driver: Driver, op: Crash, states: Sequence[State]) -> Execution:
    """The operation runs to its end, and the folder is then put back as the crash left it."""
    inner, state = op.inner, states[0]
    database = driver.folder / str(driver.target.database) if op.beside else None
    crash = disk.Crash(driver.folder, op.kind, op.at, database, driver.synced)
    done = _perform(driver, inner, state, crash.handle)
    record = FaultRecord(crash.struck, crash.points)
    if not driver.host.is_alive:
        return Execution(done.result, after(states, inner, None), fault=record)
    _go_down(driver, crash, state)
    contents = (entry.content for entry in (crash.image or {}).values())
    record = evolve(record, unseen=crash.unseen)
    record = evolve(record, files_left=[each for each in contents if 0 < len(each) < SMALL_FILE])
    if op.again is not None:
        recovery = disk.Crash(driver.folder, "kill", op.again, synced=driver.synced)
        driver.open(recovery.handle)
        _go_down(driver, recovery, state)
    error = driver.open() or refresh_handles(driver, state)
    if crash.struck:
        allowed, result = _in_doubt(states, inner, done.minted), None
    else:  # It is a crash all the same, of a store that has acknowledged the operation.
        allowed, result = after(states, inner, done.minted), done.result
        record = evolve(record, has_struck=not done.has_failed)
    return Execution(error or result, _restarted(allowed, inner), has_opened=True, fault=record)


def _go_down(driver: Driver, crash: disk.Crash, state: State) -> None:
    """A new process is slower, but has nothing in memory that a real crash would have lost."""
    crash.finish()
    packed = driver.pack() if driver.options.crashes_for_real else None
    if packed is None:
        driver.abandon()
    else:
        driver.host.kill()
    crash.restore()
    if packed is not None:
        driver.move_to(driver.new_host(), packed, state.clock)


def _kill(driver: Driver, op: Crash, states: Sequence[State]) -> Execution:
    """Where system calls cannot be seen: a real SIGKILL, in the call or just after it."""
    inner, state = op.inner, states[0]
    is_acknowledged = op.at >= KILL_POINTS
    done = _perform(driver, inner, state) if is_acknowledged else Done()
    if (packed := driver.pack()) is None:
        return Execution(
            done.result, after(states, inner, done.minted), is_undecided=driver.host.is_alive
        )
    if not is_acknowledged:
        calls = driver.calls_for(inner, state)
        if _strikes_a_close_too(op, state):
            calls += [(via, "@close", (), NOTHING) for via in driver.vias]
        driver.host.send(("until_failure", calls))
        time.sleep(op.at * KILL_SPACING)
    driver.host.kill()
    driver.move_to(driver.new_host(), packed, state.clock)
    error = driver.open() or refresh_handles(driver, state)
    if is_acknowledged or error:
        allowed = after(states, inner, done.minted)
    else:
        allowed = _in_doubt(states, inner, find_unannounced(driver, inner, state))
    record = FaultRecord(has_struck=True, points=KILL_POINTS)
    return Execution(
        error or done.result, _restarted(allowed, inner), has_opened=True, fault=record
    )
