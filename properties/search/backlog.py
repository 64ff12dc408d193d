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


@frozen(order=True)
class Waiting:
    job: int  # The number of the job after which it is due.
    place: int
    violation: Violation = field(order=False)
    has_waited: bool = field(order=False, default=False)


class Backlog:
    def __init__(self) -> None:
        self.taken: Counter[Signature] = Counter()
        self._waiting: list[Waiting] = []
        self._places = count(1)
        self._latest_job = 0  # That of the failure which was taken last.

    def __iter__(self) -> Iterator[Violation]:
        return (each.violation for each in sorted(self._waiting))

    def add(self, violation: Violation, job: int) -> None:
        heappush(self._waiting, Waiting(job, next(self._places), violation))

    def add_first(self, violations: Sequence[Violation]) -> None:
        """Those that a shrinking has met are short already, and so come before any other."""
        for each in reversed(violations):
            heappush(self._waiting, Waiting(self._latest_job, -next(self._places), each))

    def take(self, jobs_done: float, found: Sequence[Violation]) -> Violation | None:
        """The next that is due and is no repeat, given the shrunk failures so far."""
        while self._waiting and self._waiting[0].job < jobs_done:
            first = heappop(self._waiting)
            if reported(found, self.taken).is_repeated_by(first.violation):
                continue
            if first.has_waited or not any(_looks_like(first.violation, each) for each in found):
                self._latest_job = first.job
                self.taken[first.violation.signature] += 1
                return first.violation
            heappush(self._waiting, evolve(first, job=first.job + WAIT, has_waited=True))
        return None


def _looks_like(failure: Violation, shrunk: Violation) -> bool:
    """It breaks the same invariant, or shows in the same feature by the same kinds of operation."""
    if failure.signature.under != shrunk.signature.under:
        return False
    if failure.invariant == shrunk.invariant:
        return True
    return failure.feature == shrunk.feature and has_in_order(failure.trace, kinds_in(shrunk.trace))
