"""A race of two lanes, in any way that the target allows."""

from collections.abc import Sequence
from typing import Literal

from attrs import evolve

from sessionspec.model.lifecycle import Reopen
from sessionspec.model.operations import Op
from sessionspec.model.races import Race

from ..aimed import Aimed

Way = Literal["tasks", "threads", "processes", "steering"]
WAYS: tuple[Way, ...] = "tasks", "threads", "processes"


def any_race(s: Aimed, first: Sequence[Op], second: Sequence[Op], by: Way | None = None) -> Race:
    """With the first lane held at its first point, or with the lanes taking turns at random."""
    opens = any(isinstance(op, Reopen) for op in (*first, *second))
    ways = [way for way in WAYS if s.can(way) and not (opens and way == "tasks")]
    by = by or s.pick(ways or ["threads"])
    if by == "steering":
        longest = s.pick([1, 3, 12])
        turns = tuple(s.random.randint(1, longest) for _ in range(s.pick([1, 5])))
        return Race((tuple(first), tuple(second)), by, turns)
    if by == "tasks" and s.can("connections") and s.chance(0.5):
        second = [evolve(op, via=1) for op in second]
    can_hold = by != "processes" or s.can("pauses")
    return Race((tuple(first), tuple(second)), by, at=0 if can_hold else None)
