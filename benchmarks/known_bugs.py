"""Whether a known bug hides another, and whether one bug is one finding.

pairs: two mutants are planted in one store, and the first one's seeds are marked as known. The
check must fail. A pair is drawn again if one change undoes the other, so that a seed passes on it.
alone: each mutant is checked with its own seeds known, and must pass.
findings: each mutant is checked with nothing known, and its findings are counted.
"""

import argparse
import copyreg
import random
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice, permutations
from pathlib import Path
from statistics import median

from sessionspec.properties.builtin.mutants import MUTANTS
from sessionspec.properties.builtin.target import builtin_target
from sessionspec.properties.history import seeds
from sessionspec.properties.run.replay import replay
from sessionspec.properties.run.tally import Tally
from sessionspec.properties.search.check import check, warm_up_hypothesis
from sessionspec.properties.search.search import Options
from sessionspec.properties.targets.supervisor import Supervisor

REGRESSIONS = Path(__file__).parents[1] / "tests" / "regressions"
TARGETS = {path: seeds.target_of(path) for path in seeds.find([REGRESSIONS])}
SEEDS = {
    name: tuple(path for path, target in TARGETS.items() if target == f"mutant:{name}")
    for name in MUTANTS
}


class Combined(type):
    """The kind of a store that is made here, and so cannot be imported by name."""


# Some operations send the store's class to another interpreter.
copyreg.pickle(Combined, lambda store: (type, ("Planted", store.__bases__, {"swaps": store.swaps})))


def planted(*names):
    stores = tuple(MUTANTS[name].store for name in names)
    swaps = {pattern: new for store in stores for pattern, new in store.swaps.items()}
    return builtin_target("+".join(names), Combined("Planted", stores, {"swaps": swaps}))


def has_both(pair):
    target = planted(*pair)
    with Supervisor(target) as supervisor:
        known, second = (
            [
                replay(seeds.load(path, target.kinds, target.invariants), supervisor, Tally())
                for path in SEEDS[name]
            ]
            for name in pair
        )
    return all(each.same for each in known) and any(each.violations for each in second)


def new_findings(names, seed, examples, is_known=True):
    """With a seed known, the search stops at the first finding that it does not explain."""
    options = Options()
    if is_known:
        options = Options(known=SEEDS[names[0]], is_enough=lambda run: bool(run.new_findings))
    found = check(planted(*names), seed, examples, options).new_findings
    broken = (f"{each.violation.invariant}:{each.violation.subject}" for each in found)
    print(*names, "->", *broken, flush=True)
    return len(found)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=["pairs", "alone", "findings"])
    parser.add_argument("--sample", type=int, default=100, help="how many pairs, or mutants")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--examples", type=int, help="by default, as many as a check tries")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    cases = list(permutations(MUTANTS, 2 if options.part == "pairs" else 1))
    random.Random(options.seed).shuffle(cases)
    cases = list(
        islice(filter(has_both, cases) if options.part == "pairs" else cases, options.sample)
    )
    warm_up_hypothesis()
    search = partial(
        new_findings,
        seed=options.seed,
        examples=options.examples,
        is_known=options.part != "findings",
    )
    with ProcessPoolExecutor(options.jobs) as pool:
        counts = list(pool.map(search, cases))
    if options.part == "findings":
        caught = [count for count in counts if count]
        print(f"Of {len(caught)} caught: median {median(caught):g}, most {max(caught)}")
    else:
        print(f"{sum(map(bool, counts))} of {len(counts)} checks failed")


if __name__ == "__main__":
    main()
