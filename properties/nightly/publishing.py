"""The end of a night: check what every job left, merge their seeds, and propose the new ones."""

import sys
from collections.abc import Sequence
from pathlib import Path

from ..errors import CannotRun
from ..history.text import printable
from .artifacts import Job, SavedSeed, read_job
from .pull_request import PullRequest


def publish(out: Path, pull_request: PullRequest) -> int:
    jobs = [read_job(folder) for folder in sorted(out.glob("*")) if folder.is_dir()]
    problems = []
    for is_canary, kind in ((False, "search"), (True, "canary")):
        chosen = [job for job in jobs if job.is_canary == is_canary]
        if not chosen:
            problems.append(f"no {kind} left results in {out}")
        try:
            new = _merged(chosen)
            outcome = pull_request.propose(new, is_canary) if new else "no new seeds"
            print(printable(f"{kind}: {outcome}"))
        except CannotRun as error:
            problems.append(f"{kind}: {error}")
    return conclude(jobs, problems)


def _merged(jobs: Sequence[Job]) -> dict[Path, SavedSeed]:
    """The shortest seed of each failure, by the path that it is to have in the repository."""
    found = [
        (Path(job.record.destination, seed.path.name), seed)
        for job in jobs
        for seed in job.found
        if job.record and seed.path.name not in job.record.committed
    ]
    shortest: dict[object, tuple[Path, SavedSeed]] = {}
    for path, seed in sorted(found, key=lambda each: (len(each[1].operations), each[0])):
        shortest.setdefault((path.parent, seed.failure), (path, seed))
    return dict(shortest.values())


def conclude(jobs: Sequence[Job], others: Sequence[str] = ()) -> int:
    """Print each problem, and give the exit code."""
    problems = [*others, *(problem for job in jobs for problem in job.problems)]
    for problem in problems:
        print(printable(f"sessionspec: {problem}"), file=sys.stderr)
    if any(job.found for job in jobs if not job.is_canary):
        return 1
    return 2 if problems else 0
