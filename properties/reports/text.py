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
from ..search.findings import Counterexample, Finding
from ..search.loading import is_ours
from ..search.mutation_score import Catch
from ..search.results import Result
from ..targets.target import CALL_TIMEOUT, Target, in_words

NOTE_COLUMN = 48
MAX_FRAMES = 12
MAX_REASONS = 3
MAX_STEPS_IN_A_LINE = 8


def table(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """Aligned columns, with numbers to the right."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(isinstance(cell, int) for cell in column) for column in zip(*rows, strict=True)]
    for row in cells:
        padded = [
            cell.rjust(width) if is_numeric else cell.ljust(width)
            for cell, width, is_numeric in zip(row, widths, numeric, strict=True)
        ]
        yield "  ".join(padded).rstrip()


def steps(trace: Sequence[Op], notes: Sequence[str]) -> Iterator[str]:
    calls = [call(op) for op in trace]
    width = min(max(map(len, calls)), NOTE_COLUMN)
    for number, (op, text, note) in enumerate(zip_longest(trace, calls, notes), 1):
        remarks = [printable(note)] if note else []
        if op.look and number < len(trace):
            remarks.append("(then read all)")
        yield f"{number:3}  {text:{width}}   {' '.join(remarks)}".rstrip()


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
    if violation.config != target.configs[0]:
        lines.append(printable(f"  (under the config {violation.config})"))
    if violation.diff:
        lines += ["", "  - expected, + seen", *(printable(f"  {line}") for line in violation.diff)]
    if violation.stack:
        lines += ["", *(f"  {line}" for line in stack(violation))]
    if violation.log:
        lines += ["", "  The store printed:", *(printable(f"  | {line}") for line in violation.log)]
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
        times, replays = recurred
        yield (
            f"It does not always reproduce: it recurred in {times} of {replays} replays."
            f" Likely causes: {causes}."
        )
    elif finding.known:
        yield from [printable(f"Known: {finding.lead.reason}")] if finding.lead.reason else []
    elif not recurred:
        yield "The search ended before this history could be shrunk and replayed."
    if violation.is_hang:
        yield f"A call counts as hung after {target.call_timeout:g} s. --call-timeout changes that."
    yield from (printable(hint.text) for hint in finding.lead.hints)
    yield from (_in_brief(each, violation) for each in finding.related)


def _in_brief(counterexample: Counterexample, lead: Violation) -> str:
    violation = counterexample.violation
    calls = [call(op) for op in violation.trace[:MAX_STEPS_IN_A_LINE]]
    if len(violation.trace) > MAX_STEPS_IN_A_LINE:
        calls.append("…")
    history = "the same history" if violation.trace == lead.trace else "; ".join(calls)
    seed = f" ({counterexample.path})" if counterexample.path else ""
    return printable(
        f"See also {violation.invariant} ({violation.signature.text}): {history}{seed}"
    )


def replay_command(path: Path, target: Target) -> str:
    if is_ours(target.name):
        options = []
    elif target.import_name or target.source[0] == "exec":
        options = ["--target", target.name]
    else:  # No command can name a local class.
        return printable(f"test_seed = regressions({str(path)!r}, your_adapter)")
    if old := target.old:
        options += ["--from", old.name]
        options += ["--from-python", old.python] if old.python else []
    if target.call_timeout != CALL_TIMEOUT:
        options += ["--call-timeout", f"{target.call_timeout:g}"]
    return printable(shlex.join(["sessionspec", "replay", str(path), *options]))


def test_file(finding: Finding) -> Path | None:
    path = finding.path and finding.path.with_suffix(".py")
    return path if path and path.exists() else None


def told(finding: Finding, target: Target) -> str:
    lines = list(remarks(finding, target))
    if finding.path:
        lines.append(f"replay: {replay_command(finding.path, target)}")
    if test := test_file(finding):
        command = shlex.join(["python", "-m", "pytest", str(test)])
        lines.append(printable(f"as a plain test: {command}"))
    if lines:
        lines.append("")
    return "\n".join([failure(finding.violation, target), *lines])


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
        yield f"Undecided: {undecided:,} histories came to a step that could not be judged."


def warnings(result: Result) -> list[str]:
    return [printable(f"warning: {warning}") for warning in result.warnings]


def summary(result: Result) -> Iterator[str]:
    yield from table(list(_verdict_rows(result)))
    yield ""
    yield from map(printable, filter(None, _extent(result)))
    yield from warnings(result)
    yield ""
    yield from failures(result)
    yield from _known_and_fixed(result)
    if any(finding.path is None for finding in result.findings) and not result.problems:
        yield "Add --save DIR to keep each failure as a regression seed."
    yield _last_line(result)


def _verdict_rows(result: Result) -> Iterator[Sequence[object]]:
    yield "invariant", "verdict", "exercised", ""
    for invariant, verdict in result.judgements.items():
        if verdict.status != "not-applicable":
            first, *others = map(printable, verdict.waivers or [""])
            yield invariant, verdict.status, result.tally.exercised[invariant], first
            yield from (("", "", "", waiver) for waiver in others)


def unchecked(result: Result) -> Iterator[str]:
    for invariant, reasons in result.unchecked.items():
        for reason in reasons[:MAX_REASONS]:
            joint = " " if reason.startswith("under ") else ": "
            yield f"{invariant} could not be checked{joint}{reason}."


def faults(result: Result) -> str | None:
    kinds: dict[str, list[str]] = {}
    for kind, status in result.faults.items():
        if status != "not-applicable":
            kinds.setdefault(status, []).append(kind)
    listed = "; ".join(f"{status} under {', '.join(each)}" for status, each in kinds.items())
    return f"Faults: {listed}." if kinds and result.tally.opening else None


def cases(result: Result) -> str | None:
    groups = ", ".join(f"{name} {n:,} of {of:,}" for name, (n, of) in result.cases.items())
    return f"Short cases that it played: {groups}." if result.tally.cases else None


def _extent(result: Result) -> Iterator[str | None]:
    """How far the search went."""
    yield from unchecked(result)
    yield faults(result)
    yield not_applicable(result)
    yield result.covered or cases(result)
    if result.depth is None:
        reached = sum(map(bool, result.situations.values()))
        yield f"{reached} of {len(result.situations)} situations were reached."
        yield from caveats(result)
    if kills := result.tally.kills:
        yield f"{kills:,} processes were killed at work."
    if raced := result.tally.crowded:
        yield f"{raced:,} chats were made by processes that raced."


def _known_and_fixed(result: Result) -> Iterator[str]:
    for finding in result.findings:
        if finding.known:
            found = finding.violation
            reason = f": {finding.lead.reason}" if finding.lead.reason else ""
            yield printable(
                f"known: {found.invariant}: {found.signature.text} ({finding.path}){reason}"
            )
    for path in result.fixed:
        yield printable(f"fixed: the known violation in {path} is gone, so remove its mark")


def _last_line(result: Result) -> str:
    tally = result.tally
    examples = f"{tally.examples:,} {'example' if tally.examples == 1 else 'examples'}"
    if tally.opening and not tally.examples:
        examples = "the opening pass"
    line = (
        f"{printable(result.target.name)}: {verdict(result)} in {examples},"
        f" {tally.steps:,} operations and {result.seconds:.1f} s"
    )
    if result.seed is not None:
        line += f" (seed {result.seed})"
    reservations = " and ".join(_reservations(result))
    return f"{line}, but {reservations}" if reservations else line


def _reservations(result: Result) -> Iterator[str]:
    if result.problems:
        yield "the run is incomplete"
        return
    if count := len(result.unchecked):
        yield f"{count} could not be checked"
    played, planned = (sum(each[side] for each in result.cases.values()) for side in (0, 1))
    if result.has_run_out_of_time and not result.new and 2 * played < planned:
        yield f"the time ended after {played:,} of {planned:,} cases"


def verdict(result: Result) -> str:
    count = len(result.new_findings)
    kind = "new " if any(finding.known for finding in result.findings) else ""
    return f"{count or 'no'} {kind}{'violations' if count > 1 else 'violation'}"


def in_one_line(found: Counterexample) -> str:
    message = found.violation.message
    return f"{message} (it does not always reproduce)" if found.is_flaky else message


def as_it_is_found(found: Counterexample) -> str:
    violation, seed = found.violation, f" ({found.path})" if found.path else ""
    calls = "; ".join(op.name for op in violation.trace[:MAX_STEPS_IN_A_LINE])
    return printable(f"found: {violation.invariant}: {violation.signature.text}: {calls}{seed}")


def for_pytest(result: Result) -> str:
    """Pytest's short summary shows the first line alone."""
    if result.new_findings:
        finding = result.new_findings[0]
        first = f"{finding.violation.invariant}: {in_one_line(finding.lead)}"
    else:
        first = result.problems[0]
    problems = map(printable, result.problems)
    lines = [
        *failures(result),
        *_known_and_fixed(result),
        *unchecked(result),
        *problems,
        _last_line(result),
    ]
    return "\n".join([printable(first), "", *lines])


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
        replays = median(catch.replays or 0 for catch in catches if catch.violation)
        yield f"Shrunk histories: median {median(lengths):g} operations, longest {max(lengths)}."
        yield f"Shrinking one took a median of {replays:g} replays."
