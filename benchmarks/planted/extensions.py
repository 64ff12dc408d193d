"""What the sound store does beyond the interface: memories that are filed under a user."""

from attrs import frozen
from hypothesis import strategies as st

from sessionspec.properties.extend import Feature, OnChat, Slot, State

from .sound import MEMORY_USERS

MEMORIES = Slot("memories", empty=())
memories = Feature("memories")


@frozen
class Remember(OnChat):
    user: str
    text: str

    def apply(self, state: State) -> State:
        held = MEMORIES.of(state, self.chat)
        return MEMORIES.set(state, self.chat, (*held, (self.user, self.text)))


memories.operation(
    Remember,
    user=st.sampled_from(MEMORY_USERS),
    text=st.sampled_from(["likes tea", "keeps bees", "rows on Sundays"]),
)


@memories.read
def recall_by_user(state: State, chat: str) -> dict[str, list[str]]:
    held = MEMORIES.of(state, chat)
    return {user: [text for whose, text in held if whose == user] for user in MEMORY_USERS}
