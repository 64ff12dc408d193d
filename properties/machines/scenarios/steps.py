"""The steps that scenarios are built from. Each takes any of the ways that the target has."""

from attrs import evolve

from sessionspec.model.lifecycle import (
    Create,
    Delete,
    ForgetIds,
    Recreate,
    Reopen,
    finishing_deletes,
)
from sessionspec.model.operations import Birth, Op
from sessionspec.model.step import step

from ...features.feature import Operation
from ..aimed import Aimed, Ops, gives_something, uses_a_handle


def some_chat(s: Aimed) -> Ops:
    if not s.living():
        yield s.create(plain=True)


def fill(s: Aimed, chat: str) -> Ops:
    """A run is newer than its parent, and while it lives the parent's id is seldom minted again."""
    for name in s.some_of(s.operations(gives_something)):
        if name == "spawn" and s.chance(0.5):
            continue
        for _ in range(min(len(s.target.field_scopes), 3) if name == "set_field" else 1):
            yield s.op(name, chat)


def kill(s: Aimed, chat: str) -> Ops:
    """By a delete, or by any other operation after which the model has the chat dead."""
    is_finished = bool(s.state.policy.deletes_await) and s.chance(0.6)
    if is_finished and s.state.policy.durability == "close":
        yield Reopen()  # Only what has been saved can be left behind.
    others = s.shuffled(s.operations(could_kill)) if s.chance(0.5) or not s.can("delete") else []
    drawn = (s.op(name, chat) for name in others)
    op = next((op for op in drawn if kills(s, op, chat)), Delete(chat))
    yield evolve(op, look=s.chance(0.25))
    if is_finished:
        yield from finishing_deletes(s.state.policy)


def could_kill(operation: Operation) -> bool:
    is_harmless = (
        issubclass(operation.kind, Birth) or gives_something(operation) or operation.kind.is_query
    )
    return not (is_harmless or operation.wraps_a_write or operation.kind is Delete)


def kills(s: Aimed, op: Op, chat: str) -> bool:
    return (
        s.run.allows(op) and chat in s.state.chats and chat not in step(s.state, op)[0].state.chats
    )


def bring_back(s: Aimed, dead: str) -> Ops:
    """Start a chat in any of the ways that might give it the dead one's id."""
    if not s.state.knows(dead):
        return
    unusual = [
        each.name
        for each in s.target.offered
        if issubclass(each.kind, Birth) and not each.needs_a_chat
    ]
    way = s.pick(["recreate", "recreate", "forget_ids", *unusual, *unusual[1:]])
    if s.can("recreate") and (way == "recreate" or s.can("caller")):
        owner = s.pick([None, None, "bruno"]) if s.state.record(dead).owner else None
        yield Recreate(s.new_name(), dead, owner, look=True)
    elif way in ("create", "recreate", "forget_ids"):
        if way == "forget_ids":
            yield ForgetIds()
        yield evolve(s.create(plain=True), look=True)
    else:
        yield evolve(s.op(way), look=True)
        yield from maybe_reopen(s, 0.7)


def use_dead_handle(s: Aimed, dead: str) -> Ops:
    for _ in range(s.pick([1, 1, 2, 3])):
        yield s.op(
            s.pick([*s.operations(uses_a_handle), *s.operations(gives_something), "delete"]), dead
        )


def maybe_reopen(s: Aimed, probability: float) -> Ops:
    if s.chance(probability):
        yield Reopen(look=s.chance(0.7))


def started(s: Aimed, birth: Create) -> str:
    """The chat that a create has just started, or if it was refused, another."""
    return birth.chat if birth.chat in s.state.chats else s.living_chat()
