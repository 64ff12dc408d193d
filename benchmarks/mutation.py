"""Mutate the store mechanically, and count the mutants that the machines alone kill.

    python benchmarks/mutation.py [--sample N] [--only PATTERN] [--seed S] [--jobs J]

Each mutant gets a short search. One that survives it gets the whole budget of `check`, unless
equivalent.txt lists it. Verdicts are kept in --results, so a run that is stopped can be resumed:
remove that file to start afresh. Needs the `bench` extra, and a system with fork.
"""

import argparse
import builtins
import hashlib
import json
import os
import re
import signal
import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.machinery import SourceFileLoader
from itertools import islice
from multiprocessing import get_context
from multiprocessing.connection import Connection, wait
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple, NoReturn
from unittest import mock

from attrs import evolve
from cosmic_ray.exceptions import CosmicRayTestingException
from mutators import Mutant, mutants

from sessionspec import store
from sessionspec.properties import scratch
from sessionspec.properties.machines.generation import warm_up
from sessionspec.properties.machines.schedule import Schedule
from sessionspec.properties.search.check import EXAMPLES
from sessionspec.properties.search.playing import Report, play_plan
from sessionspec.properties.search.search import Options, Search
from sessionspec.properties.search.workers import Job

STORE = Path(store.__file__).parent
LABELS = Path(__file__).with_name("equivalent.txt")
UNMUTATED = Mutant("unmutated", "", Path(), "", is_safe=True)
SHORT = 25  # Examples.
CALL_SECONDS = 10  # After which a call of the store counts as hung.
IMPORT_CPU_SECONDS, HISTORY_SECONDS = 10, 300
KILLS = ("violation", "no import", "hang", "suite stopped")
EXCUSES = ("equivalent", "speed", "typing")
TARGET = 0.95


class Verdict(NamedTuple):
    outcome: str  # One of KILLS, or "survived".
    detail: str = ""
    examples: int = 0


def search(mutant: Mutant, seed: int, examples: range, folder: str, pipe: Connection) -> NoReturn:
    """In a forked child: import the store afresh, and leave at the first failure.

    The store's host is a fork of this process, and so has the mutant. It is killed when we leave.
    """

    def leave(*verdict: Any) -> NoReturn:
        pipe.send(Verdict(*verdict))
        os._exit(0)

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        is_mutated = Path(loader.path) == mutant.path
        return (
            compile(mutant.source, loader.path, "exec") if is_mutated else unmutated(loader, name)
        )

    def take(report: Report) -> None:
        """In place of the search's own, which would shrink each failure."""
        signal.alarm(HISTORY_SECONDS)
        run.result.tally.add(report.tally)
        for found in (each.violation for each in report.failures):
            outcome = "hang" if found.is_hang else "violation"
            leave(outcome, f"{found.invariant}: {found.message}"[:300], played())

    def played() -> int:
        return examples.start + run.result.tally.examples

    nest = Path(folder, *"abcdef")  # Mutated code removes folders.
    nest.mkdir(parents=True)
    os.chdir(nest)
    os.environ["TMPDIR"] = tempfile.tempdir = str(nest)
    signal.setitimer(signal.ITIMER_PROF, IMPORT_CPU_SECONDS)
    signal.alarm(HISTORY_SECONDS)
    warnings.simplefilter("ignore", SyntaxWarning)
    vars(builtins)["CosmicRayTestingException"] = CosmicRayTestingException
    for name in list(sys.modules):
        if name.startswith(("sessionspec.store", "sessionspec.properties.builtin")):
            del sys.modules[name]
    unmutated = SourceFileLoader.get_code
    try:
        with mock.patch.object(SourceFileLoader, "get_code", get_code):
            for path in sorted(STORE.glob("[!_]*.py")):
                import_module(f"sessionspec.store.{path.stem}")
    except Exception as error:
        leave("no import", repr(error))
    signal.setitimer(signal.ITIMER_PROF, 0)
    try:
        target = import_module("sessionspec.properties.builtin.target").builtin_target("store")
        run = Search(evolve(target, call_timeout=CALL_SECONDS), seed, Options())
        run._take_report = take
        plans = islice(Schedule(run.target, seed).everything(), examples.start, examples.stop)
        result = run.run(Job(play_plan, (run.terms, plan)) for plan in plans)
    except Exception as error:
        leave("suite stopped", repr(error)[:300])
    if scratch.interrupted.is_set():
        os._exit(1)
    if result.problems:
        leave("suite stopped", result.problems[0][:300], played())
    leave("survived", "", examples.stop)


def verdicts(
    todo: Sequence[tuple[Mutant, range]], seed: int, jobs: int
) -> Iterator[tuple[Mutant, Verdict]]:
    """Each mutant comes with those examples of `check` that it has yet to meet."""
    context, waiting = get_context("fork"), list(reversed(todo))
    running: dict[Any, tuple[Mutant, Any, tempfile.TemporaryDirectory[str]]] = {}
    while waiting or running:
        while waiting and len(running) < jobs:
            (mutant, examples), folder = waiting.pop(), scratch.folder()
            reader, writer = context.Pipe(duplex=False)
            arguments = mutant, seed, examples, folder.name, writer
            child = context.Process(target=search, args=arguments, daemon=True)
            child.start()
            writer.close()
            running[reader] = mutant, child, folder
        for ready in wait(running):
            mutant, child, folder = running.pop(ready)
            child.join()
            folder.cleanup()
            if child.exitcode in (-signal.SIGPROF, -signal.SIGALRM):
                yield mutant, Verdict("hang")
            elif child.exitcode:
                sys.exit(f"no verdict, and exit status {child.exitcode}, for {mutant.key}")
            else:
                assert isinstance(ready, Connection)
                yield mutant, ready.recv()


