"""Runs the lanes of a race, and works out the states in which a serial order could have ended."""

import select
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from attrs import evolve

from sessionspec.model.answers import Error
from sessionspec.model.lifecycle import Reopen, split_id
from sessionspec.model.operations import Op, Outcome
from sessionspec.model.races import NEVER, Call, OutOfTime, Race, serial_outcomes
from sessionspec.model.state import State
from sessionspec.model.step import opened, step

from ..faults import network
from ..features.feature import NOTHING
from ..host import session
from ..host.lanes import Lane, Raced, Timed
from ..invariants.identity import MINTING, earlier_ids, highest_number
from ..observe.step import FaultRecord, RaceRecord
from ..targets.process import PENDING, Host, HostLost
from .driver import Driver
from .execution import Execution, unchanged
from .faults import find_unannounced, refresh_handles

LEAST_PATIENCE = 0.02  # Seconds for which a held lane lets its rival run.


class Signals(NamedTuple):
    """Calls that pace the lanes: one before the second starts, and one as each ends."""

    wait: session.Call
    end: session.Call


def race(driver: Driver, op: Race, states: Sequence[State]) -> Execution:
    state = states[0]
    record = run_lanes(driver, op, state)
    calls = [list(lane) for lane in record.calls]
    kill = None if op.kill_after is None else FaultRecord(has_struck=True)
    unordered = Execution(None, unchanged(states), fault=kill, race=record)
    errors = (call.result for lane in calls for call in lane if isinstance(call.result, Error))
    if fatal := next((error for error in errors if error.is_fatal), None):
        return evolve(unordered, result=fatal)
    has_reopened = op.by == "processes" or any(each.reopens for each in op.wrapped())
    if has_reopened and (error := driver.open() or refresh_handles(driver, state)):
        return evolve(unordered, result=error)
    if calls[0] and (last := calls[0][-1]).end == NEVER:
        minted = [call.minted for call in calls[0] if call.minted]
        calls[0][-1] = evolve(last, minted=find_unannounced(driver, last.op, state, minted))
    try:
        allowed = [(each, _final_states(each, op, calls)) for each in states]
    except OutOfTime:
        return evolve(unordered, is_undecided=True)
    if not any(outcomes for _, outcomes in allowed):
        return evolve(unordered, race=evolve(record, has_serial_order=False))
    return Execution(None, allowed, has_reopened, kill, evolve(record, has_serial_order=True))


def _final_states(state: State, op: Race, calls: list[list[Call]]) -> list[Outcome]:
    finals = serial_outcomes(state, calls, _may_mint)
    return [Outcome(opened(each) if op.by == "processes" else each) for each in finals]


def _may_mint(state: State, call: Call) -> bool:
    if state.policy.ids == "caller" or not isinstance(call.op, MINTING) or call.minted is None:
        return True
    if any(chat.id == call.minted for chat in state.chats.values()):
        return False
    prefix, number = split_id(call.minted)
    return state.policy.ids != "monotone" or number > highest_number(prefix, earlier_ids(state))


def run_lanes(driver: Driver, op: Race, state: State, signals: Signals | None = None) -> RaceRecord:
    planned = [_planned(op, number, state) for number in range(len(op.lanes))]
    lanes = [[driver.calls_for(each, alone) for each, alone in lane] for lane in planned]
    if signals:
        lanes[1].insert(int(op.by == "processes"), [signals.wait])  # A process opens first.
        lanes = [[*lane, [signals.end]] for lane in lanes]
    patience = LEAST_PATIENCE + 20 * driver.target.seconds_per_append
    if op.by == "processes":
        answer = _Processes(driver, op, state, lanes, patience).run()
    elif op.by == "tasks":
        answer = driver.ask(("tasks", lanes, op.at, patience), op.name)
    else:
        turns = list(op.turns) if op.by == "steering" else None
        answer = driver.ask(("threads", lanes, op.at, patience, turns, op.at_call), op.name)
    if isinstance(answer, Error):
        return RaceRecord(((Call(op.lanes[0][0], 0, 0, answer),),))
    timed, points, writes = answer
    if signals:
        at = int(op.by == "processes")
        del timed[1][at : at + 1]
    calls: list[list[Call]] = [[] for _ in planned]
    for lane, replies, done in zip(planned, timed, calls, strict=True):
        for (each, alone), (reply, start, end) in zip(lane, replies, strict=False):
            if reply[0] != "skipped":
                result = driver.done(each, alone, driver.result_of(reply))
                done.append(Call(each, start, end, result.result, result.minted))
        if op.kill_after is not None and len(replies) < len(lane):
            done.append(Call(lane[len(replies)][0], time.monotonic_ns(), NEVER))
    return RaceRecord(tuple(map(tuple, calls)), points, writes=tuple(writes))


