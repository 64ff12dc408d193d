"""Export and import: a chat leaves as a token, and comes back as an independent copy."""

from collections.abc import Mapping
from typing import ClassVar

from attrs import frozen

from ..operations import Birth, Effect, OnChat, Op, subsets, why_not_by_second_handle
from ..state import Chat, Shared, State
from .tiers import AFFILIATION, PRIVATE

MAX_SLOTS = 4  # Each may travel or not, so each doubles what an import may give.

DUMPS = Shared[Mapping[str, Chat]]("dumps", {}, is_in_database=False)


@frozen
class ExportChat(OnChat):
    when_late: ClassVar = None

    def apply(self, state: State) -> Effect:
        return DUMPS.set(state, {**DUMPS.of(state), self.chat: state.chats[self.chat]})

    def why_not(self, state: State) -> str | None:
        chat = state.record(self.chat)
        if chat.owner is not None or chat.spawner:
            return "nothing says whose the copy of an owner's chat, or of a run, is"
        if len(chat.slots) > MAX_SLOTS:
            return "the chat has too many belongings to work out which an import has brought"
        return why_not_by_second_handle(state, self)


@frozen
class ImportChat(Birth):
    """From the latest export of `source`. It has the messages, and perhaps other belongings."""

    source: str

    def apply(self, state: State) -> Effect:
        dump = DUMPS.of(state)[self.source]
        bare = state.with_messages(self.chat, dump.messages)
        belongings = dict(dump.slots)
        if AFFILIATION in belongings:  # The copy of a declassified chat may be private again.
            belongings[PRIVATE] = True
        outcomes = []
        for brought in subsets(belongings):
            outcome = bare
            for slot in brought:
                outcome = slot.set(outcome, self.chat, belongings[slot])
            outcomes.append(outcome)
        return outcomes

    def half_done(self, state: State) -> list[State]:
        messages = DUMPS.of(state)[self.source].messages
        return [state.with_messages(self.chat, messages[:n]) for n in range(len(messages))]

    def chats_named(self) -> list[str]:
        return []  # It uses a token, and no handle.

    def why_not(self, state: State) -> str | None:
        return None if self.source in DUMPS.of(state) else f"{self.source} was never exported"


def why_not_an_export_at_risk(state: State, op: Op) -> str | None:
    if any(isinstance(part, ExportChat) for part in op.wrapped()):
        return "an export cannot be struck by a fault, or take part in a race"
    return None
