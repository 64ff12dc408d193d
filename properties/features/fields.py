"""Named fields."""

import json

from hypothesis import strategies as st

from sessionspec.model.features import fields as model
from sessionspec.model.state import State
from sessionspec.model.text import planted_word

from . import simpler, strategies
from .feature import Calling, Feature, handle
from .strategies import from_state

fields = Feature("fields")
texts = strategies.texts.map(lambda text: json.dumps(text, ensure_ascii=False))
# Two of these in turn show a store that merges where it should replace.
small_dicts = st.dictionaries(st.sampled_from("xy"), st.integers(0, 3), max_size=2).map(json.dumps)
any_json = strategies.in_classes(
    "data", st.one_of(texts, small_dicts, strategies.json_texts), strategies.JSON_CLASSES
)


def _values(state: State, _: str) -> st.SearchStrategy[str]:
    return any_json if model.FIELD_VALUES.of(state.policy) == "json" else texts


def _arguments(op: model.SetField, _: State) -> list[object]:
    return [handle(op.chat), op.field, json.loads(op.value)]


def _tiny(state: State, chat: str) -> list[dict[str, str]]:
    value = json.dumps(planted_word(chat))
    return [{"field": field, "value": value} for field in model.SCOPES.of(state)]


fields.operation(
    model.SetField,
    Calling("chat, name, value", _arguments, shown_by="get_field", tiny=_tiny),
    field=from_state(lambda state, _: st.sampled_from(list(model.SCOPES.of(state)))),
    value=from_state(_values),
)
fields.after(model.owners_fields_go_with_them)
fields.precondition(model.why_not_beside_fields)
fields.read(
    model.get_field, arguments=lambda state, _: [(name,) for name in model.SCOPES.of(state)]
)
fields.simplify(model.SetField, value=simpler.json_text)
fields.policy_keys.append(model.FIELD_VALUES)
