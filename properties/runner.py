"""Applies a history to the model and to a target. Search, shrinking and replay all come here."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

from attrs import asdict, frozen

from sessionspec.model import operations as ops
from sessionspec.model.state import Refusal, State

from . import scratch
from .driver import Driver
from .erasure import Erasure
from .invariants import INVARIANTS, JUDGING_ORDER
from .looking import Glance, look
from .moment import Breach, Moment
from .notation import name_of, parts
from .outcomes import failed
from .performer import Performer
from .possible import lacking, malformed, meaningless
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
        self._performer = Performer(self._driver, Glance() if glancing else None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._driver.abandon()
        finally:
            self._scratch.cleanup()

    def allows(self, op: ops.Op) -> bool:
        is_late = isinstance(op, ops.OnChat) and self.state.ids.get(op.chat) in self._late_writes
        if is_late and self._diverged:
            return False  # One late write has gone wrong. A second would only rename that fault.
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
        now = Moment(
            self.target, op, self.state, self.state, self.journal, handles=self._driver.handles
        )
        self.trace.append(op)
        if final:
            self._performer.glance = None
        elif self._performer.glance:
            self._performer.glance.note(op, self.state)
        if "purge" in self.target.capabilities:
            self._erasure.before(op, now.before, self._driver.folder)
        self._performer.perform(now)
        self.over |= now.is_undecided
        self._gather(now, final)
        self._judge(now)
        self.state = now.after
        return now

    def _gather(self, now: Moment, final: bool) -> None:
        op, driver, glance = now.op, self._driver, self._performer.glance
        if now.dead_handle and isinstance(op, ops.Append | ops.RecordUsage):
            self._late_writes.add(now.before.ids[now.dead_handle])
        self._late_writes -= {now.before.ids[name] for name in now.died}
        unsound = failed(now.result) and not isinstance(now.expected, Refusal)
        if now.after.db.schema != 2 or unsound or (now.calls and not now.has_serial_order):
            return
        if not now.look and (op.look or final or now.before.db.schema == 1):
            now.look = look(driver, now.after, op.via, glance)
        is_telling = final or (not glance and (now.opened or now.fault))
        if now.look and is_telling and len(driver.connections) > 1:
            now.second_look = look(driver, now.after, 1 - op.via)
        if now.look and glance:
            glance.recent.clear()
        is_worth_a_scan = not glance or now.died or now.opened or now.fault
        if now.look and is_worth_a_scan and "database" in self.target.capabilities:
            database = driver.folder / driver.connections[0].database
            now.storage = Storage(driver.folder, database.resolve(), self.target.kept_tables)
        if self._promises_erasure(now):
            backup = driver.world.backup if driver.world and isinstance(op, ops.Backup) else None
            now.scan = self._erasure.scan(now.after, driver.folder, backup)

    def _promises_erasure(self, now: Moment) -> bool:
        if self.target.policy.erased_by == "purge":
            return isinstance(now.op, ops.Purge)
        # One that returns in spite of an error of the disk, or of a lock, must have done its job.
        op = now.act if isinstance(now.op, ops.IoError) and not now.gave_up_with else now.op
        closed = isinstance(op, ops.Reopen) and now.before.db.schema == 2
        return closed or (isinstance(op, ops.Purge | ops.Reset | ops.Backup) and not now.refused)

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
