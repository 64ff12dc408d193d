"""The branches of AdvancedSQLiteSession. The chat's own transcript is the branch "main"."""

from typing import Any

from attrs import frozen
from hypothesis import strategies as st

from ..extend import Feature, Message, OnChat, Refusal, Slot, State, from_state

Transcript = tuple[Message, ...]

BRANCHES: Slot[dict[str, Transcript]] = Slot("branches", empty={})
NO_BRANCH = Refusal("there is no such branch")

branches = Feature("branches")


@frozen
class OnBranch(OnChat):
    branch: str

    def holding(self, state: State, messages: Transcript) -> State:
        held = BRANCHES.of(state, self.chat) | {self.branch: messages}
        return BRANCHES.set(state, self.chat, held)


@frozen
class CreateBranch(OnBranch):
    """A branch with all that comes before the user's message of that turn. The first is 1."""

    turn: int

    def apply(self, state: State) -> list[State | Refusal]:
        messages = state.chats[self.chat].messages
        turns = [index for index, message in enumerate(messages) if message.role == "user"]
        if not 1 <= self.turn <= len(turns):
            return [Refusal("there is no such turn")]
        if self.branch in BRANCHES.of(state, self.chat):
            return [Refusal("a branch has that name")]
        created = self.holding(state, messages[: turns[self.turn - 1]])
        if not self.branch.strip() or self._was_used(state):
            return [Refusal("the name is blank, or stays reserved"), created]
        return [created]

    def _was_used(self, state: State) -> bool:
        chat_id = state.chats[self.chat].id
        return any(
            op.branch == self.branch and state.record(op.chat).id == chat_id
            for op in state.history
            if isinstance(op, CreateBranch)
        )


@frozen
class AppendToBranch(OnBranch):
    text: str

    def apply(self, state: State) -> State | Refusal:
        messages = BRANCHES.of(state, self.chat).get(self.branch)
        if messages is None:
            return NO_BRANCH
        return self.holding(state, (*messages, Message(self.text)))


@frozen
class PopFromBranch(OnBranch):
    def apply(self, state: State) -> State | Refusal:
        messages = BRANCHES.of(state, self.chat).get(self.branch)
        return NO_BRANCH if messages is None else self.holding(state, messages[:-1])


@frozen
class DeleteBranch(OnBranch):
    def apply(self, state: State) -> State | Refusal:
        held = BRANCHES.of(state, self.chat)
        if self.branch not in held:
            return NO_BRANCH
        others = {name: messages for name, messages in held.items() if name != self.branch}
        return BRANCHES.set(state, self.chat, others)


NAMES = ["draft", "retry", "Draft", " "]
existing = from_state(lambda state, chat: st.sampled_from(list(BRANCHES.of(state, chat)) or NAMES))

branches.operation(CreateBranch, branch=st.sampled_from(NAMES), turn=st.sampled_from([2, 1, 3]))
branches.operation(AppendToBranch, branch=existing, text=st.sampled_from(["aside", "instead"]))
branches.operation(PopFromBranch, branch=existing)
branches.operation(DeleteBranch, branch=existing)


@branches.read
def branches_of(state: State, chat: str) -> dict[str, Any]:
    held = BRANCHES.of(state, chat)
    return {name: [message.text for message in messages] for name, messages in held.items()}
