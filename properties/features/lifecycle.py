"""How chats begin and end, whose they are, and how they are listed."""

from collections.abc import Iterator
from typing import Any

from hypothesis import strategies as st

from sessionspec.model import lifecycle as model
from sessionspec.model.inputs import is_odd_name
from sessionspec.model.operations import Birth, Op
from sessionspec.model.state import START, State

from ..host.session import Call
from ..invariants.identity import traces_of_dead_chats, words_of_living_chats
from ..invariants.owners import traces_of_a_deleted_owner
from ..observe.step import Step
from . import return_types, simpler, strategies
from .feature import NOTHING, Calling, Feature, Offers, handle
from .strategies import from_state

DECADES = 10**9  # Seconds. Any store's clock may be moved this far.

lifecycle, listing, owners = Feature("lifecycle"), Feature("listing"), Feature("owners")
lifecycle.methods |= {
    "create": "id",
    "open": "",
    "close": "",
    "attach": "chat",
    "recreate": "id",
    "set_clock": "seconds",
    "create_private": "id, affiliation",
    "dump_storage": "",
    "destroy_storage": "",
}
owners.methods["create_for"] = "owner, id"


def _create(op: model.Create, state: State, _: Offers) -> list[Call]:
    chat_id, keep = op.id_in(state), handle(op.chat)
    if op.owner is not None:
        return [(op.via, "create_for", (op.owner, chat_id), keep)]
    if op.prefix is not None:
        return [(op.via, "create_under", (op.prefix, op.affiliation), keep)]
    if op.affiliation is not None:
        return [(op.via, "create_private", (chat_id, op.affiliation), keep)]
    return [(op.via, "create", (chat_id,), keep)]


def _create_needs(op: model.Create) -> Iterator[str]:
    given = {
        "create_for": op.owner,
        "create_under": op.prefix,
        "create_private": op.affiliation,
        "caller": op.id,
    }
    return (need for need, value in given.items() if value is not None)


def _create_touches(op: model.Create) -> Iterator[str]:
    if op.owner is not None:
        yield "owners"
    if op.affiliation is not None:
        yield "tiers"


def _tiny_creates(*_: object) -> list[dict[str, Any]]:
    return [{}, {"affiliation": "clinic"}, {"owner": "alice"}, {"owner": "bruno"}]


def _tiny_recreates(state: State, source: str) -> list[dict[str, Any]]:
    """For the same owner, and for another."""
    is_owned = state.knows(source) and state.record(source).owner == "alice"
    return [{}, {"owner": "bruno"}] if is_owned else [{}]


def _recreate(op: model.Recreate, state: State, offers: Offers) -> list[Call]:
    chat_id, owner, keep = op.id_in(state), op.owner_in(state), handle(op.chat)
    if owner is not None:
        method = "create_for" if state.policy.ids == "caller" else "recreate_for"
        return [(op.via, method, (owner, chat_id), keep)]
    is_free = state.holder(chat_id or "") is None
    method = "recreate" if "recreate" in offers and is_free else "create"
    return [(op.via, method, (chat_id,), keep)]


def _reopen(op: Op, state: State, _: Offers) -> list[Call]:
    calls: list[Call] = [(op.via, "@close", (), NOTHING), (op.via, "@open", (), NOTHING)]
    return calls + fresh_handles(op.via, state)


def fresh_handles(via: int, state: State) -> list[Call]:
    """An upgrade may give chats their incarnations, which the old handles lack."""
    if state.older_writer is None or state.policy.handles != "incarnation":
        return []
    return [(via, "@take_handle", (name, chat.id), NOTHING) for name, chat in state.chats.items()]


def _set_clock(op: model.SetClock, *_: object) -> list[Call]:
    return [(op.via, "@set_clock", (int(START.timestamp()) + op.to,), NOTHING)]


def _times(state: State, _: str) -> st.SearchStrategy[int]:
    return strategies.clock_steps.map(lambda step: max(-DECADES, min(DECADES, state.clock + step)))


def _kept_messages(state: State, source: str) -> st.SearchStrategy[int | None]:
    return st.none() | st.integers(0, len(state.record(source).messages) + 1)


