"""One job of the matrix: a search of one target, which shares nothing with the other jobs."""

import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from .. import scratch
from ..errors import CannotRun
from ..search.known import Known, excusing, load_known
from ..search.loading import default_workers, load_target
from ..targets.supervisor import Supervisor
from ..targets.target import Target
from .artifacts import JUNIT, REPORT, SEEDS, SUMMARY, Job, Record, read_job


def run_job(
    out: Path, name: str, record: Record, known: Path | None, options: Sequence[str]
) -> Job:
    """`options` go to `sessionspec fuzz` as they are."""
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise CannotRun(f"a job's name has letters, digits, dots and hyphens, unlike {name!r}")
    if record.canary and not record.target.startswith("mutant:"):
        raise CannotRun(f"a canary searches mutant:NAME, not {record.target}")
    if (folder := out / name).exists():
        raise CannotRun(f"{folder} holds an earlier run: remove it, or choose another name")
    folder.mkdir(parents=True)
    (folder / ".gitignore").write_text("*\n")
    record.write(folder)
    target = load_target(record.target)
    arguments = [f"--workers={default_workers(target)}", *options]
    if known and known.exists():
        arguments.append(f"--known={known}")
    elif known:  # Git drops a folder with its last file.
        print(f"there is no folder {str(known)!r}, so no violation is known", file=sys.stderr)
    for option, file in (("save", SEEDS), ("report", REPORT), ("junit", JUNIT)):
        arguments.append(f"--{option}={folder / file}")
    code = _fuzz(record.target, arguments, folder / SUMMARY)
    finish(folder, evolve(record, exit=code), target)
    print((folder / SUMMARY).read_text(encoding="utf-8", errors="replace"), end="", flush=True)
    return read_job(folder)


def _fuzz(target: str, arguments: list[str], summary: Path) -> int:
    """In a process of its own, so that even its death is recorded. A signal lets it wind up."""
    command = [sys.executable, "-P", "-m", "sessionspec.properties.cli", "fuzz", target]
    with (
        summary.open("w") as file,
        subprocess.Popen([*command, *arguments], stdout=file) as search,
        scratch.on_stopping_signals(lambda _: search.terminate()),
    ):
        return search.wait()


def finish(folder: Path, record: Record, target: Target) -> None:
    """Record which findings are not new. Only the job can tell, for only it has the store.

    A committed seed stands for a fault for as long as it fails, and no longer.
    """
    record.write(folder)
    found = sorted((folder / SEEDS).rglob("*.json"))
    if record.canary or not found:
        return
    with Supervisor(target) as supervisor:
        old = _failing(sorted(Path(record.destination).rglob("*.json")), supervisor).values()
        new = _failing(found if old else [], supervisor)
    committed = [path.name for path, each in new.items() if excusing(old, each.violation)]
    evolve(record, committed=tuple(committed)).write(folder)


def _failing(paths: Iterable[Path], supervisor: Supervisor) -> dict[Path, Known]:
    """Each seed is replayed on the job's target, whichever target it names."""
    failing = {}
    for path in paths:
        with suppress(CannotRun):  # Pytest reports a damaged seed. It must not cost us a finding.
            if known := load_known(path, supervisor):
                failing[path] = known
    return failing
