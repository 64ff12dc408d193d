"""Tries an adapter's `send` once, to see that its runtime really talks to the scripted LLM."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from attrs import evolve

from sessionspec.model.llm import Exchange

from ..errors import CannotRun
from ..features.feature import NOTHING, handle
from ..host.session import Call
from .target import Target

if TYPE_CHECKING:
    from ..llm import ScriptedLLM

PROBE = handle("probe of turns")
ADDRESS = "Make its client in the constructor or later, with the base URL in SESSIONSPEC_LLM_URL"


def might_send(target: Target) -> bool:
    """Before it is opened, only a class can show that it has no `send`."""
    kind, adapter = target.source
    if kind == "object" and isinstance(adapter, type):
        return getattr(adapter, "send", None) is not None
    return kind != "store"


def require_understood(target: Target, llm: "ScriptedLLM") -> None:
    if llm.problems:
        raise CannotRun(f"{target.name}: the scripted LLM cannot answer {llm.problems[0]}")


def probe_turns(target: Target, llm: "ScriptedLLM", ask: Callable[[Call], Any]) -> Target:
    """The target, with how long its turns take."""
    if ask((0, "create", ("chat_2" if target.can("caller") else None,), PROBE))[0] != "ok":
        return target
    llm.tool, start = target.tool, time.monotonic()
    reply, exchanges = send(llm, ask, "turn 1")
    middle = time.monotonic()
    require_understood(target, llm)
    if reply[0] == "misuse":
        raise CannotRun(f"{target.name}: {reply[1]}")
    if not exchanges and reply[0] == "ok":
        raise CannotRun(
            f"{target.name}: send returned, and made no request to the scripted LLM. {ADDRESS}"
        )
    if not exchanges:
        raise CannotRun(
            f"{target.name}: send raised {reply[1]}: {reply[2]}, and made no request to the"
            f" scripted LLM. If it could not connect: {ADDRESS}. Otherwise mend that error, or"
            " set `send = None` to check the storage alone"
        )
    if target.tool and not any(each.offers_tool for each in exchanges):
        raise CannotRun(f"{target.name}: no request offered its `tool`, {target.tool!r}")
    send(llm, ask, "turn 2")
    seconds = time.monotonic() - middle
    return evolve(target, seconds_to_first_turn=middle - start, seconds_per_turn=seconds)


def remembers(llm: "ScriptedLLM", ask: Callable[[Call], Any]) -> bool:
    """Whether a further turn's request has any word of the probe's earlier ones."""
    _, exchanges = send(llm, ask, "turn 3")
    return any(len(each.words) > 1 for each in exchanges[:1])


def send(llm: "ScriptedLLM", ask: Callable[[Call], Any], text: str) -> tuple[Any, list[Exchange]]:
    with llm.turn(text) as turn:
        return ask((0, "send", (PROBE, turn.text), NOTHING)), turn.exchanges
