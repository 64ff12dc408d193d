"""The commands of `sessionspec`."""

import gc
import json
import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache, partial
from pathlib import Path
from typing import Annotated

import typer
from attrs import evolve

from . import scratch
from .builtin.mutants import MUTANTS
from .errors import CannotRun
from .history import seeds
from .history.text import printable
from .nightly import commands as nightly
from .reports import text
from .reports.html import page
from .reports.junit import junit as junit_xml
from .reports.progress import progress
from .reports.spec import spec as spec_page
from .run.replay import replay as replay_seed
from .search import check as searches
from .search.exhaust import exhaust as exhaustive_search
from .search.findings import Counterexample
from .search.loading import default_workers, load_seed, load_target, own_target
from .search.mutation_score import catch
from .search.results import Result
from .search.search import Options
from .targets.supervisor import Supervisor
from .targets.target import Target

app = typer.Typer(
    help="Check a session store against a model, and get a short history that breaks it.",
    epilog="Exit 0: all held. 1: a violation. 2: it could not run.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

TARGETS = "store, mutant:NAME, a shipped adapter's name, module:attribute or exec:COMMAND."
TargetName = Annotated[str, typer.Argument(help=TARGETS)]
Seed = Annotated[int | None, typer.Option(help="The same seed gives the same histories.")]
Examples = Annotated[int | None, typer.Option(min=1, help="How many histories to try.")]
Save = Annotated[Path | None, typer.Option(metavar="DIR", help="Keep a seed per finding here.")]
Known = Annotated[
    list[Path] | None,
    typer.Option(help="Seeds, or a folder of them, that should not fail the run."),
]
ExitFirst = Annotated[bool, typer.Option("--exitfirst", "-x", help="Stop at the first finding.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML report.")]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Time = Annotated[str | None, typer.Option("--time", help="When to stop, such as 90s, 20m or 8h.")]
Workers = Annotated[int | None, typer.Option(min=1, max=256, help="Processes that search.")]
CallTimeout = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", min=0.001, help="When a call counts as hung: 20 by default."),
]
From = Annotated[
    str | None, typer.Option("--from", metavar="TARGET", help="An old build, to upgrade from.")
]
FromPython = Annotated[
    str | None,
    typer.Option(metavar="PYTHON", help="The interpreter that has the old build's release."),
]


def complain(problem: str) -> None:
    print(printable(f"sessionspec: {problem}"), file=sys.stderr)


def _prepare(save: Path | None, *files: Path | None) -> None:
    """Find out now, and not after the search, that its results cannot be written."""
    if save:
        save.mkdir(parents=True, exist_ok=True)
        if not os.access(save, os.W_OK):
            raise CannotRun(f"{save}: cannot write there")
    for path in filter(None, files):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("a").close()


def _finish(result: Result, as_json: bool, report: Path | None, junit: Path | None) -> None:
    for path, render in ((report, page), (junit, junit_xml)):
        try:
            if path:
                path.write_text(render(result), encoding="utf-8")
        except OSError as error:
            result.problems.append(f"cannot write {path}: {error.strerror}")
    print(json.dumps(result.to_json()) if as_json else "\n".join(text.summary(result)))
    _exit(result)


def _exit(result: Result) -> None:
    sys.stdout.flush()
    for problem in result.problems:
        complain(problem)
    raise typer.Exit(result.exit_code)


def seconds_in(duration: str | None) -> float | None:
    if duration is None:
        return None
    units = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
    part = r"(\d+(?:\.\d+)?) ?([dhms]|$) ?"
    seconds = sum(float(n) * units[unit] for n, unit in re.findall(part, duration.lower()))
    if not (seconds and re.fullmatch(f"({part})+", duration.lower())):
        raise CannotRun(f"--time takes a duration such as 90s, 20m or 7h30m, not {duration!r}")
    return seconds


def _search(
    search: Callable[[Target, Options], Result],
    load: Callable[[], Target],
    *,
    duration: str | None,
    workers: int | None,
    save: Path | None,
    known: list[Path] | None,
    exit_first: bool,
    report: Path | None,
    junit: Path | None,
    as_json: bool,
    examples: int | None = None,
) -> None:
    """What `check`, `fuzz` and `exhaust` share. What a store prints stays off standard output."""
    started, seconds = time.monotonic(), seconds_in(duration)
    with redirect_stdout(sys.stderr), progress(examples, seconds) as show:
        target = load()
        gc.freeze()  # No collection need look through a framework's modules.
        _prepare(save, report, junit)
        options = Options(
            workers=workers or default_workers(target),
            seconds=seconds,
            started=started,
            save=save,
            known=tuple(known or ()),
            with_coverage=bool(report),
            show=show,
        )
        if exit_first:
            options = evolve(options, is_enough=lambda result: bool(result.new))
        result = search(target, options)
    _finish(result, as_json, report, junit)


@app.command()
def check(
    target: TargetName = "store",
    seed: Seed = None,
    examples: Examples = None,
    duration: Time = None,
    workers: Workers = None,
    save: Save = None,
    known: Known = None,
    exit_first: ExitFirst = False,
    report: Report = None,
    junit: Junit = None,
    call_timeout: CallTimeout = None,
    old: From = None,
    from_python: FromPython = None,
    as_json: Json = False,
) -> None:
    """A short search."""
    _search(
        lambda loaded, options: searches.check(loaded, seed, examples, options),
        partial(load_target, target, call_timeout, old, from_python),
        duration=duration,
        workers=workers,
        save=save,
        known=known,
        exit_first=exit_first,
        report=report,
        junit=junit,
        as_json=as_json,
        examples=examples or (None if duration else searches.EXAMPLES),
    )


