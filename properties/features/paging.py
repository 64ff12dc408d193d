"""Paged listing."""

from hypothesis import strategies as st

from sessionspec.model.features import paging as model
from sessionspec.model.state import State

from ..observe.step import Step
from . import return_types, simpler
from .feature import NOTHING, Calling, Feature

paging = Feature("paging")
paging.methods["page_chats"] = "cursor, size"


def _page_sizes(state: State, _: None) -> list[tuple[int]]:
    return [(1,), (2,)] if len(state.chats) < 10 else [(len(state.chats) // 3,), (1000,)]


paging.operation(
    model.FirstPage,
    Calling(
        calls=lambda op, *_: [(op.via, "@first_page", (op.size,), NOTHING)],
        offered_with="page_chats",
    ),
    size=st.integers(1, 3),
)
paging.operation(
    model.RemainingPages,
    Calling(
        calls=lambda op, *_: [(op.via, "@remaining_pages", (), None)],
        offered_with="page_chats",
        returns=return_types.IDS,
    ),
)
paging.after(model.only_deletes_keep_a_walk)
paging.precondition(model.why_not_a_walk_at_risk)
paging.read(model.page_chats, arguments=_page_sizes, returns=return_types.IDS, derived_from="chats")
paging.simplify(model.FirstPage, size=simpler.number)


@paging.situation("a chat was deleted in the middle of a walk", "page_chats", "delete")
def _deleted_during_a_walk(step: Step) -> bool:
    return bool(step.died) and model.WALK.of(step.after) is not None
