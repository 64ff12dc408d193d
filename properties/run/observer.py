"""Observes the store after a step: its answers to reads, and what its storage holds.

A read can hide a bug, as by flushing a buffer, or cause one. So most steps are followed by none.
"""

from collections import deque
from functools import lru_cache
from pathlib import Path
from typing import Any

from attrs import evolve

from sessionspec.model.faults import IoError
from sessionspec.model.inputs import is_odd_name
from sessionspec.model.lifecycle import Purge, Reopen, Restart
from sessionspec.model.operations import Birth, Op, parts
from sessionspec.model.state import State
from sessionspec.model.step import step as outcomes_of
from sessionspec.model.transcript import Append

from ..observe.erasure import Erasure
from ..observe.step import Observation, Read, Step
from ..observe.storage import Storage
from .driver import Driver
from .reads import ALWAYS_READ, Scope, plan

RECENT = 10  # Operations. A light look reads the features of so many.


class Observer:
    def __init__(self, driver: Driver) -> None:
        self.driver, self.target = driver, driver.supervisor.target
        self.muted: set[str] = set()  # Reads that have gone wrong, and are made no more.
        if only := driver.options.only_features:
            self.muted = {r.method for r in self.target.readings.values() if r.feature not in only}
        self._recent: deque[set[str]] = deque(maxlen=RECENT)  # Each operation's features.
        self._touched = Scope()  # The features used so far, and the chats since the last reads.
        self._erasure = Erasure()
        self._is_after_a_fault = False
        self._found: dict[str, Any] = {}  # By the latest observation of the storage.

    def prepare(self, op: Op, state: State) -> None:
        """Before an operation: note what it touches, and see on disk the text that it may drop."""
        chats, features = set(self._touched.chats), set[str]()
        for part in parts(op):
            features.update(self.target.operations[part.name].features_touched(part))
            named = [name for name in (getattr(part, "chat", None), *part.chats_named()) if name]
            chats.update(named or list(state.chats)[-2:])
            if self.target.can("purge") and _may_drop_text(part, state):
                self._erasure.note(state, outcomes_of(state, part)[0].state, self.driver.folder)
        self._recent.append(features)
        self._touched = Scope(frozenset(chats), self._touched.features | features)

    def after_step(self, steps: list[Step], is_in_doubt: bool) -> list[Step]:
        """`steps` are one step under each outcome that the model allows. They come back with what
        was seen. If the outcome is in doubt, reads must settle it."""
        step = steps[0]
        self._is_after_a_fault |= step.is_struck
        must_read = is_in_doubt or _must_be_read(step)
        if step.op.look or must_read:
            steps = self._read(steps, must_read)
        if self._is_storage_due(step, must_read):
            steps = self._with_storage(steps)
        if self.target.can("purge") and _promises_erasure(step) and self.driver.host.is_alive:
            folder = self.driver.folder
            copies_to = self.target.operations[step.act.name].calling.copies_to
            copies = folder.parent.glob(copies_to) if copies_to else ()
            scan = self._erasure.scan(step.after, folder, copies)
            steps = [evolve(each, scan=scan) for each in steps]
        return steps

    def _read(self, steps: list[Step], must_read: bool) -> list[Step]:
        step = steps[0]
        touched = evolve(self._touched, chats=self._touched.chats.union(step.died))
        if not step.op.look:
            return self._with_answers(steps, self._plan(steps, touched))
        if not self.driver.options.looks_lightly:
            return self._with_answers(steps, self._plan(steps), by_both=_is_eventful(step))
        if must_read or _is_eventful(step):
            return self._look_lightly(steps, [self._all_used(steps)], by_both=not step.has_opened)
        return self._look_lightly(steps, self._lately_used(step, touched.chats))

    def _is_storage_due(self, step: Step, must_read: bool) -> bool:
        """A search of the storage costs more than many reads, so a light look makes one only if
        the step may have left something behind."""
        if step.finishes_deletes:
            return True
        if not step.op.look:
            return must_read and (_is_eventful(step) or bool(step.died))
        if must_read or _is_eventful(step) or not self.driver.options.looks_lightly:
            return True
        return bool(step.born or step.died or step.is_late)

    def at_the_end(self, steps: list[Step]) -> list[Step]:
        """Everything, through each connection. A light look asks one chat for what none has used,
        and spares the second connection if a new process has just opened both."""
        if not self.driver.options.looks_lightly:
            return self._with_storage(self._with_answers(steps, self._plan(steps), by_both=True))
        features = frozenset(each.feature for each in self.target.readings.values())
        scopes = [self._all_used(steps), Scope(frozenset([*steps[0].after.chats][-1:]), features)]
        return self._with_storage(self._look_lightly(steps, scopes, not steps[0].is_new_process))

    def _all_used(self, steps: list[Step]) -> Scope:
        chats = (name for each in steps for name in (*each.after.chats, *each.after.dead))
        return Scope(frozenset(chats), self._touched.features, has_views=True)

    def _lately_used(self, step: Step, chats: frozenset[str]) -> list[Scope]:
        """These chats, and one other, in case the last operation has strayed to it."""
        others = [name for name in step.after.chats if name not in chats]
        return [
            Scope(chats, ALWAYS_READ.union(*self._recent), has_views=True),
            Scope(frozenset(others[-1:]), frozenset(["transcript", *self._recent[-1]])),
        ]

    def _look_lightly(
        self, steps: list[Step], scopes: list[Scope], by_both: bool = False
    ) -> list[Step]:
        """A failure must have the signature that a replay will give it, and a replay reads
        everything. So if any answer within these scopes is wrong, the rest is read too."""
        reads = [*dict.fromkeys(read for each in scopes for read in self._plan(steps, each))]
        seen = self._with_answers(steps, reads, by_both)
        if not (seen[0].unexplained and self.driver.host.is_alive):
            return seen
        first, every = seen[0].observation, self._plan(steps)
        rest = self.driver.observe([read for read in every if read not in reads], first.via)
        answers = {**first.answers, **rest.answers}
        in_order = {read: answers[read] for read in (*every, *reads) if read in answers}
        return nearest([evolve(s, observation=Observation(in_order, first.via)) for s in seen])

    def _plan(self, steps: list[Step], scope: Scope | None = None) -> list[Read]:
        readings = self.driver.target.readings.values()
        unmuted = [each for each in readings if each.method not in self.muted]
        return plan(unmuted, (each.after for each in steps), scope)

    def _with_answers(
        self, steps: list[Step], reads: list[Read], by_both: bool = False
    ) -> list[Step]:
        driver, via = self.driver, steps[0].op.via
        self._touched = evolve(self._touched, chats=frozenset())
        seen: dict[str, Any] = {"observation": driver.observe(reads, via), "second": Observation()}
        by_both &= not driver.options.only_features
        if by_both and len(driver.vias) > 1 and driver.host.is_alive:
            seen["second"] = driver.observe(reads, 1 - via)
        if _has_a_name_that_climbs(steps[0].after):
            seen["strays"] = tuple(driver.supervisor.strays(driver.folder))
        return nearest([evolve(each, **seen) for each in steps])

    def _with_storage(self, steps: list[Step]) -> list[Step]:
        driver, target = self.driver, self.driver.target
        if not (target.can("storage") and driver.host.is_alive):
            return steps
        storage = Storage(
            driver.folder,
            _resolved(driver.folder / target.database) if target.database else None,
            target.kept_tables,
            driver.dump if target.can("dump_storage") else None,
            driver.incarnations,
            self._is_after_a_fault,
            earlier=self._found,
            as_stored=driver.ids.stored,
        )
        observers = [each for feature in target.features for each in feature.observers]
        observed = []
        for step in steps:
            self._found = {observe.__name__: observe(step, storage) for observe in observers}
            observed.append(evolve(step, evidence={**step.evidence, **self._found}))
        return observed


