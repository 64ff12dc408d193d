"""From a failing history to counterexamples: is it known, how small can it be, does it recur?"""

from collections.abc import Collection, Sequence
from contextlib import suppress

from attrs import evolve

from sessionspec.model.faults import Crash

from .. import scratch
from ..history.signature import Signature
from ..history.violation import Violation
from ..run import passes
from ..run.options import RunOptions
from ..run.replay import blamed, play
from ..run.shrinking import Replays, Shrinker
from ..targets.supervisor import Supervisor
from .findings import Counterexample
from .hints import hints_for
from .known import Known, excusing

FIRST_REPLAYS, REPLAYS = 2, 10  # The second, once any has failed to recur.
MAX_SIGNATURES = 50  # New ones, after which a search ends.


def as_known(violation: Violation, seed: Known) -> Counterexample:
    return Counterexample(violation, path=seed.path, known=True, reason=seed.reason)


def sift(
    supervisor: Supervisor, found: Violation, known: Sequence[Known], deadline: float
) -> Counterexample:
    """A failure with a known seed's signature is cut down, to see if it needs what that needs."""
    alike = [each for each in known if each.has_signature_of(found)]
    if not alike:
        return Counterexample(found)
    shrinker = Shrinker(Replays(supervisor, _options_for(found)), found, deadline)
    with suppress(scratch.Interrupted):
        shrinker.run(passes.CUTS)
    if shrinker.is_spent or scratch.interrupted.is_set():  # With no time left, a signature decides.
        return as_known(found, alike[0])
    seed = excusing(alike, shrinker.best)
    return as_known(shrinker.best, seed) if seed else Counterexample(shrinker.best)


def shrink(
    supervisor: Supervisor, found: Violation, known: Sequence[Known], shrunk: Collection[Signature]
) -> list[Counterexample]:
    """This failure, and then each of another signature that was met on the way."""
    supervisor.retire_hosts()
    replays, done = Replays(supervisor, _options_for(found)), set(shrunk)
    replays.meet(found)
    counterexamples: list[Counterexample] = []
    while replays.met:
        met = replays.met.pop(next(iter(replays.met)))
        try:
            if met.signature in done or (met := replays.blame(met)).signature in done:
                continue
            if met is found or not excusing(known, met):
                done.add(met.signature)
                has_room = len(done) <= MAX_SIGNATURES
                counterexamples += _shrunk(replays, met, known) if has_room else []
        except scratch.Interrupted:  # What was found is reported as it is.
            counterexamples += [Counterexample(met)] if met is found else []
            break
    return counterexamples


def _shrunk(replays: Replays, found: Violation, known: Sequence[Known]) -> list[Counterexample]:
    """Nothing, if the failure came only of simulating a crash in a process that went on living."""
    supervisor, earlier = replays.supervisor, len(replays.played)
    best = passes.shrink(Shrinker(replays, found, float("inf")))
    cost = len(replays.played) - earlier
    if seed := excusing(known, best):
        return [as_known(best, seed)]
    for_real = evolve(replays.options, config=best.config, crashes_for_real=True)
    again = [_recurrence(supervisor, best, for_real) for _ in range(FIRST_REPLAYS)]
    if not all(again):
        again += [_recurrence(supervisor, best, for_real) for _ in range(REPLAYS - FIRST_REPLAYS)]
    recurred = [each for each in again if each]
    if not recurred and any(isinstance(op, Crash) for op in best.trace):
        if _recurrence(supervisor, best, evolve(for_real, crashes_for_real=False)):
            return []
    if len(recurred) < len(again):  # Then its history may well have more than it needs.
        if seed := next((each for each in known if each.may_excuse(best)), None):
            return [as_known(best, seed)]
    shrunk = Counterexample(recurred[0] if recurred else best, (len(recurred), len(again)), cost)
    if not shrunk.is_flaky:
        with suppress(scratch.Interrupted):
            shrunk.hints = hints_for(supervisor, shrunk.violation, replays.options)
    return [shrunk]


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
