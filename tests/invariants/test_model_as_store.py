"""The model plays the store, by taking any outcome that it allows. No invariant may object to
that, and some invariant must object to any answer that is then spoiled."""

from functools import partial
from random import Random
from typing import get_args

import attrs
from attrs import evolve
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from sessionspec.model.answers import AnyOrder, Error, OneOf, Refusal, SomeKeys, allows
from sessionspec.model.faults import Crash, unacknowledged
from sessionspec.model.features.times import ChatTimes, MessageTimes
from sessionspec.model.lifecycle import Create, Delete, Recreate, Reopen
from sessionspec.model.operations import Birth
from sessionspec.model.policy import REQUIRED_ROLES, Policy
from sessionspec.model.step import step, why_not
from sessionspec.properties.features import FEATURES, strategies
from sessionspec.properties.invariants import INVARIANTS
from sessionspec.properties.machines.generation import Generator, setups
from sessionspec.properties.observe.step import FaultRecord, Observation, Step
from sessionspec.properties.run import reads
from sessionspec.properties.run.check import failures_of
from tests.model.story import STORE, policy_with

CHOICES = {
    **{
        each.name: get_args(each.type)
        for each in attrs.fields(Policy)
        if each.name != "of_features"
    },
    **{name: key.choices for name, key in STORE.policy_keys.items()},
    "sharing": [frozenset()],
    "roles": [Policy().roles, REQUIRED_ROLES],
    "queries": ["plain", "words"],  # The model does not rank.
}
policies = st.builds(
    policy_with, st.just(Policy()), **{key: st.sampled_from(each) for key, each in CHOICES.items()}
)
# These read the storage, or judge a race or an upgrade. The model has none to show.
NEED_A_STORE = {"nothing-left-behind", "text-is-erased", "linearizable", "upgrade-keeps-everything"}
NEED_A_STORE |= {"prompt-matches-history", "tool-calls-are-paired"}  # Nor does it ask an LLM.
# These need times, an order or a second config, none of which the model makes up.
NEED_A_STORE |= {"times-are-kept", "chats-in-order", "unreadable-survives"}


def target_with(policy):
    """It has every general operation and read."""
    methods = {each.method for feature in FEATURES for each in feature.readings}
    operations = {each.name for feature in FEATURES for each in feature.operations}
    capabilities = (STORE.capabilities - {"monotone", "built-in"}) | operations | {policy.ids}
    capabilities = capabilities - {"send"} | {"message-ids", "times"}
    return evolve(
        STORE,
        features=FEATURES,
        policy=policy,
        policies={},
        methods=methods,
        capabilities=capabilities,
    )


def any_of(allowed, random):
    """One answer that a store might give."""
    match allowed:
        case OneOf():
            return any_of(random.choice(allowed.choices), random)
        case AnyOrder():
            items = [*allowed.must, *(item for item in allowed.may if random.random() < 0.5)]
            return random.sample(items, len(items))
        case SomeKeys():
            return dict(random.sample(list(allowed.whole.items()), random.choice([2, 4])))
        case ChatTimes() | MessageTimes():
            return allowed.nearest(None)
        case Refusal():
            return Error("Refused", "no", is_refusal=not allowed.by_any_error)
    return allowed


def spoiled(seen):
    """An answer of the same shape, with something else in it."""
    match seen:
        case bool():
            return not seen
        case int():
            return seen + 1
        case dict() if seen:
            return {key: spoiled(value) for key, value in seen.items()}
        case list() if seen:
            return seen[:-1] if len(seen) % 2 else [*seen, seen[-1]]
    return Error("KeyError", "spoiled", is_fatal=True) if seen in ([], None) else None


