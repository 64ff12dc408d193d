"""Many processes make many chats at once: too many calls for the general search for an order."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path

from sessionspec.model import operations as ops
from sessionspec.model.state import split_id

from . import scratch
from .driver import Driver
from .notation import show
from .outcomes import Call
from .races import in_processes
from .runner import Violation
from .target import Target

PROCESSES = 8
REPLAYED = 12  # Creates per lane in the history that a violation keeps.


def _race(each: int) -> ops.Race:
    lanes = (tuple(ops.Create(f"p{p}_{n}") for n in range(each)) for p in range(PROCESSES))
    return ops.Race(tuple(lanes), "processes")


def crowd(target: Target, chats: int, journal: str) -> Violation | None:
    with scratch.folder() as name:
        driver = Driver(target, Path(name) / "store", journal)
        lanes = in_processes(driver, _race(chats // PROCESSES), is_long=True)
    calls = [call for lane in lanes for call in lane]
    for complaint in _complaints(calls):
        question = f"{len(calls):,} creates by {PROCESSES} processes"
        details = "results", question, "a serial order", complaint
        return Violation("linearizable", *details, (_race(REPLAYED),), journal)
    return None


def _complaints(calls: list[Call]) -> Iterator[str]:
    """The numbers give the only serial order there could be. It must respect real time."""
    yield from (show(call.result) for call in calls if not call.minted)
    calls = sorted(calls, key=lambda call: split_id(call.minted))
    yield from (f"{a.minted} twice" for a, b in pairwise(calls) if a.minted == b.minted)
    latest_starts = accumulate((call.start for call in calls), max)
    for call, start in zip(calls, latest_starts, strict=True):
        if call.end < start:
            yield f"{call.minted} before a lower id was asked for"
