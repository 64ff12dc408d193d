"""Many processes make many chats at once: too many calls for the general search for an order."""

from collections.abc import Iterator
from itertools import accumulate, pairwise

from sessionspec.model.answers import Error
from sessionspec.model.lifecycle import Create, split_id
from sessionspec.model.races import Call, Race

from ..history.text import show
from ..history.violation import Violation
from ..run.racing import run_lanes
from ..run.runner import Run
from ..targets.supervisor import Supervisor
from .batch import Report

PROCESSES = 8
REPLAYED = 12  # Creates per lane in the history that a violation keeps.


def _race(each: int) -> Race:
    lanes = (tuple(Create(f"p{p}_{n}") for n in range(each)) for p in range(PROCESSES))
    return Race(tuple(lanes), "processes")


def crowd(supervisor: Supervisor, chats: int, journal: str) -> Report:
    report, each = Report(), max(chats // PROCESSES, 1)
    with Run(supervisor, journal) as run:
        lanes, _ = run_lanes(run.driver, _race(each), run.state)
    supervisor.retire_hosts()
    report.tally.crowded = each * PROCESSES
    for complaint in complaints([call for lane in lanes for call in lane]):
        question = f"{report.tally.crowded:,} creates by {PROCESSES} processes"
        details = "results", question, "a serial order", complaint
        report.violations.append(Violation("linearizable", *details, (_race(REPLAYED),), journal))
        break
    return report


def complaints(calls: list[Call]) -> Iterator[str]:
    """The numbers give the only serial order there could be. It must respect real time."""
    yield from (show(call.result) for call in calls if isinstance(call.result, Error))
    minted = sorted(
        (call for call in calls if call.minted), key=lambda call: split_id(call.minted or "")
    )
    yield from (f"{a.minted} twice" for a, b in pairwise(minted) if a.minted == b.minted)
    latest_starts = accumulate((call.start for call in minted), max)
    for call, start in zip(minted, latest_starts, strict=True):
        if call.end < start:
            yield f"{call.minted} before a lower id was asked for"