class ModelAsStore(Generator, RuleBasedStateMachine):
    exercised: set  # The invariants that some step has put to the test.
    objected: set

    @initialize(policy=policies, setup=setups, random=st.randoms(use_true_random=True))
    def start(self, policy, setup, random):
        self.target, self.random = target_with(policy), random
        self.prepare(setup)
        self.minted, self.previous = 0, None
        self.current = evolve(self.target.empty_state(), is_open=True)
        self.perform(Create(self.new_name()))
        if self.uses("owners"):
            self.perform(Create(self.new_name(), owner="alice"))
            self.perform(Create(self.new_name(), owner="bruno"))

    @property
    def state(self):
        return self.current

    @rule(data=st.data())
    def some_operations(self, data):
        """Hypothesis draws the values. The kinds are dealt evenly, which rules would not be."""
        for _ in range(8):
            chat = self.random.choice([*self.state.dead, *list(self.state.chats) * 3])
            others = [each.name for each in self.target.offered]
            name = self.random.choice([*others, "append", "append", "record_usage", "spawn"])
            op = self.draw(data, name, chat)
            if isinstance(op, Create | Recreate) and self.random.random() < 0.5:
                op = evolve(op, owner=data.draw(strategies.owners))
            elif isinstance(op, Create):
                op = evolve(op, affiliation="clinic")
            self.perform(Crash(op, "kill", 0) if self.random.random() < 0.1 else op)
            if name == "snapshot":  # A rewrite needs one, and seldom follows one by chance.
                self.perform(self.draw(data, "append", self.random.choice([chat, "a"])))
                self.perform(self.draw(data, "rewrite", chat))
            if self.random.random() < 0.05:
                self.perform(Delete(chat))
                self.perform(Recreate(self.new_name(), chat))

    def perform(self, op):
        if op.why_malformed() or why_not(self.state, op):
            return
        self.minted += 1
        is_struck = isinstance(op, Crash)
        act = op.inner if is_struck else op
        minted = f"c_{self.minted}" if isinstance(act, Birth) else None
        allowed = (unacknowledged if is_struck else step)(self.state, act, minted)
        outcome = self.random.choice(allowed) if self.state.chats or self.state.dead else allowed[0]
        model = partial(reads.expected, self.target)
        planned = reads.plan(self.target.readings.values(), [outcome.state])
        here, there = (
            Observation({read: self.answer(read, model(outcome.state, read)) for read in planned})
            for _ in range(2)
        )
        result = any_of(outcome.result, self.random)
        sound = Step(
            op,
            self.state,
            outcome,
            result,
            tuple(allowed),
            model,
            here,
            there,
            previous=self.previous,
            has_opened=isinstance(op, Reopen),
            fault=FaultRecord(has_struck=True) if is_struck else None,
        )
        assert failures_of(sound, self.target) == {}
        self.exercised.update(name for name, each in INVARIANTS.items() if each.is_tested_by(sound))
        self.spoil(sound, self.random.choice(planned))
        self.current, self.previous = outcome.state, op

    def answer(self, read, allowed):
        """A total may leave out owners' chats, but a store's two totals must choose alike."""
        is_total = read.method.startswith("total_usage")
        return any_of(allowed, Random(self.setup.seed) if is_total else self.random)

    def spoil(self, sound, read):
        wrong = spoiled(sound.observation.answers[read])
        if wrong is None or allows(sound.expected(read), wrong):
            return
        answers = {**sound.observation.answers, read: wrong}
        found = failures_of(evolve(sound, observation=Observation(answers)), self.target)
        assert any(failure.read == read for failure in found.values())
        self.objected.update(signature.invariant for signature in found)


def test_no_invariant_objects_to_what_the_model_allows_and_one_objects_to_a_spoiled_answer():
    machine = type("Seeded", (ModelAsStore,), {"exercised": set(), "objected": set()})
    chosen = settings(
        max_examples=60,
        stateful_step_count=4,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    run_state_machine_as_test(machine, settings=chosen)
    assert machine.exercised >= INVARIANTS.keys() - NEED_A_STORE
    assert machine.objected >= {"matches-model", "all-or-nothing", "grants-stay-in-scope"}
