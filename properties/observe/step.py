"""One step of a history, as the invariants see it."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from itertools import combinations, product
from typing import Any, NamedTuple

from attrs import field, frozen

from sessionspec.model.answers import Error, Refusal, allows, nearest
from sessionspec.model.faults import Fault
from sessionspec.model.features.held_turns import Hold
from sessionspec.model.lifecycle import Restart
from sessionspec.model.operations import Birth, Op, Outcome
from sessionspec.model.policy import Policy
from sessionspec.model.races import Call
from sessionspec.model.state import State

from ..history.edits import handle_in
from ..history.text import call, show
from .erasure import Scan


class Read(NamedTuple):
    """A call to one of the adapter's reads, with the handle of `chat` if there is one."""

    method: str
    chat: str | None = None
    args: tuple[Any, ...] = ()

    def text(self, via: int = 0) -> str:
        arguments = [self.chat, *map(show, self.args), "via=1" if via else None]
        return f"{self.method}({', '.join(filter(None, arguments))})"


@frozen
class Observation:
    """The store's answers to some reads, through one connection."""

    answers: Mapping[Read, object] = field(factory=dict)
    via: int = 0

    def __bool__(self) -> bool:
        return bool(self.answers)


@frozen
class FaultRecord:
    """What became of a fault, or of the kill that ended a race."""

    has_struck: bool = False
    points: int = 0  # How many places there were at which to strike.
    gave_up_with: Error | None = None  # The error by which the store reported the fault.
    unseen: str | None = None  # Why it may not have reached what the store wrote.
    next_writes: tuple[object, ...] = ()  # What each connection then said to taking the lock.
    files_left: Collection[bytes] = ()  # The small files that a crash left in the folder.


@frozen
class RaceRecord:
    calls: tuple[tuple[Call, ...], ...]  # By lane.
    points: int = 0  # How many places there were at which to hold the first lane.
    has_serial_order: bool | None = None  # None if the store died, or did not open again.
    writes: tuple[int, ...] = ()  # Of a held thread's calls to the storage, those that began one.

    def overlapping(self) -> Iterator[tuple[Call, Call]]:
        """Each pair of calls, of two lanes, that were under way at one time."""
        for ours, theirs in combinations(self.calls, 2):
            for one, other in product(ours, theirs):
                if one.start < other.end and other.start < one.end:
                    yield one, other


@frozen
class Failure:
    """`subject` says what went wrong, in words that other histories would repeat."""

    subject: str
    question: str
    expected: object
    seen: object
    read: Read | None = None
    is_harmless: bool = False  # To the search: the model still knows what the store holds.
    # It says that this step, or a fault, did the harm. That stands only if the history is free
    # of the harm without them, which `run/blame.py` sees to.
    blames_the_step: bool = False
    difference: str = ""  # For the signature, in place of how `expected` and `seen` differ.
    # A write through a dead chat's handle has come before it. If the history fails without those
    # too, `run/blame.py` says so.
    follows_a_late_write: bool = False


