"""Applies a history to a store and to the model, and judges each step.

The runner holds every state that the store may be in. Each result and each look narrows them.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Self

from attrs import evolve

from sessionspec.model.answers import allows
from sessionspec.model.faults import Fault, IoError
from sessionspec.model.inputs import is_odd_name
from sessionspec.model.lifecycle import PREVIOUS_RELEASE, Purge, Recreate, Reopen, Upgrade
from sessionspec.model.operations import Birth, Op, Outcome, parts
from sessionspec.model.races import Race
from sessionspec.model.state import State
from sessionspec.model.step import step, why_not
from sessionspec.model.transcript import Append

from ..history.violation import Violation
from ..observe.erasure import Erasure, Scan
from ..observe.step import Observation, Step
from ..observe.storage import Storage
from ..targets.supervisor import Supervisor
from ..targets.target import in_words
from . import injection, looks, racing
from .driver import Driver
from .judge import Judge, failures_of
from .performed import Performed, after, opened
from .tally import Tally

MAX_STATES = 16  # With more that no read can tell apart, a history ends undecided.


class Run:
    """One history, on a fresh store in a scratch folder.

    With `quick_looks`, a look reads only what the history has touched. A look that no operation
    asks for always does: a read can hide a bug, so a replay must make the search's and no more.
    """

    def __init__(
        self,
        supervisor: Supervisor,
        journal: str = "default",
        *,
        traced: bool = False,
        from_old_build: bool = False,
        quick_looks: bool = False,
    ) -> None:
        self.target = target = supervisor.target
        self.driver = Driver(supervisor, journal, traced, from_old_build)
        self.states = [
            evolve(target.empty_state, older_writer=PREVIOUS_RELEASE if from_old_build else None)
        ]
        self.trace: list[Op] = []
        self.points: Counter[int] = Counter()  # Of each fault or race, by its position.
        self.tally = Tally()
        self.judge = Judge(target, journal, self.tally, supervisor.warnings)
        self.crashes_for_real = False
        self.sought: Violation | None = None  # Then the last look reads only what could show it.
        self._quick_looks, self._focus = quick_looks, looks.Focus()
        self._erasure = Erasure()
        self._last: Performed | None = None  # The latest step, until it has had a full look.
        self._earlier = Observation()

    @classmethod
    def of(
        cls, supervisor: Supervisor, trace: Sequence[Op], journal: str, quick_looks: bool = False
    ) -> Self:
        """A run that is fit to play this history."""
        target = supervisor.target
        return cls(
            supervisor,
            journal if journal in target.journals else target.journals[0],
            traced=any(injection.needs_tracing(op, target) for op in trace),
            from_old_build=bool(target.old) and any(map(_upgrades, trace)),
            quick_looks=quick_looks,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.driver.end()

    @property
    def state(self) -> State:
        return self.states[0]

    @property
    def violations(self) -> list[Violation]:
        return self.judge.violations

    @property
    def is_over(self) -> bool:
        return self.judge.is_over

    @property
    def is_on_old_build(self) -> bool:
        return self.driver.target is not self.target

    def allows(self, op: Op) -> bool:
        is_muted = any(
            self.target.operations[part.name].feature in self.judge.muted for part in parts(op)
        )
        return not (self.is_over or is_muted or self.obstacle(op))

    def obstacle(self, op: Op) -> str | None:
        """Why the operation cannot come next, on this target."""
        if reason := op.why_malformed():
            return reason
        on_old_build = self.is_on_old_build and not _upgrades(op)
        for target in (self.target, self.driver.target) if on_old_build else (self.target,):
            if op.name not in target.operations:
                return f"the old build has no {op.name}"
            if need := target.lacking(op):
                return f"{op.name} needs {in_words([need])}"
        if on_old_build and op.wrapped():
            return "the old build plays no faults or races"
        if injection.needs_tracing(op, self.target) and not self.driver.is_traced:
            return "this history's process is not traced"
        for state in self.states:
            if reason := why_not(state, op):
                return reason
        return self._why_not_here(op)

    def _why_not_here(self, op: Op) -> str | None:
        target = self.driver.target
        if isinstance(op, Fault) and (
            reason := injection.why_not_strike(op, self.target, self.state)
        ):
            return reason
        for part in parts(op) if not target.can("caller") else ():
            if isinstance(part, Recreate) and isinstance(op, Race):
                return "only where callers pick ids can a race ask for one"
            if isinstance(part, Recreate) and part.owner_in(self.state) is not None:
                return None if target.can("recreate_for") else "recreate(id) cannot name an owner"
        return None

    def play(self, trace: Iterable[Op]) -> None:
        """Apply those of the operations that still mean something, and look after the last."""
        for op in trace:
            if self.allows(op):
                self.apply(op)
        self.finish()

    def apply(self, op: Op) -> None:
        if _upgrades(op) and not self._leave_old_build():
            return
        self.trace.append(op)
        self._last = None
        self.tally.operations[op.name] += 1
        self._focus.note(op, self.target, self.state)
        self._last = performed = self._perform(op)
        if performed.hazard:
            self.points[len(self.trace) - 1] = performed.hazard.points
        self._settle(performed, is_last=False)

    def finish(self) -> None:
        """Read everything, through each connection."""
        if self._last and not self.is_over:
            self._settle(self._last, is_last=True)
        self._last = None

    def _leave_old_build(self) -> bool:
        """Only what the old build has kept whole can be asked of the new."""
        self.finish()
        if not self.is_over and self.driver.hand_over(self.state.clock):
            self.judge.give_up()
        return not self.is_over

    def _perform(self, op: Op) -> Performed:
        driver, has_opened = self.driver, False
        if op.opens_store and not self.state.is_open:
            self.states, has_opened = [opened(state) for state in self.states], True
            if error := driver.open():
                return Performed(error, [(state, [Outcome(state)]) for state in self.states])
        if self.target.can("purge"):
            self._sight_text_at_risk(op)
        if isinstance(op, Fault):
            return injection.strike(driver, op, self.states, self.crashes_for_real)
        if isinstance(op, Race):
            return racing.race(driver, op, self.states)
        done = driver.perform(op, self.state)
        result, reopens = done.result, isinstance(op, Reopen) or op.name == "restore"
        if reopens and not done.has_failed:
            result = driver.open()
        return Performed(result, after(self.states, op, done.minted), has_opened or reopens)

    def _sight_text_at_risk(self, op: Op) -> None:
        for part in parts(op):
            is_plain = not (isinstance(part, Birth | Append) or part.wrapped() or part.is_query)
            if is_plain and all(name in self.state.chats for name in part.chats_named()):
                self._erasure.note(self.state, step(self.state, part)[0].state, self.driver.folder)

    def _settle(self, performed: Performed, is_last: bool) -> None:
        """Look if that is due, judge the step, and keep the states that explain it."""
        if performed.is_undecided:
            self.judge.give_up()
            return
        steps = list(self._candidates(performed))
        steps = [each for each in steps if each.has_right_result] or steps[:1]
        if self._is_readable(steps[0]):
            steps = self._with_evidence(steps, is_last)
        fewest = min(len(each.unexplained) for each in steps)
        steps = [each for each in steps if len(each.unexplained) == fewest]
        judged = [(each, failures_of(each, self.target)) for each in steps]
        chosen, failures = min(judged, key=lambda pair: len(pair[1]))
        if failures and self.is_on_old_build:
            self.judge.give_up()
            return
        self.judge.record(chosen, failures, self.trace)
        self.states = _distinct(each.after for each, found in judged if len(found) == len(failures))
        if not is_last:
            self._last = evolve(performed, options=_narrowed(performed, self.states))
        self._earlier = chosen.observation
        if len(self.states) > MAX_STATES:
            self.judge.give_up()

    def _candidates(self, performed: Performed) -> Iterator[Step]:
        for before, outcomes in performed.options:
            for outcome in outcomes:
                yield Step(
                    self.trace[-1],
                    before,
                    outcome,
                    performed.result,
                    tuple(outcomes),
                    partial(looks.expected, self.driver.target),
                    earlier=self._earlier,
                    previous=self.trace[-2] if len(self.trace) > 1 else None,
                    has_opened=performed.has_opened,
                    hazard=performed.hazard,
                    journal=self.driver.journal,
                )

    def _is_readable(self, step: Step) -> bool:
        has_no_order = step.hazard is not None and step.hazard.has_serial_order is False
        return step.has_right_result and step.after.is_open and not has_no_order

    def _with_evidence(self, steps: list[Step], is_last: bool) -> list[Step]:
        first, states = steps[0], _distinct(each.after for each in steps)
        evidence: dict[str, Any] = {}
        is_upgrade = first.before.older_writer != first.after.older_writer
        is_in_doubt = len(states) > len(self.states)
        if is_last or first.op.look or first.hazard or is_upgrade or is_in_doubt:
            evidence = self._look(first, states, is_last)
        if not is_last and self.driver.host.is_alive and (scan := self._scan(first)):
            evidence["scan"] = scan
        return [evolve(each, **evidence) for each in steps] if evidence else steps

    def _look(self, step: Step, states: list[State], is_last: bool) -> dict[str, Any]:
        driver, focus, muted = self.driver, self._focus, self.judge.muted
        is_eventful = bool(step.has_opened or step.hazard)
        is_full = not self._quick_looks and (is_last or step.op.look)
        if is_full:
            reads = looks.everything(driver.target, states, muted)
            repeated = reads if is_last or is_eventful else []
        else:
            latest = looks.quick(driver.target, states, muted, focus)
            reads = looks.thorough(driver.target, states, muted, focus) if is_last else latest
            repeated = [
                read for read in reads if is_last and (read.method == "read" or read in latest)
            ]
        focus.chats.clear()
        wants_storage = is_full or is_last or bool(step.died) or is_eventful
        if is_last and (sought := self.sought):
            readings = driver.target.readings
            reads = [read for read in reads if readings[read.method].feature == sought.feature]
            repeated = reads if sought.read and sought.read[-1] != step.op.via else []
            wants_storage = sought.read is None
        evidence: dict[str, Any] = {"observation": driver.observe(reads, step.op.via)}
        if repeated and len(driver.vias) > 1 and driver.host.is_alive:
            evidence["second"] = driver.observe(repeated, 1 - step.op.via)
        if wants_storage and driver.host.is_alive:
            evidence["storage"] = self._storage()
        return evidence | {"strays": tuple(self._strays(step.after))}

    def _storage(self) -> Storage | None:
        target, folder = self.driver.target, self.driver.folder
        if not target.can("storage"):
            return None
        database = (folder / target.database).resolve() if target.database else None
        return Storage(
            folder,
            database,
            target.kept_tables,
            self.driver.dump if target.can("dump_storage") else None,
            self.driver.incarnations,
        )

    def _strays(self, state: State) -> list[str]:
        names = (name for chat in state.chats.values() for name in (chat.id, chat.owner))
        if self.target.can("world") or not any(
            is_odd_name(name) and ".." in str(name) for name in names
        ):
            return []
        return self.driver.supervisor.strays(self.driver.folder)

    def _scan(self, step: Step) -> Scan | None:
        if not (self.target.can("purge") and _promises_erasure(step)):
            return None
        folder = self.driver.folder
        is_backup = step.act.name == "backup"
        return self._erasure.scan(
            step.after, folder, folder.parent.glob("*.db") if is_backup else ()
        )


def _promises_erasure(step: Step) -> bool:
    """One that returns in spite of an error of the disk, or of a lock, must have done its job."""
    has_returned = isinstance(step.op, IoError) and step.hazard and not step.hazard.gave_up_with
    op = step.act if has_returned else step.op
    if step.policy.erased_by == "purge" or step.has_failed:
        return isinstance(op, Purge) and not step.has_failed
    return op.may_purge or (type(op) is Reopen and step.before.is_open)


def _upgrades(op: Op) -> bool:
    return any(isinstance(part, Upgrade) for part in parts(op))


def _distinct(states: Iterable[State]) -> list[State]:
    found: list[State] = []
    for state in states:
        if state not in found:
            found.append(state)
    return found


def _narrowed(performed: Performed, states: list[State]) -> list[tuple[State, list[Outcome]]]:
    def is_kept(outcome: Outcome) -> bool:
        return any(outcome.state is state for state in states) or not allows(
            outcome.result, performed.result
        )

    if sum(len(outcomes) for _, outcomes in performed.options) == 1:
        return performed.options
    return [(before, list(filter(is_kept, outcomes))) for before, outcomes in performed.options]
