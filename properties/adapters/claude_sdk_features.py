"""What the SessionStore protocol asks beyond one transcript: retries, and sub-agents' own."""

from typing import ClassVar

from attrs import frozen
from hypothesis import strategies as st

from ..extend import Feature, OnChat, Slot, State
from .claude_sdk import SUBPATHS

SUBAGENTS: Slot[dict[str, list[str]]] = Slot("subagents", empty={})

retries = Feature("retries")
subagents = Feature("subagents")


@frozen
class ResendLast(OnChat):
    """The SDK sends a batch again after an error. An entry's uuid is "an idempotency key"."""

    when_late: ClassVar = None  # After a delete the batch is new to the store, and no repeat.

    def apply(self, state: State) -> State:
        return state


@frozen
class AppendToSubagent(OnChat):
    subpath: str
    text: str

    when_late: ClassVar = None  # It starts a transcript of its own, and no listing shows that.

    def apply(self, state: State) -> State:
        held = SUBAGENTS.of(state, self.chat)
        texts = [*held.get(self.subpath, []), self.text]
        return SUBAGENTS.set(state, self.chat, held | {self.subpath: texts})


@frozen
class DeleteSubagent(OnChat):
    subpath: str

    def apply(self, state: State) -> State:
        held = SUBAGENTS.of(state, self.chat)
        others = {subpath: texts for subpath, texts in held.items() if subpath != self.subpath}
        return SUBAGENTS.set(state, self.chat, others)


subpaths = st.sampled_from(SUBPATHS)

retries.operation(ResendLast)
subagents.operation(AppendToSubagent, subpath=subpaths, text=st.sampled_from(["task", "result"]))
subagents.operation(DeleteSubagent, subpath=subpaths)


@subagents.read
def subagents_of(state: State, chat: str) -> dict[str, list[str]]:
    return SUBAGENTS.of(state, chat)
