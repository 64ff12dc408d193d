"""Each time zone, each way to move a chat in a listing, and each call under another config."""

from collections.abc import Iterator
from functools import partial
from typing import get_args

from sessionspec.model.features.other_configs import Action, UnderOtherConfig
from sessionspec.model.features.times import AppendAt
from sessionspec.model.features.zones import SetZone
from sessionspec.model.lifecycle import Create, Reopen, SetClock

from ...features.strategies import HOUR
from ...features.times import TIMES, ZONES
from ...run.options import RunOptions
from ...targets.target import Target
from ..aimed import Aimed, Ops
from .case import Case, a_written_chat, and_read, write, writer_beside


def cases(target: Target) -> Iterator[Case]:
    # Only a store that shows its times can be told apart in more than the first two.
    zones = ZONES if target.can("times") else ZONES[:2]
    for zone in zones if target.can("zones") else ():
        yield Case("surroundings", partial(in_a_zone, zone), ("set_zone",), (zone,))
    if target.can("chat-order"):  # Only the chats' times show a tie, and no write asks for them.
        yield Case("surroundings", chats_take_turns, ("create",), ("order",), looks_lightly=False)
    for config in target.same_storage:
        options = RunOptions(config=config)
        yield Case("surroundings", each_call, ("under_other_config",), (config,), options)


def in_a_zone(zone: str, s: Aimed) -> Ops:
    """All is read after each step, so that a time which moves is seen before and after."""
    writer = writer_beside(s.target)
    yield SetZone(zone)
    for chat in s.living()[-1:]:  # It was written to in another zone.
        yield write(s, writer, chat)
    yield and_read(birth := s.create(plain=True))
    if s.can("append_at"):
        yield from (AppendAt(birth.chat, s.new_word(), at) for at in TIMES)
    yield from (and_read(write(s, writer, birth.chat)), Reopen(look=True))


def chats_take_turns(s: Aimed) -> Ops:
    """The order of their ids, that of their births and that of their last writes all differ."""
    first, second, third = (s.new_name() for _ in range(3))
    for chat in (second, first, third):
        yield from (SetClock(s.state.clock + HOUR), Create(chat))
    for chat in (third, first, second):
        yield from (
            SetClock(s.state.clock + HOUR),
            and_read(write(s, writer_beside(s.target), chat)),
        )


def each_call(s: Aimed) -> Ops:
    """Under another config, each on a chat of its own, which must then take one more message."""
    for action in filter(s.can, get_args(Action)):
        chat = yield from a_written_chat(s)
        yield UnderOtherConfig(chat, action)
        yield and_read(write(s, writer_beside(s.target), chat))
