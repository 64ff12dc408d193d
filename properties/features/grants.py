"""Grants."""

from hypothesis import strategies as st

from sessionspec.model.features import grants as model
from sessionspec.model.state import State

from . import return_types, simpler
from .feature import Calling, Feature
from .strategies import each_of, from_state, sometimes

SCOPES = (("db", "clinic"), ("db", "vendor"), ("mail", "clinic"))
# Each is mistaken for another by a store that folds, joins, sorts or matches its keys.
NEAR_SCOPES = (
    *(("DB", "clinic"), ("db", "Clinic"), ("clinic", "db"), ("d_", "clinic"), ("d", "bclinic")),
    *(("db", "clinic:eu"), ("db:clinic", "eu")),
)

grants = Feature("grants")
scopes = sometimes(
    "names", st.sampled_from(SCOPES), st.sampled_from(NEAR_SCOPES), each_of(*NEAR_SCOPES)
)


def _as_fields(scope: tuple[str, str]) -> dict[str, str]:
    return {"extension": scope[0], "affiliation": scope[1]}


def _held_or_any(state: State, _: str) -> st.SearchStrategy[tuple[str, str]]:
    held = sorted({scope for chat in state.chats for scope in model.GRANTS.of(state, chat)})
    return st.sampled_from([*held, *held, SCOPES[0]])


def _scopes_to_ask(state: State, chat: str) -> list[tuple[str, str]]:
    held = model.GRANTS.of(state, chat)
    near = () if held.isdisjoint(NEAR_SCOPES) else NEAR_SCOPES
    return sorted({*SCOPES, *near, *held})


grants.operation(model.Grant, Calling(shown_by="is_granted"), scopes.map(_as_fields))
grants.operation(model.Revoke, None, from_state(_held_or_any).map(_as_fields))
grants.read(model.is_granted, arguments=_scopes_to_ask, returns=return_types.FLAG)
for _kind in (model.Grant, model.Revoke):
    grants.simplify(_kind, extension=simpler.one_of("db"), affiliation=simpler.one_of("clinic"))
