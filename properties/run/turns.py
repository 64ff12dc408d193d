"""Executes an operation that has turns in it, while the scripted LLM plays their scripts."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from attrs import evolve

from sessionspec.model.answers import Error, allows
from sessionspec.model.faults import Crash, Fault
from sessionspec.model.features import held_turns
from sessionspec.model.features.held_turns import Hold, Interrupt
from sessionspec.model.features.turns import CONTEXTS, sends_in, with_records
from sessionspec.model.lifecycle import Reopen
from sessionspec.model.llm import Record
from sessionspec.model.operations import Op, Outcome
from sessionspec.model.races import Call
from sessionspec.model.state import State

from ..features.feature import NOTHING
from ..host import session
from ..observe.step import FaultRecord, RaceRecord
from ..targets.process import PENDING, HostLost
from ..targets.turns import require_understood
from . import races
from .driver import Done, Driver
from .execution import Allowed, Execution, after, reopened, unchanged
from .faults import refresh_handles, save_earlier_work

if TYPE_CHECKING:
    from ..llm.turn import Turn

LEAST_PATIENCE = 0.1  # Seconds for which a turn is held, in case its runtime waits for it.


def play(
    driver: Driver, op: Op, states: Sequence[State], as_any_other: Callable[[], Execution]
) -> Execution:
    """Each outcome comes back with the LLM's record of the turns."""
    llm, (first, *others) = driver.supervisor.llm, sends_in(op)
    assert llm
    hold = (op.within, op.round) if isinstance(op, Hold | Interrupt) else None
    with ExitStack() as stack:
        playing = llm.turn(first.text, first.script, hold, _patience(driver, op))
        turns = {first.text: (turn := stack.enter_context(playing))}
        turns |= {
            each.text: stack.enter_context(llm.turn(each.text, each.script)) for each in others
        }
        if isinstance(op, Hold):
            execution = _hold(driver, op, states, turn)
            driver.count_all_as_synced()  # The calls of other processes are not seen.
        elif isinstance(op, Interrupt):
            execution = _interrupt(driver, op, states, turn)
        else:
            execution = as_any_other()
    require_understood(driver.target, llm)
    records = {text: _record(op, text, turn, execution) for text, turn in turns.items()}
    allowed = (
        _as_begun(execution.allowed, first.text) if isinstance(op, Fault) else execution.allowed
    )
    recorded = [
        (before, [evolve(each, state=with_records(each.state, records)) for each in outcomes])
        for before, outcomes in allowed
    ]
    return evolve(execution, allowed=recorded)


def _patience(driver: Driver, op: Op) -> float | None:
    if isinstance(op, Interrupt) and op.by == "kill":
        return None
    seconds = LEAST_PATIENCE + 5 * driver.target.seconds_per_turn
    if isinstance(op, Hold) and op.by == "processes":  # The other may have its first turn to run.
        seconds += driver.target.seconds_to_first_turn
    return seconds


def _record(op: Op, text: str, turn: "Turn", execution: Execution) -> Record:
    exchanges = tuple(turn.exchanges)
    if execution.race:
        calls = (call for lane in execution.race.calls for call in lane)
        results = [call.result for call in calls if getattr(call.op, "text", None) == text]
        return Record(exchanges, has_returned=results == [None])
    if not (isinstance(op, Fault) and execution.fault and execution.fault.has_struck):
        has_returned = execution.result is None  # A crash follows even a turn that has failed.
        return Record(exchanges, has_returned, isinstance(op, Crash) and not has_returned)
    is_cut_short = (
        isinstance(op, Interrupt) or _as_begun(execution.allowed, text) != execution.allowed
    )
    is_after_the_turn = isinstance(op, Crash) and not is_cut_short
    return Record(
        exchanges,
        has_returned=execution.result is None and not is_cut_short,
        may_lose_usage=op.category != "cancel" and not is_after_the_turn,
    )


