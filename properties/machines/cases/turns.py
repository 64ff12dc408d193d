"""Each way for a turn to go under each config, and all that can be done while one is held."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

from attrs import evolve

from sessionspec.model.features.held_turns import Hold, Interrupt, Place
from sessionspec.model.features.turns import CONTEXT, Send
from sessionspec.model.lifecycle import Create, Delete, Fork, Recreate, Reopen, Reset
from sessionspec.model.llm import Round
from sessionspec.model.operations import Op
from sessionspec.model.transcript import ClearChat

from ...run.options import RunOptions
from ...targets.target import Target
from ..aimed import Aimed, Ops
from ..scenarios.races import WAYS, Way
from ..scenarios.steps import bring_back
from ..scenarios.turns import smooth
from .case import Case, and_read

CALL = Round(("works",))


def _send(*script: Round) -> Send:
    return Send("a", "any", script)


COURSES: dict[str, Send | Interrupt] = {
    "a reply": _send(),
    "cached tokens": _send(Round(cached=64)),
    "a call": _send(CALL),
    "text beside a call": _send(Round(("works",), speaks=True)),
    "two calls at once": _send(Round(("works", "works"))),
    "two rounds of calls": _send(CALL, CALL),
    "a tool that fails": _send(Round(("fails",))),
    "one of two tools fails": _send(Round(("works", "fails"))),
    "a retry": _send(Round(error="once")),
    "a retry after a call": _send(CALL, Round(error="once")),
    "an error": _send(Round(error="lasting")),
    "an error after a call": _send(CALL, Round(error="lasting")),
    "a broken stream": _send(Round(error="broken-stream")),
    "an overflow": _send(Round(error="overflow")),
    "a cancel in the reply": Interrupt(_send(), "cancel", "reply"),
    "a cancel in a tool": Interrupt(_send(CALL), "cancel", "tool"),
    "a cancel after a call": Interrupt(_send(CALL), "cancel", "reply", 1),
    "a kill in the reply": Interrupt(_send(), "kill", "reply"),
    "a kill in a tool": Interrupt(_send(CALL), "kill", "tool"),
}

# Given the held turn's chat, and a name for a new one.
MEANWHILE: dict[str, Callable[[Aimed, str, str], tuple[Op, ...]]] = {
    "a turn": lambda s, chat, _: (smooth(s, chat),),
    "a turn with a call": lambda s, chat, _: (smooth(s, chat, 1),),
    "a turn in another chat": lambda s, _, new: (Create(new), smooth(s, new)),
    "a delete": lambda _, chat, __: (Delete(chat),),
    "its id is taken": lambda _, chat, new: (Delete(chat), Recreate(new, chat)),
    "a turn under its id": lambda s, chat, new: (Delete(chat), Recreate(new, chat), smooth(s, new)),
    "a fork": lambda _, chat, new: (Fork(new, chat),),
    "a clear": lambda _, chat, __: (ClearChat(chat),),
    "a reset": lambda _, chat, new: (Reset(), Recreate(new, chat)),
}


def cases(target: Target) -> Iterator[Case]:
    if not target.can("send"):
        return
    for config, (title, course) in product(target.configs, COURSES.items()):
        may_overflow = CONTEXT.of(target.empty_state(config).policy) == "summarised"
        if not target.lacking(course) and (may_overflow or title != "an overflow"):
            play, options = partial(a_turn_goes, course), RunOptions(config=config)
            yield Case("turns", play, (course.name,), (title, config), options)
    ways = [way for way in WAYS if target.can(way)]
    places: list[Place] = ["reply", "tool"] if target.can("tool") else ["reply"]
    for title, way, within in product(MEANWHILE, ways, places):
        play = partial(a_turn_is_held, title, way, within)
        yield Case("held turns", play, ("hold",), (title, way, f"in its {within}"))


def a_turn_goes(course: Send | Interrupt, s: Aimed) -> Ops:
    """The next turns show what it left, as a window slides over it, and after a restart."""
    yield from map(Delete, s.living())
    yield (birth := s.create(plain=True))
    yield from [smooth(s, birth.chat)] if s.chance(0.5) else []
    send = course.inner if isinstance(course, Interrupt) else course
    assert isinstance(send, Send)
    send = evolve(smooth(s, birth.chat), script=send.script)
    yield evolve(course, inner=send) if isinstance(course, Interrupt) else send
    yield from (smooth(s, birth.chat), Reopen(), and_read(smooth(s, birth.chat)))


def a_turn_is_held(meanwhile: str, way: Way, within: Place, s: Aimed) -> Ops:
    yield from map(Delete, s.living())
    yield Create(chat := s.new_name())
    yield from [smooth(s, chat)] if s.chance(0.7) else []
    send = smooth(s, chat, rounds_of_calls=int(within == "tool"))
    lanes = (send,), MEANWHILE[meanwhile](s, chat, s.new_name())
    if s.run.allows(hold := Hold(lanes, way, within=within)):
        yield hold
        if chat in s.state.dead and s.state.successor(chat) is None:
            yield from bring_back(s, chat)
        yield from (smooth(s, each) for each in s.living()[-2:])
