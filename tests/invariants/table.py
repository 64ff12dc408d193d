"""Puts literal histories to the invariants. No store runs: each row says what a store gave.

A row lists operations. What follows an operation says what the store made of that one. With
nothing said, it succeeded, and nothing was read.

A row is tried under the default policy, and then with each other choice of each key. Where a key
bears on the result, the row names the choices for which it stands.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Literal, NamedTuple, get_args, get_origin

import attrs
import pytest
from attrs import evolve

from sessionspec.model.answers import Error
from sessionspec.model.faults import Fault, unacknowledged
from sessionspec.model.features.turns import Send, with_records
from sessionspec.model.lifecycle import PREVIOUS_RELEASE, Create, Upgrade
from sessionspec.model.llm import Record
from sessionspec.model.operations import Birth, Op, Outcome, plain_id
from sessionspec.model.policy import Policy
from sessionspec.model.races import Call, Race, serial_outcomes
from sessionspec.model.state import METHODS, Message
from sessionspec.model.step import step, why_not
from sessionspec.model.text import planted_word
from sessionspec.model.transcript import Append, Said
from sessionspec.properties.features import FEATURES
from sessionspec.properties.features.items import Items, feature_for
from sessionspec.properties.invariants import INVARIANTS
from sessionspec.properties.observe.step import FaultRecord, Observation, RaceRecord, Read, Step
from sessionspec.properties.run import reads
from sessionspec.properties.run.check import failures_of
from sessionspec.properties.targets.target import Target, parameters_of

A, B = Create("a"), Create("b")
ID_OF_A, ID_OF_B = plain_id("a"), plain_id("b")
SECRET = planted_word("secret")
REFUSED = Error("Refused", "no", is_refusal=True)
RAISES = Error("OSError", "not among the adapter's refusals")
DIES = Error("died", "the process ended", is_fatal=True)

NEEDS = {need for each in INVARIANTS.values() for need in each.needs}
WITH_ITEMS = (*FEATURES, feature_for(Items(dict)))
TARGET = Target(
    "table",
    source=None,
    features=WITH_ITEMS,
    methods=frozenset(parameters_of(WITH_ITEMS)),
    capabilities=frozenset(NEEDS - {"monotone"}),
    field_scopes={"summary": "chat", "memory": "owner"},
    same_storage=("default", "other"),
)
MONOTONE = TARGET.having("monotone")
CHOICES = {
    **{f.name: get_args(f.type) for f in attrs.fields(Policy) if get_origin(f.type) is Literal},
    **{name: key.choices for name, key in TARGET.policy_keys.items()},
}


# What a store made of an operation.


def say(chat, *texts):
    return Append(chat, tuple(map(Message, texts)))


def said(*texts):
    return [Said("user", text) for text in texts]


class Fact(NamedTuple):
    kind: str
    key: object
    value: object


def gives(result):
    return Fact("step", "result", result)


def mints(chat_id):
    return Fact("step", "minted", chat_id)


def shows(method, *arguments, answer, chat=None, via=0):
    return Fact("second" if via else "answers", Read(method, chat, arguments), answer)


def reads_as(chat, *texts, via=0):
    return shows("read", chat=chat, answer=said(*texts), via=via)


def evidence(name, found):
    return Fact("evidence", name, found)


def recorded(**fields):
    """Any other field of the `Step`."""
    [(name, value)] = fields.items()
    return Fact("step", name, value)


def strikes(**fields):
    return recorded(fault=FaultRecord(has_struck=True, **fields))


def ran(*calls):
    """For each lane of a race of single operations: when it began and ended, and what it gave."""
    return Fact("step", "calls", calls)


def asks(*exchanges):
    """The requests of a turn, and what the LLM made of each."""
    return Fact("step", "exchanges", exchanges)


# Rows.


class Row(NamedTuple):
    title: str
    history: list
    broken: set[str]
    choices: dict[str, tuple[str, ...]]


def holds(title, history, **choices):
    return breaks(title, history, **choices)


def breaks(title, history, *invariants, **choices):
    listed = {key: (each,) if isinstance(each, str) else each for key, each in choices.items()}
    assert all(set(each) <= set(CHOICES[key]) for key, each in listed.items())
    return Row(title, history, set(invariants), listed)


def table(invariant: str, *rows: Row) -> Callable:
    """A test for each row. The table must show its invariant both ways."""
    assert {invariant in row.broken for row in rows} == {True, False}

    @pytest.mark.parametrize("row", rows, ids=[row.title for row in rows])
    def test(row):
        for declared in policies(row.choices):
            assert broken_by(row.history, declared) == row.broken, f"under policy {declared}"

    return test


def policies(choices):
    free = [{key: other} for key in CHOICES if key not in choices for other in CHOICES[key][1:]]
    for named, varied in product(product(*choices.values()), [{}, *free]):
        yield dict(zip(choices, named, strict=True)) | varied


# From a row to steps.


def broken_by(history, declared):
    """The invariants that the last step breaks. No step before it may break any."""
    target = MONOTONE if declared.get("ids") == "monotone" else TARGET
    of_features = {key: each for key, each in declared.items() if key in TARGET.policy_keys}
    general = {key: each for key, each in declared.items() if key not in of_features}
    state = evolve(target.empty_state(), policy=Policy(**general, of_features=of_features))
    if not any(isinstance(item, Fact) and "chat_times" in item.key for item in history):
        state = METHODS.set(state, TARGET.methods - {"chat_times"})  # Then no two chats can tie.
    older = PREVIOUS_RELEASE if Upgrade() in history else None
    state, previous, failures = evolve(state, is_open=True, older_writer=older), None, {}
    for op, facts in _with_their_facts(history):
        assert not failures, f"before {op}, under policy {declared}"
        assert not why_not(state, op), f"under policy {declared}"
        steps = _under_each_outcome(state, op, facts, previous)
        # As in a run, a step is judged by the outcome that explains it best.
        steps = [each for each in steps if each.has_right_result] or steps[:1]
        previous = min(steps, key=lambda s: (len(s.unexplained), len(failures_of(s, target))))
        state, failures = previous.after, failures_of(previous, target)
    return {signature.invariant for signature in failures}


def _with_their_facts(history):
    listed = []
    for item in history:
        if isinstance(item, Op):
            listed.append((item, {"step": {}, "answers": {}, "second": {}, "evidence": {}}))
        else:
            listed[-1][1][item.kind][item.key] = item.value
    return listed


def _under_each_outcome(state, op, facts, previous):
    fields = {"result": None, "has_opened": op.reopens, **facts["step"]}
    act = op.inner if isinstance(op, Fault) else op
    minted = fields.pop("minted", plain_id(act.chat) if isinstance(act, Birth) else None)
    if isinstance(op, Race):
        timed = zip(op.wrapped(), fields.pop("calls"), strict=True)
        calls = tuple((Call(each, *timing),) for each, timing in timed)
        finals = [Outcome(final) for final in serial_outcomes(state, calls)]
        allowed = finals or [Outcome(state)]
        fields["race"] = RaceRecord(calls, has_serial_order=bool(finals))
    else:
        is_struck = fields.get("fault", FaultRecord()).has_struck
        allowed = (unacknowledged if is_struck else step)(state, act, minted)
    if isinstance(op, Send):
        record = Record(fields.pop("exchanges", ()), has_returned=fields["result"] is None)
        allowed = [evolve(o, state=with_records(o.state, {op.text: record})) for o in allowed]
    return [
        Step(
            op,
            state,
            outcome,
            allowed=tuple(allowed),
            model=partial(reads.expected, TARGET),
            observation=Observation(facts["answers"]),
            second=Observation(facts["second"], via=1),
            earlier=previous.observation if previous else Observation(),
            previous=previous and previous.op,
            preceding=previous,
            evidence=facts["evidence"],
            **fields,
        )
        for outcome in allowed
    ]
