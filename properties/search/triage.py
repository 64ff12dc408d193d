"""From a failing history to counterexamples: is it known, how small can it be, does it recur?"""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

from attrs import evolve, field, frozen

from sessionspec.model.faults import Crash

from .. import scratch
from ..history.edits import has_a_free_race, playable
from ..history.violation import Violation
from ..run import passes
from ..run.blame import needs_controls
from ..run.options import RunOptions
from ..run.replay import Passed, Replays, narrowed
from ..run.runner import Run
from ..run.shrinking import Shrinker
from ..targets.supervisor import Supervisor
from .findings import Counterexample, Finding
from .hints import hints_for
from .known import Known, excusing
from .repeats import Reported

REPLAYS = 10  # Of a shrunk history, if it has not failed in both of its first two.
FREE_RACE_TRIES = 3  # For each candidate of a shrinking.
SHORT = 12  # Operations.
LEAST_HINTED, HINT_SECONDS = 3, 5.0
MAX_SIGNATURES = 50  # New ones, after which a search ends.

# One bug often has several signatures, whose shrinkings try the same candidates.
_passed = WeakKeyDictionary[Supervisor, Passed]()


@frozen
class Terms:
    """What a job is told of its search. Times are by `time.monotonic`, which processes share."""

    end_of_play: float = float("inf")  # No history goes on after this.
    deadline: float = float("inf")  # Nor does any shrinking after this.
    known: Sequence[Known] = ()
    reported: Reported = field(factory=Reported)  # Each of these already fails the run.


def as_known(violation: Violation, seed: Known) -> Counterexample:
    return Counterexample(violation, path=seed.path, known=True, reason=seed.reason)


def sift(supervisor: Supervisor, run: Run, terms: Terms) -> list[Counterexample]:
    """The failures of a history, each put down to its cause. A repeat is worth no replay.
    One with a known seed's signature is cut down, to see if it needs what that needs."""
    failures, replays = [], Replays(supervisor, run.driver.options)
    for found in (each for each in run.violations if not terms.reported.is_repeated_by(each)):
        with suppress(scratch.Interrupted):
            found = replays.blame(found if terms.known else _shortened(replays, found))
        alike = [each for each in terms.known if each.has_signature_of(found)]
        failures.append(_cut(supervisor, found, alike, terms) if alike else Counterexample(found))
    return failures


def _shortened(replays: Replays, found: Violation) -> Violation:
    """To find its cause takes a few replays, which are dear if the history is long. It is not done
    beside known seeds: the shorter history might have another cause, which one would excuse."""
    if len(found.trace) <= SHORT or not needs_controls(found):
        return found
    traces = map(playable, passes.likely_enough(found, replays.supervisor.target))
    shown = (replays.showing(found, each) for each in traces if len(each) < len(found.trace))
    return next(filter(None, shown), found)


def _cut(
    supervisor: Supervisor, found: Violation, alike: list[Known], terms: Terms
) -> Counterexample:
    shrinker = Shrinker(Replays(supervisor, _options_for(found)), found, terms.deadline)
    with suppress(scratch.Interrupted):
        shrinker.run(passes.CUTS)
    if shrinker.is_spent or scratch.interrupted.is_set():  # With no time left, a signature decides.
        return as_known(found, alike[0])
    seed = excusing(alike, shrinker.best)
    return as_known(shrinker.best, seed) if seed else Counterexample(shrinker.best)


@frozen
class Shrunk:
    # None, if the failure came only of simulating a crash in a process that went on living.
    counterexample: Counterexample | None
    others: Sequence[Violation] = ()  # Of other signatures, which were met on the way.


