"""The exhaustive search: every history of one operation, then of two, and so on."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice

from ..errors import CannotRun
from ..machines.exhaustive import Enumeration
from ..targets.target import Target
from .playing import play_given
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
    enumeration, search = Enumeration(target, only), Search(target, None, options)
    wanted, enumerated = Counter[int](), set[int]()

    def jobs() -> Iterator[Job]:
        for length in range(1, depth + 1):
            histories = ((trace, None) for trace in enumeration.histories(length))
            while chunk := list(islice(histories, CHUNK)):
                wanted[length] += len(chunk)
                yield Job(play_given, (search.terms, f"length {length}", chunk))
            enumerated.add(length)

    result = search.run(jobs())
    played = Counter({length: result.tally.sources[f"length {length}"] for length in wanted})
    result.tally.sources = Counter(exhaustive=played.total())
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
