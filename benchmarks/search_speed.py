"""How soon the search meets the record's real faults, and what a check costs. Needs uv and Linux.

    baseline    The search against the plain machine alone: one rule for each operation, with the
                same arguments, invariants and looks.
    release     The search against that of commit 6e6691a, on the targets that it had.
    defaults    A whole default check of each target that needs no server, now and at that commit.
    throughput  Operations a second on the built-in store, and our share of the minimal adapter's.

The first two give CPU seconds, with those of child processes, from the end of the imports to the
first history that fails on the faulty release and passes on the fixed one. A server's CPU is not
counted, and nothing is shrunk. Faults between the same two releases make one row. A search that
reaches the cap counts as the cap, so its ratio is a bound.
"""

import argparse
import importlib.util
import inspect
import json
import multiprocessing
import os
import select
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import wraps
from itertools import count, islice
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import hypothesis
from environments import (
    ROOT,
    Environment,
    NotRun,
    current,
    environment,
    last_line,
    verdicts_before_fix,
)
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test
from known_faults import Fault, Pair, add_choice, chosen

from sessionspec.properties.adapters import SHIPPED
from sessionspec.properties.search.check import check
from sessionspec.properties.search.loading import default_workers, load_target
from sessionspec.properties.search.search import Options

RELEASE = "6e6691a"
ITS_TARGETS = (
    *("openai-agents", "openai-agents-advanced", "adk-sqlite", "adk-database"),
    *("langgraph", "hermes"),
)
NO_FAILURE = "fixed", "passes", "cannot be run"
JUDGED_AT_FIRST = 8  # Seeds.
SCREENING = 1000  # Added to the seed of the run that picks the baseline's slowest quarter.


class Times(NamedTuple):
    """Medians over the seeds."""

    theirs: float
    ours: float


def session_cpu(leader: int) -> float:
    """Of every process in a session, with that of the children which they have waited for."""
    ticks = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = path.read_text(errors="replace").rpartition(")")[2].split()
            if int(fields[3]) == leader:
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


@contextmanager
def _started(command: Sequence[object]) -> Iterator[Any]:
    with (
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield process
        except EOFError:
            errors.seek(0)
            raise NotRun(last_line(errors.read())) from None
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=10)
            process.kill()


def _failures(process: Any, cap: float) -> Iterator[tuple[Path, float]]:
    """Each seed that failures.py gives within the cap, and the CPU that it had spent by then."""
    if not process.stdout.readline():
        raise EOFError
    start = session_cpu(process.pid)
    while True:
        print(file=process.stdin, flush=True)
        while not select.select([process.stdout], [], [], 1)[0]:
            if session_cpu(process.pid) - start >= cap:
                return
        if not (line := process.stdout.readline()):
            raise EOFError
        if (spent := session_cpu(process.pid) - start) >= cap:
            return
        yield Path(line.strip()), spent


def cpu_until(
    command: Sequence[object], cap: float, counted: Callable[[list[Path]], list[Path]]
) -> float:
    """Runs failures.py until it gives a seed that counts, or has spent the cap.

    Seeds are judged several at a time, for a framework can take seconds to import.
    """
    with _started(command) as process:
        failures = _failures(process, cap)
        for size in (JUDGED_AT_FIRST * 4**n for n in count()):
            if not (batch := list(islice(failures, size))):
                break
            if seeds := counted(list(dict(batch))):
                return min(spent for path, spent in batch if path in seeds)
    return cap


def first_failure(pair: Pair, machine: str, seed: int, cap: float) -> float:
    commit = RELEASE if machine == "release" else None
    faulty, fixed = environment(pair.faulty, commit), environment(pair.fixed, commit)

    def counted(paths: list[Path]) -> list[Path]:
        before = verdicts_before_fix(pair.target, faulty, fixed, paths)
        return [path for path, verdict in before.items() if verdict not in NO_FAILURE]

    with tempfile.TemporaryDirectory() as folder:
        script = Path(__file__).with_name("failures.py")
        return cpu_until([faulty.python, script, pair.target, seed, folder, machine], cap, counted)


