"""Search old releases of real stores for the faults that their users reported. Needs uv.

    python benchmarks/track_record.py [NAME...] [--sample N] [--seed S] [--time 60s]

Each faulty release gets a `sessionspec check`, with no hint. A fault is found if a seed that this
search saved fails on the faulty release and passes on the fixed one. A release fixes many faults,
so the seed must also fail as the fault's own seed in record/seeds does, and it counts for one fault
only. Any other seed that tells the releases apart is shown as unmatched, and is not counted. A
search is stopped once all the faults that were asked for are found.

Targets on a server need SESSIONSPEC_POSTGRES_URL or SESSIONSPEC_REDIS_URL: see .ci/servers.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from subprocess import PIPE
from typing import Any, NamedTuple

from environments import ROOT, NotRun, environment, last_line, verdicts_before_fix
from known_faults import Fault, Pair, add_choice, chosen, faults

Finding = dict[str, Any]  # One of the `violations` that `check --json` prints.
HEADING = (
    "| Fault | What goes wrong | Faulty, fixed | Result | Histories | The find, or why not |\n"
    "|---|---|---|---|---|---|"
)


class Row(NamedTuple):
    fault: Fault
    outcome: str  # found, unmatched, missed or not run.
    detail: str = ""
    histories: int = 0  # That the search had tried when it ended.


class Searched(NamedTuple):
    findings: list[Finding]  # Those that tell the two releases apart.
    histories: int


class Comparison:
    """Which seeds fail on a pair's faulty release and pass on its fixed one."""

    def __init__(self, pair: Pair) -> None:
        self.target = pair.target
        self.faulty, self.fixed = environment(pair.faulty), environment(pair.fixed)
        self._differs: dict[bytes, bool] = {}

    def differing(self, seeds: dict[Path, bytes]) -> list[Path]:
        """Replays copies, for a search that is still running replaces its seeds by shorter ones."""
        with tempfile.TemporaryDirectory() as folder:
            new = {Path(folder, p.name): s for p, s in seeds.items() if s not in self._differs}
            for path, seed in new.items():
                path.write_bytes(seed)
            before = verdicts_before_fix(self.target, self.faulty, self.fixed, list(new))
        self._differs |= {seed: before.get(path) == "still there" for path, seed in new.items()}
        return [path for path, seed in seeds.items() if self._differs[seed]]


def search(
    pair: Pair, folder: Path, options: Sequence[object], is_enough: Callable[[list[Finding]], bool]
) -> Searched:
    """Checks the faulty release, until the findings that tell the releases apart are enough."""
    releases = Comparison(pair)

    def may_stop() -> bool:
        saved = _seeds_in(folder)
        return is_enough([_as_finding(json.loads(saved[p])) for p in releases.differing(saved)])

    command = releases.faulty.command("check", pair.target, "--save", folder, "--json", *options)
    result = _result_of(command, may_stop)
    findings = {Path(each["file"]): each for each in result["violations"] if each["file"]}
    differing = releases.differing({path: path.read_bytes() for path in findings})
    return Searched([findings[path] for path in differing], result["examples"])


def _result_of(command: Sequence[str], may_stop: Callable[[], bool]) -> Any:
    with (
        tempfile.TemporaryDirectory() as place,
        subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True, cwd=place) as process,
    ):
        try:
            while process.poll() is None and not may_stop():
                with suppress(subprocess.TimeoutExpired):
                    process.communicate(timeout=1)
        finally:
            process.terminate()  # It then prints what it has found.
            printed, errors = process.communicate()
    if not printed:
        raise NotRun(last_line(errors))
    result = json.loads(printed)
    if result["problems"] and not result["violations"]:
        raise NotRun(result["problems"][0])
    return result


def _seeds_in(folder: Path) -> dict[Path, bytes]:
    saved = {}
    for path in sorted(folder.glob("*.json")):
        with suppress(FileNotFoundError):
            saved[path] = path.read_bytes()
    return saved


def _as_finding(seed: dict[str, Any]) -> Finding:
    return seed | {"trace": seed["operations"], "consequences": []}


def likeness(finding: Finding, seed: dict[str, Any]) -> float:
    """Zero, unless it breaks the seed's invariant by the same read. Then the share of operations
    that the two histories have in common."""
    return max(
        (
            _overlap(each["trace"], seed["operations"])
            for each in (finding, *finding["consequences"])
            if each["invariant"] == seed["invariant"] and _subject(each) == _subject(seed)
        ),
        default=0.0,
    )


def _subject(failure: dict[str, Any]) -> str:
    """A seed of format 1 has no signature, and a subject such as "read after append"."""
    subject = failure.get("signature", failure)["subject"]
    return re.split(" after | raises ", subject)[0]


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


def judged(asked: Sequence[Fault], findings: Sequence[Finding]) -> Iterator[Row]:
    """All the faults between two releases compete for a finding, whichever were asked for."""
    rivals = [fault for fault in faults().values() if fault.pair == asked[0].pair]
    seeds = {fault.name: json.loads(fault.seed.read_bytes()) for fault in rivals if fault.seed}
    credited = credit(findings, seeds)
    spare = [finding for finding in findings if finding not in credited.values()]
    for fault in asked:
        if fault.name in credited:
            yield Row(fault, "found", _in_brief(credited[fault.name]))
        elif spare and not fault.why_missed:
            yield Row(fault, "unmatched", _in_brief(spare.pop(0)))
        else:
            yield Row(fault, "missed", fault.why_missed)


def are_all_found(asked: Sequence[Fault], findings: Sequence[Finding]) -> bool:
    return all(row.outcome == "found" for row in judged(asked, findings))


def rows(wanted: Sequence[Fault], folder: Path, options: Sequence[object]) -> Iterator[Row]:
    yield from (Row(each, "missed", each.out_of_reach) for each in wanted if each.out_of_reach)
    wanted = [fault for fault in wanted if not fault.out_of_reach]
    for pair in dict.fromkeys(fault.pair for fault in wanted):
        asked = [fault for fault in wanted if fault.pair == pair]
        shutil.rmtree(saved := folder / asked[0].name, ignore_errors=True)
        try:
            done = search(pair, saved, options, partial(are_all_found, asked))
        except NotRun as reason:
            yield from (Row(fault, "not run", str(reason)) for fault in asked)
        else:
            yield from (r._replace(histories=done.histories) for r in judged(asked, done.findings))


def _in_brief(finding: Finding) -> str:
    return f"`{finding['invariant']}`: {', '.join(op['op'] for op in finding['trace'])}"


def line(row: Row) -> str:
    fault = row.fault
    about = f"[{fault.name}]({fault.report})", fault.what, str(fault.pair)
    cells = *about, row.outcome, str(row.histories or ""), row.detail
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
