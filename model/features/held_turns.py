"""Turns that the scripted LLM holds, in a reply or in a tool, while something else happens."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from attrs import evolve, frozen

from ..answers import OneOf, Refusal, allows
from ..faults import Fault
from ..lifecycle import Create, Delete, Fork, Recreate, Reset
from ..operations import Birth, Op, Outcome
from ..races import Call, Race
from ..state import Chat, State
from ..step import step, why_not
from ..transcript import ClearChat
from .turns import (
    CHARGES,
    CONTEXTS,
    MAY_FAIL,
    TURNS,
    Charge,
    Send,
    why_not_cut_short,
    with_standing,
)

Place = Literal["reply", "tool"]

MAX_MEANWHILE = 3
MEANWHILE = Send | Create | Recreate | Fork | Delete | ClearChat | Reset
BUSY = Refusal("a turn is under way")


@frozen
class Interrupt(Fault):
    """The turn is cancelled, or its process killed, within the reply or the tool of a round."""

    by: Literal["cancel", "kill"]
    within: Place = "reply"
    round: int = 0

    at: ClassVar[None] = None  # It has no other points to be tried at.

    @property
    def category(self) -> str:
        return "cancel" if self.by == "cancel" else "crash"

    def why_malformed(self) -> str | None:
        return _why_never_held(self.inner, self.within, self.round)


@frozen
class Hold(Race):
    """A race whose first lane is one turn, which waits within the reply or the tool of a round
    until the second lane has finished.

    A runtime may make the second lane wait instead, or refuse what it asks of the turn's chat.
    """

    within: Place = "reply"
    round: int = 0

    @property
    def opens_store(self) -> bool:  # type: ignore[override]
        return True

    @property
    def turn(self) -> Send:
        [send] = self.lanes[0]
        assert isinstance(send, Send)
        return send

    @property
    def meanwhile(self) -> tuple[Op, ...]:
        return self.lanes[1]

    def why_malformed(self) -> str | None:
        if len(self.lanes) != 2 or len(self.lanes[0]) != 1:
            return "a hold has two lanes, and the first is one send"
        if self.by == "steering" or (self.turns, self.kill_after, self.at) != ((), None, None):
            return "a hold is by tasks, threads or processes, and has no turns, kill_after or at"
        if len(self.meanwhile) > MAX_MEANWHILE:
            return f"at most {MAX_MEANWHILE} operations are done while a turn is held"
        for op in self.meanwhile:
            if not isinstance(op, MEANWHILE):
                return f"{op.name} cannot be done while a turn is held"
        return _why_never_held(self.lanes[0][0], self.within, self.round) or super().why_malformed()

    def why_not(self, state: State) -> str | None:
        if reason := why_not(state, self.turn) or why_not_cut_short(state, self.turn):
            return reason
        if self.turn.chat in state.aliases:
            return f"{self.turn.chat} is only a second name for a chat"
        state = _begun(state, self.turn)
        for op in self.meanwhile:
            if reason := why_not(state, op):
                return reason
            if not (isinstance(op, Recreate) or state.chats.keys() >= {*op.chats_named()}):
                return "while a turn is held, only the first handle of a living chat is used"
            state = step(state, op, f"{op.name}_{len(state.history)}")[0].state
        return None


def _why_never_held(op: Op, within: Place, round: int) -> str | None:
    if not isinstance(op, Send):
        return "only a send can be held"
    rounds_of_calls = sum(bool(each.tools) for each in op.script)
    if not 0 <= round < rounds_of_calls + (within == "reply"):
        return f"the script has no {within} in round {round}"
    return op.why_malformed()


def outcomes(state: State, op: Hold, calls: Sequence[Call], released_after: int) -> list[Outcome]:
    """What may come of the held turn, given the results of the calls that were made meanwhile.

    It was let go once `released_after` of them had returned, and may have ended at any moment
    since. There is no outcome if one of the calls gave a result that the model does not allow.
    """
    send = op.turn
    so_far = [Outcome(_begun(state, send))]
    for done, call in enumerate(calls):
        if done >= released_after:
            so_far = [after for each in so_far for after in _with_late_writes(each, send)]
        so_far = [after for each in so_far for after in _after_call(each, send, call)]
    so_far = [after for each in so_far for after in _with_late_writes(each, send)]
    is_disturbed = any(disturbs(each, send) for each in op.meanwhile)
    result = MAY_FAIL if is_disturbed or send.has_trouble else None
    return [Outcome(_ended(each.state, op), result, each.waiver) for each in so_far]


def disturbs(op: Op, held: Send) -> bool:
    """Whether it reaches the held turn's chat, so that either of them may give way."""
    return isinstance(op, Reset) or held.chat in op.chats_named()


