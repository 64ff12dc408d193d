"""Questions about answers that several invariants ask."""

from ..observe.step import Read, Step


def changed_reads(step: Step) -> list[Read]:
    """Those that give something else than before the step, and not by any effect that it has."""
    return [read for read in step.unexplained if not step.as_it_was(read)]


def has_more_than(seen: object, given: object) -> bool:
    """More items, a higher count, a yes for a no, or something for nothing."""
    if isinstance(seen, dict) and isinstance(given, dict):
        return any(has_more_than(value, given.get(key)) for key, value in seen.items())
    if isinstance(seen, list) and isinstance(given, list):
        return len(seen) > len(given)
    if isinstance(seen, int) and isinstance(given, int):
        return seen > given
    return given in (None, "") and seen not in (None, "")
