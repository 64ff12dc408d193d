"""Messages that are sent again, or replaced, under their ids."""

from hypothesis import strategies as st

from sessionspec.model.features import message_ids as model
from sessionspec.model.state import State

from . import simpler, strategies
from .feature import Calling, Feature

MOST_RESENT = 200

message_ids = Feature("message ids")


def _counts(state: State, chat: str) -> st.SearchStrategy[int]:
    """The whole transcript, or its end."""
    length = min(max(len(state.record(chat).messages), 1), MOST_RESENT)
    return st.sampled_from([length, 1, min(length, 2)])


def _positions(state: State, chat: str) -> st.SearchStrategy[int]:
    return st.integers(0, max(len(state.record(chat).messages) - 1, 0))


def _needs(op: model.Resend) -> list[str]:
    return ["message_data"] if any(message.data for message in op.messages) else []


message_ids.operation(
    model.Resend,
    Calling(shown_by="read", needs=_needs),
    count=strategies.from_state(_counts),
    messages=strategies.batches | st.just(()),
)
message_ids.operation(
    model.ReplaceMessage,
    Calling(shown_by="read"),
    position=strategies.from_state(_positions),
    text=strategies.texts,
)
message_ids.precondition(model.why_not_in_a_race)
message_ids.simplify(
    model.Resend,
    count=simpler.number,
    messages=lambda batch: [(), *simpler.messages(batch)] if batch else [],
)
message_ids.simplify(model.ReplaceMessage, position=simpler.optional_count, text=simpler.text)
