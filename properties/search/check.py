"""The short search, and the long one."""

import secrets
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from attrs import evolve

from ..errors import CannotRun
from ..history import seeds
from ..machines.generation import warm_up
from ..machines.opening import opening_pass
from ..machines.schedule import FOCUSED, ROUND, Plan, Schedule
from ..targets.target import Target
from .playing import play_given, play_plan
from .results import Result
from .search import Options, Search
from .workers import Job

MACHINES = ("everything", "plain", "scenarios", *FOCUSED, "processes")
EARLY = 4  # Histories that take their turns among those of the opening pass.
LONG = 4  # How many times as long as a check's the longer histories of a fuzz run are.
# A check that is given neither examples nor a time has these limits.
EXAMPLES = 200
WORK = 60.0  # Seconds after the opening pass, which its workers share.
LEAST_EXAMPLES = 40  # However long they take, so that a green on a busy machine means as much.
SHARE_ONCE_FAILED = 0.5  # Of those two, for a check that has something to report already.
SECONDS = 300.0  # In all.


def new_seed() -> int:
    return secrets.randbelow(10**9)


def check(
    target: Target,
    seed: int | None = None,
    examples: int | None = None,
    options: Options = Options(),  # noqa: B008  It is frozen.
    machine: str | None = None,
) -> Result:
    """With a time and no number of examples, it goes on until the time is up."""
    if machine and machine not in MACHINES:
        raise CannotRun(f"no machine is called {machine!r}; there are {', '.join(MACHINES)}")
    work = float("inf")
    if examples is None and options.seconds is None:
        examples, work = EXAMPLES, WORK / max(options.workers, 1)
        options = evolve(options, seconds=SECONDS)
    seed = new_seed() if seed is None else seed
    search, schedule = Search(target, seed, options), Schedule(target, seed)
    is_whole = machine in (None, "everything")
    plans = schedule.everything() if is_whole else schedule.drawn([str(machine)])
    return _after_the_opening_pass(search, schedule, islice(plans, examples), work)


def fuzz(target: Target, seed: int, options: Options) -> Result:
    """Longer histories, real kills and many processes, until the time is up."""
    search, schedule = Search(target, seed, options), Schedule(target, seed)
    plans = schedule.everything((*ROUND, "processes"), LONG)
    result = _after_the_opening_pass(search, schedule, plans, first=_earlier_failures(search))
    result.note_if_vacuous()
    return result


def _after_the_opening_pass(
    search: Search,
    schedule: Schedule,
    plans: Iterator[Plan],
    work: float = float("inf"),
    first: Iterable[Job] = (),
) -> Result:
    """The plans have `work` seconds. A run that had no time for that pass has earned no green."""
    opening = opening_pass(search.target)

    def jobs() -> Iterator[Job]:
        warm_up()
        for plan in schedule.opening(opening, islice(plans, EARLY)):
            yield Job(play_plan, (search.terms, plan))
        began = time.monotonic()
        for number, plan in enumerate(plans, EARLY):
            share = SHARE_ONCE_FAILED if search.result.new else 1
            if number >= LEAST_EXAMPLES * share and time.monotonic() - began > work * share:
                search.result.has_run_out_of_time = True
                return
            yield Job(play_plan, (search.terms, plan))

    search.result.planned = Counter(case.group for case in schedule.cases)
    result = search.run(chain(first, jobs()))
    result.has_run_out_of_time |= time.monotonic() > search.end_of_play
    titles = (each.title for group in opening for each in group)
    unplayed = [title for title in titles if not result.tally.opening[title]]
    if unplayed and not result.new and result.has_run_out_of_time:
        untested = [name for name, status in result.invariants.items() if status == "unexercised"]
        result.problems.append(
            "the time ended before the opening pass did, so give it more with --time."
            + (f" Not checked: {', '.join(untested)}." if untested else "")
            + f" Not played: {', '.join(unplayed)}"
        )
    return result


def _earlier_failures(search: Search) -> Iterator[Job]:
    """A run begins with the histories that earlier runs have saved for this target."""
    target, folder, histories = search.target, search.options.save, []
    for path in seeds.find([folder]) if folder and folder.is_dir() else ():
        with suppress(CannotRun):
            seed = seeds.load(path, target.kinds, target.invariants)
            if seed.target == target.name:
                histories.append((seed.operations, seed.config))
    yield Job(play_given, (search.terms, "earlier failures", histories))