@app.command()
def fuzz(
    target: TargetName = "store",
    duration: Annotated[str, typer.Option("--time", help="Such as 90s, 20m or 8h.")] = "10m",
    workers: Workers = 1,
    seed: Annotated[int | None, typer.Option(help="By default each run is new.")] = None,
    save: Annotated[Path, typer.Option(metavar="DIR", help="Where seeds go.")] = Path("findings"),
    known: Known = None,
    exit_first: ExitFirst = False,
    report: Report = None,
    junit: Junit = None,
    call_timeout: CallTimeout = None,
    old: From = None,
    from_python: FromPython = None,
    as_json: Json = False,
) -> None:
    """The nightly search: longer histories, real kills and many processes, until time is up."""
    chosen = searches.new_seed() if seed is None else seed
    seconds_in(duration)
    print(f"seed {chosen}", file=sys.stderr)
    _search(
        lambda loaded, options: searches.fuzz(loaded, chosen, options),
        partial(load_target, target, call_timeout, old, from_python),
        duration=duration,
        workers=workers,
        save=save,
        known=known,
        exit_first=exit_first,
        report=report,
        junit=junit,
        as_json=as_json,
    )


@app.command()
def exhaust(
    target: TargetName = "store",
    depth: Annotated[
        int, typer.Option(min=1, max=20, help="The longest history, in operations.")
    ] = 4,
    only: Annotated[
        str | None, typer.Option(metavar="NAMES", help="Such as create,append,delete.")
    ] = None,
    duration: Time = None,
    workers: Workers = None,
    save: Save = None,
    known: Known = None,
    exit_first: ExitFirst = False,
    report: Report = None,
    junit: Junit = None,
    call_timeout: CallTimeout = None,
    as_json: Json = False,
) -> None:
    """Every history up to a length, over two chats and tiny values."""
    operations = (only or "").replace(",", " ").split()
    _search(
        lambda loaded, options: exhaustive_search(loaded, depth, options, operations),
        partial(load_target, target, call_timeout),
        duration=duration,
        workers=workers,
        save=save,
        known=known,
        exit_first=exit_first,
        report=report,
        junit=junit,
        as_json=as_json,
    )


@app.command()
def replay(
    paths: Annotated[list[Path], typer.Argument(help="Seeds, or folders of them.")],
    target: Annotated[str | None, typer.Option(help="In place of each seed's own.")] = None,
    call_timeout: CallTimeout = None,
    old: From = None,
    from_python: FromPython = None,
    as_json: Json = False,
) -> None:
    """Run regression seeds."""
    started = time.monotonic()
    load = cache(partial(load_target, call_timeout=call_timeout, old=old, old_python=from_python))
    verdicts, pages = [], []
    with redirect_stdout(sys.stderr):
        names = {path: target or own_target(path) for path in seeds.find(paths)}
        if not names:
            raise CannotRun(f"there is no seed in {', '.join(map(str, paths))}")
        for path in names:  # A malformed file is named before any of the user's code runs.
            seeds.target_of(path)
        loaded = {path: load_seed(path, load(name)) for path, name in names.items()}
        result = Result(load(next(iter(names.values()))), seed=None)
        for path, seed in loaded.items():
            with scratch.gentle_signals(), Supervisor(load(names[path])) as supervisor:
                done = replay_seed(seed, supervisor, result.tally)
            shown = [done.same] if done.same else done.violations[:1]
            result.counterexamples += [Counterexample(each, path=path) for each in shown]
            result.warnings += supervisor.warnings.values()
            if done.verdict == "cannot be run":
                result.problems.append(f"{path} cannot be run on {names[path]}: {done.obstacle}")
            verdicts.append({"file": str(path), "target": names[path], "verdict": done.verdict})
            pages.append(text.replayed(path, supervisor.target, done))
    result.seconds = time.monotonic() - started
    result.warnings = list(dict.fromkeys([*result.target.warnings, *result.warnings]))
    pages += text.warnings(result)
    whole = {"target": ", ".join(dict.fromkeys(names.values())), "replays": verdicts}
    print(json.dumps(result.to_json() | whole) if as_json else "\n".join(pages))
    _exit(result)


@app.command()
def mutants(
    names: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None,
    seed: Seed = 0,
    examples: Examples = None,
    save: Save = None,
    as_json: Json = False,
) -> None:
    """Which invariant catches each planted fault, and how fast. Exit 1 if one survives."""
    chosen = [name.removeprefix("mutant:") for name in names or MUTANTS]
    for name in chosen:
        load_target(f"mutant:{name}")
    _prepare(save)
    catches = []
    for name in chosen:
        catches.append(caught := catch(MUTANTS[name], seed or 0, examples))
        if scratch.interrupted.is_set():
            raise scratch.Interrupted
        if save and caught.violation:
            seeds.save(f"mutant:{name}", caught.violation, save)
    record = {"seed": seed, "mutants": [each.to_json() for each in catches]}
    print(json.dumps(record) if as_json else "\n".join(text.mutation_score(catches)))
    raise typer.Exit(0 if all(each.violation for each in catches) else 1)


@app.command()
def spec(
    target: Annotated[str | None, typer.Argument(help="To include its extensions.")] = None,
) -> None:
    """The invariants as Markdown."""
    with redirect_stdout(sys.stderr):
        loaded = load_target(target) if target else None
    print(spec_page(loaded))


app.command()(nightly.init)
app.add_typer(nightly.group, name="nightly")