lifecycle.operation(
    model.Create,
    Calling(calls=_create, needs=_create_needs, touches=_create_touches, tiny=_tiny_creates),
    id=strategies.ids,
)
lifecycle.operation(
    model.Recreate,
    Calling(
        calls=_recreate,
        needs=lambda op: [] if op.owner is None else ["create_for"],
        touches=lambda op: [] if op.owner is None else ["owners"],
        tiny=_tiny_recreates,
    ),
)
lifecycle.operation(model.Fork, Calling("chat, keep, id"), keep=from_state(_kept_messages))
lifecycle.operation(model.Delete)
lifecycle.operation(model.Reset)
lifecycle.operation(model.Reopen, Calling(calls=_reopen, offered_with="close"))
lifecycle.operation(model.Upgrade, Calling(calls=_reopen, offered_with="from", is_drawn=False))
lifecycle.operation(
    model.Restart,
    Calling(calls=_reopen, offered_with="close", needs=lambda _: ["travel"], is_drawn=False),
)
lifecycle.operation(model.ForgetIds)
lifecycle.operation(model.Purge)
lifecycle.operation(
    model.SetClock,
    Calling(
        calls=_set_clock,
        needs=lambda op: ["any-year"] if abs(op.to) > DECADES else [],
        tiny=lambda state, _: [{"to": state.clock + strategies.DAY}, {"to": state.clock - 1}],
    ),
    to=from_state(_times),
)
owners.operation(
    model.DeleteOwner,
    Calling(tiny=lambda *_: [{"owner": "alice"}, {"owner": "bruno"}]),
    owner=from_state(lambda state, _: st.sampled_from(model.owners(state) or ["alice"])),
)
lifecycle.simplify(model.Create, affiliation=simpler.one_of(None, "clinic"))
lifecycle.simplify(model.SetClock, to=simpler.one_of(0, 1, -1, 2, strategies.DAY))
lifecycle.observers += [words_of_living_chats, traces_of_dead_chats]
owners.observer(traces_of_a_deleted_owner)


def _ids_to_look_up(state: State, _: None) -> list[tuple[str]]:
    if state.policy.handles != "incarnation":
        return []
    latest = [*list(state.dead.values())[-1:], *list(state.chats.values())[-2:]]
    return [
        (chat.id,) for chat in latest if state.policy.ids != "caller" or not is_odd_name(chat.id)
    ]


listing.read(model.chats, returns=return_types.IDS)
listing.read(model.lookup, arguments=_ids_to_look_up, derived_from="chats")
listing.methods["lookup"] = "id"
owners.read(
    model.chats_of,
    arguments=lambda state, _: [(owner,) for owner in model.owners(state)],
    returns=return_types.IDS,
)


@lifecycle.situation("an id came back", "recreate", "delete")
def _id_came_back(step: Step) -> object:
    return step.predecessors


@lifecycle.situation("a dead handle was used", "delete")
def _dead_handle_used(step: Step) -> object:
    return step.dead_handle


@lifecycle.situation("a dead handle was used while its id had a new holder", "recreate", "delete")
def _dead_handle_met_its_successor(step: Step) -> object:
    return step.dead_handle and step.before.successor(step.dead_handle)


@lifecycle.situation(
    "an id came back because the store had forgotten its ids", "forget_ids", "delete"
)
def _forgotten_id_came_back(step: Step) -> bool:
    if not (step.predecessors and isinstance(step.act, model.Create)):
        return False
    recent = step.history[-3:]
    return any(isinstance(op, model.ForgetIds) for op in recent)


@lifecycle.situation("a chat was created under a living chat's id", "caller")
def _created_under_a_living_id(step: Step) -> bool:
    op = step.act
    return isinstance(op, Birth) and any(
        chat.id == op.id_in(step.before) for chat in step.before.chats.values()
    )


@lifecycle.situation("an odd id was tried", "caller")
def _odd_id_tried(step: Step) -> bool:
    return isinstance(step.act, model.Create) and is_odd_name(step.act.id)


@lifecycle.situation("the clock stepped back", "set_clock")
def _clock_stepped_back(step: Step) -> bool:
    return step.after.clock < step.before.clock


@lifecycle.situation("the clock jumped by years", "set_clock")
def _clock_jumped(step: Step) -> bool:
    return abs(step.after.clock - step.before.clock) >= strategies.YEAR


@owners.situation("an owner asked for an id that another has had", "create_for", "caller")
def _owners_shared_an_id(step: Step) -> bool:
    op, state = step.act, step.before
    return isinstance(op, model.Recreate) and op.owner_in(state) != state.record(op.source).owner


@owners.situation("an odd owner was tried", "create_for")
def _odd_owner_tried(step: Step) -> bool:
    return isinstance(step.act, model.Create) and is_odd_name(step.act.owner)
