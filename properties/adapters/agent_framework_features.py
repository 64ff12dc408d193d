"""Turns as an Agent saves them, where the LLM's API gives a message no id."""

from typing import ClassVar

from attrs import frozen
from hypothesis import strategies as st

from sessionspec.model.features.message_ids import Resend

from ..extend import Feature, Message, OnChat, Op, State

turns_without_ids = Feature("turns without ids")


@frozen
class SaveTurn(OnChat):
    """Users repeat themselves, and so do LLMs. Each turn is kept all the same."""

    text: str
    reply: str

    when_late: ClassVar = None

    def apply(self, state: State) -> State:
        turn = Message(self.text), Message(self.reply, "assistant")
        return state.with_messages(self.chat, (*state.chats[self.chat].messages, *turn))

    def half_done(self, state: State) -> list[State]:
        messages = state.chats[self.chat].messages
        return [state.with_messages(self.chat, (*messages, Message(self.text)))]


turns_without_ids.operation(SaveTurn, text=st.sampled_from(["yes", "go on"]), reply=st.just("done"))


@turns_without_ids.precondition
def why_not_resent(state: State, op: Op) -> str | None:
    if isinstance(op, Resend):
        chat_id = state.record(op.chat).id
        saved = (each for each in state.history if isinstance(each, SaveTurn))
        if any(state.record(each.chat).id == chat_id for each in saved):
            return "a message with no id that is sent again cannot be told from a new one"
    return None
