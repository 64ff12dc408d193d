"""Search old releases of real stores for the faults that their users reported. Needs uv and Linux.

    python benchmarks/track_record.py [NAME...] [--sample N] [--seed S] [--workers 1] [--blind]

Each faulty release gets a `sessionspec check`, with no hint. A fault is found if a seed that this
search saved fails on the faulty release and passes on the fixed one. A release fixes many faults,
so the seed must also fail as the fault's own seed in record/seeds does, and it counts for one fault
only. Any other seed that tells the releases apart is shown as unmatched, and is not counted. A
search is stopped once all the faults that were asked for are found. Where there is no fixed
release, the seed must have the very signature of the fault's own.

Targets on a server need SESSIONSPEC_POSTGRES_URL or SESSIONSPEC_REDIS_URL: see .ci/servers.
"""

import argparse
import json
import math
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from environments import ROOT, Environment, NotRun, environment
from known_faults import Fault, Pair, add_choice, chosen, faults
from watching import Check, Ended, Saved

COMMON = {"create", "recreate", "append", "send", "delete", "reopen"}
HEADING = (
    "| Fault | What goes wrong | Faulty, fixed | Result | CPU seconds | The find, or why not |\n"
    "|---|---|---|---|---|---|"
)


class Row(NamedTuple):
    fault: Fault
    outcome: str  # found, unmatched, missed, out of reach or not run.
    detail: str = ""
    cpu: float = 0  # Until its seed was saved, or else of the whole check.


def _upgrade(pair: Pair) -> list[object]:
    return ["--from-python", environment(pair.upgraded_from).python] if pair.upgraded_from else []


def with_verdict(
    verdict: str, release: Environment, pair: Pair, saved: Sequence[Saved]
) -> list[Saved]:
    """All are replayed by one command, for a framework can take seconds to import."""
    with tempfile.TemporaryDirectory() as folder:
        copies = {Path(folder, each.name): each for each in saved}
        for path, each in copies.items():
            path.write_text(json.dumps(each.seed))
        verdicts = release.verdicts(pair.target, list(copies), *_upgrade(pair))
    return [each for path, each in copies.items() if verdicts[path] == verdict]


def search(
    asked: Sequence[Fault],
    folder: Path,
    options: Sequence[object],
    commit: str | None = None,
    cap: float = math.inf,
) -> list[Row]:
    """One check of the faulty release that these faults share, with sessionspec as of `commit`."""
    pair, own_seeds = asked[0].pair, _seeds_of(asked).values()
    faulty = environment(pair.faulty, commit)
    fixed = environment(pair.fixed, commit) if pair.fixed else None

    def finds_among(saved: Sequence[Saved]) -> list[Saved]:
        if fixed:
            return with_verdict("fixed", fixed, pair, saved)
        signatures = [seed["signature"] for seed in own_seeds]
        return [each for each in saved if each.seed.get("signature") in signatures]

    shutil.rmtree(folder, ignore_errors=True)
    options = "--save", folder, "--json", *_upgrade(pair), *options
    command = faulty.command("check", pair.target, *options)
    check, finds, others = Check(command, folder, cap), [], []
    try:
        for saved in check.seeds():
            if any(likeness(saved.seed, seed) for seed in own_seeds):
                finds += finds_among([saved])
                if _are_all_found(asked, finds):
                    break
            else:
                others.append(saved)
    finally:
        ended = check.stop()
    if not _are_all_found(asked, finds):
        with suppress(NotRun):  # One may have an item that the fixed release does not take.
            finds += finds_among(others)
    doubted = [each for each in finds if each.name not in _confirmed(ended)]
    recurring = with_verdict("still there", faulty, pair, doubted)
    finds = [each for each in finds if each not in doubted or each in recurring]
    return [row._replace(cpu=row.cpu or ended.cpu) for row in judged(asked, finds)]


def _confirmed(ended: Ended) -> set[str]:
    """The seeds that failed each time that the check replayed them in a new process."""
    return {
        Path(each["file"]).name
        for finding in ended.result["violations"]
        for each in (finding, *finding["consequences"])
        if each.get("file") and (again := each["reproduced"]) and again["times"] == again["replays"]
    }


