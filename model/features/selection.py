"""The selection: one small setting of each chat, such as its title."""

from attrs import frozen

from ..inputs import is_bad_text, is_odd_text
from ..operations import Effect, OnChat
from ..policy import Policy
from ..state import Slot, State

SELECTION = Slot[str | None]("selection", None)


@frozen
class Select(OnChat):
    value: str

    def apply(self, state: State) -> Effect:
        return SELECTION.set(state, self.chat, self.value)

    def is_odd(self, policy: Policy) -> bool:
        return is_odd_text(self.value, policy)

    def is_bad(self) -> bool:
        return is_bad_text(self.value)


def selection(state: State, chat: str) -> str | None:
    return SELECTION.of(state, chat)
