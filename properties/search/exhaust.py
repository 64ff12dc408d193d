"""The exhaustive search: every history of one operation, then of two, and so on."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from hypothesis import strategies as st
from hypothesis.stateful import rule

from sessionspec.model.lifecycle import Create
from sessionspec.model.state import Message, State
from sessionspec.model.step import step
from sessionspec.model.transcript import Append

from ..errors import CannotRun
from ..machines.base import VARIETIES, Machine
from ..machines.exhaustive import Enumeration, Fields
from ..targets.target import Target
from .batch import Report, run_histories, run_machine
from .check import numbered
from .results import Result
from .search import Options, Search
from .workers import Job

CHUNK = 100  # Histories to a job.


def exhaust(target: Target, depth: int, options: Options, only: Collection[str] = ()) -> Result:
    offered = [each.name for each in target.offered]
    if strange := set(only) - set(offered):
        raise CannotRun(
            f"{target.name} has no operation {min(strange)!r}; it has {', '.join(offered)}"
        )
    enumeration = Enumeration(target, _simplest_arguments(target), only)
    search = Search(target, None, options)
    wanted, played, enumerated = Counter[int](), Counter[int](), set[int]()

    def jobs() -> Iterator[Job]:
        for length in range(1, depth + 1):
            histories = enumeration.histories(length)
            while chunk := list(islice(histories, CHUNK)):
                wanted[length] += len(chunk)
                yield Job(None, run_histories, (chunk, "exhaustive", search.deadline))
            enumerated.add(length)

    def count(job: Job, report: Report) -> None:
        played[len(job.arguments[0][0])] += report.tally.examples

    search.on_report = count
    result = search.run(numbered(jobs()))
    is_complete = [
        length in enumerated and played[length] == wanted[length] for length in range(1, depth + 1)
    ]
    result.depth = [*is_complete, False].index(False)
    result.covered = _covered(result, enumeration, played)
    return result


def _covered(result: Result, enumeration: Enumeration, played: Counter[int]) -> str:
    depth = result.depth or 0
    counts = " + ".join(f"{played[length]:,}" for length in range(1, depth + 1)) or "0"
    beyond = sum(times for length, times in played.items() if length > depth)
    names = ", ".join(
        each.name for each in enumeration.operations if result.tally.operations[each.name]
    )
    return (
        f"Every history of up to {depth} operations was played ({counts})"
        + (f", and {beyond:,} longer ones" if beyond else "")
        + f", over {names}. Each had at most two chats, tiny values and one connection,"
        " no fault or race, and every read after its last step."
    )


def _simplest_arguments(target: Target) -> dict[str, Fields]:
    """Hypothesis's first example is its simplest. Take it for a chat with one message."""
    drawn: dict[str, Fields] = {}
    state = target.empty_state
    for op in (Create("a"), Append("a", (Message("hello"),))):
        state = step(state, op, "minted_0")[0].state

    class Sampler(Machine):
        conductor: Any = type("Conductor", (), {"target": target})

        @property
        def state(self) -> State:
            return state

        @rule(data=st.data())
        def draw_each(self, data: st.DataObject) -> None:
            self.focus, self._salt, self._uses = "a", "", dict.fromkeys(VARIETIES, False)
            for operation in target.offered:
                drawn.setdefault(operation.name, data.draw(operation.fields))

    run_machine(Sampler, "simplest", 1, 1)
    return drawn
