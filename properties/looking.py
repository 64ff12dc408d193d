"""A look: every read that a target offers, set beside the model's answer."""

from collections.abc import Iterator

from attrs import frozen

from sessionspec.model.reads import Read, answer
from sessionspec.model.state import Refusal, State

from .driver import Driver, Raised
from .target import Target

COMMON_WORD = "minutes"  # In most generated messages.
SCOPES = (("db", "clinic"), ("db", "vendor"), ("mail", "clinic"))
OF_STORE = ("chats", "total_usage", "total_usage_from_events", "deleted_usage", "audit")
OF_CHAT = ("read", "usage", "usage_from_events", "usage_events", "checkpoints", "selection")
SHORT = 12  # Ranking a longer chat on every look costs more than it finds.


@frozen
class Look:
    seen: dict[Read, object]
    wrong: dict[Read, object]  # The model's answer to each read that got another.


def look(driver: Driver, state: State, via: int) -> Look:
    seen, wrong = {}, {}
    for read in reads(driver.target, state):
        value = seen[read] = driver.read(read, via)
        expected = answer(state, read)
        if isinstance(value, dict) and isinstance(expected, dict):
            expected = {count: expected[count] for count in value}
        if isinstance(expected, Refusal) and state.policy.handles != "incarnation":
            expected = [] if isinstance(value, list) else expected
        if not agrees(driver.target, expected, value, unordered=read.what == "search"):
            wrong[read] = expected
    return Look(seen, wrong)


def agrees(target: Target, expected: object, seen: object, unordered: bool = True) -> bool:
    """An adapter that lists no refusals may refuse with any exception."""
    if isinstance(expected, Refusal):
        if isinstance(seen, Raised):
            return not target.refusals
        names_reasons = any(target.refusals.values())
        return isinstance(seen, Refusal) and (seen == expected or not names_reasons)
    return expected == (sorted(seen) if unordered and isinstance(seen, list) else seen)


def reads(target: Target, state: State) -> Iterator[Read]:
    every = [read for name in state.db.chats for read in _of_chat(state, name)]
    every += [Read(what) for what in OF_STORE]
    dead = [name for name in state.ids if name not in state.db.chats]
    succeeded = [name for name in dead if state.holder(state.ids[name])]
    if state.policy.handles == "incarnation":
        every += [read for name in (succeeded or dead)[-1:] for read in _of_chat(state, name)]
        every += [Read("lookup", None, (chat_id,)) for chat_id in [*state.ids.values()][-3:]]
    else:
        every += [Read("read", name) for name in dead[-2:] if name not in succeeded]
    return (read for read in every if read.what in target.capabilities)


def _of_chat(state: State, name: str) -> Iterator[Read]:
    chat = state.db.chats.get(name)
    length = len(chat.messages) if chat else 0
    for what in (*OF_CHAT, "parent", "is_private"):
        yield Read(what, name)
    for scope in sorted({*SCOPES, *chat.grants}) if chat else SCOPES[:1]:
        yield Read("is_granted", name, scope)
    if length:
        yield Read("tail", name, (length * 2 // 3,))
    if length <= SHORT:
        yield Read("search", name, (COMMON_WORD,))
