"""Results as plain text."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from sessionspec.model import operations as ops

from ..invariants import INVARIANTS
from ..loading import is_ours
from ..notation import call, printable
from ..replay import Replay
from ..results import Result
from ..runner import Violation

NOTE_COLUMN = 48


def table(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """Aligned columns, with numbers to the right."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(isinstance(cell, int) for cell in column) for column in zip(*rows, strict=True)]
    for row in cells:
        columns = zip(row, widths, numeric, strict=True)
        yield "  ".join(c.rjust(w) if right else c.ljust(w) for c, w, right in columns).rstrip()


def steps(trace: Sequence[ops.Op], notes: Sequence[str]) -> Iterator[str]:
    calls = [call(op) for op in trace]
    width = min(max(map(len, calls)), NOTE_COLUMN)
    for number, (op, text, note) in enumerate(zip_longest(trace, calls, notes), 1):
        remarks = [printable(note or ""), "(then read all)" * (op.look and number < len(trace))]
        yield f"{number:3}  {text:{width}}   {' '.join(filter(None, remarks))}".rstrip()


def failure(violation: Violation) -> str:
    claim = INVARIANTS[violation.invariant].claim
    return "\n".join(
        [
            f"{violation.invariant} is broken: {claim[0].lower()}{claim[1:]}",
            "",
            *steps(violation.trace, violation.notes),
            "",
            printable(
                f"  {violation.question}   expected {violation.expected}, got {violation.seen}"
            ),
            *["  (in WAL mode)"] * (violation.journal == "wal"),
            "",
        ]
    )


def replay_command(path: Path, target: str) -> str:
    trust = [] if is_ours(target) else ["--target", target]
    return printable(shlex.join(["sessionspec", "replay", str(path), *trust]))


def failures(result: Result) -> Iterator[str]:
    for finding in result.new_findings:
        yield failure(finding.violation)
        if finding.path:
            yield f"replay: {replay_command(finding.path, result.target.name)}\n"


def summary(result: Result) -> Iterator[str]:
    tally, name = result.tally, printable(result.target.name)
    rows: list[Sequence[object]] = [("invariant", "verdict", "exercised", "")]
    for invariant, status in result.invariants.items():
        if status == "not-applicable":
            needs = INVARIANTS[invariant].unlocked_by(result.target)
            rows.append((invariant, status, "", f"needs {needs}"))
        else:
            rows.append((invariant, status, tally.exercised[invariant], ""))
    yield from table(rows)
    yield ""
    yield from table([("situation", "reached"), *result.situations.items()])
    yield ""
    if tally.kills or tally.crowded:
        yield f"{tally.kills:,} processes were killed at work, and 8 made {tally.crowded:,} chats\n"
    if tally.undecided:
        yield f"undecided: the check of {tally.undecided:,} races ran out of time\n"
    yield from failures(result)
    for finding in result.findings:
        if finding.known:
            yield printable(f"known: {': '.join(finding.violation.key)} ({finding.path})")
    for path in result.fixed:
        yield printable(f"fixed: the known violation in {path} is gone, so remove its mark")
    if any(finding.path is None for finding in result.findings):
        yield "Add --save DIR to keep each failure as a regression seed."
    yield (
        f"{name}: {verdict(result)} in {tally.examples:,} examples, {tally.steps:,} operations"
        f" and {result.seconds:.1f} s (seed {result.seed})"
    )


def verdict(result: Result) -> str:
    count, kind = len(result.new_findings), "new " * any(f.known for f in result.findings)
    return f"{count or 'no'} {kind}violation{'s' * (count > 1)}"


def replayed(path: Path, target: str, done: Replay) -> str:
    head = printable(f"{path} on {target}: {done.verdict}")
    if done.violations:
        return f"{head}\n\n{failure(done.same or done.violations[0])}"
    reason = printable(f", because {done.obstacle}") if done.obstacle else ""
    return "\n".join([head + reason, "", *steps(done.seed.operations, done.notes), ""])
