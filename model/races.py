"""Operations that run at once, and the serial orders that could explain what they gave."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Literal

from attrs import evolve, field, frozen

from .answers import Error, allows
from .faults import unacknowledged
from .lifecycle import Create, ForgetIds, Recreate, Reopen, Reset, Restart, SetClock, Upgrade
from .operations import Birth, Op
from .state import State
from .step import opened, step, why_not

MAX_LANES = 16
BUDGET = 20_000  # Steps of the model that the search for a serial order may take.
NEVER = 2**63
UNHELD = 10**9  # As a race's point: past the end of the first lane, so the second follows it.


@frozen
class Race(Op):
    """Lanes of operations that run at once.

    With `at`, the first lane is held at that point while the second runs: a suspension for tasks,
    a line of Python for threads, a system call for processes. With `at_call`, a thread's points
    are its calls to SQLite, files and sockets. With no `at` the lanes run freely. Steered
    lanes take turns, of `turns` SQL statements each. A single process gets SIGKILL once
    `kill_after` operations are acknowledged.
    """

    lanes: tuple[tuple[Op, ...], ...]
    by: Literal["steering", "tasks", "threads", "processes"] = "steering"
    turns: tuple[int, ...] = ()
    kill_after: int | None = None
    at: int | None = None
    at_call: bool = field(default=False, kw_only=True)

    @property
    def opens_store(self) -> bool:  # type: ignore[override]
        """Not if the lanes race to open it."""
        return self.by != "processes" and not all(
            isinstance(lane[0], Reopen) for lane in self.lanes
        )

    def wrapped(self) -> tuple[Op, ...]:
        return tuple(op for lane in self.lanes for op in lane)

    def why_malformed(self) -> str | None:
        most = MAX_LANES if self.by == "processes" else 2
        if not (self.lanes and all(self.lanes) and len(self.lanes) <= most):
            return f"a race by {self.by} has from 1 to {most} lanes, none of them empty"
        if self.kill_after is not None and (self.by != "processes" or len(self.lanes) > 1):
            return "kill_after needs a race by processes with one lane"
        if self.at_call and (self.by != "threads" or self.at is None):
            return "at_call needs a race by threads, and an at"
        for op in self.wrapped():
            if op.wrapped() or isinstance(op, SetClock | ForgetIds | Reset | Restart):
                return f"{op.name} cannot take part in a race"
            if reason := op.why_malformed():
                return reason
        upgrades = [isinstance(lane[0], Upgrade) for lane in self.lanes]
        if sum(isinstance(op, Upgrade) for op in self.wrapped()) != all(upgrades) * len(upgrades):
            return "in a race to upgrade, each lane begins with the upgrade"
        return None

    def why_not(self, state: State) -> str | None:
        if self.kill_after is not None and state.policy.durability == "close":
            return "nothing is claimed of the work that a killed process had yet to save"
        born = [op.chat for op in self.wrapped() if isinstance(op, Birth)]
        if len(set(born)) < len(born):
            return "two chats of a race have one name"
        for lane in self.lanes:
            alone = opened(state)
            for op in lane:
                if reason := why_not(alone, op):
                    return reason
                if isinstance(op, Create | Recreate | Upgrade):  # Other births may be refused.
                    alone = step(alone, op, f"{op.name}_{len(alone.chats)}")[-1].state
        return _why_not_in_some_order(opened(state), self.lanes)


def _why_not_in_some_order(start: State, lanes: Sequence[Sequence[Op]]) -> str | None:
    """Each operation must still mean something after those before it, and after any rival's."""
    passed: list[list[State]] = []  # For each lane, the states through which it goes alone.
    for lane in lanes:
        states = [start]
        for op in lane:
            if _can_be_made(states[-1], op):
                if reason := why_not(states[-1], op):
                    return reason
                states.append(step(states[-1], op, f"{op.name}_{len(states)}")[0].state)
        passed.append(states[1:])
    for number, lane in enumerate(lanes):
        rivals = [state for n, states in enumerate(passed) if n != number for state in states]
        for state, op in product(rivals, lane):
            if _can_be_made(state, op) and (reason := why_not(state, op)):
                return f"in one order, {reason}"
    return None


def _can_be_made(state: State, op: Op) -> bool:
    """A call on chats that exist. An open has no precondition that a rival could spoil."""
    return not isinstance(op, Reopen) and all(map(state.knows, op.chats_named()))


@frozen
class Call:
    """One operation of a race. One that was killed before it returned ends at NEVER."""

    op: Op
    start: int
    end: int
    result: object = None
    minted: str | None = None


class OutOfTime(Exception):
    """The search for a serial order used up its budget: neither a pass nor a violation."""


IdCheck = Callable[[State, Call], bool]
Progress = tuple[tuple[int, int], ...]  # For each lane: its next call, and that call's next piece.


def serial_outcomes(
    state: State,
    lanes: Sequence[Sequence[Call]],
    may_mint: IdCheck = lambda *_: True,
    budget: int = BUDGET,
) -> Iterator[State]:
    """The final state of each serial order that respects real time and explains every result."""
    start: Progress = ((0, 0),) * len(lanes)
    stack, visited = [(start, state)], {start: [state]}
    while stack:
        progress, state = stack.pop()
        waiting = {n: lanes[n][at] for n, (at, _) in enumerate(progress) if at < len(lanes[n])}
        first_end = min((call.end for call in waiting.values()), default=NEVER)
        if first_end == NEVER:
            yield state
        for n, call in waiting.items():
            if call.start > first_end:  # Another call had returned before this one began.
                continue
            if (budget := budget - 1) < 0:
                raise OutOfTime
            at, piece = progress[n]
            for after, is_over in _next_states(state, call, piece, may_mint):
                place = (at + 1, 0) if is_over else (at, piece + 1)
                moved = (*progress[:n], place, *progress[n + 1 :])
                if after not in visited.setdefault(moved, []):
                    visited[moved].append(after)
                    stack.append((moved, after))


def _next_states(
    state: State, call: Call, piece: int, may_mint: IdCheck
) -> Iterator[tuple[State, bool]]:
    """Each state to which this piece of the call can lead, and whether the call is then over."""
    op = call.op
    if not all(map(state.knows, op.chats_named())):  # Its create was refused, so it was not made.
        yield state, True
        return
    if call.minted is not None and not may_mint(state, call):
        return
    if call.end == NEVER:
        if call.minted is not None or not isinstance(op, Birth):
            yield from ((outcome.state, True) for outcome in unacknowledged(state, op, call.minted))
        return
    pieces = (op,) if state.policy.batch == "atomic" else op.pieces()
    is_last = piece == len(pieces) - 1
    if piece == 0 and not is_last and isinstance(call.result, Error):  # It may be refused whole.
        yield from _next_states(state, evolve(call, op=_refusing_piece(state, pieces)), 0, may_mint)
    for outcome in step(state, pieces[piece], call.minted):
        if not is_last and outcome.result is None:
            yield outcome.state, False
        elif allows(outcome.result, call.result):
            yield outcome.state, True


def _refusing_piece(state: State, pieces: tuple[Op, ...]) -> Op:
    reasons = (piece for piece in pieces if piece.is_odd(state.policy) or piece.is_bad())
    return next(reasons, pieces[0])
