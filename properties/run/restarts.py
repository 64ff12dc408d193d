"""The same history without its restarts, to show whether they changed what a turn asked."""

from collections.abc import Iterator, Sequence

from attrs import evolve

from sessionspec.model.features.turns import CONTEXTS, Send
from sessionspec.model.lifecycle import Reopen
from sessionspec.model.operations import Op

from ..invariants.turns import BY_A_NEW_PROCESS, WITHOUT_RESTARTS
from ..observe.step import Step


def to_compare(steps: Sequence[Step]) -> list[Step]:
    """The steps up to the last turn that follows both a turn and a restart, if there is one.

    They stop short of anything that need not go the same way twice.
    """
    length, has_restarted = 0, False
    for number, step in enumerate(steps, 1):
        if step.op.wrapped() or step.is_upgrade or _has_racing_calls(step.op):
            break
        has_restarted |= _is_a_restart(step)
        if has_restarted and isinstance(step.op, Send):
            length = number
    return list(steps[:length])


def left_out(steps: Sequence[Step]) -> list[Op]:
    """Their operations, less each restart after the first turn."""
    return [step.op for step in steps if not _is_a_restart(step)]


def with_counterparts(steps: Sequence[Step], others: Sequence[Step]) -> Iterator[tuple[int, Step]]:
    """Each turn after a restart, by its number, with what the history without any had recorded."""
    has_restarted, is_new_process, counterparts = False, False, iter(others)
    for number, step in enumerate(steps):
        if _is_a_restart(step):
            has_restarted = True
            is_new_process |= step.is_new_process and not step.handles_had_text
        elif (other := next(counterparts, None)) is None or other.op != step.op:
            return
        elif has_restarted and isinstance(step.op, Send):
            evidence = {WITHOUT_RESTARTS: other.after, BY_A_NEW_PROCESS: is_new_process}
            yield number, evolve(step, evidence={**step.evidence, **evidence})


def _is_a_restart(step: Step) -> bool:
    return isinstance(step.op, Reopen) and bool(CONTEXTS.of(step.before))


def _has_racing_calls(op: Op) -> bool:
    """When one of several calls fails, the others may or may not have finished."""
    script = op.script if isinstance(op, Send) else ()
    return any(len(round.tools) > 1 and "fails" in round.tools for round in script)
