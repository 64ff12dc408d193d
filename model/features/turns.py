"""Whole turns, which a runtime runs by its own loop against the scripted LLM.

What a runtime stores for a turn is its own affair. The model knows only which turns each chat has
had, and what the LLM recorded of each.
"""

from collections.abc import Mapping
from typing import ClassVar, Literal

from attrs import evolve, frozen

from ..answers import OneOf, Refusal
from ..faults import Fault
from ..inputs import is_odd_text
from ..lifecycle import Delete, Fork, Recreate
from ..llm import Record, Round, ToolCall, call_word, llms_word, users_word
from ..operations import Effect, OnChat, Op, Outcome, parts
from ..policy import PolicyKey
from ..races import Race
from ..state import Shared, Slot, State
from ..step import step
from ..text import planted_in
from ..transcript import ClearChat
from .usage import SPEND_ON_DELETE

# What a request owes to earlier turns: the last reply, all of them, or all or their summary.
CONTEXT = PolicyKey("context", ("recent", "whole", "summarised"))
# With "owner", one owner's chats may share what was said in them.
MEMORY = PolicyKey("memory", ("chat", "owner"))

MAX_ROUNDS = MAX_CALLS = 4
Standing = Literal["due", "under way", "optional", "cleared"]
MAY_FAIL = OneOf((None, Refusal("the turn failed", by_any_error=True)))


@frozen
class Turn:
    """A turn that a chat has had. One that is "due" is owed to later requests if it completed.

    Of an "optional" turn any part may stay, and of a "cleared" one none.
    """

    text: str
    # Turns that overlapped have the same place, and their words may mingle. None is anywhere.
    place: int | None
    words: tuple[str, ...]  # Those that a scan of the storage looks for.
    standing: Standing = "due"


@frozen
class Context:
    """Where a turn began: its chat, and that chat's turns up to and with this one."""

    chat: str
    turns: tuple[Turn, ...]


@frozen
class Charge:
    """A turn on a chat's bill. A doubtful one may have been booked in part, or not at all."""

    text: str
    is_doubtful: bool = False


def _keep_spend(state: State, charges: tuple[Charge, ...]) -> State:
    if SPEND_ON_DELETE.of(state.policy) == "gone":
        return state
    return DELETED_CHARGES.set(state, DELETED_CHARGES.of(state) + charges)


TURNS = Slot[tuple[Turn, ...]]("turns", (), may_be_cleared=False)
CHARGES = Slot[tuple[Charge, ...]]("charges", (), may_be_cleared=False, on_loss=_keep_spend)
DELETED_CHARGES = Shared[tuple[Charge, ...]]("charges of deleted chats", ())
# Each of these is by the turn's text.
CONTEXTS = Shared[Mapping[str, Context]]("contexts", {}, is_in_database=False)
RECORDS = Shared[Mapping[str, Record]]("records", {}, is_in_database=False)


@frozen
class Send(OnChat):
    """One turn. The LLM plays `script`, and then gives a plain reply if it has not yet.

    The runtime is given `text` and a planted word, and no two turns of a history have one text.
    """

    text: str
    script: tuple[Round, ...] = ()

    when_late: ClassVar = "message"

    def apply(self, state: State) -> Effect:
        earlier, contexts = TURNS.of(state, self.chat), CONTEXTS.of(state)
        overlapped = (turn.place for turn in earlier if turn.standing == "under way")
        turns = (*earlier, Turn(self.text, next(overlapped, len(contexts)), self._main_words()))
        state = TURNS.set(state, self.chat, turns)
        state = CHARGES.set(state, self.chat, (*CHARGES.of(state, self.chat), Charge(self.text)))
        state = CONTEXTS.set(state, {**contexts, self.text: Context(self.chat, turns)})
        return Outcome(state, MAY_FAIL if self.has_trouble else None)

    def _main_words(self) -> tuple[str, ...]:
        said = [llms_word(self.text, number) for number in range(len(self.script) + 1)]
        results = [ToolCall(call_word(word, 0)).result for word in said]
        return users_word(self.text), *said, *results

    @property
    def has_trouble(self) -> bool:
        """Whether the script has something over which a runtime may give up."""
        return any(round.error or "fails" in round.tools for round in self.script)

    def why_malformed(self) -> str | None:
        if len(self.script) > MAX_ROUNDS or any(len(r.tools) > MAX_CALLS for r in self.script):
            return f"a script has at most {MAX_ROUNDS} rounds, each of at most {MAX_CALLS} calls"
        if not all(round.tools for round in self.script[:-1]):
            return "a round with no tools ends the turn, so it must be the script's last"
        if any(min(round.input, round.output, round.cached) < 0 for round in self.script):
            return "a count of tokens cannot be negative"
        if not self.text.strip() or planted_in([self.text]):
            return "a turn's text cannot be blank, or have a word of 24 letters"
        return None

    def why_not(self, state: State) -> str | None:
        if self.text in CONTEXTS.of(state) or self.text in RECORDS.of(state):
            return f"an earlier turn had the text {self.text!r}"
        if is_odd_text(self.text, state.policy):
            return "a turn's text is plain"
        if state.older_writer is not None:
            return "an older build runs no turns"
        chat = state.chats.get(state.aliases.get(self.chat, self.chat))
        if chat and (chat.messages or chat.dropped or chat.slots.keys() - {TURNS, CHARGES}):
            return "turns go only to a chat that has been given nothing else"
        return why_not_cut_short(state, self) if self.has_trouble else None


