"""Each write under each kind of fault, at points that are spread over it."""

from collections.abc import Generator, Iterator
from functools import partial
from itertools import product

from attrs import evolve

from sessionspec.model.faults import Fault, IoError
from sessionspec.model.lifecycle import Delete, Reopen, Upgrade
from sessionspec.model.operations import Op

from ...features.feature import Operation
from ...run.faults import needs_tracing
from ...run.options import RunOptions
from ...targets.target import Target
from ..aimed import Aimed, Ops, other_writes, writers
from ..scenarios.faults import every_fault, kind_of, striking
from ..scenarios.lifecycle import the_old_build_has_chats
from ..scenarios.steps import bring_back
from .case import (
    Case,
    a_written_chat,
    and_read,
    points_to_try,
    with_a_fresh_token,
    write,
    writer_beside,
)

POINTS = 4  # For a case.
POINTS_OF_AN_OPEN = 8
FEW_CHATS = 3  # Of more, a fault in a bulk delete may have left too many subsets to tell apart.


def cases(target: Target) -> Iterator[Case]:
    faults = every_fault(target)
    writes = [each for each in target.offered if _writes(each, target)]
    for fault, name in ((f, w.name) for f, w in product(faults, writes) if f.can_strike(w.kind)):
        options = RunOptions(is_traced=needs_tracing(fault, target))
        play, about = partial(is_struck, fault, name), (fault.name, name)
        # No crash may follow a failed sync, and so the two are kept apart.
        yield Case("faults", play, about, (kind_of(fault),), options, company=fault.name)
    for fault, opening in product(faults, (Reopen(), Upgrade())):
        struck = striking(fault, opening)
        if fault.can_strike(type(opening)) and not target.lacking(struck):
            options = RunOptions(
                is_traced=needs_tracing(fault, target),
                starts_on_old_build=opening != Reopen(),
                needs_a_fresh_store=True,
            )
            play, about = partial(a_first_open_is_struck, struck), (fault.name, opening.name)
            variant = kind_of(fault), "a first open"
            yield Case("first opens", play, about, variant, options, other_points=POINTS_OF_AN_OPEN)


def _writes(operation: Operation, target: Target) -> bool:
    kind = operation.kind
    can_be_struck = kind.opens_store and operation.name not in target.compound
    return can_be_struck and not (kind.is_query or operation.calling.keeps)


def is_struck(fault: Fault, name: str, s: Aimed) -> Ops:
    """After each, every connection must go on working. The other comes first, before this one can
    tidy up. What the store then shows may be only in its memory, so at last it is reopened."""
    writer, chat = writer_beside(s.target, name), ""
    for at in points_to_try(s, POINTS):
        yield from (Delete(each) for each in s.living()[:-FEW_CHATS] if each != chat)
        if chat not in s.state.chats:
            chat = yield from a_written_chat(s, name)
            if name not in writers(s.target):  # So that there is something to lose.
                yield from (s.op(each, chat) for each in other_writes(s.target))
        op = yield from _to_strike(s, name, chat)
        if not s.run.allows(struck := striking(fault, op, at)):
            return
        yield struck
        if chat not in s.state.chats:
            yield from bring_back(s, chat)
        for living in s.living()[-1:]:
            yield from (evolve(write(s, writer, living), via=via) for via in (1, 0))
    if isinstance(fault, IoError) and chat in s.state.chats:
        # The next write may save what a failed one has left in memory, so none follows this one.
        yield striking(fault, (yield from _to_strike(s, name, chat)))
    yield Reopen(look=True)


def _to_strike(s: Aimed, name: str, chat: str) -> Generator[Op, None, Op]:
    if name == writer_beside(s.target, name):
        return write(s, name, chat, 2)
    return (yield from with_a_fresh_token(s, name, chat))


def a_first_open_is_struck(struck: Fault, s: Aimed) -> Ops:
    """That is when a store makes its schema, or migrates an old build's."""
    yield from the_old_build_has_chats(s) if isinstance(struck.inner, Upgrade) else ()
    yield struck
    chat = yield from a_written_chat(s)
    yield and_read(write(s, writer_beside(s.target), chat))
