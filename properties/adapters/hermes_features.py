"""What Hermes's SessionDB does beyond the common operations."""

import re
from typing import ClassVar

from attrs import frozen
from hypothesis import strategies as st

from ..extend import Feature, Message, OnChat, Refusal, Slot, State

resume = Feature("resume")
compaction = Feature("compaction in place")
titles = Feature("titles")
pruning = Feature("pruning")
files = Feature("session files")
FEATURES = [resume, compaction, titles, pruning, files]

TITLE = Slot[str | None]("title", empty=None)
REQUEST_DUMPS = Slot("request dumps", empty=0)


@resume.read
def resumed(state: State, chat: str) -> list[str]:
    """What a resumed agent is given. Hermes strips the text of users and assistants on purpose."""
    return [
        message.text.strip() if message.role in ("user", "assistant") else message.text
        for message in state.chats[chat].messages
    ]


@frozen
class Compact(OnChat):
    """A summary takes the place of the whole transcript."""

    summary: str

    def apply(self, state: State) -> State:
        return state.with_messages(self.chat, (Message(self.summary),))


compaction.operation(Compact, summary=st.sampled_from(["so far", "in short"]))


@frozen
class SetTitle(OnChat):
    """No two living chats have the same title."""

    title: str

    def apply(self, state: State) -> State | Refusal:
        others = (chat for chat in state.chats if chat != self.chat)
        if any(TITLE.of(state, chat) == self.title for chat in others):
            return Refusal("another chat has the title", by_any_error=True)
        return TITLE.set(state, self.chat, self.title)


titles.operation(SetTitle, title=st.sampled_from(["Plans", "plans", "Plans #2"]))


@titles.read
def title(state: State, chat: str) -> str | None:
    return TITLE.of(state, chat)


@frozen
class Expire(OnChat):
    """Ends the session, and prunes those that have ended."""

    when_late: ClassVar = "removal"

    def apply(self, state: State) -> State:
        return state.without(self.chat)

    def why_not(self, state: State) -> str | None:
        reached = state.successor(self.chat)
        if reached and any(chat.parent == reached for chat in state.chats.values()):
            return "prune_sessions says that it keeps sub-agents, where a delete takes them along"
        return None


pruning.operation(Expire)


@frozen
class DumpRequest(OnChat):
    """The agent, and not the store, writes the file. So no store could refuse a late one."""

    when_late: ClassVar = None

    def apply(self, state: State) -> State:
        return REQUEST_DUMPS.set(state, self.chat, REQUEST_DUMPS.of(state, self.chat) + 1)

    def why_not(self, state: State) -> str | None:
        chat_id = state.record(self.chat).id
        is_plain = len(chat_id) <= 96 and re.fullmatch(r"[^\W_]([\w-]*[^\W_])?", chat_id, re.ASCII)
        return None if is_plain else "the agent would not use this id in a file name as it is"


files.operation(DumpRequest)


@files.read
def request_dumps(state: State, chat: str) -> int:
    return REQUEST_DUMPS.of(state, chat)
