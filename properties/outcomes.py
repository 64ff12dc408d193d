"""What the model allows to have happened, given what the target answered."""

from collections.abc import Iterator, Sequence

from attrs import frozen

from sessionspec.model import operations as ops
from sessionspec.model.state import GONE, Refusal, State, split_id
from sessionspec.model.step import step

from .driver import Raised
from .looking import agrees
from .target import Target

BUDGET = 20_000  # Steps of the model that the search for a serial order may take.
NEVER = 2**63


def follow(
    target: Target, state: State, op: ops.Op, seen: object, minted: str
) -> tuple[State, object]:
    """The model's step, less one freedom: a store may refuse any dead handle, unless it has
    promised to start the chat afresh."""
    after, expected = step(state, op, minted)
    is_dead = isinstance(op, ops.OnChat) and op.chat not in state.db.chats
    if is_dead and agrees(target, GONE, seen) and not isinstance(expected, Refusal):
        if after.db.chats.keys() <= state.db.chats.keys():
            return state, GONE
    return after, expected


def least_number(state: State, chat_id: str) -> int:
    """The least number that a new id with this one's prefix may have."""
    prefix, _ = split_id(chat_id)
    present = (split_id(chat.id) for chat in state.db.chats.values())
    return 1 + max([state.db.marks.get(prefix, -1), *(n for p, n in present if p == prefix)])


@frozen
class Call:
    """One operation of a race. One that was killed before it returned ends at NEVER."""

    op: ops.Op
    start: int
    end: int
    result: object = None
    minted: str = ""


class OutOfTime(Exception):
    """The search for a serial order used up its budget: neither a pass nor a violation."""


def serial_outcomes(
    target: Target, state: State, lanes: Sequence[Sequence[Call]], budget: int = BUDGET
) -> Iterator[State]:
    """The final state of each serial order that respects real time and explains every result."""
    start = (0,) * len(lanes)
    stack, visited = [(start, state)], {start: [state]}
    while stack:
        positions, state = stack.pop()
        heads = {n: lane[positions[n]] for n, lane in enumerate(lanes) if positions[n] < len(lane)}
        first_end = min((call.end for call in heads.values()), default=NEVER)
        if first_end == NEVER:
            yield state
        for n, call in heads.items():
            if call.start > first_end:
                continue
            if (budget := budget - 1) < 0:
                raise OutOfTime
            if after := _explain(target, state, call):
                moved = (*positions[:n], positions[n] + 1, *positions[n + 1 :])
                if after not in visited.setdefault(moved, []):
                    visited[moved].append(after)
                    stack.append((moved, after))


def _explain(target: Target, state: State, call: Call) -> State | None:
    if call.minted and state.holder(call.minted):
        return None
    if call.minted and state.policy.ids == "monotone":
        if split_id(call.minted)[1] < least_number(state, call.minted):
            return None
    if isinstance(call.op, ops.OnChat | ops.Search) and call.op.chat not in (None, *state.ids):
        return None  # Its create failed.
    after, expected = follow(target, state, call.op, call.result, call.minted)
    if call.end == NEVER:
        return after if call.minted or not isinstance(call.op, ops.Birth) else None
    return after if agrees(target, expected, call.result) else None


def failed(result: object) -> bool:
    return isinstance(result, Raised | Refusal)
