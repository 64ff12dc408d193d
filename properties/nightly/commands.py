"""`sessionspec init`, and the `sessionspec nightly` commands that its workflow runs."""

from pathlib import Path
from typing import Annotated

import typer

from ..history.text import printable
from . import publishing, scaffold
from .artifacts import Record
from .job import run_job
from .pull_request import PullRequest

SEEDS, KNOWN, OUT = "tests/regressions", "tests/known", Path("build/nightly")

group = typer.Typer(
    help="The steps of the nightly workflow. Run them at the top of the repository.",
    epilog="Exit 0: a quiet night. 1: a violation. 2: the night cannot be trusted.",
    rich_markup_mode=None,
)

Seeds = Annotated[str, typer.Option(metavar="DIR", help="Where new seeds are to be committed.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Holds a folder for each job.")]


def init(
    target: Annotated[
        str, typer.Argument(help="module:attribute, exec:COMMAND or a shipped adapter's name.")
    ],
    source: Annotated[
        str | None, typer.Option(metavar="URL", help="The git URL to install sessionspec from.")
    ] = None,
    seeds: Seeds = SEEDS,
    known: Annotated[str, typer.Option(metavar="DIR", help="For known violations.")] = KNOWN,
    jobs: Annotated[int, typer.Option(min=1, max=255, help="Searches each night.")] = 2,
    minutes: Annotated[int, typer.Option(min=1, max=320, help="How long each one runs.")] = 20,
    turns: Annotated[
        bool, typer.Option("--turns", help="Write the adapter with `send`, to check whole turns.")
    ] = False,
) -> None:
    """Write a pytest file, folders for seeds and a nightly workflow. Overwrites nothing."""
    plan = scaffold.plan(target, source, seeds, known, jobs, minutes, turns)
    for line in scaffold.carry_out(plan):
        print(printable(line))


@group.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def fuzz(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="Of the job, and of its folder.")],
    target: Annotated[str, typer.Option(help="What to search.")],
    seeds: Seeds = SEEDS,
    known: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Seeds that should not fail the night.")
    ] = None,
    canary: Annotated[bool, typer.Option("--canary", help="A mutant, which must fail.")] = False,
    out: Out = OUT,
) -> None:
    """Run one job. Other options, such as --time and --workers, go to `sessionspec fuzz`."""
    job = run_job(out, name, Record(target, seeds, canary), known, context.args)
    raise typer.Exit(publishing.conclude([job]))


@group.command()
def publish(
    remote: Annotated[str, typer.Option(help="Where to push.")] = "origin",
    base: Annotated[str, typer.Option(help="The branch to merge into.")] = "main",
    branch: Annotated[str, typer.Option(help="The pull request's own branch.")] = "nightly/seeds",
    out: Out = OUT,
) -> None:
    """Check every job, and propose the new seeds in one pull request. Needs git and gh."""
    if branch == base:
        raise typer.BadParameter("--branch is overwritten, so it cannot be --base")
    raise typer.Exit(publishing.publish(out, PullRequest(remote, base, branch)))
