"""Questions about answers that several invariants ask."""

from collections.abc import Iterable, Iterator

from attrs import evolve

from ..observe.step import Failure, Step


def caused_by_the_step(failures: Iterable[Failure]) -> Iterator[Failure]:
    return (evolve(failure, blames_the_step=True) for failure in failures)


def changed_answers(step: Step) -> Iterator[Failure]:
    """Each read that gives something else than before the step, and not by the step's effect."""
    changed = [read for read in step.unexplained if not step.as_it_was(read)]
    return caused_by_the_step(map(step.wrong_answer, changed))


def outside_the_allowed_states(step: Step) -> Iterator[Failure]:
    """A step is judged against each allowed state in turn, and fails only if it fits none. What
    is then reported is how it differs from the nearest."""
    if not step.has_right_result:
        yield from caused_by_the_step([step.wrong_result()])
    yield from caused_by_the_step(map(step.wrong_answer, step.unexplained))


def has_more_than(seen: object, given: object) -> bool:
    """More items, a higher count, a yes for a no, or something for nothing."""
    if isinstance(seen, dict) and isinstance(given, dict):
        return any(has_more_than(value, given.get(key)) for key, value in seen.items())
    if isinstance(seen, list) and isinstance(given, list):
        return len(seen) > len(given)
    if isinstance(seen, int) and isinstance(given, int):
        return seen > given
    return given in (None, "") and seen not in (None, "")
