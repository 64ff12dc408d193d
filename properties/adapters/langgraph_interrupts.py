"""A run that stops to ask its user, and is resumed with the answer, perhaps after a restart.

Two nodes run side by side. One finishes, and the other interrupts. The question and the finished
node's message are then only in the checkpoint's pending writes, so the saver must keep those.
"""

from typing import ClassVar, NamedTuple

from attrs import frozen

from sessionspec.model.faults import Fault
from sessionspec.model.lifecycle import Delete
from sessionspec.model.transcript import Read

from ..extend import Append, Feature, Message, OnChat, Op, Slot, State, planted_words


class Paused(NamedTuple):
    question: str
    note: str  # The finished node's message.


PAUSED = Slot[Paused | None]("paused run", empty=None)
interrupts = Feature("interrupts")


@frozen
class Pause(OnChat):
    """A run whose input is the question."""

    question: str
    note: str

    when_late: ClassVar = None

    def apply(self, state: State) -> State:
        messages = (*state.chats[self.chat].messages, Message(self.question))
        paused = PAUSED.set(state, self.chat, Paused(self.question, self.note))
        return paused.with_messages(self.chat, messages)


@frozen
class Resume(OnChat):
    """The node that asked adds the answer. The other is not run again, and its note follows."""

    answer: str

    when_late: ClassVar = None

    def apply(self, state: State) -> State:
        paused = PAUSED.of(state, self.chat)
        assert paused is not None
        added = Message(self.answer), Message(paused.note)
        resumed = PAUSED.set(state, self.chat, None)
        return resumed.with_messages(self.chat, (*state.chats[self.chat].messages, *added))

    def why_not(self, state: State) -> str | None:
        return None if PAUSED.of(state, self.chat) else f"{self.chat} has no paused run"


@frozen
class OnCheckpoints(OnChat):
    """A call of the saver that runs nothing, and so leaves a paused run as it is."""


interrupts.operation(Pause, question=planted_words, note=planted_words)
interrupts.operation(Resume, answer=planted_words)


@interrupts.read
def open_questions(state: State, chat: str) -> list[str]:
    paused = PAUSED.of(state, chat)
    return [paused.question] if paused else []


@interrupts.after
def new_input_abandons_the_run(before: State, op: Op, after: State) -> State:
    if isinstance(op, Append) and op.chat in after.chats and PAUSED.of(after, op.chat):
        return PAUSED.set(after, op.chat, None)
    return after


@interrupts.precondition
def why_not_while_paused(state: State, op: Op) -> str | None:
    """A write that fails, or that changes nothing, may or may not have abandoned the run."""
    act = op.inner if isinstance(op, Fault) else op
    if not (isinstance(act, OnChat) and _reaches_a_paused_run(state, act.chat)):
        return None
    is_sure_to_run = isinstance(op, Append) and not op.is_odd(state.policy)
    if is_sure_to_run or isinstance(act, Resume | Delete | Read | OnCheckpoints):
        return None
    return f"nothing says whether this {op.name} abandons the paused run"


def _reaches_a_paused_run(state: State, chat: str) -> bool:
    reached = state.successor(chat) if state.knows(chat) else None
    return reached is not None and PAUSED.of(state, reached) is not None