def why_not_cut_short(state: State, send: Send) -> str | None:
    """Of a turn that the store may refuse, an error could not be told from the refusal."""
    is_alive = state.aliases.get(send.chat, send.chat) in state.chats
    if not is_alive or len(step(state, send)) > 1:
        return "a turn is cut short only in a living chat whose names the store has accepted"
    return None


def sends_in(op: Op) -> list[Send]:
    return [part for part in parts(op) if isinstance(part, Send)]


def with_records(state: State, records: Mapping[str, Record]) -> State:
    return RECORDS.set(state, {**RECORDS.of(state), **records})


def has_turns(state: State, chat: str) -> bool:
    """Whether this handle reaches a chat that has had turns."""
    reached = state.successor(chat) if state.knows(chat) else None
    return reached is not None and bool(TURNS.of(state, reached))


def any_has_turns(state: State) -> bool:
    return bool(CONTEXTS.of(state)) and any(TURNS in chat.slots for chat in state.chats.values())


def with_standing(state: State, chat: str, changes: Mapping[Standing, Standing]) -> State:
    """Each of the chat's turns that has one of these standings gets the new one."""
    turns = TURNS.of(state, chat)
    changed = (evolve(turn, standing=changes.get(turn.standing, turn.standing)) for turn in turns)
    return TURNS.set(state, chat, tuple(changed))


def turns_are_forked_and_cleared(before: State, op: Op, after: State) -> State:
    if isinstance(op, Fork) and TURNS.of(after, op.source):
        copied = TURNS.set(after, op.chat, TURNS.of(after, op.source))
        return with_standing(copied, op.chat, {"under way": "optional"})
    if isinstance(op, ClearChat) and TURNS.of(after, op.chat):
        charges = (evolve(each, is_doubtful=True) for each in CHARGES.of(after, op.chat))
        after = CHARGES.set(after, op.chat, tuple(charges))
        return with_standing(after, op.chat, {"due": "cleared", "optional": "cleared"})
    return after


def why_not_beside_turns(state: State, op: Op) -> str | None:
    """The model cannot say what an operation on messages does to those that a runtime wrote."""
    if type(op) is Race and sends_in(op):
        return "a turn takes part in no race: it is held instead"
    if isinstance(op, Fault) and isinstance(op.inner, Send) and state.knows(op.inner.chat):
        return why_not_cut_short(state, op.inner)
    if op.is_query and not op.chats_named() and any_has_turns(state):
        return f"nothing is claimed of {op.name} over chats that have had turns"
    if isinstance(op, Fault) and isinstance(op.inner, Fork) and has_turns(state, op.inner.source):
        return "nothing is claimed of half a fork of a chat with turns"
    if op.wrapped() or not CONTEXTS.of(state):
        return None
    if not any(has_turns(state, chat) for chat in op.chats_named()):
        return None
    is_whole_fork = isinstance(op, Fork) and op.keep is None
    if is_whole_fork or isinstance(op, Send | Delete | ClearChat | Recreate):
        return None
    return f"nothing is claimed of {op.name} on a chat that has had turns"
