"""What every operation of a history is made of.

An operation is data that knows its own effect. It names chats symbolically ("a", "b"), so a
history survives shrinking and a change of target.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import ClassVar, Literal, TypeVar

from attrs import field, frozen

from .answers import Refusal
from .policy import Policy
from .state import State

T = TypeVar("T")


@frozen
class Outcome:
    """One thing that a correct store may do: its next state, and what the call gives."""

    state: State
    result: object = None  # A `Refusal`, a query's answer, or None for a plain success.
    waiver: str | None = None  # The policy without which this would be a violation.


Effect = State | Refusal | Outcome | Sequence[State | Refusal | Outcome]


@frozen
class Op:
    """`via` picks the connection. With `look`, the suite reads everything after the operation."""

    via: Literal[0, 1] = field(default=0, kw_only=True)
    look: bool = field(default=False, kw_only=True)

    opens_store: ClassVar[bool] = True  # A closed store is opened for it.
    reopens: ClassVar[bool] = False  # It closes the store, which is then opened again.
    is_query: ClassVar[bool] = False  # What it returns is checked.
    is_read_at_once: ClassVar[bool] = False  # Its claim needs the reads that directly follow it.
    may_purge: ClassVar[bool] = False  # It erases, under policy erased_by="purge-reset-close".

    @property
    def name(self) -> str:
        return name_of(type(self))

    def apply(self, state: State) -> Effect:
        """The next state, a refusal, or a list of all that a correct store may do."""
        return state

    def why_not(self, state: State) -> str | None:
        """Why this cannot come next in a history. A chat that it names may be dead."""
        return None

    def why_malformed(self) -> str | None:
        """Why no history could have this."""
        return None

    def is_odd(self, policy: Policy) -> bool:
        """Whether a store may refuse its arguments. If it accepts them, it must keep them."""
        return False

    def is_bad(self) -> bool:
        """Whether a store that declares bad_input="refused" must refuse its arguments."""
        return False

    def pieces(self) -> tuple["Op", ...]:
        """The steps in which a store that is not atomic may do it."""
        return (self,)

    def half_done(self, state: State) -> list[State]:
        """Other states, short of `apply`, in which a fault may leave such a store."""
        return []

    def wrapped(self) -> tuple["Op", ...]:
        """The operations that it performs on a history's behalf."""
        return ()

    def chats_named(self) -> list[str]:
        """The chats that must exist, or have existed, before it."""
        names = (getattr(self, role, None) for role in ("source", "chat"))
        return [name for name in names if name is not None]


@frozen
class OnChat(Op):
    """Uses the handle of `chat`. The chat may be dead, but `apply` gets only a living one."""

    chat: str

    # What is claimed when the handle is dead, of a store whose handles are little more than ids.
    # A "message" or "usage" follows its policy, another "write" must come to nothing, and a
    # "removal" may reach the id's next holder. None is not tried.
    when_late: ClassVar[Literal["message", "usage", "write", "removal", None]] = "write"
    ends_chat: ClassVar[bool] = False  # Its whole purpose is to delete the chat.


@frozen
class Birth(Op):
    """Starts a chat, known from then on as `chat`. `apply` gets a state that has it, empty."""

    chat: str

    def owner_in(self, state: State) -> str | None:
        sources = self.chats_named()
        return state.record(sources[0]).owner if sources else None

    def id_in(self, state: State) -> str | None:
        """The id that it asks for, or None if the store picks one."""
        return plain_id(self.chat) if state.policy.ids == "caller" else None

    def chats_named(self) -> list[str]:
        source = getattr(self, "source", None)
        return [] if source is None else [source]


def why_not_by_second_handle(state: State, op: OnChat) -> str | None:
    """For an operation whose token is kept under its chat's name, and later found by that."""
    if op.chat in state.aliases:
        return f"{op.chat} is only a second name for {state.aliases[op.chat]}"
    return None


def adds_messages(kind: type[Op]) -> bool:
    return issubclass(kind, OnChat) and kind.when_late == "message"


def name_of(kind: type[Op]) -> str:
    """`RecordUsage` is "record_usage", in seeds and on adapters."""
    return _snake_case(kind.__name__)


@cache
def _snake_case(name: str) -> str:
    return re.sub("(?<=.)([A-Z])", r"_\1", name).lower()


def parts(op: Op) -> Iterator[Op]:
    """The operation, and all that it wraps."""
    yield op
    for inner in op.wrapped():
        yield from parts(inner)


def subsets(items: Collection[T]) -> Iterator[tuple[T, ...]]:
    """Each choice among things of which a store may keep any, the smallest first."""
    for size in range(len(items) + 1):
        yield from combinations(items, size)


def nth_name(n: int) -> str:
    """a to z, then a1 to z1, and so on."""
    lap, letter = divmod(n, 26)
    return chr(ord("a") + letter) + (str(lap) if lap else "")


def plain_id(name: str) -> str:
    """chat_1, chat_10, chat-1, chat_11, ...: they trip a store that matches by prefix or LIKE."""
    if not re.fullmatch("[a-z]([1-9][0-9]{0,8})?", name):
        return f"chat_x{name.encode(errors='replace').hex()}"
    position = 26 * int(name[1:] or 0) + ord(name[0]) - ord("a")
    group, place = divmod(position, 3)
    return ("chat_{}", "chat_{}0", "chat-{}")[place].format(10 * group + 1)
