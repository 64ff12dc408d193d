"""Moves that outgrow a page, a buffer or a default limit. Stores set those at round numbers.

Each clears up after itself, because what it makes would slow every later look.
"""

from functools import partial

from attrs import evolve

from sessionspec.model import operations as ops
from sessionspec.model.text import FILLER_WORD

from ..looking import COMMON_WORD
from . import singles
from .moves import Ops, bring_back, kill
from .scene import Scene

BATCH = 260  # A store that takes one message at a time must still finish a call in good time.
REPEATED = (singles.create, singles.spawn, singles.checkpoint, singles.record_usage, singles.append)


def long_chat(length: int, s: Scene) -> Ops:
    yield (birth := singles.create(s))
    chat = birth.chat
    for left in reversed(range(0, length, BATCH)):
        yield evolve(singles.append(s, chat), filler=min(length, BATCH), look=not left)
    yield from (ops.Search(FILLER_WORD, within) for within in (None, chat))
    yield (copy := ops.Fork(s.new_name(), chat, s.pick([None, length - 1]), look=True))
    yield ops.Delete(copy.chat)
    yield ops.Rewind(chat, min(length, BATCH) - 1, look=True)
    if s.chance(0.3):
        yield ops.Snapshot(chat)
        yield ops.Rewrite(chat, chat, singles.messages(s), look=True)
    yield from _replace(s, chat)


def long_message(length: int, s: Scene) -> Ops:
    yield (birth := singles.create(s))
    yield evolve(singles.append(s, birth.chat), padding=length, look=True)
    yield ops.Search(COMMON_WORD, birth.chat)
    yield (copy := ops.Fork(s.new_name(), birth.chat))
    yield from _replace(s, birth.chat)
    yield ops.Delete(copy.chat)


def over_and_over(single: singles.Single, times: int, s: Scene) -> Ops:
    if not s.can(single.__name__):
        return
    earlier = s.living()
    yield (birth := singles.create(s))
    yield singles.append(s, birth.chat)
    for left in reversed(range(times)):
        yield evolve(single(s, birth.chat), look=not left)
    yield from _replace(s, birth.chat)
    yield from (ops.Delete(chat) for chat in s.living() if chat not in earlier)


def _replace(s: Scene, chat: str) -> Ops:
    yield from kill(s, chat)
    yield from bring_back(s, chat)


MOVES = (
    *(partial(long_chat, length) for length in (26, 130, 4 * BATCH)),
    *(partial(long_message, length) for length in (5000, 1_100_000)),
    *(partial(over_and_over, single, times) for times in (26, 110) for single in REPEATED),
)
