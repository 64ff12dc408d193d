"""Calls by an instance that has the same storage, and another config."""

from typing import get_args

from hypothesis import strategies as st

from sessionspec.model.features import other_configs as model
from sessionspec.model.state import METHODS, Rule, State

from ..host.session import Call
from . import return_types, strategies
from .feature import NOTHING, Calling, Feature, Offers, as_argument, handle

other_configs = Feature("other configs")


def _calls(op: model.UnderOtherConfig, state: State, _: Offers) -> list[Call]:
    chat = handle(op.chat)
    arguments: dict[str, tuple[object, ...]] = {
        "read": (chat,),
        "rewind": (chat, 1),
        "append": (chat, as_argument((model.ITS_MESSAGE,))),
        "create": (state.chats[op.chat].id,),
        "purge": (),
    }
    config = model.OTHER_CONFIGS.of(state)[op.other]
    # In a list, since the host would take a tuple among the arguments for a key.
    calls = [(0, "read", (chat,), None), (0, op.action, arguments[op.action], NOTHING)]
    return [(0, "@under_config", (config, calls), None)]


def _actions(state: State, _: str) -> st.SearchStrategy[str]:
    """Those that write come first, since each begins with the read."""
    offered = [each for each in get_args(model.Action) if each in METHODS.of(state)]
    return st.sampled_from([*offered[1:], "read"])


def _others(state: State, _: str) -> st.SearchStrategy[int]:
    return st.integers(0, max(len(model.OTHER_CONFIGS.of(state)) - 1, 0))


other_configs.operation(
    model.UnderOtherConfig,
    Calling(calls=_calls, offered_with="same_storage", returns=return_types.MESSAGES),
    action=strategies.from_state(_actions),
    other=strategies.from_state(_others),
)
other_configs.simplify(model.UnderOtherConfig, action=lambda _: ["read"])
other_configs.rules.append(
    Rule(why_not=model.why_not_beside_another_config, answers=model.answer_beside_another_config)
)
