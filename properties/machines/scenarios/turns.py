"""Whole turns: long conversations, ones that end or branch, and ones among faults."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal

from attrs import evolve

from sessionspec.model.features.held_turns import Hold, Interrupt, Place
from sessionspec.model.features.turns import Send
from sessionspec.model.lifecycle import Create, Delete, Fork, Recreate, Reopen
from sessionspec.model.llm import Round
from sessionspec.model.operations import Op
from sessionspec.model.transcript import ClearChat

from ...features.turns import text_for
from ...targets.target import Target
from ..aimed import Aimed, Ops, Scenario, scenario
from .faults import strike
from .races import WAYS, Way
from .steps import bring_back, kill, maybe_reopen

SCENARIOS: list[Scenario] = []


def _drawn(s: Aimed, chat: str) -> Op:
    return s.op("send", chat)


def smooth(s: Aimed, chat: str, rounds_of_calls: int = 0) -> Send:
    """A turn in which nothing goes wrong."""
    ones = [Round(("works",)), Round(("works",), speaks=True), Round(("works", "works"))]
    rounds = [s.pick(ones) for _ in range(rounds_of_calls)]
    return Send(chat, text_for(s.new_word()), tuple(rounds) if s.can("tool") else ())


def each_way_to_go_well(s: Aimed, chat: str) -> Ops:
    """Long enough for a window to slide over each, and for a summary to be made."""
    call, two_at_once = Round(("works",)), Round(("works", "works"))
    for script in ((), (two_at_once,), (Round(error="once"),), (call, call), ()):
        send = smooth(s, chat)
        yield scripted if s.run.allows(scripted := evolve(send, script=script)) else send


def _some_turns(s: Aimed, chat: str, count: int) -> Ops:
    for _ in range(count):
        yield _drawn(s, chat) if s.chance(0.4) else smooth(s, chat, s.pick([0, 0, 1]))


def _a_place(s: Aimed, send: Send) -> tuple[Place, int]:
    places: list[tuple[Place, int]] = [("reply", n) for n in range(len(send.script) + 1)]
    places += [("tool", n) for n in range(len(send.script))] * 2
    return s.pick(places)


def _interruptions(s: Aimed, send: Send) -> Iterator[Interrupt]:
    if s.can("cancel-turns"):
        yield Interrupt(send, "cancel", *_a_place(s, send))
    if s.can("kill-turns"):
        yield Interrupt(send, "kill", *_a_place(s, send))


@scenario(SCENARIOS, "scenarios", "send", weight=2)
def a_long_conversation(s: Aimed) -> Ops:
    """Long enough for a window to slide and for a summary to be made, and then restarted."""
    yield (birth := s.create())
    yield from _some_turns(s, birth.chat, s.pick([2, 4, 6]))
    for _ in range(2):
        yield Reopen()
        yield from _some_turns(s, birth.chat, s.pick([1, 2]))


@scenario(SCENARIOS, "scenarios", "send", weight=2)
def a_conversation_ends_or_branches(s: Aimed) -> Ops:
    """Whatever follows it, under its id or beside it, has turns of its own."""
    yield (birth := s.create())
    chat = birth.chat
    yield from _some_turns(s, chat, s.pick([1, 2, 4]))
    ways = [way for way in ("delete", "delete", "reset", "fork", "clear_chat") if s.can(way)]
    ways += ["rival"] * (s.can("create_for", "caller") and birth.owner is not None)
    match s.pick([*ways, "neighbour"]):
        case "fork":
            yield Fork(s.new_name(), chat)
        case "clear_chat":
            yield ClearChat(chat)
        case "rival":
            yield Recreate(s.new_name(), chat, "bruno" if birth.owner == "alice" else "alice")
        case "neighbour":
            yield s.create()
        case _:
            yield from kill(s, chat)
            if s.chance(0.2):
                yield smooth(s, chat)
            yield from (evolve(op, look=s.chance(0.5)) for op in bring_back(s, chat))
    yield from maybe_reopen(s, 0.2)
    for each in (*s.living()[-1:], chat, *s.living()[-1:]):
        if each in s.state.chats:
            yield smooth(s, each)


@scenario(SCENARIOS, "faults", "send", "faults")
def a_conversation_of_faults(s: Aimed) -> Ops:
    yield (birth := Create(s.new_name()))
    for _ in range(3):
        send = smooth(s, birth.chat, s.pick([0, 1, 2]))
        yield s.pick([strike(s, send), strike(s, send), *_interruptions(s, send)])
        yield from _some_turns(s, birth.chat, s.pick([0, 1]))
    yield smooth(s, birth.chat)


def opening(target: Target) -> Iterator[tuple[str, Callable[[Aimed], Ops]]]:
    """For the opening pass: each way in which a turn can be cut short, and each way to hold one."""
    if not target.can("send"):
        return
    calls = (Round(("works",)),) if target.can("tool") else ()
    within: Place = "tool" if calls else "reply"
    ways: dict[str, Callable[[Send], Op]] = {  # A worker is sent them, so none may be a lambda.
        "an error": partial(evolve, script=(*calls, Round(error="lasting"))),
        "a retry": partial(evolve, script=(Round(error="once"),)),
        "a tool that fails": partial(evolve, script=(Round(("fails",)),)),
        "a cancel": partial(_interrupted, calls, "cancel", within),
        "a kill": partial(_interrupted, calls, "kill", within),
    }
    for title, cut_short in ways.items():
        if not target.lacking(cut_short(Send("a", "any"))):
            yield f"a turn with {title}", partial(_a_turn_is_cut_short, cut_short)
    if target.can("delete"):
        yield "a turn under a dead chat's id", _an_id_returns
    for way in WAYS:
        if target.can(way):
            yield f"a turn held among {way}", partial(_is_held_twice, way, calls, within)


def _interrupted(
    script: tuple[Round, ...], by: Literal["cancel", "kill"], within: Place, send: Send
) -> Op:
    return Interrupt(evolve(send, script=script), by, within)


def _a_turn_is_cut_short(cut_short: Callable[[Send], Op], s: Aimed) -> Ops:
    yield Create(chat := s.new_name())
    yield from (smooth(s, chat), cut_short(smooth(s, chat)), smooth(s, chat))


def _an_id_returns(s: Aimed) -> Ops:
    yield Create(chat := s.new_name())
    yield from (smooth(s, chat), Delete(chat))
    yield from (Recreate(s.new_name(), chat), Create(s.new_name()))
    yield from (smooth(s, each) for each in s.living())


def _is_held_twice(way: Way, script: tuple[Round, ...], within: Place, s: Aimed) -> Ops:
    yield Create(chat := s.new_name())
    yield smooth(s, chat)
    for meanwhile in ((smooth(s, chat),), (Delete(chat), Recreate(s.new_name(), chat))):
        yield Hold(((evolve(smooth(s, chat), script=script),), meanwhile), way, within=within)
        yield from (smooth(s, each) for each in s.living())
