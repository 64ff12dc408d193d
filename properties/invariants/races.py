"""Operations that run at once."""

from collections.abc import Iterator

from sessionspec.model.answers import Error

from ..history.text import call, show
from ..observe.step import Failure, Step
from .comparisons import outside_the_allowed_states
from .invariant import Control, invariant


def _has_overlapped(step: Step) -> bool:
    if step.race is None or step.race.has_serial_order is None:
        return False
    return any(step.race.overlapping())


CALLS_OVERLAP = Control(
    _has_overlapped,
    "no two calls were under way at once, as happens if async methods never wait:"
    ' declare sharing="processes" if the store allows it',
)


@invariant("races", is_tested_by=_has_overlapped, controls=[CALLS_OVERLAP])
def linearizable(step: Step) -> Iterator[Failure]:
    """Concurrent results equal those of some serial order that respects real time.

    Why: a window, a command line and a background job share one store. None of them should see
    "database is locked", an id minted twice, or an update lost.

    Control: two calls overlapped.

    Not claimed: fairness, or that two batches do not interleave, unless the policy says
    batch="atomic". A check that runs out of time is counted as undecided, never as held.

    Broken by: a = create(); race(append(a, "x") | append(a, "y")); one raises "locked".
    """
    if step.race and not step.is_struck:
        yield from without_a_serial_order(step)
        yield from outside_the_allowed_states(step)


def without_a_serial_order(step: Step) -> Iterator[Failure]:
    if step.race is None or step.race.has_serial_order is not False:
        return
    calls = [each for lane in step.race.calls for each in lane]
    errors = [each.result for each in calls if isinstance(each.result, Error)]
    told = [
        f"{call(each.op)} gave {each.minted or show(each.result)}"
        for each in calls
        if each.minted or each.result is not None
    ]
    question = f"the race's results ({'; '.join(told)})"
    # An error that is no refusal is the likeliest cause, and brings its stack along.
    seen = min(errors, key=lambda error: error.is_refusal) if errors else "none"
    yield Failure("results", question, "a serial order", seen, blames_the_step=True)