@frozen(slots=False)
class Step:
    """An operation, what the store made of it, and one outcome that the model allows.

    It is a plain record: nothing in it can reach the store.
    """

    op: Op
    before: State
    outcome: Outcome
    result: object  # The store's.
    allowed: tuple[Outcome, ...]  # Every outcome, this one among them.
    model: Callable[[State, Read], object]  # What a read may give in a state.
    observation: Observation = Observation()
    second: Observation = Observation()  # The same reads, through the other connection.
    earlier: Observation = Observation()  # Made just before this step, if any was.
    previous: Op | None = None
    has_opened: bool = False
    is_new_process: bool = False  # It opened the store with nothing from before but its handles.
    handles_had_text: bool = False  # So what it read need not have come from the storage.
    fault: FaultRecord | None = None
    race: RaceRecord | None = None
    # What else was seen, by name: what each observer of the storage found, if it was read.
    evidence: Mapping[str, Any] = field(factory=dict)
    scan: Scan | None = None
    strays: tuple[str, ...] = ()  # Files that have appeared outside the store's folder.
    config: str = "default"
    preceding: "Step | None" = field(default=None, eq=False, repr=False)

    @property
    def after(self) -> State:
        return self.outcome.state

    @property
    def policy(self) -> Policy:
        return self.before.policy

    @property
    def history(self) -> tuple[Op, ...]:
        """The operations that have taken effect, up to and with this one."""
        return self.after.history

    @property
    def act(self) -> Op:
        """The operation, less any fault that struck it."""
        return self.op.inner if isinstance(self.op, Fault) else self.op

    @property
    def is_upgrade(self) -> bool:
        return self.before.older_writer is not None and self.after.older_writer is None

    @property
    def is_struck(self) -> bool:
        return self.fault is not None and self.fault.has_struck

    @property
    def note(self) -> str:
        """For a reader of the history: the id that it got, or that it was refused."""
        if self.born:
            return self.after.chats[self.born].id
        return "refused" if self.is_refused else ""

    def backwards(self) -> Iterator["Step"]:
        """This step and each before it, the refused and the struck among them."""
        step: Step | None = self
        while step:
            yield step
            step = step.preceding

    def life_of(self, chat: str) -> list[Op]:
        """The operations that took effect on this chat, beginning with its birth."""
        return self._lives.get(chat, [])

    @cached_property
    def _lives(self) -> dict[str, list[Op]]:
        lives: dict[str, list[Op]] = {}
        for op in self.history:
            if isinstance(op, Birth):
                lives[op.chat] = [op]
            elif (chat := getattr(op, "chat", None)) in lives:
                lives[chat].append(op)
        return lives

    @cached_property
    def born(self) -> str | None:
        """The chat that this step started."""
        if self.has_failed and not self.has_right_result:
            return None
        name = getattr(self.act, "chat", None)
        return name if name in self.after.chats and name not in self.before.chats else None

    @cached_property
    def predecessors(self) -> list[str]:
        """The dead chats that had the id of the one that this step started."""
        chat_id = self.born and self.after.chats[self.born].id
        return [name for name, chat in self.before.dead.items() if chat.id == chat_id]

    @cached_property
    def died(self) -> list[str]:
        return [name for name in self.before.chats if name not in self.after.chats]

    @property
    def finishes_deletes(self) -> bool:
        """Whether it is the purge or the close for which earlier deletes were waiting."""
        return bool(self.before.deletes_await) and not self.after.deletes_await

    @cached_property
    def dead_handle(self) -> str | None:
        """The dead chat whose handle this step used."""
        name = handle_in(self.op)
        return name if name in self.before.dead else None

    @property
    def is_late(self) -> bool:
        """Whether it used a dead chat's handle, or went on with a turn whose chat had died."""
        is_held = isinstance(self.op, Hold) and self.op.turn.chat in self.after.dead
        return bool(self.dead_handle or is_held or (self.race and self.outcome.waiver))

    @property
    def has_failed(self) -> bool:
        return isinstance(self.result, Error)

    @property
    def is_refused(self) -> bool:
        """Whether the store turned the operation down, as the model allows it to."""
        return isinstance(self.outcome.result, Refusal) and self.has_right_result

    @cached_property
    def has_right_result(self) -> bool:
        return allows(self.outcome.result, self.result)

    def answers(
        self, *methods: str, of: Collection[str | None] | None = None
    ) -> Iterator[tuple[Read, Any]]:
        """What these reads, or all, gave for these chats, or all that live. Errors are left out."""
        chats = (None, *self.after.chats) if of is None else of
        for read, seen in self.observation.answers.items():
            if (not methods or read.method in methods) and read.chat in chats:
                if not isinstance(seen, Error):
                    yield read, seen

    def expected(self, read: Read) -> object:
        return self.model(self.after, read)

    def expected_in_any_outcome(self, read: Read) -> list[object]:
        states = [each.state for each in self.allowed if read.chat in each.state.chats]
        return [self.model(state, read) for state in (self.after, *states)]

    @cached_property
    def unexplained(self) -> list[Read]:
        """The reads whose answers this outcome does not allow."""
        answers = self.observation.answers.items()
        return [read for read, seen in answers if not allows(self.expected(read), seen)]

    def as_it_was(self, read: Read) -> bool:
        """Whether a read gives what it gave just before this step, or would have given."""
        seen = self.observation.answers[read]
        was_so = read in self.earlier.answers and allows(self.earlier.answers[read], seen)
        return was_so or allows(self.model(self.before, read), seen)

    def wrong_answer(self, read: Read, *expected: object) -> Failure:
        """With no `expected`, it is what the model expects."""
        seen = self.observation.answers[read]
        right = nearest(expected[0] if expected else self.expected(read), seen)
        return Failure(read.method, read.text(self.observation.via), right, seen, read)

    def wrong_result(self) -> Failure:
        right = nearest(self.outcome.result, self.result)
        # A restart is a reopen by a new process, and one that raises is the same failure.
        subject = "reopen" if isinstance(self.act, Restart) else self.act.name
        return Failure(subject, call(self.op), right, self.result)
