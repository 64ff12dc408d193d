"""Performs one step on the target, and works out which of the model's states it has led to."""

from collections.abc import Iterable
from contextlib import nullcontext

from attrs import define, evolve

from sessionspec.model import operations as ops
from sessionspec.model.state import State
from sessionspec.model.step import settle, step

from . import races
from .builtin.faults import Fault
from .driver import Driver, Raised
from .looking import Glance, look
from .moment import Moment
from .outcomes import NEVER, OutOfTime, failed, follow, serial_outcomes
from .possible import FAULT, opens_store


@define
class Performer:
    driver: Driver
    glance: Glance | None

    def perform(self, now: Moment) -> None:
        """Fill in the step's results, and the state after it."""
        if opens_store(now.before, now.op):
            now.before = now.after = settle(now.before)
            self._open(now)
        if failed(now.result):
            return
        if isinstance(now.op, FAULT):
            self._strike(now, now.op)
        elif isinstance(now.op, ops.Race):
            self._race(now, now.op)
        else:
            self._perform(now, now.op)

    def _open(self, now: Moment) -> None:
        """Open whichever connections are closed. If that fails, it is the step's result."""
        now.opened = True
        if failed(result := self.driver.attempt(self.driver.open)):
            now.expected, now.result = None, result
        elif now.before.db.schema == 1:
            self.driver.attempt(self._take_handles, now.before)

    def _take_handles(self, state: State) -> None:
        """The upgrade has given the older build's chats their incarnations."""
        for name, chat in state.db.chats.items():
            self.driver.look_up(name, chat.id)

    def _minted(self, op: ops.Op, result: object) -> str:
        return self.driver.ids[op.chat] if isinstance(op, ops.Birth) and not failed(result) else ""

    def _minted_unannounced(self, op: ops.Op, known: Iterable[str]) -> str:
        """A create that never returned may still have happened."""
        if isinstance(op, ops.Birth):
            listed = self.driver.attempt(self.driver.connections[0].chats)
            for chat_id in sorted({*listed} - {*known}) if isinstance(listed, list) else ():
                self.driver.look_up(op.chat, chat_id)
                return str(chat_id)
        return ""

    def _perform(self, now: Moment, op: ops.Op) -> None:
        now.result = self.driver.perform(op)
        minted = self._minted(op, now.result)
        now.after, now.expected = follow(now.target, now.before, op, now.result, minted)
        if isinstance(op, ops.Reopen | ops.Restore) and not failed(now.result):
            self._open(now)

    def _strike(self, now: Moment, op: ops.Crash | ops.IoError) -> None:
        """The outcome is the state before or the state after, whichever the store then shows."""
        driver, inner, before = self.driver, op.inner, now.before
        assert driver.world
        now.fault = Fault(driver.world.database, op.kind, op.at, op.beside)
        patience = driver.world.racing(driver.connections.values(), baton=None)
        with patience if now.fault.is_brief else nullcontext(), now.fault.armed():
            result = driver.perform(inner)
        minted = self._minted(inner, result)
        if isinstance(op, ops.Crash):
            driver.abandon()
            now.fault.put_back_image()
        restarted = isinstance(op, ops.Crash) or isinstance(inner, ops.Reopen)
        if restarted:
            self._open(now)
        if failed(now.result):
            return
        may_give_up = isinstance(op, ops.IoError) and now.fault.struck and not now.fault.is_brief
        gave_up = may_give_up and isinstance(result, Raised)
        if gave_up and isinstance(result, Raised):
            now.gave_up_with = result
            minted = self._minted_unannounced(inner, (c.id for c in before.db.chats.values()))
        after, expected = step(before, inner, minted)
        if not gave_up:
            now.expected, now.result = expected, result
        if gave_up and not restarted:  # The files of a chat that did get deleted may linger.
            died = {n: c for n, c in before.db.chats.items() if n not in after.db.chats}
            after = after.with_db(unswept={**before.db.unswept, **died})
        acknowledged = not gave_up and (isinstance(op, ops.IoError) or not now.fault.struck)
        outcomes = [after] if acknowledged else [before, after]
        self._choose(now, [settle(state) if restarted else state for state in outcomes])
        if isinstance(op, ops.IoError):
            adapters = driver.connections.values()
            now.lock_attempts = [driver.attempt(adapter.take_write_lock) for adapter in adapters]

    def _race(self, now: Moment, race: ops.Race) -> None:
        in_processes = race.by == "processes"
        self.driver.upgrading = {*now.before.db.chats} if now.before.db.schema == 1 else set()
        now.calls = (races.in_processes if in_processes else races.in_threads)(self.driver, race)
        self.driver.upgrading = set()
        reopened = in_processes or len(self.driver.connections) < 2
        if reopened or now.before.db.schema != 2:
            self._open(now)
        if failed(now.result):
            return
        start = settle(now.before) if in_processes or now.before.db.schema != 2 else now.before
        if (last := now.calls[0][-1]).end == NEVER:
            known = [*(c.id for c in start.db.chats.values()), *(c.minted for c in now.calls[0])]
            now.calls[0][-1] = evolve(last, minted=self._minted_unannounced(last.op, known))
        try:
            outcomes = list(serial_outcomes(now.target, start, now.calls))
        except OutOfTime:
            return
        now.has_serial_order = bool(outcomes)
        if outcomes:
            self._choose(now, [settle(state) if in_processes else state for state in outcomes])

    def _choose(self, now: Moment, outcomes: list[State]) -> None:
        """Take the first outcome that every read bears out, or else the nearest."""
        if self.glance:
            first, last = outcomes[0].db.chats, outcomes[-1].db.chats
            self.glance.recent |= {name for name in first if first[name] != last.get(name)}
        for outcome in outcomes:
            seen = look(self.driver, outcome, now.op.via, self.glance)
            if now.look is None or len(seen.wrong) < len(now.look.wrong):
                now.after, now.look = outcome, seen
            if not seen.wrong:
                return