def _warm_up(pair: Pair, commit: str | None) -> None:
    """So that no timed run compiles a module, and a fixed release that cannot run is no miss."""
    for requirements in (pair.faulty, pair.fixed):
        environment(requirements, commit).result("check", pair.target, "--examples=1", "--seed=0")


def compare(wanted: Sequence[Fault], rival: str, seeds: range, cap: float) -> dict[Pair, Times]:
    print(f"| Faults | {rival.title()} | Search | Ratio |\n|---|---|---|---|")
    table = {}
    for pair in dict.fromkeys(fault.pair for fault in wanted):
        names = ", ".join(f"`{fault.name}`" for fault in wanted if fault.pair == pair)
        try:
            for commit in (None, RELEASE) if rival == "release" else (None,):
                _warm_up(pair, commit)
            medians = [
                median(first_failure(pair, machine, seed, cap) for seed in seeds)
                for machine in (rival, "everything")
            ]
        except NotRun as reason:
            print(f"| {names} | | | not run: {reason} |", flush=True)
            continue
        table[pair] = Times(*medians)
        print(f"| {names} |", " | ".join(cells(table[pair], cap)), "|", flush=True)
    return table


def cells(times: Times, cap: float) -> list[str]:
    bound = "≥ " if times.theirs >= cap else "≤ " if times.ours >= cap else ""
    ratio = "neither" if min(times) >= cap else f"{bound}{times.theirs / times.ours:.1f}"
    return [*(f"≥ {cap:g}" if each >= cap else f"{each:.2f}" for each in times), ratio]


def conclusion(over: str, rows: Sequence[Times], goal: float | None = None) -> str:
    if not rows:
        return f"There is no ratio over {over}: there are none."
    ratio = median(row.theirs / row.ours for row in rows)
    verdict = f"; the target of {goal} is {'met' if ratio >= goal else 'missed'}" if goal else ""
    return f"Median ratio over {over} ({len(rows)}): {ratio:.1f}{verdict}."


def baseline(wanted: Sequence[Fault], seeds: range, cap: float) -> None:
    """The slowest quarter is picked by a seed of its own, or the baseline's bad luck would count
    twice. Those on which that run reaches the cap come in the record's order."""
    table = compare(wanted, "plain", seeds, cap)
    found = {pair: times for pair, times in table.items() if min(times) < cap}
    print("\n" + conclusion("all that either finds", list(found.values())), flush=True)
    screened = {pair: first_failure(pair, "plain", seeds[0] + SCREENING, cap) for pair in found}
    slowest = sorted(found, key=lambda pair: -screened[pair])[: (len(found) + 3) // 4]
    print(conclusion("the plain machine's slowest quarter", [found[pair] for pair in slowest], 10))
    print("They are:", "; ".join(map(str, slowest)) or "none")


def release(wanted: Sequence[Fault], seeds: range, cap: float) -> None:
    comparable = [fault for fault in wanted if fault.pair.target in ITS_TARGETS]
    rows = compare(comparable, "release", seeds, cap).values()
    print("\n" + conclusion("all that both find", [row for row in rows if max(row) < cap], 3))
    lost, gained = (sum(row[side] < cap <= row[1 - side] for row in rows) for side in (0, 1))
    print(f"Found only at {RELEASE}: {lost}. Found only now: {gained}.")


def cost_of_check(place: Environment, target: str, seed: int) -> list[str]:
    started = time.monotonic()
    command = place.command("check", target, "--seed", seed, "--json")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1) or not printed:
        raise NotRun(f"it exited with {process.returncode}")
    figures = time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    return [*(f"{each:.0f}" for each in figures), str(len(json.loads(printed)["violations"]))]


