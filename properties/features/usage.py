"""Usage."""

from typing import Any

from attrs import asdict
from hypothesis import strategies as st

from sessionspec.model.features import usage as model
from sessionspec.model.features.usage import COUNTS, PURPOSES
from sessionspec.model.state import State

from . import return_types, simpler, strategies
from .feature import Calling, Feature, handle
from .return_types import ReturnType, items, of

DETAILS = (*COUNTS, "model", "purpose", "copies")

usage = Feature("usage")
new_requests = st.fixed_dictionaries(
    {
        "request": strategies.planted_words.map(lambda word: f"r-{word[:6]}"),
        **dict.fromkeys(COUNTS, strategies.token_counts),
        "model": st.sampled_from(["small", "large"]),
        "purpose": st.sampled_from(["turn", *PURPOSES]),
        "copies": st.integers(0, 3),
    }
)


@st.composite
def requests(draw: st.DrawFn) -> dict[str, Any]:
    """A new one or, if the policy speaks of it, an earlier one, perhaps changed in a detail."""
    new, state = draw(new_requests), draw(strategies.machine).state
    earlier = [op for op in state.history if isinstance(op, model.RecordUsage)][-3:]
    if (
        not earlier
        or model.REPEATED_REQUEST.of(state.policy) == "untried"
        or draw(st.integers(0, 2)) < 2
    ):
        return new
    again = asdict(draw(st.sampled_from(earlier)), filter=lambda field, _: field.name in new)
    changed = draw(st.none() | st.sampled_from(DETAILS))
    return again | {changed: new[changed]} if changed else again


def _arguments(op: model.RecordUsage, _: State) -> list[object]:
    return [handle(op.chat), {"id": op.request, **{name: getattr(op, name) for name in DETAILS}}]


def _needs(op: model.RecordUsage) -> list[str]:
    return [] if op.purpose in PURPOSES else ["any-purpose"]


def _tiny(state: State, _: str) -> list[dict[str, Any]]:
    return [{"request": f"r{len(state.history)}", "input": 10, "copies": 1}]


def _counts(value: Any) -> dict[str, int]:
    """An adapter may leave out counts that its store does not keep."""
    counts = {name: of(int, value[name]) for name in COUNTS if name in of(dict, value)}
    return dict(of(dict, counts or None))


def _events(value: object) -> object:
    return [[e["id"], e["model"], e["purpose"], e["copy"], _counts(e)] for e in items(value)]


def _deleted(value: object) -> object:
    rows = [[of(str, row["day"]), of(str, row["model"]), _counts(row)] for row in items(value)]
    return sorted(rows, key=lambda row: row[:2])


TOTALS = return_types.ReturnType(_counts, 'a dict of counts, such as {"input": 10, "output": 2}')
EVENTS = ReturnType(_events, "a list of dicts with id, model, purpose, copy and the counts")
DELETED = ReturnType(_deleted, "a list of dicts with day, model and the counts")

usage.operation(
    model.RecordUsage,
    Calling("chat, request", _arguments, shown_by="usage", needs=_needs, tiny=_tiny),
    requests(),
)
usage.simplify(
    model.RecordUsage,
    request=simpler.one_of("r1", "r2", "r3"),
    input=lambda tokens: [10, *simpler.number(tokens)],  # A request of no tokens says little.
    **dict.fromkeys(COUNTS[1:], lambda tokens: [0, 10]),
    copies=simpler.optional_count,
)
usage.policy_keys += [
    model.USAGE_ON_REWIND,
    model.USAGE_IN_TURN,
    model.SPEND_ON_DELETE,
    model.REPEATED_REQUEST,
]
usage.after(model.a_rewind_may_refund)
usage.precondition(model.why_not_beside_usage)
usage.read(model.usage, returns=TOTALS)
usage.read(
    model.usage, method="usage_from_events", returns=TOTALS, needs="usage", derived_from="usage"
)
usage.read(model.usage_events, returns=EVENTS, derived_from="usage")
usage.read(model.total_usage, returns=TOTALS, derived_from="usage")
usage.read(
    model.total_usage,
    method="total_usage_from_events",
    returns=TOTALS,
    needs="total_usage",
    derived_from="usage_from_events",
)
usage.read(model.deleted_usage, returns=DELETED)