def _begun(state: State, send: Send) -> State:
    state = step(state, send)[0].state
    *earlier, turn = TURNS.of(state, send.chat)
    state = TURNS.set(state, send.chat, (*earlier, evolve(turn, standing="under way")))
    *booked, charge = CHARGES.of(state, send.chat)
    return CHARGES.set(state, send.chat, (*booked, evolve(charge, is_doubtful=True)))


def _after_call(before: Outcome, held: Send, call: Call) -> list[Outcome]:
    state, op = before.state, call.op
    if not all(map(state.knows, op.chats_named())):  # Its chat was refused, so it was not made.
        return [before]
    allowed = step(state, op, call.minted)
    if disturbs(op, held) and isinstance(op, Send):
        allowed = [evolve(each, result=OneOf((each.result, BUSY))) for each in allowed]
    elif disturbs(op, held) or (
        isinstance(op, Birth) and op.id_in(state) == state.record(held.chat).id
    ):
        allowed.append(Outcome(state, BUSY))
    explaining = (each for each in allowed if allows(each.result, call.result))
    return [Outcome(each.state, waiver=each.waiver or before.waiver) for each in explaining]


def _with_late_writes(before: Outcome, send: Send) -> list[Outcome]:
    """If the chat has been deleted, the rest of its turn is a late write, and follows that policy.

    The policy excuses the turn's own words, and never those of the turns before it.
    """
    state = before.state
    if send.chat in state.chats or state.policy.handles != "id":
        return [before]
    if successor := state.successor(send.chat):
        waiver = 'handles="id": a turn that outlived its chat may have written to its successor'
        return [Outcome(_with_stray_turn(state, successor, send), waiver=waiver)]
    if state.policy.late_write != "afresh":
        return [before]
    old = state.dead[send.chat]
    revived = evolve(
        state.with_chat(send.chat, Chat(old.id, old.owner, born=state.clock, is_written=True)),
        dead={name: chat for name, chat in state.dead.items() if name != send.chat},
        history=(*state.history, Recreate(send.chat, send.chat)),
    )
    waiver = 'late_write="afresh": a late message started its chat again'
    return [before, Outcome(_with_stray_turn(revived, send.chat, send), waiver=waiver)]


def _with_stray_turn(state: State, chat: str, send: Send) -> State:
    turns = TURNS.of(state, chat)
    if any(turn.text == send.text for turn in turns):
        return state
    stray = evolve(CONTEXTS.of(state)[send.text].turns[-1], place=None, standing="optional")
    state = TURNS.set(state, chat, (*turns, stray))
    return CHARGES.set(state, chat, (*CHARGES.of(state, chat), Charge(send.text, is_doubtful=True)))


def _ended(state: State, op: Hold) -> State:
    send = op.turn
    is_under_way = any(turn.standing == "under way" for turn in TURNS.of(state, send.chat))
    if send.chat not in state.chats or not is_under_way:
        return state
    if any(isinstance(each, ClearChat) and disturbs(each, send) for each in op.meanwhile):
        return with_standing(state, send.chat, {"under way": "optional"})
    charges = CHARGES.of(state, send.chat)
    certain = (Charge(send.text) if each.text == send.text else each for each in charges)
    state = CHARGES.set(state, send.chat, tuple(certain))
    return with_standing(state, send.chat, {"under way": "due"})
