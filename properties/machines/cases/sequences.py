"""Each write before each way of ending or reopening a chat, and each pair of operations."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from attrs import evolve

from sessionspec.model.features.fields import SetField
from sessionspec.model.lifecycle import Create, Delete, Recreate, Reopen, Restart, finishing_deletes
from sessionspec.model.operations import Birth

from ...features.feature import Operation
from ...run.options import RunOptions
from ...targets.target import Target
from ..aimed import Aimed, Ops, gives_something, uses_a_handle
from ..scenarios.steps import bring_back
from ..survey import Survey
from .case import Case, a_written_chat, and_read, made_ready, write, writer_beside


def cases(survey: Survey) -> Iterator[Case]:
    target = survey.target
    writes = [each.name for each in target.offered if gives_something(each)]
    ends = [each.name for each in target.offered if survey.ends_a_chat(each)]
    for name, end in product(writes, ends):
        yield Case("endings", partial(the_chat_ends, name, end), (name, end))
    for name in writes if target.can("close", "travel") else ():
        options = RunOptions(crashes_for_real=True)
        yield Case("restarts", partial(the_process_ends, name), (name, "restart"), options=options)
    for each in target.offered if target.can("create_for") else ():
        if uses_a_handle(each) or each.name == "delete":
            yield Case("endings", partial(two_owners, each.name), (each.name,), ("two owners",))
        if target.can("caller", "delete") and (gives_something(each) or each.name == "delete"):
            play, about = partial(the_id_changes_hands, each.name), ("recreate", each.name)
            yield Case("endings", play, about, ("a new owner",))
    for first, second in product(target.offered, repeat=2):
        if _can_share_a_chat(first, second, target):
            names = first.name, second.name
            yield Case("pairs", partial(one_after_the_other, *names), names)


def _can_share_a_chat(first: Operation, second: Operation, target: Target) -> bool:
    """An operation that excludes other writes has its chat to itself, until that ends."""
    if first.feature == second.feature:
        return True
    return not any(
        one.calling.excludes_others and other.needs_a_chat and other.feature != "lifecycle"
        for one, other in ((first, second), (second, first))
    )


def the_chat_ends(name: str, end: str, s: Aimed) -> Ops:
    """Its id then comes back, and its handle is used late."""
    chat = yield from a_written_chat(s, name, end)
    op = yield from made_ready(s, name, chat)
    if isinstance(op, SetField):  # Each field has a scope of its own, which an ending must respect.
        yield from (evolve(op, field=field) for field in s.target.field_scopes)
    else:
        yield op
    yield s.op(end, chat)
    yield from finishing_deletes(s.state.policy) if s.chance(0.5) else ()
    yield from bring_back(s, chat)
    yield and_read(s.op(name, chat))


def the_process_ends(name: str, s: Aimed) -> Ops:
    """Nothing is read first, for a read might be what saves the write."""
    chat = yield from a_written_chat(s, name)
    yield (yield from made_ready(s, name, chat))
    yield from (Restart(look=True), and_read(s.op(name, chat)))


def two_owners(name: str, s: Aimed) -> Ops:
    """Each uses the operation, under one id if they can. At times one is the default owner."""
    writer = writer_beside(s.target, name)
    yield Create(first := s.new_name(), owner=s.pick(["alice", "alice", None]))
    yield write(s, writer, first)
    rival = Recreate(second := s.new_name(), first, "bruno", look=True)
    yield rival if s.run.allows(rival) else Create(second, owner="bruno")
    if second in s.state.chats:
        yield write(s, writer, second)
    for chat in (second, first):
        if s.state.knows(chat):
            yield and_read((yield from made_ready(s, name, chat)))


def the_id_changes_hands(name: str, s: Aimed) -> Ops:
    """Once another owner has a dead chat's id, the first uses its handle late."""
    writer = writer_beside(s.target, name)
    yield Create(first := s.new_name(), owner="alice")
    yield from (write(s, writer, first), Delete(first))
    yield Recreate(second := s.new_name(), first, "bruno")
    if second in s.state.chats:
        yield write(s, writer, second)
        yield and_read(s.op(name, first))


def one_after_the_other(first: str, second: str, s: Aimed) -> Ops:
    """The chat must then take one more message. If the first starts a chat, the second is often
    put to that one."""
    writer = writer_beside(s.target, first, second)
    chat = yield from a_written_chat(s, first, second)
    yield from made_ready(s, second, chat)
    op = yield from made_ready(s, first, chat)
    yield evolve(op, look=s.chance(0.2))
    if isinstance(op, Birth) and op.chat in s.state.chats and (first == "create" or s.chance(0.5)):
        chat = op.chat
    op = yield from made_ready(s, second, chat)
    yield op if isinstance(op, Reopen) else and_read(op)
    if chat in s.state.chats:
        yield write(s, writer, chat)
