"""Results as plain text. The page, JUnit and pytest tell a failure in these same words."""

import linecache
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from statistics import median

from sessionspec.model.operations import Op

from ..history.text import call, printable
from ..history.violation import Violation
from ..run.replay import Replay
from ..search.findings import Finding
from ..search.loading import is_ours
from ..search.mutation_score import Catch
from ..search.results import Result
from ..targets.target import Target, in_words

NOTE_COLUMN = 48
MAX_FRAMES = 12


def table(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """Aligned columns, with numbers to the right."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(isinstance(cell, int) for cell in column) for column in zip(*rows, strict=True)]
    for row in cells:
        columns = zip(row, widths, numeric, strict=True)
        yield "  ".join(c.rjust(w) if right else c.ljust(w) for c, w, right in columns).rstrip()


def steps(trace: Sequence[Op], notes: Sequence[str]) -> Iterator[str]:
    calls = [call(op) for op in trace]
    width = min(max(map(len, calls)), NOTE_COLUMN)
    for number, (op, text, note) in enumerate(zip_longest(trace, calls, notes), 1):
        remarks = [printable(note or ""), "(then read all)" * (op.look and number < len(trace))]
        yield f"{number:3}  {text:{width}}   {' '.join(filter(None, remarks))}".rstrip()


def headline(violation: Violation, target: Target) -> str:
    claim = target.invariants[violation.invariant].claim
    return printable(f"{violation.invariant} is broken: {claim[0].lower()}{claim[1:]}")


def stack(violation: Violation) -> Iterator[str]:
    """The store's own frames, the innermost last, each with its line of source."""
    frames = violation.stack
    if len(frames) > MAX_FRAMES:
        frames = (*frames[:3], f"… {len(frames) - MAX_FRAMES} more", *frames[3 - MAX_FRAMES :])
    for frame in frames:
        yield printable(frame)
        if place := re.match(r'File "(.*)", line (\d+)', frame):
            if source := linecache.getline(place[1], int(place[2])).strip():
                yield printable(f"  {source}")


def failure(violation: Violation, target: Target) -> str:
    outcome = f"  {violation.question}   expected {violation.expected}, got {violation.seen}"
    lines = [
        headline(violation, target),
        "",
        *steps(violation.trace, violation.notes),
        "",
        printable(outcome),
    ]
    lines += ["  (in WAL mode)"] * (violation.journal == "wal")
    if violation.diff:
        lines += ["", "  - expected, + seen", *(printable(f"  {line}") for line in violation.diff)]
    if violation.stack:
        lines += ["", *(f"  {line}" for line in stack(violation))]
    return "\n".join([*lines, ""])


def remarks(finding: Finding, target: Target) -> Iterator[str]:
    """What a reader must know of a finding beside its history."""
    violation, recurred = finding.violation, finding.lead.reproduced
    if recurred and finding.lead.is_flaky:
        is_race = any(len(op.wrapped()) > 1 for op in violation.trace)
        causes = (
            "who wins a race differs from run to run"
            if is_race
            else "state outside the store's folder, such as a module global; randomness; real time"
        )
        yield f"It does not always reproduce: it recurred in {recurred[0]} of {recurred[1]} replays. Likely causes: {causes}."
    elif not recurred and not finding.known:
        yield "The search ended before this history could be shrunk and replayed."
    if violation.difference.startswith("hung"):
        yield f"A call counts as hung after {target.call_timeout:g} s, which --call-timeout changes."
    for each in finding.consequences:
        history = "; ".join(call(op) for op in each.trace[:8]) + "; …" * (len(each.trace) > 8)
        yield printable(f"It also breaks {each.invariant} ({each.subject}): {history}")


def replay_command(path: Path, target: Target) -> str:
    options = [] if is_ours(target.name) else ["--target", target.name]
    if old := target.old:
        options += ["--from", old.name] + (["--from-python", old.python] if old.python else [])
    return printable(shlex.join(["sessionspec", "replay", str(path), *options]))


def test_file(finding: Finding) -> Path | None:
    path = finding.path and finding.path.with_suffix(".py")
    return path if path and path.exists() else None


def told(finding: Finding, target: Target) -> str:
    lines = list(remarks(finding, target))
    if finding.path:
        lines.append(f"replay: {replay_command(finding.path, target)}")
    if test := test_file(finding):
        lines.append(
            printable(f"as a plain test: {shlex.join(['python', '-m', 'pytest', str(test)])}")
        )
    return "\n".join([failure(finding.violation, target), *lines, *[""] * bool(lines)])


def failures(result: Result) -> Iterator[str]:
    return (told(finding, result.target) for finding in result.new_findings)


def not_applicable(result: Result) -> str | None:
    """One sentence, with what would unlock the most first."""
    unlocked: dict[str, list[str]] = {}
    for name, status in result.invariants.items():
        if status == "not-applicable":
            needs = result.target.invariants[name].lacking(result.target.capabilities)
            unlocked.setdefault(in_words(needs[:1]), []).append(name)
    if not unlocked:
        return None
    best = sorted(unlocked, key=lambda need: (-len(unlocked[need]), "()" not in need))
    hints = "; ".join(f"{need} for {' and '.join(unlocked[need])}" for need in best[:3])
    return f"{sum(map(len, unlocked.values()))} not applicable. To check more, add {hints}."


def caveats(result: Result) -> Iterator[str]:
    """What a green result does not cover."""
    if missed := [name for name, times in result.situations.items() if not times]:
        yield f"Not reached: {'; '.join(missed)}."
    for note in result.target.notes:
        yield f"{note[0].upper()}{note[1:]}."
    if undecided := result.tally.undecided:
        yield f"Undecided: {undecided:,} histories reached a point past which nothing could be said."


def summary(result: Result) -> Iterator[str]:
    tally = result.tally
    rows: list[Sequence[object]] = [("invariant", "verdict", "exercised", "")]
    for invariant, status in result.verdicts.items():
        if status != "not-applicable":
            waivers = [
                f"{text} ({times:,} times)"
                for text, times in result.waived.get(invariant, {}).items()
            ]
            rows.append(
                (invariant, status, tally.exercised[invariant], waivers[0] if waivers else "")
            )
            rows += [("", "", "", waiver) for waiver in waivers[1:]]
    yield from table(rows)
    yield ""
    reached = sum(map(bool, result.situations.values()))
    notes = [not_applicable(result), result.covered]
    if result.depth is None:
        notes += [
            f"{reached} of {len(result.situations)} situations were reached.",
            *caveats(result),
        ]
    if tally.kills or tally.crowded:
        notes.append(
            f"{tally.kills:,} processes were killed at work, and 8 made {tally.crowded:,} chats."
        )
    yield from map(printable, filter(None, notes))
    yield from (printable(f"warning: {warning}") for warning in result.warnings)
    yield ""
    yield from failures(result)
    for finding in result.findings:
        if finding.known:
            yield printable(
                f"known: {finding.violation.invariant}: {finding.violation.full_subject} ({finding.path})"
            )
    for path in result.fixed:
        yield printable(f"fixed: the known violation in {path} is gone, so remove its mark")
    if any(finding.path is None for finding in result.findings) and not result.problems:
        yield "Add --save DIR to keep each failure as a regression seed."
    seed = "" if result.seed is None else f" (seed {result.seed})"
    yield (
        f"{printable(result.target.name)}: {verdict(result)} in {tally.examples:,} examples,"
        f" {tally.steps:,} operations and {result.seconds:.1f} s{seed}"
        + (", but the search was cut short" if result.problems and not result.new_findings else "")
    )


def verdict(result: Result) -> str:
    count, kind = len(result.new_findings), "new " * any(f.known for f in result.findings)
    return f"{count or 'no'} {kind}violation{'s' * (count > 1)}"


def replayed(path: Path, target: Target, done: Replay) -> str:
    head = printable(f"{path} on {target.name}: {done.verdict}")
    if done.violations:
        return f"{head}\n\n{failure(done.same or done.violations[0], target)}"
    reason = printable(f", because {done.obstacle}") if done.obstacle else ""
    return "\n".join([head + reason, "", *steps(done.seed.operations, done.notes), ""])


def mutation_score(catches: list[Catch]) -> Iterator[str]:
    rows: list[Sequence[object]] = [("mutant", "caught by", "steps", "ms", "shrunk")]
    lengths = [len(catch.violation.trace) for catch in catches if catch.violation]
    for catch in catches:
        if found := catch.violation:
            figures = catch.steps, round(1000 * (catch.seconds or 0)), len(found.trace)
            rows.append((catch.mutant.name, found.invariant, *figures))
        else:
            rows.append((catch.mutant.name, "SURVIVED", "", "", ""))
    head, *lines = table(rows)
    yield head
    for catch, line in zip(catches, lines, strict=True):
        yield f"\n{line}\n  {catch.mutant.fault}\n  {catch.mutant.report or 'synthetic'}"
    yield f"\n{len(lengths)} of {len(catches)} caught. Steps and ms are to the first failure."
    if lengths:
        yield f"Shrunk histories: median {median(lengths):g} operations, longest {max(lengths)}."