def _as_begun(allowed: Allowed, text: str) -> Allowed:
    """Of a turn that a fault cut short any part may stay, which covers its not having happened."""
    return [
        (before, [each for each in outcomes if text in CONTEXTS.of(each.state)] or outcomes)
        for before, outcomes in allowed
    ]


def _signal(driver: Driver, name: str) -> session.Call:
    assert driver.supervisor.llm
    return 0, "@signal", (f"{driver.supervisor.llm.origin}/signals/{name}",), NOTHING


def _interrupt(driver: Driver, op: Interrupt, states: Sequence[State], turn: "Turn") -> Execution:
    """A turn that ends before it reaches its hold is not struck."""
    [call] = driver.calls_for(op.inner, states[0])
    allowed = after(states, op.inner, None)
    if op.by == "cancel":
        signals = _signal(driver, "held"), _signal(driver, "release")
        result = driver.result_of(driver.ask(("cancel_when_held", call, *signals), op.name))
        is_fatal = isinstance(result, Error) and result.is_fatal
        if is_fatal or not turn.is_held.is_set():
            return Execution(result, allowed, fault=FaultRecord())
        return Execution(None, allowed, fault=FaultRecord(has_struck=True))
    if error := save_earlier_work(driver, op, states[0]):
        return Execution(error, unchanged(states))
    if (packed := driver.pack()) is None:
        return Execution(None, unchanged(states), is_undecided=True)
    if (done := _until_held(driver, call, turn)) is not None:
        return Execution(done.result, allowed, fault=FaultRecord())
    driver.host.kill()
    turn.release()
    driver.move_to(driver.new_host(), packed, states[0].clock)
    error = driver.open() or refresh_handles(driver, states[0])
    return Execution(error, reopened(allowed), has_opened=True, fault=FaultRecord(has_struck=True))


def _until_held(driver: Driver, call: session.Call, turn: "Turn") -> Done | None:
    """None once the turn is held, and otherwise how it ended."""
    deadline = time.monotonic() + driver.timeout
    try:
        driver.host.send(("until_failure", [call]))
        while (reply := driver.host.poll(1)) is PENDING:
            if turn.is_held.is_set():
                return None
            if time.monotonic() > deadline:
                raise driver.host.hung()
    except HostLost as loss:
        return Done(loss.error)
    return Done(driver.result_of(reply))


def _hold(driver: Driver, op: Hold, states: Sequence[State], turn: "Turn") -> Execution:
    """The second lane waits until the turn is held. Whichever lane ends first lets it go."""
    signals = races.Signals(_signal(driver, "held"), _signal(driver, "release"))
    lanes = races.run_lanes(driver, op, states[0], signals).calls
    record = RaceRecord(lanes)
    unordered = Execution(None, unchanged(states), race=record)
    errors = [call for lane in lanes for call in lane if isinstance(call.result, Error)]
    for call in errors:
        if isinstance(call.op, Reopen) or (isinstance(call.result, Error) and call.result.is_fatal):
            return evolve(unordered, result=call.result)
    has_reopened = op.by == "processes"
    if has_reopened and (error := driver.open() or refresh_handles(driver, states[0])):
        return evolve(unordered, result=error)
    [send], meanwhile = ([call for call in lane if not call.op.reopens] for lane in lanes)
    was_held_throughout = turn.is_held.is_set() and not turn.has_run_out
    released_after = sum(call.end < send.end for call in meanwhile) if was_held_throughout else 0
    allowed = [(state, _explaining(state, op, send, meanwhile, released_after)) for state in states]
    if not any(outcomes for _, outcomes in allowed):
        return evolve(unordered, race=evolve(record, has_serial_order=False))
    return Execution(None, allowed, has_reopened, race=evolve(record, has_serial_order=True))


def _explaining(
    state: State, op: Hold, send: Call, meanwhile: list[Call], released_after: int
) -> list[Outcome]:
    outcomes = held_turns.outcomes(state, op, meanwhile, released_after)
    return [evolve(each, result=None) for each in outcomes if allows(each.result, send.result)]
