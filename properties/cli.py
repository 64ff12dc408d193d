"""The `sessionspec` command. Only the commands that search import Hypothesis."""

import json
import os
import re
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from . import scratch, seeds
from .builtin.mutants import MUTANTS
from .errors import CannotRun
from .loading import load_target
from .notation import printable
from .replay import own_target
from .replay import replay as replay_seed
from .reports import text
from .reports.html import page
from .reports.junit import junit as junit_xml
from .reports.spec import spec as spec_page
from .results import Finding, Result

app = typer.Typer(
    help="Check a session store against a model, and get the shortest history that breaks it.",
    epilog="Exit 0: all held. 1: a violation. 2: it could not run.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

TARGETS = "store, mutant:NAME, a shipped adapter's name, module:attribute or exec:COMMAND."
TargetName = Annotated[str, typer.Argument(help=TARGETS)]
Seed = Annotated[int | None, typer.Option(help="The same seed gives the same run.")]
Examples = Annotated[int | None, typer.Option(min=1, help="How many histories to try.")]
Save = Annotated[Path | None, typer.Option(metavar="DIR", help="Keep a seed per violation here.")]
Known = Annotated[
    list[Path] | None,
    typer.Option(help="Seeds, or a folder of them, that should not fail the run."),
]
Report = Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML report.")]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]


@contextmanager
def _working(total: float) -> Iterator[Callable[[float, str], None]]:
    """Show progress on a terminal, and keep whatever a store prints off standard output."""
    console = Console(stderr=True)
    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with redirect_stdout(sys.stderr), bar:
        task = bar.add_task("", total=total)
        yield lambda done, note: bar.update(task, completed=done, description=note)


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
        if path:
            path.write_text(render(result), encoding="utf-8")
    print(json.dumps(result.to_json()) if as_json else "\n".join(text.summary(result)))
    _exit(result)


def _exit(result: Result) -> None:
    for problem in result.problems:
        print(printable(f"sessionspec: {problem}"), file=sys.stderr)
    raise typer.Exit(result.exit_code)


@app.command()
def check(
    target: TargetName = "store",
    seed: Seed = None,
    examples: Examples = None,
    save: Save = None,
    known: Known = None,
    report: Report = None,
    junit: Junit = None,
    as_json: Json = False,
) -> None:
    """A short search."""
    from . import check as short

    with _working(1) as show:
        loaded = load_target(target)
        _prepare(save, report, junit)
        result = short.check(
            loaded,
            seed=seed,
            examples=examples,
            save=save,
            known=known or (),
            with_coverage=bool(report),
            in_parallel=True,
            show=show,
        )
    _finish(result, as_json, report, junit)


def _seconds(duration: str) -> float:
    units = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
    part = r"(\d+(?:\.\d+)?) ?([dhms]|$) ?"
    seconds = sum(float(n) * units[unit] for n, unit in re.findall(part, duration.lower()))
    if not (seconds and re.fullmatch(f"({part})+", duration.lower())):
        raise CannotRun(f"--time takes a duration such as 90s, 20m or 7h30m, not {duration!r}")
    return seconds


@app.command()
def fuzz(
    target: TargetName = "store",
    duration: Annotated[str, typer.Option("--time", help="Such as 90s, 20m or 8h.")] = "10m",
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes that search.")] = 1,
    seed: Annotated[int | None, typer.Option(help="By default each run is new.")] = None,
    save: Annotated[Path, typer.Option(metavar="DIR", help="Where seeds go.")] = Path("findings"),
    known: Known = None,
    report: Report = None,
    junit: Junit = None,
    as_json: Json = False,
) -> None:
    """The nightly search: longer histories, real kills and many processes, until time is up."""
    from .check import new_seed
    from .fuzz import Fuzz

    seconds, seed = _seconds(duration), new_seed() if seed is None else seed
    print(f"seed {seed}", file=sys.stderr)
    with _working(seconds) as show:
        loaded = load_target(target)
        _prepare(save, report, junit)
        result = Fuzz(loaded, seed, save, known or ()).run(seconds, workers, bool(report), show)
    _finish(result, as_json, report, junit)


@app.command()
def replay(
    paths: Annotated[list[Path], typer.Argument(help="Seeds, or folders of them.")],
    target: Annotated[str | None, typer.Option(help="In place of each seed's own.")] = None,
    as_json: Json = False,
) -> None:
    """Run regression seeds."""
    started, load = time.monotonic(), cache(load_target)
    loaded = {path: seeds.load(path) for path in seeds.find(paths)}
    if not loaded:
        raise CannotRun(f"there is no seed in {', '.join(map(str, paths))}")
    names = {path: target or own_target(path, seed) for path, seed in loaded.items()}
    verdicts, pages = [], []
    with redirect_stdout(sys.stderr), scratch.gentle_signals():
        result = Result(load(next(iter(names.values()))), seed=None)
        for path, seed in loaded.items():
            if scratch.interrupted.is_set():
                raise KeyboardInterrupt
            done = replay_seed(seed, load(names[path]), result.tally)
            result.findings += [Finding(v, path) for v in done.violations if done.same in (v, None)]
            if done.verdict == "cannot be run":
                result.problems.append(f"{path} cannot be run on {names[path]}: {done.obstacle}")
            verdicts.append({"file": str(path), "target": names[path], "verdict": done.verdict})
            pages.append(text.replayed(path, names[path], done))
    result.seconds = time.monotonic() - started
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
    from .check import EXAMPLES
    from .hunt import hunt, track_record

    chosen = [name.removeprefix("mutant:") for name in names or MUTANTS]
    for name in chosen:
        load_target(f"mutant:{name}")
    _prepare(save)
    catches = []
    with _working(len(chosen)) as show, scratch.gentle_signals():
        for done, name in enumerate(chosen):
            show(done, name)
            catches.append(catch := hunt(MUTANTS[name], seed or 0, examples or EXAMPLES))
            if scratch.interrupted.is_set():
                raise KeyboardInterrupt
            if save and catch.violation:
                seeds.save(f"mutant:{name}", catch.violation, save)
    record = {"seed": seed, "mutants": [catch.to_json() for catch in catches]}
    print(json.dumps(record) if as_json else "\n".join(track_record(catches)))
    raise typer.Exit(0 if all(catch.violation for catch in catches) else 1)


@app.command()
def spec() -> None:
    """The invariants as Markdown."""
    print(spec_page())


def main() -> None:
    try:
        with scratch.folder() as cache_folder:  # Or Hypothesis leaves its caches in the user's.
            os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", cache_folder)
            sys.exit(app(sys.argv[1:] or ["--help"], standalone_mode=False))
    except (CannotRun, OSError) as error:
        print(printable(f"sessionspec: {error}"), file=sys.stderr)
        sys.exit(2)
    except Exception as error:  # Python's own exit code, 1, would claim a violation.
        if hasattr(error, "format_message"):  # A usage error: Typer does not export their class.
            print(printable(f"sessionspec: {error.format_message()}"), file=sys.stderr)
        else:
            traceback.print_exc()
        sys.exit(2)


if __name__ == "__main__":
    main()