def read_labels() -> dict[str, str]:
    lines = [line for line in LABELS.read_text().splitlines() if line and line[0] != "#"]
    labels = {key: label for label, key, _ in (line.split(" :: ") for line in lines)}
    if unknown := {*labels.values()} - {*EXCUSES}:
        sys.exit(f"{LABELS.name} has an unknown class: {min(unknown)}")
    return labels


def report(
    sample: Sequence[Mutant], known: dict[str, Verdict], labels: dict[str, str]
) -> Iterator[str]:
    counts: Counter[tuple[str, str]] = Counter()
    for mutant in sorted(sample):
        outcome = known[mutant.key].outcome if mutant.is_safe else "not run"
        if outcome == "survived" and mutant.key in labels:
            outcome = labels[mutant.key]
        elif outcome == "survived":
            yield f"survived {known[mutant.key].examples} examples: {mutant.key}"
        elif mutant.key in labels:
            yield f"killed, yet labelled {labels[mutant.key]}: {mutant.key}"
        counts.update([(outcome, mutant.language), (outcome, "all")])
    columns = ("Python", "SQL", "all")
    yield "\n" + " " * 14 + "".join(f"{column:>8}" for column in columns)
    for outcome in (*KILLS, "survived", *EXCUSES, "not run"):
        yield f"{outcome:14}" + "".join(f"{counts[outcome, column]:8}" for column in columns)
    killed = sum(counts[outcome, "all"] for outcome in KILLS)
    changing = killed + counts["survived", "all"]
    strict = changing + counts["speed", "all"] + counts["typing", "all"]
    for total, which in ((strict, "equivalent"), (changing, "equivalent, speed or typing")):
        score = killed / max(total, 1)
        verdict = f"the target of {TARGET:.0%} is {'met' if score >= TARGET else 'missed'}"
        yield f"Killed {killed} of the {total} not labelled {which}: {score:.1%}; {verdict}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sample", type=int, help="run this many mutants, drawn at random")
    parser.add_argument("--only", default="", help="a regular expression that names must match")
    parser.add_argument("--seed", type=int, default=1, help="of the sample and of the search")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--results", type=Path, help="default: build/mutation-SEED.jsonl")
    parser.add_argument("--short", action="store_true", help="stop after the short search")
    parser.add_argument("--retry", action="store_true", help="search unlabelled survivors again")
    options = parser.parse_args()
    if options.jobs < 1 or (options.sample is not None and options.sample < 1):
        parser.error("--jobs and --sample must be at least 1")
    try:
        only = re.compile(options.only)
    except re.error as error:
        parser.error(f"--only is no regular expression: {error}")
    seed, started = options.seed, time.monotonic()
    results = options.results or Path(f"build/mutation-{seed}.jsonl")
    results.parent.mkdir(parents=True, exist_ok=True)
    results.touch()
    rows = map(json.loads, results.read_text().splitlines())
    known = {key: Verdict(*verdict) for key, *verdict in rows}

    def record(mutant: Mutant, verdict: Verdict) -> None:
        known[mutant.key] = verdict
        with results.open("a") as file:
            print(json.dumps([mutant.key, *verdict]), file=file)

    def run(candidates: Sequence[Mutant], examples: int) -> None:
        sofar = [(m, known.get(m.key, Verdict("survived"))) for m in candidates if m.is_safe]
        todo = [
            (mutant, range(was.examples, examples))
            for mutant, was in sofar
            if was.outcome == "survived" and was.examples < examples
        ]
        for done, (mutant, verdict) in enumerate(verdicts(todo, seed, options.jobs), 1):
            record(mutant, verdict)
            print(f"{done}/{len(todo)} {verdict.outcome}: {mutant.key}", file=sys.stderr)

    # Ordered by hash, a sample keeps its members when it grows or the store changes.
    population, labels = list(mutants(STORE)), read_labels()
    population.sort(key=lambda mutant: hashlib.sha256(f"{seed} {mutant.key}".encode()).digest())
    sample = [mutant for mutant in population if only.search(mutant.key)][: options.sample]
    if not sample:
        sys.exit(f"no mutant's name matches {options.only}")
    unlabelled = [mutant for mutant in sample if mutant.key not in labels]
    for key in sorted(labels.keys() - {mutant.key for mutant in population}):
        print(f"labelled, but no longer a mutant: {key}")
    for mutant in [UNMUTATED, *unlabelled] if options.retry else []:
        if mutant is UNMUTATED or known.get(mutant.key, Verdict("")).outcome == "survived":
            record(mutant, Verdict("survived"))
    warm_up()
    passes = [(sample, SHORT), (unlabelled, EXAMPLES)]
    for candidates, examples in passes[: 1 if options.short else 2]:
        run([UNMUTATED], examples)
        if (clean := known[UNMUTATED.key]).outcome != "survived":
            sys.exit(f"the unmutated store fails on seed {seed}: {clean.outcome}, {clean.detail}")
        run(candidates, examples)
    print(f"{len(sample)} of {len(population)} mutants, seed {seed}.")
    print(*report(sample, known, labels), sep="\n")
    print(
        f"{time.monotonic() - started:.0f} s, {sum(os.times()[:4]):.0f} s of CPU", file=sys.stderr
    )


if __name__ == "__main__":
    main()
