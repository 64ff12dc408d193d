"""How many known seeds a mutant needs before a check at a new seed passes.

Each mutant starts with none. It is checked at one random seed after another, and whatever a check
saves is known to the next. That ends at the first check which meets the bug and passes. One that
never meets it passes too, but shows nothing, and so does not end the count.
"""

import argparse
import random
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from sessionspec.properties.builtin.mutants import MUTANTS
from sessionspec.properties.history import seeds
from sessionspec.properties.search.check import check
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.search import Options


class Count(NamedTuple):
    seeds: int
    failed_checks: int
    has_passed: bool


def seeds_needed(target, random_seeds, examples):
    failed_checks, has_passed = 0, False
    with TemporaryDirectory() as name:
        folder = Path(name)
        for seed in random_seeds:
            result = check(target, seed, examples, Options(save=folder, known=(folder,)))
            failed_checks += result.exit_code != 0
            if has_passed := result.exit_code == 0 and result.first_failure is not None:
                break
        return Count(len(list(seeds.find([folder]))), failed_checks, has_passed)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("mutants", nargs="*", help="by default, a random sample")
    parser.add_argument("--sample", type=int, default=len(MUTANTS), help="how large that is")
    parser.add_argument("--seed", type=int, default=0, help="of the sample, and the first check")
    parser.add_argument("--examples", type=int, default=200, help="in each check")
    parser.add_argument("--checks", type=int, default=8, help="the most, for one mutant")
    options = parser.parse_args()
    sample = options.mutants or random.Random(options.seed).sample(sorted(MUTANTS), options.sample)
    print("The sample:", *sample, flush=True)
    random_seeds, passed = range(options.seed, options.seed + options.checks), []
    for name in sample:
        count = seeds_needed(load_target(f"mutant:{name}"), random_seeds, options.examples)
        end = "then one passed" if count.has_passed else "and none met the bug and passed"
        print(
            f"{name}: {count.seeds} seeds, {count.failed_checks} checks failed, {end}", flush=True
        )
        passed += [count.seeds] if count.has_passed else []
    if passed:
        print(f"{len(passed)} of {len(sample)} came to pass.", end=" ")
        print(f"They needed a median of {median(passed):g} seeds, and at most {max(passed)}.")


if __name__ == "__main__":
    main()