def shrink(supervisor: Supervisor, terms: Terms, found: Violation) -> Shrunk:
    """If it is interrupted, it gives the smallest history that it has come to.

    At first it makes only the reads of the failure's own feature. If those do not show it, or lead
    to a history that fails in no full replay, it makes them all.
    """
    options = _options_for(found)
    passed = _passed.setdefault(supervisor, set())
    few_reads = narrowed(options, found, supervisor.target)
    narrow = Replays(supervisor, few_reads, FREE_RACE_TRIES, passed)
    whole = Replays(supervisor, options, FREE_RACE_TRIES, passed)
    shrinker = Shrinker(narrow, found, terms.deadline, terms.reported.is_repeated_by)
    try:
        # The history as it was found may be long, and so is the last to be tried.
        shrinker.run([passes.keep_what_it_touches])
        is_shown = shrinker.best is not found or shrinker.fails(found.trace, found.config)
        if is_shown:
            counterexample = _confirmed(narrow, passes.shrink(shrinker), terms)
        if not is_shown or _fails_in_no_full_replay(counterexample):
            shrinker = Shrinker(whole, found, terms.deadline, terms.reported.is_repeated_by)
            counterexample = _confirmed(whole, passes.shrink(shrinker), terms)
    except scratch.Interrupted:
        counterexample = Counterexample(shrinker.best)
    met = [each for each in shrinker.met.values() if each.signature not in terms.reported]
    others = [other for each in met for other in _with_all_reads(whole, each, terms.deadline)]
    return Shrunk(counterexample, [each for each in others if not excusing(terms.known, each)])


def _fails_in_no_full_replay(shrunk: Counterexample | None) -> bool:
    """For want of the other reads, and not of luck in a race."""
    if shrunk is None or has_a_free_race(shrunk.violation.trace):
        return False
    return shrunk.reproduced == (0, REPLAYS)


def _with_all_reads(whole: Replays, met: Violation, deadline: float) -> list[Violation]:
    """They may give its last step another signature. If they show nothing there, it stands."""
    with suppress(scratch.Interrupted):
        if time.monotonic() < deadline:
            found = whole.play(met.trace, met.config)
            if any(len(each.trace) == len(met.trace) for each in found):
                return [*map(whole.blame, found)]
    return [met]


def _confirmed(replays: Replays, best: Violation, terms: Terms) -> Counterexample | None:
    supervisor, known, cost = replays.supervisor, terms.known, len(replays.played)
    if seed := excusing(known, best):
        return as_known(best, seed)
    if time.monotonic() > terms.deadline or terms.reported.is_repeated_by(best):
        return Counterexample(best, replays_to_shrink=cost)
    for_real = evolve(replays.options, crashes_for_real=True, only_features=frozenset())
    again = [_recurrence(supervisor, best, for_real)]
    if again[0] and Replays(supervisor, replays.options).showing(best, best.trace):
        return Counterexample(again[0], (2, 2), cost)
    again += [_recurrence(supervisor, best, for_real) for _ in range(REPLAYS - 1)]
    recurred = [each for each in again if each]
    if not recurred and any(isinstance(op, Crash) for op in best.trace):
        if _recurrence(supervisor, best, evolve(for_real, crashes_for_real=False)):
            return None
    if len(recurred) < len(again):  # Then its history may well have more than it needs.
        if seed := next((each for each in known if each.may_excuse(best)), None):
            return as_known(best, seed)
    return Counterexample(recurred[0] if recurred else best, (len(recurred), len(again)), cost)


def add_hints(supervisor: Supervisor, findings: Iterable[Finding], deadline: float) -> None:
    """They take more replays than shrinking does. So only what is shown in full gets any, and on a
    slow store only the first few findings."""
    leads = (each.lead for each in findings if each.lead.reproduced and not each.lead.is_flaky)
    soon = time.monotonic() + HINT_SECONDS
    for number, lead in enumerate(leads):
        if number >= LEAST_HINTED and time.monotonic() > soon:
            return
        lead.hints = hints_for(supervisor, lead.violation, _options_for(lead.violation), deadline)


def _recurrence(supervisor: Supervisor, best: Violation, options: RunOptions) -> Violation | None:
    """As a seed would be replayed, in a new process."""
    supervisor.retire_hosts(but_for_main=True)
    replays = Replays(supervisor, options)
    found = map(replays.blame, replays.play(best.trace, best.config))
    return next((each for each in found if each.signature == best.signature), None)


def _options_for(found: Violation) -> RunOptions:
    return RunOptions(
        reads_singly=found.is_fatal,
        expects_a_hang=found.is_hang,
        crashes_for_real=found.had_a_real_crash,
    )
