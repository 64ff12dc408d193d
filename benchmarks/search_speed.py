"""What the search costs, against commit faee5ac. Needs uv and Linux.

    python benchmarks/search_speed.py [finds] [defaults] [throughput] [--side SIDE]

    finds       CPU from the start of `check` until it saves a shrunk seed of a fault of the record.
    defaults    A whole default check of two slow stores, and whether an earlier finding is lost.
    throughput  Operations for each CPU second on the built-in store.

Both sides are driven by the command alone, with one worker and warm bytecode. CPU is that of all
their processes. Each measurement is kept in build/speed/SIDE and is not taken again, so remove that
folder to measure afresh.
"""

import argparse
import json
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import track_record
from environments import ROOT, Environment, current, environment
from known_faults import faults
from watching import Check

BASELINE, NOW = "faee5ac", "now"
# Of the 29 faults that the baseline's record found, in the order of the SHA-256 of their names:
# the first of each of the first five projects. The rule was fixed before any run.
SAMPLE = (
    "langgraph-delta-fork-replays-old-branch",
    "openai-search-misses-non-ascii",
    "adk-events-outlive-delete",
    "agno-bulk-save-takes-session",
    "strands-file-torn",
)
SEEDS = (0, 1, 2)
CAP = 60.0  # CPU seconds. A search that has not found its fault by then counts as the cap.
SLOW_STORES = ("agno", "adk-database")
THROUGHPUT_CAP = 30.0  # CPU seconds.
RESULTS = ROOT / "build" / "speed"
WARM_UP = {
    "format": 1,
    "invariant": "matches-model",
    "operations": [
        {"op": "create", "chat": "a"},
        {"op": "append", "chat": "a", "messages": [{"text": "hello"}]},
    ],
}


def commit_of(side: str) -> str | None:
    return None if side == NOW else side


