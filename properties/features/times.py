"""Stored times, the order of chats that follows from them, and the process's time zone."""

import time
from typing import Any

from hypothesis import strategies as st

from sessionspec.model.features import times as model
from sessionspec.model.features.chat_order import CHAT_ORDER
from sessionspec.model.features.zones import SetZone
from sessionspec.model.state import State

from ..observe.step import Step
from . import return_types, simpler, strategies
from .feature import NOTHING, Calling, Feature, handle

# East and west of UTC, with and without summer time. Two are off by half an hour.
ZONES = ("Asia/Kolkata", "America/Los_Angeles", "America/St_Johns", "Pacific/Kiritimati")
# The middle two are both 01:30 in Los Angeles, before and after its clocks went back.
TIMES = (
    "1990-01-01T00:00:00Z",
    "1990-10-28T08:30:00Z",
    "1990-10-28T09:30:00Z",
    "1992-02-29T23:59:59Z",
)

times, zones, chat_order = Feature("times"), Feature("zones"), Feature("chat order")


def _instant(seconds: Any) -> model.Instant | None:
    if seconds is None:
        return None
    return model.Instant(float(return_types.of(int | float, seconds)), read_at=time.time())


def _chat_times(value: object) -> dict[str, model.Instant | None]:
    by_key = return_types.of(dict, value)
    if by_key.keys() - {"created", "updated"}:
        raise KeyError
    return {key: _instant(seconds) for key, seconds in by_key.items()}


CHAT_TIMES = return_types.ReturnType(_chat_times, 'a dict of "created" and "updated" Unix seconds')
MESSAGE_TIMES = return_types.ReturnType(
    lambda value: [*map(_instant, return_types.items(value))], "a list of Unix seconds"
)


def _later_times(state: State, chat: str) -> st.SearchStrategy[str]:
    latest = max(model.GIVEN.of(state, chat), default=0)
    later = [at for at in TIMES if model.AppendAt(chat, "", at).seconds > latest]
    return st.sampled_from(later or TIMES)


times.operation(
    model.AppendAt,
    Calling(
        "chat, text, seconds",
        lambda op, _: [handle(op.chat), op.text, op.seconds],
        shown_by="message_times",
    ),
    text=strategies.plain_texts,
    at=strategies.from_state(_later_times),
)
times.simplify(model.AppendAt, text=simpler.text, at=simpler.one_of(TIMES[0]))
times.after(model.given_times_go_with_their_messages)
times.read(model.chat_times, returns=CHAT_TIMES)
times.read(model.message_times, returns=MESSAGE_TIMES, needs="read", derived_from="read")

zones.operation(
    SetZone,
    Calling(
        calls=lambda op, *_: [(0, "@set_zone", (op.zone,), NOTHING)],
        offered_with="zones",
        touches=lambda _: [times.name],
    ),
    zone=st.sampled_from(ZONES),
)
zones.simplify(SetZone, zone=simpler.one_of(ZONES[0]))

chat_order.policy_keys.append(CHAT_ORDER)


@zones.situation("a store with chats was opened in another time zone", "zones", "close")
def _zone_changed(step: Step) -> bool:
    return isinstance(step.op, SetZone) and bool(step.before.chats)
