"""A new build's first open of an old build's files."""

from collections.abc import Iterator

from sessionspec.model.lifecycle import Reopen

from ..observe.step import Failure, Step
from .comparisons import changed_answers
from .invariant import invariant


@invariant("upgrade", is_tested_by=lambda step: step.is_upgrade and step.before.chats)
def upgrade_keeps_everything(step: Step) -> Iterator[Failure]:
    """After an upgrade, every chat that lived reads as it did before.

    Why: it runs once, unattended, on the only copy.

    Not claimed: anything that the old build already got wrong. Nor that the built-in store can
    tell a chat's checkpoint in schema 1 from one that the id's last holder made in the same
    second, or judge rows stamped by a clock that ran backwards.

    Broken by: a = create(); append(a, "x"); upgrade() raises "no such column".
    """
    if not (step.is_upgrade and isinstance(step.op, Reopen)):
        return
    if step.has_failed:
        yield step.wrong_result()
    yield from changed_answers(step)
