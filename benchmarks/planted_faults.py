"""Check each store in benchmarks/planted, whose faults were written with no sight of the search.

A fault is caught if a default check reports a violation whose history passes on the sound store.
"""

import argparse
import sys

from planted.faults import FAULTS
from planted.sound import Chats

from sessionspec.properties.run.options import RunOptions
from sessionspec.properties.run.replay import play
from sessionspec.properties.search.check import check
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.search import Options
from sessionspec.properties.targets.supervisor import Supervisor


def first_violation(adapter, seed, workers):
    options = Options(workers=workers, is_enough=lambda result: bool(result.findings))
    result = check(load_target(adapter), seed, options=options)
    return (result.findings[0].violation if result.findings else None), result.tally.examples


def passes_on_the_sound_store(violation):
    with Supervisor(load_target(Chats)) as supervisor:
        return not play(supervisor, violation.trace, RunOptions()).violations


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="by default, every fault")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    faults = [each for each in FAULTS if not options.names or each.__name__ in options.names]
    caught = 0
    for fault in faults:
        violation, examples = first_violation(fault, options.seed, options.workers)
        if violation is None:
            outcome = "missed"
        else:
            is_caught = passes_on_the_sound_store(violation)
            caught += is_caught
            history = ", ".join(op.name for op in violation.trace)
            outcome = f"{violation.invariant} ({history})" + (
                "" if is_caught else ": a false alarm"
            )
        print(f"{fault.__name__:<36} {examples:>4} histories  {outcome}", flush=True)
    print(f"{caught} of {len(faults)} caught")


if __name__ == "__main__":
    sys.exit(main())
