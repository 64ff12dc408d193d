"""How much sooner the suite finds the deep mutants than the textbook machine does.

The baseline is screened on every mutant, with seeds of its own, to find the quarter on which it
is slowest. Both searches then get the same fresh seeds on those. All times are CPU seconds to the
first failure. A baseline that reaches the cap counts as the cap, so its ratio is a lower bound.
"""

import argparse
import os
import time
from statistics import median

import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test
from textbook import STEPS, Textbook

from sessionspec.properties.builtin.mutants import MUTANTS
from sessionspec.properties.check import check
from sessionspec.properties.loading import load_target
from sessionspec.properties.search import Search

SEEDS, SCREENING_SEEDS = range(10), (100, 101)


class Stopwatch(Search):
    """Stops at the first failure, or at the cap."""

    cap = 0.0

    @property
    def stopped(self) -> bool:
        return self.first_failure is not None or time.process_time() > self.cap

    def end(self, run: object) -> None:
        pass


def first_failure(mutant: str, seed: int, cap: float, baseline: bool) -> float:
    search = Stopwatch(load_target(f"mutant:{mutant}"), seed)
    started = time.process_time()
    search.cap = started + cap
    if baseline:
        search.rules = STEPS
        search.run(Textbook, 10**6)
    else:
        search.explore(10**6)
    return min(search.first_failure[1] - started, cap) if search.first_failure else cap


def median_time(mutant: str, cap: float, baseline: bool) -> float:
    times: list[float] = []
    for seed in SEEDS:
        times.append(first_failure(mutant, seed, cap, baseline))
        if times.count(cap) > len(SEEDS) / 2:
            return cap  # The remaining seeds cannot move the median.
    return median(times)


def screen(mutant: str, cap: float) -> float:
    """The better of two tries, so that one unlucky seed does not make a mutant look deep."""
    first, second = SCREENING_SEEDS
    best = first_failure(mutant, first, cap, baseline=True)
    return best if best < cap / 4 else min(best, first_failure(mutant, second, best, baseline=True))


def compare(cap: float) -> None:
    slowest = sorted(MUTANTS, key=lambda name: -screen(name, cap / 3))[: len(MUTANTS) // 4]
    print("| Mutant | Baseline | Suite | Ratio |\n|---|---|---|---|")
    ratios = []
    for name in slowest:
        theirs, ours = (median_time(name, cap, baseline) for baseline in (True, False))
        ratios.append(theirs / ours)
        bound = "≥ " * (theirs == cap)
        row = f"`{name}` | {bound}{theirs:.1f} | {ours:.2f} | {bound}{ratios[-1]:.1f}"
        print(f"| {row} |", flush=True)
    print(f"\nMedian ratio {median(ratios):.1f}: {'met' if median(ratios) >= 10 else 'missed'}")


def idle_rate() -> float:
    class Idle(RuleBasedStateMachine):
        steps = 0

        @rule(number=st.integers(0, 9), letter=st.sampled_from("abc"))
        def one(self, number: int, letter: str) -> None:
            Idle.steps += 1

        @rule(number=st.integers(0, 9))
        def other(self, number: int) -> None:
            Idle.steps += 1

    started = time.process_time()
    settings = hypothesis.settings(max_examples=300, database=None, deadline=None)
    run_state_machine_as_test(Idle, settings=settings)
    return Idle.steps / (time.process_time() - started)


def throughput() -> None:
    idle, before = idle_rate(), os.times()
    result = check(load_target("store"), seed=0, in_parallel=True)
    cpu = sum(os.times()[:4]) - sum(before[:4])
    print(f"A machine whose rules do nothing: {idle:,.0f} steps a second")
    for unit, seconds in (("second", result.seconds), ("CPU-second", cpu)):
        rate = result.tally.steps / seconds
        verdict = "met" if rate >= idle / 4 else "missed"
        print(f"check: {rate:,.0f} operations a {unit}, a ratio of {rate / idle:.2f}: {verdict}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["depth", "throughput"])
    parser.add_argument("--cap", type=float, default=20, help="CPU seconds for one search")
    options = parser.parse_args()
    compare(options.cap) if options.part == "depth" else throughput()
