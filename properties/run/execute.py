"""Executes one operation on the store, if it can come next. Nothing here reads or judges."""

from collections.abc import Sequence

from sessionspec.model.faults import Fault
from sessionspec.model.features.turns import sends_in
from sessionspec.model.features.zones import SetZone
from sessionspec.model.lifecycle import Recreate, Reopen, Restart, Upgrade
from sessionspec.model.operations import Op, parts
from sessionspec.model.races import Race
from sessionspec.model.state import State
from sessionspec.model.step import opened, why_not

from ..targets.target import Target, in_words
from . import faults, races, turns
from .driver import Driver
from .execution import Execution, after, unchanged


def execute(driver: Driver, op: Op, states: Sequence[State]) -> Execution:
    must_open = op.opens_store and not states[0].is_open
    if must_open:
        states = [opened(state) for state in states]
        if error := driver.open():
            return Execution(error, unchanged(states))
    if sends_in(op):
        return turns.play(driver, op, states, lambda: _execute(driver, op, states, must_open))
    return _execute(driver, op, states, must_open)


def _execute(driver: Driver, op: Op, states: Sequence[State], must_open: bool) -> Execution:
    if isinstance(op, Fault):
        return faults.strike(driver, op, states)
    if isinstance(op, Race):
        execution = races.race(driver, op, states)
        driver.count_all_as_synced()  # The calls of other processes are not seen.
        return execution
    if isinstance(op, SetZone):
        return Execution(driver.set_zone(op.zone), after(states, op, None), has_opened=True)
    if isinstance(op, Restart) or _reopens_a_server(driver.target, op, states[0]):
        return Execution(driver.restart(states[0].clock), after(states, op, None), has_opened=True)
    done = driver.perform(op, states[0])
    error = driver.open() if op.reopens and not done.has_failed else None
    allowed = after(states, op, done.minted)
    return Execution(error or done.result, allowed, has_opened=must_open or op.reopens)


def _reopens_a_server(target: Target, op: Op, state: State) -> bool:
    """A new client would show nothing, so the server itself is restarted."""
    return type(op) is Reopen and target.can("http") and not Restart().why_not(state)


def is_upgrade(op: Op) -> bool:
    return any(isinstance(part, Upgrade) for part in parts(op))


def why_not_execute(driver: Driver, op: Op, states: Sequence[State]) -> str | None:
    """Why the operation cannot come next, on this target."""
    target = driver.supervisor.target
    if reason := op.why_malformed():
        return reason
    if need := target.lacking(op):
        return f"{op.name} needs {in_words([need])}"
    if driver.is_on_old_build and not is_upgrade(op):
        if op.wrapped() or op.name not in driver.target.operations or driver.target.lacking(op):
            return f"the old build cannot play this {op.name}"
    if faults.needs_tracing(op, target) and not driver.options.is_traced:
        return "this history's process is not traced"
    for state in states:
        if reason := why_not(state, op):
            return reason
    if isinstance(op, Fault) and (reason := faults.why_not_strike(op, target, states[0])):
        return reason
    return _why_not_ask_for_an_id(driver.target, op, states[0])


def _why_not_ask_for_an_id(target: Target, op: Op, state: State) -> str | None:
    recreates = [part for part in parts(op) if isinstance(part, Recreate)]
    if not recreates or target.can("caller"):
        return None
    if type(op) is Race:
        return "only where callers pick ids can a race ask for one"
    if recreates[0].owner_in(state) is not None and not target.can("recreate_for"):
        return "recreate(id) cannot name an owner"
    return None