def defaults(targets: Sequence[str], seed: int) -> None:
    print("| Target | Commit | Seconds | CPU seconds | Largest process, MB | Violations |")
    print("|---" * 6 + "|")
    for target in targets:
        for commit in (RELEASE, None) if target in ITS_TARGETS else (None,):
            try:
                place = environment(current(target), commit)
                place.result("check", target, "--examples=1", "--seed=0")
                row = cost_of_check(place, target, seed)
            except NotRun as reason:
                row = [f"not run: {reason}", "", "", ""]
            print(f"| `{target}` | {commit or 'now'} |", " | ".join(row), "|", flush=True)
    print(f"\nThe targets are 90 seconds on two cores, and 300 MB. Cores here: {os.cpu_count()}.")


def idle_rate(examples: int) -> float:
    class Idle(RuleBasedStateMachine):
        steps = 0

        @rule(number=st.integers(0, 9), letter=st.sampled_from("abc"))
        def one(self, number: int, letter: str) -> None:
            Idle.steps += 1

        @rule(number=st.integers(0, 9))
        def other(self, number: int) -> None:
            Idle.steps += 1

    started = time.process_time()
    settings = hypothesis.settings(max_examples=examples, database=None, deadline=None)
    run_state_machine_as_test(Idle, settings=settings)
    return Idle.steps / (time.process_time() - started)


def _cpu() -> float:
    return sum(os.times()[:4])


def our_share(examples: int | None) -> float:
    """Of the CPU of a check of the minimal adapter, all that is spent outside its methods."""
    spec = importlib.util.spec_from_file_location("minimal", ROOT / "examples/minimal_adapter.py")
    assert spec and spec.loader
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    inside = multiprocessing.RawValue("d")  # The store's process is a fork, and shares it.

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def call(*arguments: Any, **keywords: Any) -> Any:
            started = time.thread_time()
            try:
                return method(*arguments, **keywords)
            finally:
                inside.value += time.thread_time() - started

        return call

    for name, method in inspect.getmembers(module.Chats, inspect.isfunction):
        setattr(module.Chats, name, timed(method))
    before = _cpu()
    check(load_target(module.Chats), 0, examples)
    return float(1 - inside.value / (_cpu() - before))


def throughput(examples: int | None) -> None:
    idle, target, before = idle_rate(examples or 300), load_target("store"), _cpu()
    result = check(target, 0, examples, Options(workers=default_workers(target)))
    print(f"A machine whose rules do nothing: {idle:,.0f} steps a second")
    for unit, seconds in (("second", result.seconds), ("CPU-second", _cpu() - before)):
        rate = result.tally.steps / seconds
        verdict = "met" if rate >= idle / 4 else "missed"
        print(f"check: {rate:,.0f} operations a {unit}, a ratio of {rate / idle:.2f}: {verdict}")
    share = our_share(examples)
    print(f"Our share on the minimal adapter: {share:.0%}: {'met' if share <= 0.5 else 'missed'}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parts = parser.add_subparsers(dest="part", required=True)
    for name in ("baseline", "release"):
        add_choice(part := parts.add_parser(name))
        part.add_argument("--runs", type=int, default=3, help="seeds for each, from --seed up")
        part.add_argument("--cap", type=float, default=60, help="CPU seconds for one search")
    part = parts.add_parser("defaults")
    part.add_argument("--target", action="append", choices=SHIPPED)
    part.add_argument("--seed", type=int, default=0)
    parts.add_parser("throughput").add_argument("--examples", type=int)
    options = parser.parse_args()
    if options.part == "throughput":
        throughput(options.examples)
    elif options.part == "defaults":
        on_files = [name for name in SHIPPED if not name.endswith(("-postgres", "-redis"))]
        defaults(options.target or on_files, options.seed)
    elif options.runs < 1 or options.cap <= 0:
        parser.error("--runs and --cap must be above 0")
    else:
        seeds = range(options.seed, options.seed + options.runs)
        measure = baseline if options.part == "baseline" else release
        measure(chosen(parser, options), seeds, options.cap)


if __name__ == "__main__":
    main()
