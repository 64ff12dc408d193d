"""From a failing history to counterexamples: is it known, how small can it be, does it recur?"""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from attrs import evolve, frozen

from sessionspec.model.faults import Crash

from .. import scratch
from ..history.signature import Signature
from ..history.violation import Violation
from ..run import passes
from ..run.options import RunOptions
from ..run.replay import blamed, play
from ..run.runner import Run
from ..run.shrinking import Replays, Shrinker
from ..targets.supervisor import Supervisor
from .findings import Counterexample, Finding
from .hints import hints_for
from .known import Known, excusing

FIRST_REPLAYS, REPLAYS = 2, 10  # The second, once any has failed to recur.
MAX_SIGNATURES = 50  # New ones, after which a search ends.


@frozen
class Terms:
    """What a job is told of its search. Times are by `time.monotonic`, which processes share."""

    end_of_play: float = float("inf")  # No history goes on after this.
    deadline: float = float("inf")  # Nor does any shrinking after this.
    known: Sequence[Known] = ()
    reported: frozenset[Signature] = frozenset()  # Each already fails the run.


def as_known(violation: Violation, seed: Known) -> Counterexample:
    return Counterexample(violation, path=seed.path, known=True, reason=seed.reason)


def sift(supervisor: Supervisor, run: Run, terms: Terms) -> list[Counterexample]:
    """The failures of a history, each put down to its cause. One that has been reported is worth
    no replay. One with a known seed's signature is cut down, to see if it needs what that needs."""
    failures, replays = [], Replays(supervisor, run.driver.options)
    for found in (each for each in run.violations if each.signature not in terms.reported):
        with suppress(scratch.Interrupted):
            found = replays.blame(found)
        alike = [each for each in terms.known if each.has_signature_of(found)]
        failures.append(_cut(supervisor, found, alike, terms) if alike else Counterexample(found))
    return failures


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
    """If it is interrupted, it gives the smallest history that it has come to."""
    replays = Replays(supervisor, _options_for(found))
    shrinker, others = Shrinker(replays, found, terms.deadline), []
    try:
        supervisor.retire_hosts()
        passes.shrink(shrinker)
        counterexample = _confirmed(replays, shrinker.best, terms.known)
    except scratch.Interrupted:
        counterexample = Counterexample(shrinker.best)
    for met in replays.met.values():
        with suppress(scratch.Interrupted):
            if met.signature not in terms.reported:
                others.append(replays.blame(met))
    return Shrunk(counterexample, [each for each in others if not excusing(terms.known, each)])


def _confirmed(replays: Replays, best: Violation, known: Sequence[Known]) -> Counterexample | None:
    supervisor, cost = replays.supervisor, len(replays.played)
    if seed := excusing(known, best):
        return as_known(best, seed)
    for_real = evolve(replays.options, config=best.config, crashes_for_real=True)
    again = [_recurrence(supervisor, best, for_real) for _ in range(FIRST_REPLAYS)]
    if not all(again):
        again += [_recurrence(supervisor, best, for_real) for _ in range(REPLAYS - FIRST_REPLAYS)]
    recurred = [each for each in again if each]
    if not recurred and any(isinstance(op, Crash) for op in best.trace):
        if _recurrence(supervisor, best, evolve(for_real, crashes_for_real=False)):
            return None
    if len(recurred) < len(again):  # Then its history may well have more than it needs.
        if seed := next((each for each in known if each.may_excuse(best)), None):
            return as_known(best, seed)
    return Counterexample(recurred[0] if recurred else best, (len(recurred), len(again)), cost)


def add_hints(supervisor: Supervisor, findings: Iterable[Finding], deadline: float) -> None:
    """They take more replays than shrinking does, so only what is shown in full gets any."""
    for lead in (each.lead for each in findings if each.lead.reproduced and not each.lead.is_flaky):
        lead.hints = hints_for(supervisor, lead.violation, _options_for(lead.violation), deadline)


def _recurrence(supervisor: Supervisor, best: Violation, options: RunOptions) -> Violation | None:
    """As a seed would be replayed, in a new process."""
    supervisor.retire_hosts()
    violations = blamed(supervisor, play(supervisor, best.trace, options))
    return next((each for each in violations if each.signature == best.signature), None)


def _options_for(found: Violation) -> RunOptions:
    return RunOptions(
        reads_singly=found.is_fatal,
        expects_a_hang=found.is_hang,
        crashes_for_real=found.had_a_real_crash,
    )
