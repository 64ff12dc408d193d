"""Snapshots and rewrites."""

from collections.abc import Iterator
from typing import Any

from attrs import evolve
from hypothesis import strategies as st

from sessionspec.model.features import compaction as model
from sessionspec.model.state import Message, State

from . import simpler, strategies
from .feature import Calling, Feature, as_argument, handle

compaction = Feature("compaction")


@st.composite
def rewrites(draw: st.DrawFn) -> dict[str, Any]:
    """From the chat's own snapshot most often, and now and then from another's."""
    drawing = draw(strategies.machine)
    taken = model.SNAPSHOTS.of(drawing.state)
    source = draw(st.sampled_from([drawing.focus] * 6 + list(taken)[-2:]))
    seen = taken[source].chat.messages[-4:] if source in taken else ()
    new = draw(strategies.batches)
    return {"source": source, "messages": draw(st.sampled_from(list(_revisions(seen, new))))}


def _revisions(old: tuple[Message, ...], new: tuple[Message, ...]) -> Iterator[tuple[Message, ...]]:
    """A summary alone or beside what it keeps, or the same messages with one detail changed."""
    yield from (new, new, (), old[:1] + new, new + old[-1:], old[::-1])
    for last, other in zip(old[-1:], new, strict=False):
        role = "assistant" if last.role == "user" else "user"
        for edited in (
            evolve(last, role=role),
            evolve(last, data=other.data),
            evolve(last, text=other.text),
        ):
            yield (*old[:-1], edited)


def _arguments(op: model.Rewrite, _: State) -> list[object]:
    return [handle(op.chat), ("snapshot", op.source), as_argument(op.messages)]


def _needs(op: model.Rewrite) -> list[str]:
    return ["message_data"] if any(message.data for message in op.messages) else []


def _tiny(state: State, _: str) -> list[dict[str, Any]]:
    summary = (Message("summary"),)
    return [{"source": source, "messages": summary} for source in model.SNAPSHOTS.of(state)]


compaction.operation(model.Snapshot, Calling(keeps=lambda op: ("snapshot", op.chat)))
compaction.operation(
    model.Rewrite,
    Calling("chat, snapshot, messages", _arguments, shown_by="snapshot", needs=_needs, tiny=_tiny),
    rewrites(),
)
compaction.precondition(model.why_not_a_snapshot_at_risk)
compaction.simplify(model.Rewrite, messages=simpler.messages)
compaction.policy_keys.append(model.UNDONE_CHANGE)
