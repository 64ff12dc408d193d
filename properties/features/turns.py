"""Whole turns. `run/turns.py` has the scripted LLM play each one's script."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from attrs import evolve, fields
from hypothesis import strategies as st

from sessionspec.model.features import turns as model
from sessionspec.model.features.held_turns import Hold, Interrupt
from sessionspec.model.features.turn_reads import answer_beside_turns
from sessionspec.model.features.turns import CONTEXT, CONTEXTS, MEMORY, Send
from sessionspec.model.llm import Round, as_sent
from sessionspec.model.state import Rule, State

from ..invariants import turns as claims
from ..invariants.requests import Requests
from ..observe.step import Step
from . import simpler, strategies
from .feature import Calling, Feature, handle

Script = tuple[Round, ...]

turns = Feature("turns")
turns.policy_keys += [CONTEXT, MEMORY]


def text_for(planted_word: str) -> str:
    return f"turn {planted_word[:5]}"


tools = strategies.sometimes("errors", st.just("works"), st.sampled_from(["works", "fails"]))
calls = st.lists(tools, min_size=1, max_size=3).map(tuple)
ERRORS = None, None, "once", "lasting", "broken-stream"


@cache
def _rounds(may_overflow: bool, has_calls: bool) -> st.SearchStrategy[Round]:
    errors = st.sampled_from([*ERRORS, "overflow"] if may_overflow else ERRORS)
    return st.builds(
        Round,
        error=strategies.sometimes("errors", st.none(), errors),
        input=st.sampled_from([100, 31, 2500]),
        output=st.sampled_from([10, 3, 400]),
        cached=st.sampled_from([0, 0, 64]),
        tools=calls if has_calls else st.just(()),
        speaks=st.booleans() if has_calls else st.just(False),
    )


@st.composite
def scripts(draw: st.DrawFn) -> Script:
    drawing = draw(strategies.machine)
    may_overflow = CONTEXT.of(drawing.state.policy) == "summarised"
    length = draw(st.sampled_from([0, 0, 1, 1, 2])) if drawing.can("tool") else 0
    of_calls = _rounds(may_overflow, has_calls=True)
    return *(draw(of_calls) for _ in range(length)), draw(_rounds(may_overflow, has_calls=False))


def _plainer_scripts(script: Script) -> Iterator[Script]:
    yield ()
    yield from simpler.fewer(script)
    for number, round in enumerate(script):
        changes: list[dict[str, Any]] = [{each.name: each.default} for each in fields(Round)]
        changes += ({"tools": fewer} for fewer in simpler.fewer(round.tools))
        changes.append({"tools": ("works",) * len(round.tools)})
        for change in changes:
            yield *script[:number], evolve(round, **change), *script[number + 1 :]


def _tiny(state: State, _: str) -> list[dict[str, object]]:
    text = f"turn {len(CONTEXTS.of(state)) + 1}"
    some = (), (Round(("works",)),), (Round(("fails",)),), (Round(error="lasting"),)
    return [{"text": text, "script": script} for script in some]


turns.operation(
    Send,
    Calling(
        "chat, text",
        lambda op, _: [handle(op.chat), as_sent(op.text)],
        needs=lambda op: ["tool"] if any(round.tools for round in op.script) else [],
        touches=lambda _: ["usage"],
        tiny=_tiny,
        excludes_others=True,
    ),
    text=strategies.planted_words.map(text_for),
    script=scripts(),
)
turns.simplify(Send, script=_plainer_scripts)
turns.operation(
    Interrupt,
    Calling(
        calls=lambda *_: [],
        offered_with="send",
        needs=lambda op: [f"{op.by}-turns"],
        is_drawn=False,
    ),
    st.nothing(),
)
turns.operation(
    Hold,
    Calling(calls=lambda *_: [], offered_with="send", needs=lambda op: [op.by], is_drawn=False),
    st.nothing(),
)
turns.simplify(Hold, by=simpler.one_of())

turns.after(model.turns_are_forked_and_cleared)
turns.precondition(model.why_not_beside_turns)
turns.rules.append(Rule(answers=answer_beside_turns))
turns.clause("no-inheritance")(claims.no_request_holds_another_chats_words)
turns.clause("no-inheritance")(claims.no_transcript_holds_another_chats_turn)
turns.clause("owners-kept-apart")(claims.no_request_holds_another_owners_words)
turns.clause("reopen-changes-nothing")(claims.a_restart_changes_no_request)


@turns.situation("a turn followed one that had failed", "send")
def _followed_a_failure(step: Step) -> bool:
    return any(
        each.steps and not each.words.record(turn).is_complete
        for each in Requests.of(step)
        for turn in each.context.turns[-2:-1]
    )


@turns.situation("a chat was deleted while its turn was held", "send", "races", "delete")
def _deleted_while_held(step: Step) -> bool:
    return isinstance(step.op, Hold) and step.op.turn.chat in step.died
