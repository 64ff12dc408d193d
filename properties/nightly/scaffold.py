"""`sessionspec init`: the files that check a target in its own repository, by day and by night."""

import keyword
import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from attrs import frozen

from ..adapters import SHIPPED
from ..errors import CannotRun
from ..history import seeds
from ..search.loading import is_ours, load_target
from . import repository, templates
from .artifacts import inside_repository
from .pull_request import SETTING

TEST = Path("tests/test_sessionspec.py")
WORKFLOW = Path(".github/workflows/sessionspec.yml")


@frozen
class Plan:
    target: str
    files: dict[Path, str]
    adapter: Path | None  # The one to fill in.
    source: str | None
    seeds: Path


def plan(
    target: str,
    source: str | None,
    seed_folder: str,
    known_folder: str,
    jobs: int,
    minutes: int,
    turns: bool = False,
) -> Plan:
    """All input is checked here, before anything is written."""
    repository.require_top()
    adapter = _adapter_to_write(target)
    source = _for_pip(source) if source else repository.installed_from()
    saved, known = inside_repository(seed_folder), inside_repository(known_folder)
    _check_folders(Path(saved), Path(known))
    searches = [templates.Search(f"search-{n + 1}", target, saved, known) for n in range(jobs)]
    setup = [] if is_ours(target) else repository.setup_commands(target)
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    files = {
        TEST: templates.render("test.py", target=target, seeds=saved, known=known),
        Path(saved, "README.md"): templates.render("seeds.md"),  # Git keeps no empty folder.
        Path(known, "README.md"): templates.render("known.md"),
        WORKFLOW: templates.workflow(searches, source, minutes, python, setup),
    }
    if adapter:
        template = "runtime.py" if turns else "adapter.py"
        files = {adapter: templates.render(template, name=target.partition(":")[2])} | files
    for folder in sorted({parent for path in files for parent in path.parents}):
        if os.path.lexists(folder) and not folder.is_dir():
            raise CannotRun(f"{folder} is in the way: it is not a folder")
    return Plan(target, files, adapter, source, Path(saved))


def _adapter_to_write(target: str) -> Path | None:
    module, _, attribute = target.partition(":")
    if not target.isprintable():
        raise CannotRun(f"the target {target!r} has a character that cannot be printed")
    if module == "mutant":
        load_target(target)
    if is_ours(target) or (module == "exec" and attribute.strip()):
        return None
    names = [*module.split("."), *attribute.split(".")]
    if not all(name.isidentifier() and not keyword.iskeyword(name) for name in names):
        choices = ", ".join(["module:attribute", "exec:COMMAND", "store", *SHIPPED])
        raise CannotRun(f"no target is called {target!r}; a target is one of {choices}")
    path = repository.missing_module(module)
    if path and "." in attribute:
        raise CannotRun(f"there is no module {module}; to have it written, name a plain class")
    return path


def _for_pip(source: str) -> str:
    if source == ".":  # The repository is sessionspec's own, or a fork of it.
        return source
    try:
        url = urlsplit(source)
    except ValueError:
        url = urlsplit("")
    is_git = url.scheme.removeprefix("git+") in ("https", "http", "ssh", "git", "file")
    if not (is_git and url.path and source.isprintable()) or " " in source:
        raise CannotRun("--source takes a git URL, such as https://HOST/PATH@COMMIT")
    if url.password:
        raise CannotRun("--source has a password in it, which would be committed")
    return f"git+{source.removeprefix('git+')}"


def _check_folders(saved: Path, known: Path) -> None:
    if saved.is_relative_to(known) or known.is_relative_to(saved):
        raise CannotRun("--seeds and --known must be apart, with neither inside the other")
    for option, folder in (("--seeds", saved), ("--known", known)):
        for path in sorted(folder.rglob("*.json")):
            try:
                seeds.target_of(path)
            except CannotRun:
                raise CannotRun(f"{path} is no seed: choose another folder with {option}") from None


def carry_out(plan: Plan) -> Iterator[str]:
    """Write each file that is not there. Gives the lines to show."""
    kept = [path for path in plan.files if os.path.lexists(path)]
    for path, text in plan.files.items():
        if path not in kept:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        yield f"kept   {path}, which was already there" if path in kept else f"wrote  {path}"
    yield from ("", "Next:")
    yield from (f"  {n}. {step}" for n, step in enumerate(_next_steps(plan, kept), 1))


def _next_steps(plan: Plan, kept: list[Path]) -> Iterator[str]:
    if plan.adapter:
        yield f"Fill in {plan.adapter}, so that it calls your store or runtime."
    if plan.target in SHIPPED:
        yield f"Install the store: {shlex.join(['pip', 'install', *SHIPPED[plan.target].requires])}"
    yield f"Try it: {shlex.join(['sessionspec', 'check', plan.target])}"
    if TEST in kept:
        yield f"See that {TEST} names this target."
    yield f"Run the tests: pytest {TEST}"
    if WORKFLOW in kept:
        yield f"See that the matrix in {WORKFLOW} has an entry for this target."
    elif not is_ours(plan.target):
        yield f"See that {WORKFLOW} installs all that your store needs."
    if not plan.source and WORKFLOW not in kept:
        yield (
            "Tell the workflow where to get sessionspec:"
            " gh variable set SESSIONSPEC_SOURCE --body git+https://HOST/PATH@COMMIT"
        )
    if ignored := repository.ignored([*plan.files, plan.seeds / "SEED.json"]):
        yield f"Have git stop ignoring {', '.join(ignored)}."
    yield f"On GitHub, turn on {SETTING}."
    yield "Commit these files and push them to the default branch. The search starts at 01:17 UTC."
