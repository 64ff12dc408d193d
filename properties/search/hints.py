"""Which policy would let a failing history pass. It is played under each other value of each key.

A hint is only shown. Nothing that decides a verdict looks at one.
"""

import math
import time
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from attrs import evolve, frozen

from sessionspec.model.lifecycle import finishing_deletes
from sessionspec.model.operations import parts
from sessionspec.model.policy import Policy
from sessionspec.model.races import Race

from ..errors import CannotRun
from ..history.edits import Trace
from ..history.violation import Violation
from ..run.options import RunOptions
from ..run.replay import at_other_points, narrowed, play
from ..run.runner import Run
from ..targets import policies
from ..targets.inspection import under_policy
from ..targets.supervisor import Supervisor
from ..targets.target import Target

MAX_POINTS = 16  # Of each fault or race. A policy that only moves the failure to another is no use.
FREE_RACES = 10  # Replays in which a race that nothing holds must pass.
# Keys that bear only on a history in which a chat dies.
OF_THE_DEAD = "handles", "late_write", "late_usage", "late_metadata", "deletion", "runs_on_delete"
DURABILITIES = ["close", "kill", "power-loss"]  # Each promises all that the one before does.


@frozen
class Hint:
    key: str
    value: Any
    is_waiver: bool  # The history passes because what went wrong is no longer tried or judged.

    @property
    def text(self) -> str:
        policy = policies.as_declared(self.key, self.value)
        effect = "would waive it" if self.is_waiver else "allows it"
        return f"If this is by design, policy {policy} {effect}."

    def to_json(self) -> dict[str, Any]:
        effect = "waives" if self.is_waiver else "allows"
        return {"key": self.key, "value": self.value, "effect": effect}


def hints_for(
    supervisor: Supervisor, violation: Violation, options: RunOptions, deadline: float = math.inf
) -> tuple[Hint, ...]:
    target = supervisor.target
    if target.can("fixed-policy"):
        return ()
    trial = _Trial(supervisor, violation, evolve(options, config=violation.config), deadline)
    try:
        return tuple(hint for key in _keys_in_play(target, violation) for hint in trial.hints(key))
    except TimeoutError:
        return ()


def _keys_in_play(target: Target, violation: Violation) -> Iterator[str]:
    """A feature's own keys bear only on a history that uses the feature."""
    ops = [part for op in violation.trace for part in parts(op)]
    used = {violation.feature, *(target.operations[op.name].feature for op in ops)}
    has_a_death = any(violation.died_at(position) for position in range(len(violation.trace)))
    yield from (
        each.name for each in policies.GENERAL if has_a_death or each.name not in OF_THE_DEAD
    )
    for feature in target.features:
        if feature.name in used:
            yield from (key.name for key in feature.policy_keys)


class _Trial:
    def __init__(
        self, supervisor: Supervisor, violation: Violation, options: RunOptions, deadline: float
    ) -> None:
        self.supervisor, self.violation, self.options = supervisor, violation, options
        self.deadline = deadline
        self.policy = supervisor.target.empty_state(violation.config).policy
        self.target = under_policy(supervisor.target, self.policy)

    def _play(self, supervisor: Supervisor, trace: Trace, is_narrow: bool = False) -> Run:
        if time.monotonic() > self.deadline:
            raise TimeoutError
        narrow = narrowed(self.options, self.violation, self.target)
        return play(supervisor, trace, narrow if is_narrow else self.options)

    @cached_property
    def _control(self) -> Run:
        """In these same processes, it must still fail under the adapter's own policy."""
        return self._play(self.supervisor, self.violation.trace)

    def hints(self, key: str) -> list[Hint]:
        """Every value that allows the history. Failing that, the first that would waive it."""
        values = policies.other_values(self.target, self.policy, key)
        found = [hint for value in values if (hint := self._hint(key, value))]
        return [hint for hint in found if not hint.is_waiver] or found[:1]

    def _hint(self, key: str, value: Any) -> Hint | None:
        policy = policies.with_value(self.policy, key, value)
        other = under_policy(self.target, policy)
        if policy.durability == "close" and not other.can("close"):
            return None
        if DURABILITIES.index(policy.durability) > DURABILITIES.index(self.policy.durability):
            return None  # It could pass only because its faults are played in another way.
        try:
            run = self._passing_run(other)
        except CannotRun:  # The adapter cannot be driven so, as with no id for `create`.
            return None
        if run is None:
            return None
        invariant = self.violation.invariant
        newly_waived = {
            name
            for name, reasons in other.waivers.items()
            if not set(reasons) <= set(self.target.waivers.get(name, ()))
        }
        is_played = run.trace[: len(self.violation.trace)] == self.violation.trace
        if is_played:
            is_judged = other.can(*other.invariants[invariant].needs)
            return Hint(key, value, is_waiver=invariant in newly_waived or not is_judged)
        # To leave a history out is a waiver only if the result would say so, or if the adapter
        # takes back a claim of its own. That callers no longer pick ids would excuse nothing.
        claims_less = key in policies.LISTS or value == policies.value_of(other, Policy(), key)
        return Hint(key, value, is_waiver=True) if newly_waived or claims_less else None

    def _passing_run(self, other: Target) -> Run | None:
        """The history goes on with whatever this policy makes a delete wait for. It must also
        pass with reads after every step, since the policy may judge it at another."""
        supervisor = self.supervisor.judging_as(other)
        trace = self.violation.trace
        if other.policy.deletes_await != self.policy.deletes_await:
            trace += tuple(finishing_deletes(other.policy))
        if self._play(supervisor, trace, is_narrow=True).violations:  # As under most policies.
            return None
        run = self._play(supervisor, trace)
        if run.violations or run.is_undecided:
            return None
        if not self._control.violations or _spares_a_fault(run, self._control):
            return None
        is_free = any(isinstance(op, Race) and op.at is None for op in trace)
        # As it was found, too: a close that was added may wipe out what went wrong.
        again = [self.violation.trace] * (FREE_RACES if is_free else 1)
        read_throughout = tuple(evolve(op, look=True) for op in trace)
        for each in (*again, read_throughout, *at_other_points(supervisor, run, MAX_POINTS)):
            if self._play(supervisor, each).violations:
                return None
        return run


def _spares_a_fault(run: Run, control: Run) -> bool:
    """Whether a fault was played, and yet no longer met anything to strike."""
    struck = [step.op for step in control.steps if step.is_struck]
    return any(step.op in struck and not step.is_struck for step in run.steps)
