"""The long search: longer histories, real kills and many processes, until the time is up."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ..errors import CannotRun
from ..history import seeds
from ..targets.target import Target
from .batch import run_histories
from .check import ROUND, batches, numbered
from .crowd import crowd
from .results import Result
from .search import Options, Search
from .workers import Job

LENGTH = 4  # How many times as long as a check's its longer histories are.
CROWD = 10_000  # Chats, in a run of CROWD_SECONDS or more. A shorter run makes fewer.
CROWD_SECONDS = 600


def fuzz(target: Target, seed: int, options: Options) -> Result:
    search = Search(target, seed, options)
    result = search.run(numbered(_jobs(search)))
    result.note_if_vacuous()
    return result


def _jobs(search: Search) -> Iterator[Job]:
    target, options = search.target, search.options
    if earlier := list(_earlier_failures(search)):
        yield Job(None, run_histories, (earlier, "earlier failures", search.deadline))
    drawn = batches(search, (*ROUND, "processes"), None, LENGTH)
    yield from islice(drawn, len(ROUND))
    if target.can("world"):
        chats = int(CROWD * min((options.seconds or 0) / CROWD_SECONDS, 1))
        yield Job(None, crowd, (chats, target.journals[(search.result.seed or 0) % 2]))
    yield from drawn


def _earlier_failures(search: Search) -> Iterator[object]:
    """A run begins with the histories that earlier runs have saved for this target."""
    target, folder = search.target, search.options.save
    for path in seeds.find([folder]) if folder and folder.is_dir() else ():
        with suppress(CannotRun):
            seed = seeds.load(path, target.kinds, target.invariants)
            if seed.target == target.name:
                yield seed.operations
