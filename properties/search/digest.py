"""From a failing history to evidence of its cause: shrink it, watch it, and see that it recurs."""

from attrs import evolve

from sessionspec.model.faults import Crash
from sessionspec.model.lifecycle import Recreate
from sessionspec.model.operations import nth_name

from ..history.violation import Violation
from ..run.replay import play, watched
from ..run.runner import Run
from ..run.shrinking import Shrinker, fails_alike
from ..targets.supervisor import Supervisor
from .causes import Evidence

FIRST_REPLAYS, REPLAYS = 2, 10  # The second, once any has failed to recur.
MAX_WATCHED = 30  # Operations.


def digest(supervisor: Supervisor, found: Violation) -> Evidence | None:
    """None if the failure came only of simulating a crash in a process that went on living."""
    supervisor.retire_hosts()
    shrunk = Shrinker(supervisor, found).shrink()
    again = [_recurrence(supervisor, shrunk) for _ in range(FIRST_REPLAYS)]
    if not all(again):
        again += [_recurrence(supervisor, shrunk) for _ in range(REPLAYS - FIRST_REPLAYS)]
    recurred = [each for each in again if each]
    if not recurred and _needs_a_surviving_process(supervisor, shrunk):
        return None
    return evolve(
        evidence_of(supervisor, recurred[0] if recurred else shrunk),
        reproduced=(len(recurred), len(again)),
    )


def evidence_of(supervisor: Supervisor, violation: Violation) -> Evidence:
    if violation.is_fatal or len(violation.trace) > MAX_WATCHED:
        return Evidence(violation)
    failures = tuple(play(supervisor, watched(violation.trace), violation.journal))
    inherited = _when_its_id_returns(supervisor, violation)
    symptoms = {each.symptom for each in (*failures, *inherited)} - {violation.symptom}
    return Evidence(evolve(violation, also=tuple(sorted(symptoms))), failures, inherited)


def _when_its_id_returns(supervisor: Supervisor, violation: Violation) -> tuple[Violation, ...]:
    """What a delete has left matters most for what the id's next holder gets."""
    before, after = [(), *violation.alive][-2:]
    died = [chat for chat in before if chat not in after]
    if not died:
        return ()
    trace = (*violation.trace, Recreate(nth_name(len(violation.chats)), died[0]))
    found = play(supervisor, trace, violation.journal)
    return tuple(each for each in found if each.invariant == "no-inheritance")


def _recurrence(supervisor: Supervisor, violation: Violation) -> Violation | None:
    """As a seed would be replayed: in a new process, which a crash really ends."""
    supervisor.retire_hosts()
    with Run.of(supervisor, violation.trace, violation.journal) as run:
        run.crashes_for_real = True
        run.driver.expect(violation)
        run.play(violation.trace)
    return next((each for each in run.violations if fails_alike(each, violation)), None)


def _needs_a_surviving_process(supervisor: Supervisor, violation: Violation) -> bool:
    if not any(isinstance(op, Crash) for op in violation.trace):
        return False
    supervisor.retire_hosts()
    return any(
        fails_alike(each, violation)
        for each in play(supervisor, violation.trace, violation.journal)
    )
