"""Each `@invariant` method of the plain machine fails on the bug that it names, and on no other."""

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from sessionspec.model.features.usage import RecordUsage
from sessionspec.model.lifecycle import Delete, Recreate
from sessionspec.properties import state_machine
from sessionspec.properties.run.options import RunOptions
from tests.triage import A, B, Sound, Strips, say

METHODS = "no_inheritance", "monotone_ids", "usage_sums_agree", "with_the_rest_of_the_spec"


class Inherits(Sound):
    def __init__(self, folder):
        self.held, self.bin = {}, {}

    def create(self, id):
        self.held.setdefault(id, self.bin.pop(id, []))
        return id

    def delete(self, chat):
        self.bin[chat] = self.held.pop(chat)


class CountsTheLiving(Sound):
    policy = {"ids": "monotone"}  # noqa: RUF012
    fork = None

    def create(self, id):
        numbers = (int(each.removeprefix("c_")) for each in self.held)
        return super().create(f"c_{max(numbers, default=0) + 1}")


class SumsCopies(Sound):
    def __init__(self, folder):
        self.held, self.requests = {}, []

    def record_usage(self, chat, request):
        self.requests.append(request)

    def usage(self, chat):
        return {"input": sum(each["input"] for each in self.requests)}

    def usage_from_events(self, chat):
        return {"input": sum(each["input"] * (each["copies"] + 1) for each in self.requests)}


def failing_methods(adapter, history):
    machine, failing = state_machine(adapter)(), []
    with machine.harness.begin(RunOptions()) as machine.run:
        machine.run.play(history)
        for name in METHODS:
            try:
                getattr(machine, name)()
            except AssertionError:
                failing.append(name)
    return failing


ID_RETURNS = [A, say("a", "old"), Delete("a"), Recreate("b", "a")]


@pytest.mark.parametrize(
    ("adapter", "history", "failing"),
    [
        (Sound, ID_RETURNS, []),
        (Inherits, ID_RETURNS, ["no_inheritance"]),
        (CountsTheLiving, [A, Delete("a"), B], ["monotone_ids"]),
        # One of two sums that differ is wrong, which usage-is-conserved says too.
        (
            SumsCopies,
            [A, RecordUsage("a", "r1", input=1, copies=1)],
            ["usage_sums_agree", "with_the_rest_of_the_spec"],
        ),
        (Strips, [A, say("a", " hello")], ["with_the_rest_of_the_spec"]),
    ],
)
def test_each_method_answers_for_its_own_claim(adapter, history, failing):
    assert failing_methods(adapter, history) == failing


def test_hypothesis_calls_them_between_rules():
    chosen = settings(phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    with pytest.raises(AssertionError, match="monotone-ids") as failure:
        run_state_machine_as_test(state_machine(CountsTheLiving), settings=chosen)
    assert "monotone_ids" in [entry.name for entry in failure.traceback]
