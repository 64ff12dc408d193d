"""The failures that wait to be shrunk, and the order in which they are taken up.

One bug often has several signatures, and to shrink them all holds up the search. So a failure that
looks like one already found waits for some more histories. That decides only when it is reported.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import count

from attrs import evolve, field, frozen

from ..history.edits import has_in_order, kinds_in
from ..history.signature import Signature
from ..history.violation import Violation
from .repeats import reported

WAIT = 50  # Jobs: about as many as an opening pass has.
MAX_SHRINKINGS = 4  # That are spent on one signature.


@frozen(order=True)
class Waiting:
    job: int  # The number of the job after which it is due.
    place: int
    violation: Violation = field(order=False)
    has_waited: bool = field(order=False, default=False)


class Backlog:
    def __init__(self) -> None:
        self._taken: Counter[Signature] = Counter()
        self._waiting: list[Waiting] = []
        self._places = count(1)
        self._latest_job = 0  # That of the failure which was taken last.

    def __iter__(self) -> Iterator[Violation]:
        return (each.violation for each in sorted(self._waiting))

    @property
    def spent(self) -> list[Signature]:
        """Those that are shrunk no more."""
        return [signature for signature, times in self._taken.items() if times >= MAX_SHRINKINGS]

    def add(self, violation: Violation, job: int) -> None:
        heappush(self._waiting, Waiting(job, next(self._places), violation))

    def add_first(self, violations: Sequence[Violation]) -> None:
        """Those that a shrinking has met are short already, and so come before any other."""
        for each in reversed(violations):
            heappush(self._waiting, Waiting(self._latest_job, -next(self._places), each))

    def take(self, jobs_done: float, found: Sequence[Violation]) -> Violation | None:
        """The next that is due and is no repeat, given the shrunk failures so far."""
        so_far = reported(found, self.spent)
        while self._waiting and self._waiting[0].job < jobs_done:
            first = heappop(self._waiting)
            if so_far.is_repeated_by(first.violation):
                continue
            if first.has_waited or not any(_looks_like(first.violation, each) for each in found):
                self._latest_job = first.job
                self._taken[first.violation.signature] += 1
                return first.violation
            heappush(self._waiting, evolve(first, job=first.job + WAIT, has_waited=True))
        return None


def _looks_like(failure: Violation, shrunk: Violation) -> bool:
    """It shows in the same feature, and breaks the same invariant or has the same operations."""
    if (failure.feature, failure.signature.under) != (shrunk.feature, shrunk.signature.under):
        return False
    has_the_same_kinds = has_in_order(failure.trace, kinds_in(shrunk.trace))
    return failure.invariant == shrunk.invariant or has_the_same_kinds
