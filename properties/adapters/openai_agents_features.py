"""What a Session promises beyond the common operations: the result of a pop, its own limit, and
that an item which cannot be decoded is passed over."""

from typing import ClassVar

from attrs import field, frozen

from sessionspec.model.transcript import Rewind, Said, tail

from ..extend import Feature, OnChat, Outcome, State
from ..features.feature import Calling
from ..features.return_types import MESSAGES
from .turns import WINDOW

popping = Feature("popping")
settings = Feature("session settings")
corrupt_items = Feature("corrupt items")


@frozen
class PopItem(Rewind):
    """Removes the last item and returns it. Of two pops at once, each gets an item of its own."""

    count: int = field(default=1, init=False, kw_only=True)

    is_query: ClassVar = True

    def apply(self, state: State) -> Outcome:
        kept = state.chats[self.chat].messages[:-1]
        return Outcome(state.with_messages(self.chat, kept), tail(state, self.chat, 1))


@frozen
class AppendCorruptItem(OnChat):
    """Another program adds a row that is not JSON. It is no item, to any read or pop."""

    when_late: ClassVar = None

    def why_not(self, state: State) -> str | None:
        has_messages = self.chat in state.chats and state.chats[self.chat].messages
        return None if has_messages else "a session is not stored until it has an item"


def recent_items(state: State, chat: str) -> list[Said]:
    """A limit in the session's settings gives the same items as one that is passed to get_items."""
    return tail(state, chat, WINDOW)


popping.operation(PopItem, Calling(returns=MESSAGES))
corrupt_items.operation(AppendCorruptItem)
settings.read(recent_items, returns=MESSAGES, derived_from="read")
