"""One step of a history, as the invariants see it."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

from attrs import define, field, frozen

from sessionspec.model import operations as ops
from sessionspec.model.reads import Read
from sessionspec.model.state import Refusal, State

from .builtin.faults import Fault
from .driver import Raised
from .erasure import Scan
from .looking import Look, agrees
from .notation import call, name_of, show
from .outcomes import Call, failed
from .possible import FAULT, chats_named
from .storage import Storage
from .target import Target


@frozen
class Breach:
    """`subject` says what went wrong in words that other histories would repeat."""

    subject: str
    question: str
    expected: str
    seen: str
    diverged: bool  # The model no longer knows what the store holds.


@define(slots=False)
class Moment:
    target: Target
    op: ops.Op
    before: State
    after: State
    journal: str = "default"
    expected: object = None  # The model's result.
    result: object = None  # The target's.
    opened: bool = False  # A connection was opened in this step.
    # What the suite gathered after the step. Most steps gather nothing.
    look: Look | None = None
    second_look: Look | None = None  # Through the other connection.
    storage: Storage | None = None
    scan: Scan | None = None
    fault: Fault | None = None
    gave_up_with: Raised | None = None  # The error by which the store reported the fault.
    lock_attempts: list[object] = field(factory=list)
    calls: list[list[Call]] = field(factory=list)
    has_serial_order: bool | None = None  # None if there was no race, or no time to decide.
    handles: dict[str, Any] = field(factory=dict)
    breaches: list[Breach] = field(factory=list)

    @property
    def act(self) -> ops.Op:
        """The operation, less any fault that struck it."""
        return self.op.inner if isinstance(self.op, FAULT) else self.op

    @cached_property
    def born(self) -> str | None:
        """The chat that this step started."""
        name = getattr(self.act, "chat", None)
        return name if name in self.after.db.chats and name not in self.before.db.chats else None

    @cached_property
    def predecessors(self) -> list[str]:
        """The earlier holders of that chat's id."""
        chat_id = self.born and self.after.ids[self.born]
        return [name for name, held in self.before.ids.items() if held == chat_id]

    @cached_property
    def died(self) -> list[str]:
        return [name for name in self.before.db.chats if name not in self.after.db.chats]

    @cached_property
    def dead_handle(self) -> str | None:
        """The dead chat whose handle this step used."""
        op = self.op.inner if isinstance(self.op, ops.OldWrite) else self.op
        named = [] if isinstance(op, ops.Recreate) else chats_named(op)[-1:]
        return next((name for name in named if name not in self.before.db.chats), None)

    @property
    def refused(self) -> bool:
        return isinstance(self.expected, Refusal) and failed(self.result)

    @property
    def is_undecided(self) -> bool:
        return bool(self.calls) and self.has_serial_order is None and not failed(self.result)

    def expect(self, subject: str, question: str, expected: object, seen: object) -> None:
        """Record a breach if the two differ. The history can go on after it."""
        if expected != seen:
            self.breaches.append(Breach(subject, question, show(expected), show(seen), False))

    def diverge(self, subject: str, question: str, expected: object, seen: object) -> None:
        """Record that the store and the model have parted. One breach of a step says so."""
        if not any(breach.diverged for breach in self.breaches):
            if isinstance(seen, Raised):
                subject += f" raises {seen.kind}"
            self.breaches.append(Breach(subject, question, *_contrast(expected, seen), True))

    def expect_result(self) -> None:
        """The operation's result must be the model's."""
        if not agrees(self.target, self.expected, self.result):
            self.diverge(name_of(self.op), call(self.op), self.expected, self.result)

    def expect_reads(self, *whats: str, of: Collection[str | None] | None = None) -> None:
        """These reads, or all, of these chats, or all, must get the model's answers."""
        if self.look:
            self.expect_look(self.look, whats, of)

    def is_only_misread(self, read: Read) -> bool:
        """A wrong tail of a transcript that is right as a whole. The history can go on."""
        whole = Read("read", read.chat)
        if read.what != "tail" or not self.look or read.chat not in self.after.db.chats:
            return False
        return whole in self.look.seen and whole not in self.look.wrong

    def expect_look(
        self, look: Look, whats: Collection[str] = (), of: Collection[str | None] | None = None
    ) -> None:
        for read, expected in look.wrong.items():
            if look is self.look and self.is_only_misread(read):
                continue
            if (not whats or read.what in whats) and (of is None or read.chat in of):
                self.diverge(read.what, question(read), expected, look.seen[read])


def question(read: Read) -> str:
    return f"{read.what}({', '.join([*filter(None, [read.chat]), *map(show, read.args)])})"


def _contrast(expected: object, seen: object) -> tuple[str, str]:
    """Both as text. Long lists are shown from the first item in which they differ."""
    if isinstance(expected, list) and isinstance(seen, list):
        same = next(
            (n for n, (a, b) in enumerate(zip(expected, seen, strict=False)) if a != b), None
        )
        same = min(len(expected), len(seen)) if same is None else same
        if same and len(show(expected[:same])) > 80:
            return f"{same} items, then {show(expected[same:])}", f"those, then {show(seen[same:])}"
    is_result = isinstance(expected, Refusal) or failed(seen)
    return _told(expected, is_result), _told(seen, is_result)


def _told(value: object, is_result: bool) -> str:
    if isinstance(value, Refusal):
        return f"a refusal ({show(value.reason)[1:-1]})"
    return "success" if is_result and value is None else show(value)
