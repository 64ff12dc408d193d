"""What BaseSessionService promises of events and state, beyond storing each as it comes.

Each of these events also sets the selection, so that what becomes of its state delta is seen.
"""

from typing import ClassVar

from attrs import frozen
from hypothesis import strategies as st

from sessionspec.model.features.fields import get_field
from sessionspec.model.features.selection import SELECTION

from ..extend import Feature, Message, OnChat, Outcome, State, planted_words
from ..features.feature import Calling

batches = Feature("batches of events")
partial_events = Feature("partial events")
temp_state = Feature("temporary state")
time_filter = Feature("time filter")
user_state = Feature("user state")
FEATURES = [batches, partial_events, temp_state, time_filter, user_state]

SETS_SELECTION = Calling(touches=lambda _: ["selection"])


@frozen
class AppendEvents(OnChat):
    """A service with a batch call of its own "must store all of the events or none of them".

    Each text comes as a streamed reply does: in a partial event, and then in a whole one.
    """

    texts: tuple[str, ...]

    when_late: ClassVar = "message"

    def apply(self, state: State) -> State:
        replies = (Message(text, "assistant") for text in self.texts)
        state = state.with_messages(self.chat, (*state.chats[self.chat].messages, *replies))
        return SELECTION.set(state, self.chat, self.texts[-1])

    def why_malformed(self) -> str | None:
        return None if self.texts else "a batch has at least one text"


@frozen
class AppendPartial(OnChat):
    """A piece of a streamed reply. Neither it nor its state delta is stored."""

    text: str

    when_late: ClassVar = None  # It need not reach the storage, so it need not be refused.

    def apply(self, state: State) -> State:
        return state


@frozen
class SetTempState(OnChat):
    """Sets a `temp:` key, and returns what the caller's Session object then has under it."""

    value: str

    is_query: ClassVar = True

    def apply(self, state: State) -> Outcome:
        return Outcome(SELECTION.set(state, self.chat, self.value), self.value)


batches.operation(
    AppendEvents, SETS_SELECTION, texts=st.lists(planted_words, min_size=1, max_size=3).map(tuple)
)
partial_events.operation(AppendPartial, SETS_SELECTION, text=planted_words)
temp_state.operation(SetTempState, SETS_SELECTION, value=planted_words)


@temp_state.read
def stored_temp_keys(state: State, chat: str) -> list[str]:
    """A `temp:` key is in neither the stored state nor the delta of a stored event."""
    return []


@time_filter.read
def misfiltered_events(state: State, chat: str) -> list[str]:
    """`after_timestamp` gives just those events of a whole read that are of that time or later."""
    return []


@user_state.read
def user_profile(state: State, chat: str) -> object:
    """get_user_state has what the owner's sessions have under `user:`, without that prefix."""
    return get_field(state, chat, "user:profile")
