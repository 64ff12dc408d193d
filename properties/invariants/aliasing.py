"""Values that the caller changes afterwards."""

from collections.abc import Iterator

from attrs import evolve

from sessionspec.model.features.aliasing import ChangeValues

from ..host.aliasing import MARK
from ..observe.step import Failure, Step
from .comparisons import changed_answers
from .invariant import invariant


def _reads_after_a_change(step: Step) -> bool:
    if not (isinstance(step.op, ChangeValues) and step.observation):
        return False
    chat = step.after.record(step.op.chat)
    return bool(chat.messages or chat.slots)


@invariant("objects", is_tested_by=_reads_after_a_change, spoils_every_field=True)
def values_are_copied(step: Step) -> Iterator[Failure]:
    """What the caller does to a value, after passing it or reading it, does not reach the store.

    Why: a runtime trims the list that it has read to fit a prompt, and adds to a message that it
    has saved. A store that keeps that list or dict, or hands out its own, changes with it.

    Not claimed: anything of handles and tokens, or under policy `values="shared"`.

    Broken by: a = create(); append(a, "hello"); read(a) is added to; a has two messages.
    """
    marked = [read for read in step.unexplained if MARK in repr(step.observation.answers[read])]
    for read in marked:
        yield evolve(step.wrong_answer(read), difference="has the caller's change")
    if isinstance(step.op, ChangeValues):  # A changed number, or a repeated one, bears no mark.
        yield from (each for each in changed_answers(step) if each.read not in marked)