def _planned(op: Race, number: int, state: State) -> list[tuple[Op, State]]:
    """A thread has a connection of its own, and a process opens one. Tasks use either.

    With each operation comes the state as its lane alone has left it.
    """
    lane = op.lanes[number]
    if op.by == "processes" and not isinstance(lane[0], Reopen):
        lane = (Reopen(), *lane)
    planned = []
    for each in lane:
        if op.by != "tasks":
            each = evolve(each, via=1 if number and op.by != "processes" else 0)
        planned.append((each, state))
        if len(lane) < 100:  # Only the ids of chats born in the lane are wanted of this.
            state = step(state, each, f"{each.name}_{len(planned)}")[-1].state
    return planned


class _Processes:
    """Each lane has a host of its own. The main host has let go of the store meanwhile."""

    def __init__(
        self, driver: Driver, op: Race, state: State, lanes: list[Lane], patience: float
    ) -> None:
        self.driver, self.op, self.lanes, self.patience = driver, op, lanes, patience
        self.pause = network.Pause(driver.folder, op.at) if op.at is not None else None
        self.timed: list[list[Timed]] = [[] for _ in lanes]
        self.born: dict[Any, bytes] = {}
        self.running: dict[int, Host] = {}
        self.state = state

    def run(self) -> Error | Raced:
        driver = self.driver
        packed = driver.pack()
        if error := driver.abandon():
            return error
        hosts = [
            driver.supervisor.host(f"lane-{number}", traced=bool(self.pause) and number == 0)
            for number in range(len(self.lanes))
        ]
        try:
            for number, host in enumerate(hosts):
                self._prepare(number, host, packed)
            self._race(hosts)
            for host in hosts:
                if host.is_alive:
                    host.ask(("end",), driver.timeout)
        except HostLost as loss:
            for host in hosts:
                host.kill()
            return loss.error
        driver.calls([(0, "@unpack", (self.born,), NOTHING)], "unpack")
        return self.timed, self.pause.points if self.pause else 0, []

    def _prepare(self, number: int, host: Host, packed: object) -> None:
        self.driver.begin(host, self.state.clock)
        calls: list[Any] = [(0, "@unpack", (packed or {},), NOTHING)]
        if self.driver.target.can("waits-for-locks"):
            calls.append((None, "be_patient", (True,), NOTHING))
        host.ask(("until_failure", calls), self.driver.timeout)
        if self.pause and not isinstance(self.op.lanes[number][0], Reopen):
            # The opens do not race, so that the points are those of the operations.
            host.send(("lane", [self.lanes[number].pop(0)]))
            self.running = {number: host}
            self._listen(handled=False)

    def _race(self, hosts: list[Host]) -> None:
        first, *rivals = enumerate(hosts)
        self._start(*first)
        if self.pause:
            self._listen(until_held=True)
        for number, host in rivals:
            self._start(number, host)
        if self.pause and self.pause.is_holding and hosts[0].listener:
            self._listen(for_seconds=self.patience)
            self.pause.release(hosts[0].listener)
        self._listen()

    def _start(self, number: int, host: Host) -> None:
        host.send(("lane", self.lanes[number]))
        self.running[number] = host

    def _listen(
        self, handled: bool = True, until_held: bool = False, for_seconds: float | None = None
    ) -> None:
        """Take in replies until the lanes have finished, or only a held one is left."""
        handler = self.pause.handle if self.pause and handled else None
        last_reply = started = time.monotonic()
        while self.running:
            is_held = bool(self.pause and self.pause.is_holding)
            if is_held and (until_held or list(self.running) == [0]):
                return
            if for_seconds is not None and time.monotonic() > started + for_seconds:
                return
            select.select(
                [fd for host in self.running.values() for fd in host.descriptors], [], [], 0.005
            )
            for number, host in list(self.running.items()):
                if (answer := host.poll(0, handler)) is not PENDING:
                    self._take(number, answer)
                    last_reply = time.monotonic()
            if time.monotonic() > last_reply + self.driver.timeout:
                raise next(iter(self.running.values())).hung()

    def _take(self, number: int, answer: Any) -> None:
        if answer is None:
            del self.running[number]
            return
        if answer[0] == "misuse":
            self.driver.result_of(answer)
        timed, born = answer
        self.timed[number].append(timed)
        self.born |= born or {}
        # The open is not counted. What the victim had acknowledged by its death is still read.
        if self.op.kill_after is not None and len(self.timed[number]) > self.op.kill_after:
            for late in self.running.pop(number).kill_and_drain():
                if late is not None:
                    self.timed[number].append(late[0])
                    self.born |= late[1] or {}
