"""Applies a history to the model and to a target. Search, shrinking and replay all come here."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

from attrs import asdict, evolve, frozen

from sessionspec.model import operations as ops
from sessionspec.model.state import Refusal, State
from sessionspec.model.step import settle, step

from . import races, scratch
from .builtin.faults import Fault
from .driver import Driver, Raised
from .erasure import Erasure
from .invariants import INVARIANTS, JUDGING_ORDER
from .looking import Glance, look
from .moment import Breach, Moment
from .notation import name_of, parts
from .outcomes import NEVER, OutOfTime, failed, follow, serial_outcomes
from .possible import FAULT, lacking, malformed, meaningless, opens_store
from .storage import Storage
from .target import Target


@frozen
class Violation:
    invariant: str
    subject: str
    question: str
    expected: str
    seen: str
    trace: tuple[ops.Op, ...]
    journal: str = "default"
    diverged: bool = False
    circumstance: str = ""
    notes: tuple[str, ...] = ()  # Per operation: the id it minted, or that it was refused.
    alive: tuple[tuple[str, ...], ...] = ()  # Per operation: the chats that the model then holds.
    ids: tuple[tuple[str, str], ...] = ()  # Each chat that there has been, and its id.

    @property
    def key(self) -> tuple[str, str]:
        """Violations with one key count as one."""
        return self.invariant, f"{self.subject} {self.circumstance}".strip()

    @property
    def message(self) -> str:
        return f"{self.question}: expected {self.expected}, got {self.seen}"


class Run:
    """One history, on a fresh store in a scratch folder.

    A search is `glancing`: until the last step, each of its looks is only a glance.
    """

    def __init__(self, target: Target, journal: str, glancing: bool = False) -> None:
        self.target, self.journal = target, journal
        self._glance = Glance() if glancing else None
        self.state = State(target.policy)
        self.trace: list[ops.Op] = []
        self.notes: list[str] = []
        self._alive: list[tuple[str, ...]] = []
        self.violations: list[Violation] = []
        self.exercised: list[str] = []  # The invariants that the latest step exercised.
        self.over = False
        self._diverged = False
        self._invariants = [INVARIANTS[n] for n in JUDGING_ORDER if INVARIANTS[n].applies(target)]
        self._erasure = Erasure()
        self._late_writes: set[str] = set()
        self._scratch = scratch.folder()
        folder = Path(self._scratch.name).resolve() / "store"
        folder.mkdir()
        self._driver = Driver(target, folder, journal)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._driver.abandon()
        finally:
            self._scratch.cleanup()

    def allows(self, op: ops.Op) -> bool:
        if self._diverged and isinstance(op, ops.OnChat):
            # After a late write has gone wrong, a second would show that fault under a new name.
            if self.state.ids.get(op.chat) in self._late_writes:
                return False
        return not (
            self.over or malformed(op) or lacking(self.target, op) or meaningless(self.state, op)
        )

    def play(self, trace: Iterable[ops.Op]) -> None:
        """Apply those of the operations that still mean something, and look after the last."""
        *earlier, last = trace
        for op in earlier:
            if self.allows(op):
                self.apply(op)
        if self.allows(last):
            self.apply(last, final=True)

    def apply(self, op: ops.Op, final: bool = False) -> Moment:
        now = Moment(self.target, op, self.state, self.state, handles=self._driver.handles)
        self.trace.append(op)
        if final:
            self._glance = None
        elif self._glance:
            self._glance.note(op, self.state)
        if opens_store(self.state, op):
            now.before = now.after = settle(self.state)
            self._open(now)
        if "purge" in self.target.capabilities:
            self._erasure.before(op, now.before, self._driver.folder)
        if not failed(now.result):
            if isinstance(op, FAULT):
                self._strike(now, op)
            elif isinstance(op, ops.Race):
                self._race(now, op)
            else:
                self._perform(now, op)
        self._gather(now, final)
        self._judge(now)
        self.state = now.after
        return now

    def _open(self, now: Moment) -> None:
        """Open whichever connections are closed. If that fails, it is the step's result."""
        now.opened = True
        if failed(result := self._driver.attempt(self._driver.open)):
            now.expected, now.result = None, result
        elif now.before.db.schema == 1:
            self._driver.attempt(self._take_handles, now.before)

    def _take_handles(self, state: State) -> None:
        """The upgrade has given the older build's chats their incarnations."""
        for name, chat in state.db.chats.items():
            self._driver.look_up(name, chat.id)

    def _minted(self, op: ops.Op, result: object) -> str:
        return self._driver.ids[op.chat] if isinstance(op, ops.Birth) and not failed(result) else ""

    def _minted_unannounced(self, op: ops.Op, known: Iterable[str]) -> str:
        """A create that never returned may still have happened."""
        if isinstance(op, ops.Birth):
            listed = self._driver.attempt(self._driver.connections[0].chats)
            for chat_id in sorted({*listed} - {*known}) if isinstance(listed, list) else ():
                self._driver.look_up(op.chat, chat_id)
                return str(chat_id)
        return ""

    def _perform(self, now: Moment, op: ops.Op) -> None:
        now.result = self._driver.perform(op)
        minted = self._minted(op, now.result)
        now.after, now.expected = follow(self.target, now.before, op, now.result, minted)
        if isinstance(op, ops.Reopen | ops.Restore) and not failed(now.result):
            self._open(now)

    def _strike(self, now: Moment, op: ops.Crash | ops.IoError) -> None:
        """The outcome is the state before or the state after, whichever the store then shows."""
        driver, inner, before = self._driver, op.inner, now.before
        assert driver.world
        now.fault = Fault(driver.world.database, op.kind, op.at, op.beside)
        with now.fault.armed():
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
        gave_up = isinstance(op, ops.IoError) and now.fault.struck and isinstance(result, Raised)
        if gave_up:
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
        now.calls = (races.in_processes if in_processes else races.in_threads)(self._driver, race)
        reopened = in_processes or len(self._driver.connections) < 2
        if reopened or now.before.db.schema != 2:
            self._open(now)
        if failed(now.result):
            return
        start = settle(now.before) if in_processes or now.before.db.schema != 2 else now.before
        if (last := now.calls[0][-1]).end == NEVER:
            known = [*(c.id for c in start.db.chats.values()), *(c.minted for c in now.calls[0])]
            now.calls[0][-1] = evolve(last, minted=self._minted_unannounced(last.op, known))
        try:
            outcomes = list(serial_outcomes(self.target, start, now.calls))
        except OutOfTime:
            self.over = True
            return
        now.has_serial_order = bool(outcomes)
        if outcomes:
            self._choose(now, [settle(state) if in_processes else state for state in outcomes])

    def _choose(self, now: Moment, outcomes: list[State]) -> None:
        """Take the first outcome that every read bears out, or else the nearest."""
        for outcome in outcomes:
            seen = look(self._driver, outcome, now.op.via, self._glance)
            if now.look is None or len(seen.wrong) < len(now.look.wrong):
                now.after, now.look = outcome, seen
            if not seen.wrong:
                return

    def _gather(self, now: Moment, final: bool) -> None:
        op, driver = now.op, self._driver
        if now.dead_handle and isinstance(op, ops.Append | ops.RecordUsage):
            self._late_writes.add(now.before.ids[now.dead_handle])
        self._late_writes -= {now.before.ids[name] for name in now.died}
        unsound = failed(now.result) and not isinstance(now.expected, Refusal)
        if now.after.db.schema != 2 or unsound or (now.calls and not now.has_serial_order):
            return
        if not now.look and (op.look or final or now.before.db.schema == 1):
            now.look = look(driver, now.after, op.via, self._glance)
        is_telling = final or (not self._glance and (now.opened or now.fault))
        if now.look and is_telling and len(driver.connections) > 1:
            now.second_look = look(driver, now.after, 1 - op.via)
        if now.look and self._glance:
            self._glance.recent.clear()
        is_worth_a_scan = not self._glance or now.died or now.opened or now.fault
        if now.look and is_worth_a_scan and "database" in self.target.capabilities:
            database = driver.folder / driver.connections[0].database
            now.storage = Storage(driver.folder, database.resolve(), self.target.kept_tables)
        if self._promises_erasure(now):
            backup = driver.world.backup if driver.world and isinstance(op, ops.Backup) else None
            now.scan = self._erasure.scan(now.after, driver.folder, backup)

    def _promises_erasure(self, now: Moment) -> bool:
        if self.target.policy.erased_by == "purge":
            return isinstance(now.op, ops.Purge)
        closed = isinstance(now.op, ops.Reopen) and now.before.db.schema == 2
        return closed or isinstance(now.op, ops.Purge | ops.Reset | ops.Backup)

    def _judge(self, now: Moment) -> None:
        self.notes.append(now.after.ids[now.born] if now.born else "refused" * now.refused)
        self._alive.append(tuple(now.after.db.chats))
        self.exercised = []
        for invariant in self._invariants:
            # However a delete or a dead handle has gone wrong, a new chat must start empty.
            if self._diverged and invariant.name != "no-inheritance":
                continue
            judged = len(now.breaches)
            if invariant.check(now):
                self.exercised.append(invariant.name)
            for breach in now.breaches[judged:]:
                self._record(now, invariant.name, breach)
        if any(breach.diverged for breach in now.breaches):
            self._diverged = True
        if self._diverged and failed(now.result) and not isinstance(now.expected, Refusal):
            self.over = True

    def _record(self, now: Moment, invariant: str, breach: Breach) -> None:
        circumstance = ""
        if invariant == "no-inheritance":
            is_late = now.born and now.after.ids[now.born] in self._late_writes
            circumstance = "after a late write" if is_late else ""
        elif breach.diverged and breach.subject.split()[0] != name_of(now.op):
            culprits = [] if isinstance(now.op, ops.Race) else list(parts(now.op))
            circumstance = f"after {name_of(culprits[-1])}" if culprits else ""
        violation = Violation(
            invariant,
            **asdict(breach),
            trace=tuple(self.trace),
            journal=self.journal,
            circumstance=circumstance,
            notes=tuple(self.notes),
            alive=tuple(self._alive),
            ids=tuple(now.after.ids.items()),
        )
        if all(violation.key != earlier.key for earlier in self.violations):
            self.violations.append(violation)
        concerns_the_dead = (now.dead_handle or now.died) and not (now.fault or now.calls)
        self.over |= breach.diverged and not (concerns_the_dead and not now.born)


def play(target: Target, trace: Iterable[ops.Op], journal: str) -> list[Violation]:
    with Run(target, journal) as run:
        run.play(trace)
        return run.violations