def _seeds_of(some: Sequence[Fault]) -> dict[str, Any]:
    return {fault.name: json.loads(fault.seed.read_bytes()) for fault in some if fault.seed}


def likeness(find: dict[str, Any], own: dict[str, Any]) -> float:
    """Zero, unless a find breaks the invariant of a fault's own seed by the same read, and has one
    of that seed's less common operations. Then the share of operations that they have in common."""
    if (find["invariant"], _subject(find)) != (own["invariant"], _subject(own)):
        return 0
    a, b = (Counter(op["op"] for op in seed["operations"]) for seed in (find, own))
    if (less_common := b.keys() - COMMON) and less_common.isdisjoint(a):
        return 0
    return (a & b).total() / (a | b).total()


def _subject(seed: dict[str, Any]) -> str:
    """A seed of format 1 has no signature, and a subject such as "read after append"."""
    return re.split(" after | raises ", seed.get("signature", seed)["subject"])[0]


def credit(finds: Sequence[Saved], seeds: dict[str, Any]) -> dict[str, Saved]:
    """For each fault, the first find that shows it. A find goes only to the fault most like it."""
    credited: dict[str, Saved] = {}
    for find in finds:
        scores = {name: likeness(find.seed, seed) for name, seed in seeds.items()}
        if any(scores.values()):
            credited.setdefault(max(scores, key=scores.__getitem__), find)
    return credited


def judged(asked: Sequence[Fault], finds: Sequence[Saved]) -> Iterator[Row]:
    """All the faults between two releases compete for a find, whichever were asked for."""
    rivals = [fault for fault in faults().values() if fault.pair == asked[0].pair]
    credited = credit(finds, _seeds_of([*rivals, *asked]))
    spare = [find for find in finds if find not in credited.values()]
    for fault in asked:
        if find := credited.get(fault.name):
            yield Row(fault, "found", _in_brief(find.seed), find.cpu)
        elif spare and not fault.why_missed:
            yield Row(fault, "unmatched", ", ".join(find.name for find in spare))
        else:
            yield Row(fault, "missed", fault.why_missed)


def _are_all_found(asked: Sequence[Fault], finds: Sequence[Saved]) -> bool:
    return all(row.outcome == "found" for row in judged(asked, finds))


def rows(wanted: Sequence[Fault], folder: Path, options: Sequence[object]) -> Iterator[Row]:
    yield from (
        Row(each, "out of reach", each.out_of_reach) for each in wanted if each.out_of_reach
    )
    wanted = [fault for fault in wanted if not fault.out_of_reach]
    for pair in dict.fromkeys(fault.pair for fault in wanted):
        asked = [fault for fault in wanted if fault.pair == pair]
        try:
            yield from search(asked, folder / asked[0].name, options)
        except NotRun as reason:
            yield from (Row(fault, "not run", str(reason)) for fault in asked)


def _in_brief(seed: dict[str, Any]) -> str:
    return f"`{seed['invariant']}`: {', '.join(op['op'] for op in seed['operations'])}"


def line(row: Row) -> str:
    fault = row.fault
    about = f"[{fault.name}]({fault.report})", fault.what, str(fault.pair)
    cells = *about, row.outcome, f"{row.cpu:.0f}" if row.cpu else "", row.detail
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def summary(done: Sequence[Row]) -> str:
    counts = Counter(row.outcome for row in done)
    projects = {row.fault.project for row in done if row.outcome == "found"}
    return (
        f"Found {counts['found']} of {len(done)}; projects with a find: {len(projects)}."
        f" Missed {counts['missed']}, unmatched {counts['unmatched']},"
        f" out of reach {counts['out of reach']}, not run {counts['not run']}."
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
    print(HEADING)
    done = []
    for row in rows(wanted, folder, flags):
        done.append(row)
        print(line(row), flush=True)
    print(f"\n{summary(done)} Options: `{' '.join(flags)}`.")
    print(f"The seeds are in {folder}", file=sys.stderr)
    return 2 if any(row.outcome == "not run" for row in done) else 0


if __name__ == "__main__":
    sys.exit(main())
