"""Each operation and each class of input, on the old build before an upgrade."""

from collections.abc import Iterator
from functools import partial

from sessionspec.model.lifecycle import Upgrade

from ...run.options import RunOptions
from ..aimed import Aimed, Ops, uses_a_handle
from ..generation import InputClass
from ..survey import Survey
from .case import Case, a_written_chat, and_read, made_ready, write, writer_beside


def cases(survey: Survey) -> Iterator[Case]:
    """A store is upgraded only once, so one case has all the classes of one kind of value."""
    target, options = survey.target, RunOptions(starts_on_old_build=True)
    for name in (each.name for each in target.offered if target.old and uses_a_handle(each)):
        classes = survey.classes.get(name, [])
        for kind in dict.fromkeys(each.kind for each in classes) or ["plain"]:
            play = partial(is_handed_over, name, [each for each in classes if each.kind == kind])
            yield Case("upgrades", play, (name, "upgrade"), (kind,), options)


def is_handed_over(name: str, classes: list[InputClass], s: Aimed) -> Ops:
    chat = yield from a_written_chat(s, name)
    for each in classes:
        s.input_class = each
        yield (yield from made_ready(s, name, chat))
    s.input_class = None
    yield (yield from made_ready(s, name, chat))
    yield from (Upgrade(), and_read(write(s, writer_beside(s.target, name), chat)))
