"""Sizes that outgrow a page, a buffer or a default limit. Stores set those at round numbers."""

from collections.abc import Callable
from functools import partial

from attrs import evolve

from sessionspec.model.features.compaction import Rewrite, Snapshot
from sessionspec.model.features.fields import SetField
from sessionspec.model.features.search import Search
from sessionspec.model.features.selection import Select
from sessionspec.model.features.transfer import ExportChat, ImportChat
from sessionspec.model.lifecycle import Create, Delete, DeleteOwner, Fork, Reopen, Reset
from sessionspec.model.state import Message
from sessionspec.model.text import COMMON_WORD, FILLER_WORD
from sessionspec.model.transcript import Append, Rewind

from ...features import strategies
from ..aimed import Aimed, Ops, Scenario, gives_something
from .steps import bring_back, kill

BATCH = 260  # A store that takes one message at a time must still finish a call in good time.

SIZES = range(100, 2000, 100)  # Characters.


def _message(s: Aimed) -> tuple[Message]:
    return (Message(s.value(strategies.plain_texts)),)


def _replace(s: Aimed, chat: str) -> Ops:
    yield Reopen(look=True)
    yield from kill(s, chat)
    yield from bring_back(s, chat)


def long_chat(length: int, s: Aimed) -> Ops:
    yield (birth := Create(s.new_name()))
    chat, batch = birth.chat, min(length, BATCH if s.can("moderate") else 40)
    for size in s.shuffled(SIZES):  # Unequal ones leave gaps in pages, which later ones fill.
        yield Append(chat, _message(s), padding=size)
    if length > 2000:  # One batch past SQLite's limits on variables, if the store will take it.
        yield Append(chat, _message(s), filler=length - 2 * BATCH)
    while (
        chat in s.state.chats and not s.run.is_over and len(s.state.chats[chat].messages) < length
    ):
        before = len(s.run.steps)
        yield Append(chat, _message(s), filler=batch)
        if len(s.run.steps) == before or before > 200:
            return
    yield evolve(Append(chat, _message(s)), look=True)
    if length <= 2000:
        yield from (Search(FILLER_WORD, within) for within in (None, chat))
        yield from (
            copy := Fork(s.new_name(), chat, s.pick([None, length - 1]), look=True),
            Delete(copy.chat),
        )
        yield from (
            ExportChat(chat),
            twin := ImportChat(s.new_name(), chat, look=True),
            Delete(twin.chat),
        )
        yield Rewind(chat, batch - 1, look=True)
    if s.chance(0.3):
        yield from (Snapshot(chat), Rewrite(chat, chat, _message(s), look=True))
    yield from _replace(s, chat)


def long_values(length: int, s: Aimed) -> Ops:
    yield (birth := Create(s.new_name()))
    yield Append(birth.chat, _message(s), padding=length, look=True)
    yield Search(COMMON_WORD, birth.chat)
    if length < 100_000:
        wide = s.pick("xé日😀") * length + f" {s.new_word()}"
        yield Append(birth.chat, (Message(wide, s.pick(["user", "assistant", "tool"])),), look=True)
        yield from (
            SetField(birth.chat, name, f'"{wide}"', look=True) for name in s.target.field_scopes
        )
        yield Select(birth.chat, wide[-4000:], look=True)
    yield Fork(s.new_name(), birth.chat)
    yield from _replace(s, birth.chat)


def many_chats(count: int, s: Aimed) -> Ops:
    owner = "alice" if s.can("create_for") and s.uses("owners") else None
    for left in reversed(range(count)):
        yield (birth := Create(s.new_name(), owner=owner, look=not left))
        if left % 10 == 0 or not s.can("chats"):
            yield Append(birth.chat, _message(s))
    yield Search(COMMON_WORD)
    yield Reopen(look=True)
    yield DeleteOwner(owner, look=True) if owner else Reset(look=True)


def over_and_over(times: int, s: Aimed) -> Ops:
    """Each thing that a chat can own, in turn."""
    for name in s.shuffled(s.operations(gives_something))[: 3 if s.can("moderate") else 1]:
        yield (birth := Create(s.new_name()))
        yield Append(birth.chat, _message(s))
        for left in reversed(range(times)):
            yield evolve(s.op(name, birth.chat), look=not left)
        yield from kill(s, birth.chat)
        yield from bring_back(s, birth.chat)
        yield from (Delete(chat) for chat in s.living())


def _bulk(play: Callable[[int, Aimed], Ops], size: int, *needs: str) -> Scenario:
    return Scenario(partial(play, size), "bulk", needs)


SCENARIOS = [
    _bulk(long_chat, 130),
    _bulk(long_values, 70_000),
    _bulk(many_chats, 26),
    _bulk(over_and_over, 26),
    _bulk(long_chat, 1040, "moderate"),
    _bulk(long_values, 1_100_000),
    _bulk(many_chats, 110),
    _bulk(over_and_over, 110, "moderate"),
    _bulk(long_chat, 21_000, "fast"),
    _bulk(long_values, 5000),
]
