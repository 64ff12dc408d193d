"""The parts of a search, each of which generates histories in its own way."""

from collections import Counter
from collections.abc import Callable
from random import Random

import hypothesis
from attrs import frozen
from hypothesis import strategies as st
from hypothesis.stateful import run_state_machine_as_test

from ..run.options import RunOptions
from ..targets.target import Target
from .aimed import Aimed, Scenario
from .generation import Harness, only_generating, with_data
from .machine import machine_for
from .opening import opening_pass
from .scenarios import SCENARIOS

PLAIN_STEPS = 50
SPARE = 4  # Examples, for Hypothesis to waste. The harness halts it when it has enough.
Generate = Callable[[str, int], None]  # Given a seed, so many examples.

# The scenarios of each part that `verify(machine=...)` can ask for alone.
FOCUSED = {
    "identity": ("an_id_returns", "the_store_is_shaken", "the_file_is_shared_with_an_older_build"),
    "inheritance": ("an_id_returns", "a_successor_looks_alike"),
    "usage": ("an_id_returns", "every_operation", "one_feature_over_and_over"),
}


@frozen
class Source:
    name: str
    is_mixed: bool = False  # A history has several of its scenarios.
    has_faults: bool = False
    tries_every_point: bool = False  # Each history is played again with its fault moved.
    starts_on_old_build: bool = False

    @property
    def is_opening(self) -> bool:
        return self.name.startswith("opening")

    def scenarios(self, target: Target) -> list[Scenario]:
        if self.is_opening:
            return [each for each in opening_pass(target) if each.source == self.name]
        every = [each for each in (*SCENARIOS, *target.scenarios) if target.can(*each.needs)]
        if names := FOCUSED.get(self.name):
            return [each for each in every if getattr(each.play, "__name__", "") in names]
        weights = Counter(each for each in every if each.source == self.name)
        # Each comes once before any comes twice, so that a short search has them all.
        laps = range(max(weights.values(), default=0))
        return [each for lap in laps for each in weights if weights[each] > lap]

    def generator(self, harness: Harness, seed: str, first_turn: int, length: int) -> Generate:
        if self.name == "plain":
            return _of_the_machine(harness, length)
        target, scenarios, per_history = harness.target, self.scenarios(harness.target), 1
        if self.is_mixed:  # By the search's seed alone, so that its batches share out one order.
            Random(seed.split()[0]).shuffle(scenarios)
            per_history = (3 if target.can("moderate") else 2) * length
        can_trace = target.can("disk-errors") or target.can("disconnect")
        options = RunOptions(
            is_traced=self.has_faults and can_trace,
            starts_on_old_build=self.starts_on_old_build,
            crashes_for_real=self.is_opening,
            config=scenarios[first_turn].config if self.is_opening else None,
        )
        aimed = Aimed(harness)

        def play(data: st.DataObject) -> None:
            """The scenarios take turns."""
            first = first_turn if self.is_opening else (first_turn + harness.examples) * per_history
            places = [divmod(first + n, len(scenarios)) for n in range(per_history)]
            aimed.play_history(data, [(lap, scenarios[at]) for lap, at in places], options)

        return lambda seed, examples: with_data(aimed, play, seed, examples + SPARE)


def _of_the_machine(harness: Harness, length: int) -> Generate:
    machine = machine_for(harness)

    def generate(seed: str, examples: int) -> None:
        settings = only_generating(examples + SPARE, PLAIN_STEPS * length)
        run_state_machine_as_test(hypothesis.seed(seed)(machine), settings=settings)

    return generate


SOURCES = {
    source.name: source
    for source in (
        Source("opening"),
        Source("opening upgrade", starts_on_old_build=True),
        Source("opening faults", has_faults=True, tries_every_point=True),
        Source("opening errors", has_faults=True),
        Source("plain"),
        Source("scenarios", is_mixed=True),
        Source("faults", has_faults=True),
        Source("fault points", has_faults=True, tries_every_point=True),
        Source("races", tries_every_point=True),
        Source("free races"),
        Source("bulk"),
        Source("processes"),
        Source("upgrades", has_faults=True, tries_every_point=True, starts_on_old_build=True),
        *(Source(name, is_mixed=True) for name in FOCUSED),
    )
}
# One round of batches, by their sources. The plain machine has over a third of it.
ROUND = (
    "plain", "scenarios", "fault points", "plain", "scenarios", "faults", "plain", "races",
    "scenarios", "bulk", "plain", "scenarios", "plain", "faults", "scenarios", "plain",
    "free races", "scenarios", "plain", "scenarios",
)  # fmt: skip


def feasible(source: Source, target: Target, number: int) -> Source:
    """Where the target lacks what a source needs, its batch goes to the general scenarios."""
    if source.name == "scenarios" and target.old and number % 2:
        return SOURCES["upgrades"]
    return source if source.name == "plain" or source.scenarios(target) else SOURCES["scenarios"]