def _replay_two_steps(place: Environment, target: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (seed := Path(folder, "seed.json")).write_text(json.dumps(WARM_UP | {"target": target}))
        place.verdicts(target, [seed])


@cache
def warmed(requirements: tuple[str, ...], target: str, side: str) -> Environment:
    """It has imported the store and the search once, so that neither is compiled while timed."""
    place = environment(requirements, commit_of(side))
    _replay_two_steps(place, target)
    place.run("check", "store", "--time=1s", "--workers=1")
    return place


def kept(side: str, name: str, measure: Callable[[Path], Any]) -> Any:
    """`measure` is given a folder for its seeds."""
    folder = RESULTS / side / name
    if not (file := RESULTS / side / f"{name}.json").exists():
        shutil.rmtree(folder, ignore_errors=True)
        file.write_text(json.dumps(measure(folder)))
    return json.loads(file.read_text())


def cpu_to_find(name: str, side: str, seed: int) -> float:
    def measure(folder: Path) -> dict[str, Any]:
        fault = faults()[name]
        warmed(fault.pair.faulty, fault.pair.target, side)
        options = f"--seed={seed}", "--workers=1", "--time=1h"
        [row] = track_record.search([fault], folder, options, commit_of(side), CAP)
        return {"outcome": row.outcome, "detail": row.detail, "cpu": row.cpu}

    row = kept(side, f"{name}-{seed}", measure)
    return float(row["cpu"]) if row["outcome"] == "found" else CAP


def cpu_to_start(name: str, side: str) -> float:
    """To import and open the faulty store, and play two steps. No search can take less."""

    def measure(_: Path) -> float:
        pair = faults()[name].pair
        place = warmed(pair.faulty, pair.target, side)
        before = sum(os.times()[2:4])
        _replay_two_steps(place, pair.target)
        return sum(os.times()[2:4]) - before

    return float(kept(side, f"{name}-start", measure))


def ratio(theirs: float, ours: float) -> str:
    """A time at the cap makes it a bound."""
    if min(theirs, ours) >= CAP:
        return "neither"
    return f"{'≥ ' if theirs >= CAP else '≤ ' if ours >= CAP else ''}{theirs / ours:.1f}"


def finds(sides: list[str]) -> None:
    columns = *(f"CPU seconds, {side}" for side in sides), "Of which to start", "Ratio of medians"
    print("| Fault |", " | ".join(columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    ratios = []
    for name in SAMPLE:
        # The sides take turns, so that a change in the machine's speed falls on both.
        by_seed = [[cpu_to_find(name, side, seed) for side in sides] for seed in SEEDS]
        times = list(zip(*by_seed, strict=True))
        cells = [", ".join(f"{t:.1f}" if t < CAP else "cap" for t in each) for each in times]
        cells.append(f"{cpu_to_start(name, sides[-1]):.1f}")
        theirs, ours = median(times[0]), median(times[-1])
        ratios.append(theirs / ours)
        print(f"| {name} |", " | ".join(cells), f"| {ratio(theirs, ours)} |", flush=True)
    print(f"\nThe median ratio is {median(ratios):.1f}.\n")


def _whole_check(place: Environment, target: str, folder: Path, *options: str, **cap: float) -> Any:
    command = place.command("check", target, "--workers=1", "--save", folder, "--json", *options)
    check = Check(command, folder, **cap)
    try:
        list(check.seeds())
    finally:
        ended = check.stop()
    return ended._asdict()


def default_check(target: str, side: str, seed: int, folder: Path) -> Any:
    place = warmed(tuple(current(target)), target, side)
    return _whole_check(place, target, folder, f"--seed={seed}")


def _signatures(result: Any) -> dict[str, Any]:
    return {
        each["file"]: each["signature"]
        for finding in result["violations"]
        for each in (finding, *finding["consequences"])
    }


def lost_findings(target: str, before: Any, after: Any) -> list[str]:
    """The baseline had no signatures, so each of its seeds is replayed to learn which it has."""
    seeds = [finding["file"] for finding in before["violations"]]
    today = _signatures(environment(current(target)).result("replay", *seeds)) if seeds else {}
    return [Path(seed).name for seed in seeds if today.get(seed) not in _signatures(after).values()]


def defaults(sides: list[str]) -> None:
    columns = "Seed", "Side", "CPU seconds", "Largest process, MB", "Histories", "Findings"
    print("| Target |", " | ".join(columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    notes = []
    for seed, target in product(SEEDS, SLOW_STORES):
        runs = [
            kept(side, f"{target}-{seed}", partial(default_check, target, side, seed))
            for side in sides
        ]
        for side, run in zip(sides, runs, strict=True):
            costs = (f"{run[each]:.0f}" for each in ("cpu", "megabytes"))
            counts = run["result"]["examples"], len(run["result"]["violations"])
            cells = f"`{target}`", seed, side, *costs, *counts
            print("|", " | ".join(map(str, cells)), "|", flush=True)
        if len(runs) == 2:
            lost = ", ".join(lost_findings(target, *(run["result"] for run in runs))) or "none"
            share = runs[1]["cpu"] / runs[0]["cpu"]
            notes.append(f"`{target}` at seed {seed}: {share:.2f} of the CPU. Lost: {lost}.")
    print("", *notes, "", sep="\n")


def check_of_the_store(side: str, folder: Path) -> Any:
    options = "--seed=0", "--time=1h"
    return _whole_check(warmed((), "store", side), "store", folder, *options, cap=THROUGHPUT_CAP)


def throughput(sides: list[str]) -> None:
    print("| Side | Operations | CPU seconds | For each CPU second | Largest process, MB |")
    print("|---" * 5 + "|")
    for side in sides:
        run = kept(side, "store", partial(check_of_the_store, side))
        steps, cpu = run["result"]["steps"], run["cpu"]
        print(f"| {side} | {steps:,} | {cpu:.0f} | {steps / cpu:.0f} | {run['megabytes']:.0f} |")


def main() -> None:
    parts = {part.__name__: part for part in (finds, defaults, throughput)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help="by default, all three")
    parser.add_argument("--side", choices=(BASELINE, NOW), help="measure only this one")
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"no part is called {min(unknown)}; there are {', '.join(parts)}")
    for name in options.parts or parts:
        parts[name]([options.side] if options.side else [BASELINE, NOW])


if __name__ == "__main__":
    main()
