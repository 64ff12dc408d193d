"""Search old releases of real stores for the faults that their users reported. Needs uv.

    python benchmarks/track_record.py [NAME...] [--sample N] [--seed S] [--time 60s]

Each faulty release gets a `sessionspec check`, with no hint. A fault is found if a seed that this
search saved fails on the faulty release and passes on the fixed one. A release fixes many faults,
so the seed must also fail as the fault's own seed in record/seeds does, and it counts for one fault
only. Any other seed that tells the releases apart is shown as unmatched, and is not counted.

Targets on a server need SESSIONSPEC_POSTGRES_URL or SESSIONSPEC_REDIS_URL: see .ci/servers.
"""

import argparse
import json
import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from environments import ROOT, NotRun, environment
from known_faults import Fault, Pair, add_choice, chosen, faults

Finding = dict[str, Any]  # One of the `violations` that `check --json` prints.


class Row(NamedTuple):
    fault: Fault
    outcome: str  # found, unmatched, missed or not run.
    detail: str = ""


def search(pair: Pair, folder: Path, options: Sequence[object]) -> list[Finding]:
    """The findings in the faulty release whose seeds fail there, and pass on the fixed one."""
    faulty, fixed = environment(pair.faulty), environment(pair.fixed)
    result = faulty.check(pair.target, "--save", folder, *options)
    saved = {Path(each["file"]): each for each in result["violations"] if each["file"]}
    after = fixed.verdicts(pair.target, list(saved))
    before = faulty.verdicts(pair.target, [path for path in saved if after[path] == "fixed"])
    return [saved[path] for path, verdict in before.items() if verdict == "still there"]


def likeness(finding: Finding, seed: dict[str, Any]) -> float:
    """Zero, unless it breaks the seed's invariant by the same read. Then the share of operations
    that the two histories have in common."""
    read = seed["subject"].partition(" after ")[0]
    return max(
        (
            _overlap(each["trace"], seed["operations"])
            for each in (finding, *finding["consequences"])
            if each["invariant"] == seed["invariant"]
            and each["subject"].partition(" after ")[0] == read
        ),
        default=0.0,
    )


def _overlap(one: list[Any], other: list[Any]) -> float:
    a, b = (Counter(op["op"] for op in history) for history in (one, other))
    return (a & b).total() / (a | b).total()


def credit(findings: Sequence[Finding], seeds: dict[str, Any]) -> dict[str, Finding]:
    """For each fault, the finding that shows it. A finding goes only to the fault most like it."""
    credited: dict[str, Finding] = {}
    for finding in findings:
        scores = {name: likeness(finding, seed) for name, seed in seeds.items()}
        if any(scores.values()):
            credited.setdefault(max(scores, key=scores.__getitem__), finding)
    return credited


def rows(wanted: Sequence[Fault], folder: Path, options: Sequence[object]) -> Iterator[Row]:
    for pair in dict.fromkeys(fault.pair for fault in wanted):
        # All the faults between two releases compete for a finding, whichever were asked for.
        rivals = [fault for fault in faults().values() if fault.pair == pair]
        asked = [fault for fault in rivals if fault in wanted]
        shutil.rmtree(saved := folder / rivals[0].name, ignore_errors=True)
        try:
            findings = search(pair, saved, options)
        except NotRun as reason:
            yield from (Row(fault, "not run", str(reason)) for fault in asked)
            continue
        seeds = {fault.name: json.loads(fault.seed.read_bytes()) for fault in rivals if fault.seed}
        credited = credit(findings, seeds)
        spare = [finding for finding in findings if finding not in credited.values()]
        for fault in asked:
            if fault.name in credited:
                yield Row(fault, "found", _in_brief(credited[fault.name]))
            elif spare:
                yield Row(fault, "unmatched", _in_brief(spare.pop(0)))
            else:
                yield Row(fault, "missed")


def _in_brief(finding: Finding) -> str:
    return f"`{finding['invariant']}`: {', '.join(op['op'] for op in finding['trace'])}"


def line(row: Row) -> str:
    fault = row.fault
    cells = f"[{fault.name}]({fault.report})", fault.what, str(fault.pair), row.outcome, row.detail
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def summary(done: Sequence[Row]) -> str:
    counts = Counter(row.outcome for row in done)
    projects = {row.fault.project for row in done if row.outcome == "found"}
    return (
        f"Found {counts['found']} of {len(done)}; projects with a find: {len(projects)}."
        f" Missed {counts['missed']}, unmatched {counts['unmatched']}, not run {counts['not run']}."
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add_choice(parser)
    for name in ("examples", "time", "workers"):
        parser.add_argument(f"--{name}", help="as for `sessionspec check`, whose default it has")
    options = parser.parse_args()
    wanted = chosen(parser, options)
    given = {name: vars(options)[name] for name in ("seed", "examples", "time", "workers")}
    flags = [f"--{name}={value}" for name, value in given.items() if value is not None]
    folder = ROOT / "build" / "record"
    print("| Fault | What goes wrong | Faulty, fixed | Result | History |\n|---|---|---|---|---|")
    done = []
    for row in rows(wanted, folder, flags):
        done.append(row)
        print(line(row), flush=True)
    print(f"\n{summary(done)} Options: `{' '.join(flags)}`.")
    print(f"The seeds are in {folder}", file=sys.stderr)
    return 2 if any(row.outcome == "not run" for row in done) else 0


if __name__ == "__main__":
    sys.exit(main())
