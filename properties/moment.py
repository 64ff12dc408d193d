"""One step of a history, as the invariants see it."""

from collections.abc import Collection, Sized
from functools import cached_property
from itertools import takewhile
from operator import eq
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
    def has_lost_a_chat(self) -> bool:
        """Then every read of it is wrong, and none of those is the fault."""
        if not self.look or Read("chats") not in self.look.wrong:
            return False
        listed = self.look.seen[Read("chats")]
        ids = (chat.id for chat in self.after.db.chats.values())
        return isinstance(listed, list) and not set(listed).issuperset(ids)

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
                self.diverge(read.what, question(read, look.via), expected, look.seen[read])


def question(read: Read, via: int = 0) -> str:
    arguments = [read.chat, *map(show, read.args), "via=1" if via else None]
    return f"{read.what}({', '.join(filter(None, arguments))})"


def _contrast(expected: object, seen: object) -> tuple[str, str]:
    """Both as text. What is long is shown from the first place in which they differ."""
    if isinstance(expected, list | tuple | str) and isinstance(seen, type(expected)):
        same = sum(takewhile(bool, map(eq, expected, seen)))
        unit = "characters" if isinstance(expected, str) else "items"
        if show(expected[same:]) == show(seen[same:]) and expected != seen:
            return _contrast(expected[same], seen[same])  # They differ deep within one item.
        if len(show(expected[:same])) > 80:
            rests = (show(rest) if rest else "no more" for rest in (expected[same:], seen[same:]))
            return f"{same:,} {unit}, then {next(rests)}", f"those, then {next(rests)}"
        if len(expected) != len(seen) and max(len(show(expected)), len(show(seen))) > 160:
            return _with_length(expected), _with_length(seen)
    is_result = isinstance(expected, Refusal) or failed(seen)
    return _told(expected, is_result), _told(seen, is_result)


def _with_length(value: Sized) -> str:
    return f"{show(value, 120)} (length {len(value):,})"


def _told(value: object, is_result: bool) -> str:
    if isinstance(value, Refusal):
        return f"a refusal ({show(value.reason)[1:-1]})"
    return "success" if is_result and value is None else show(value)