_resolved = lru_cache(1)(Path.resolve)  # Once for each history.


def nearest(steps: list[Step]) -> list[Step]:
    """Those whose outcomes explain the most of what was read."""
    if len(steps) == 1:
        return steps
    fewest = min(len(each.unexplained) for each in steps)
    return [each for each in steps if len(each.unexplained) == fewest]


def _is_eventful(step: Step) -> bool:
    return bool(step.has_opened or step.fault or step.race)


def _must_be_read(step: Step) -> bool:
    """A later read could not tell what this step did from what those after it have done."""
    is_disturbed = bool(step.is_new_process or step.fault or step.race or step.is_upgrade)
    return is_disturbed or step.op.is_read_at_once


def _may_drop_text(op: Op, state: State) -> bool:
    if isinstance(op, Birth | Append) or op.wrapped() or op.is_query:
        return False
    return all(name in state.chats for name in op.chats_named())


def _has_a_name_that_climbs(state: State) -> bool:
    names = (name for chat in state.chats.values() for name in (chat.id, chat.owner))
    return any(is_odd_name(name) and ".." in str(name) for name in names)


def _promises_erasure(step: Step) -> bool:
    """One that returns in spite of an error of the disk, or of a lock, must have done its job."""
    has_returned = isinstance(step.op, IoError) and step.fault and not step.fault.gave_up_with
    op = step.act if has_returned else step.op
    if step.policy.durability == "close":
        return _saves_an_erasure(step)
    if step.policy.erased_by == "purge":
        return isinstance(op, Purge) and not step.has_failed
    is_a_close = type(op) in (Reopen, Restart) and step.before.is_open
    return (op.may_purge or is_a_close) and not step.has_failed


def _saves_an_erasure(step: Step) -> bool:
    """A store that saves on close has erased nothing until then."""
    op, policy = step.op, step.policy
    is_a_close = isinstance(op, Reopen) and op.closes_every_connection(policy)
    has_purged = isinstance(step.previous, Purge) or policy.erased_by == "purge-reset-close"
    return is_a_close and has_purged and step.before.is_open and not step.has_failed
