"""Messages, and the reads that show only a part or a measure of them."""

from collections.abc import Iterator
from typing import Any

from hypothesis import strategies as st

from sessionspec.model import transcript as model
from sessionspec.model.state import Message, State
from sessionspec.model.text import COMMON_WORD, planted_word

from ..observe.step import Step
from . import return_types, simpler, strategies
from .feature import Calling, Feature, as_argument, handle

transcript, windows = Feature("transcript"), Feature("windows")


def append_needs(op: model.Append) -> Iterator[str]:
    if any(message.data for message in op.messages):
        yield "message_data"


def tiny_batch(chat: str) -> tuple[Message, ...]:
    return (Message(f"{COMMON_WORD} {planted_word(chat)}"),)


def _tiny_appends(_: State, chat: str) -> list[dict[str, Any]]:
    return [{"messages": tiny_batch(chat) * count} for count in (1, 2)]


def _rewinds(state: State, chat: str) -> st.SearchStrategy[int]:
    """An adapter may rewind one message at a time, so the count stays small."""
    past_the_start = min(len(state.record(chat).messages), 20) + 1
    return st.sampled_from([1, 1, 2, 0, past_the_start])


def _tail_lengths(state: State, chat: str) -> list[tuple[int]]:
    """Some, and more than all. A tail of none is often wrong, and would fail the shortest history
    of every other bug, so only a longer chat is asked for that."""
    length = len(state.record(chat).messages)
    some_and_all = [(max(length * 2 // 3, 1),), (length + 1,)] if length else []
    return [*some_and_all, (0,)] if length >= 3 else some_and_all


transcript.operation(
    model.Append,
    Calling(
        "chat, messages",
        lambda op, _: [handle(op.chat), as_argument(model.batch(op))],
        needs=append_needs,
        tiny=_tiny_appends,
    ),
    messages=strategies.batches,
)
transcript.operation(model.Rewind, count=strategies.from_state(_rewinds))
transcript.operation(model.ClearChat)
# An exhaustive search leaves it out, since each of its histories ends with every read.
transcript.operation(model.Read, Calling(returns=return_types.MESSAGES, tiny=lambda *_: []))
transcript.simplify(
    model.Append,
    messages=simpler.messages,
    filler=simpler.optional_count,
    padding=simpler.optional_count,
)
transcript.simplify(model.Rewind, count=simpler.number)
transcript.read(model.read, returns=return_types.MESSAGES)

windows.read(
    model.tail, arguments=_tail_lengths, returns=return_types.MESSAGES, derived_from="read"
)
windows.read(
    model.count_messages,
    returns=return_types.ReturnType(lambda n: return_types.of(int, n), "a number"),
    derived_from="read",
)


def _appended(step: Step) -> model.Append | None:
    return step.act if isinstance(step.act, model.Append) else None


@transcript.situation("a batch was empty", "append")
def _batch_was_empty(step: Step) -> bool:
    return (op := _appended(step)) is not None and not op.messages


@transcript.situation("a message was the system's or a tool's", "append", "other-roles")
def _had_another_role(step: Step) -> bool:
    op = _appended(step)
    return op is not None and any(message.role in ("system", "tool") for message in op.messages)


@transcript.situation("a message had text beyond ASCII", "append")
def _had_unicode(step: Step) -> bool:
    op = _appended(step)
    return op is not None and not all(message.text.isascii() for message in op.messages)


@transcript.situation("a chat of over 100 messages was read", "append")
def _long_chat_read(step: Step) -> bool:
    return any(len(seen) > 100 for _, seen in step.answers("read"))


@transcript.situation("a chat of over 10,000 messages was read", "append", "fast")
def _very_long_chat_read(step: Step) -> bool:
    return any(len(seen) > 10_000 for _, seen in step.answers("read"))
