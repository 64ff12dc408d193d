"""What the model knows. Nothing here is ever changed in place."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from attrs import evolve, field, frozen

from .answers import Refusal, same
from .policy import Awaited, Policy

if TYPE_CHECKING:
    from .operations import Op

START = datetime(2026, 3, 1, 23, 0, tzinfo=UTC)

T = TypeVar("T")


@frozen
class Message:
    text: str
    role: str = "user"
    data: str | None = None  # JSON, as text.


@frozen
class Chat:
    id: str
    owner: str | None = None  # None is the default owner, of chats from a plain `create`.
    born: int = 0  # By the state's clock.
    died: int | None = None
    spawner: str | None = None  # The chat that made it a sub-agent run.
    parent: str | None = None  # Its spawner, while that lives.
    messages: tuple[Message, ...] = ()
    dropped: tuple[Message, ...] = ()  # By a rewind or a rewrite. A store may keep them for undo.
    edits: int = 0  # Writes that changed the messages.
    idle_edits: int = 0  # Writes to the messages that left them as they were.
    is_written: bool = False  # The store has accepted some write to it.
    slots: Mapping["Slot[Any]", Any] = field(factory=dict)


@frozen
class Rule:
    """What a feature has to say of operations that are not its own."""

    # The state after an operation, given the state before, the operation, and the state so far.
    follows: "Callable[[State, Op, State], State] | None" = None
    # A refusal that comes before anything else that the operation would do.
    refuses: "Callable[[State, Op], Refusal | None] | None" = None
    # Why the operation cannot come next in a history.
    why_not: "Callable[[State, Op], str | None] | None" = None
    # What a read may give in place of its usual answer, given its name and any chat. Or else None.
    answers: "Callable[[State, str, str | None], object] | None" = None


@frozen
class State:
    """Chats go by the names that a history gives them ("a", "b"), and not by their ids."""

    policy: Policy
    rules: tuple[Rule, ...] = field(default=(), eq=False)
    chats: Mapping[str, Chat] = field(factory=dict)  # The living.
    dead: Mapping[str, Chat] = field(factory=dict)  # Each as it was when it died.
    aliases: Mapping[str, str] = field(factory=dict)  # From a create that got a living chat.
    lingering: frozenset[str] = frozenset()  # Chats that may leave traces in the storage.
    half_deleted: frozenset[str] = frozenset()  # Those of them that may only until the next open.
    deletes_await: tuple[Awaited, ...] = ()  # Until this is empty, any dead chat may leave traces.
    shared: Mapping["Shared[Any]", Any] = field(factory=dict)
    clock: int = 0  # Seconds since START.
    is_open: bool = False
    older_writer: str | None = None  # The build whose files have yet to be upgraded.
    # The operations that took effect, in the order in which they did, each naming the chat that
    # it really reached. The invariants are stated over this.
    history: tuple["Op", ...] = field(default=(), eq=False)

    @property
    def now(self) -> datetime:
        return START + timedelta(seconds=self.clock)

    def knows(self, name: str) -> bool:
        return name in self.chats or name in self.dead or name in self.aliases

    def record(self, name: str) -> Chat:
        """The chat, living or dead."""
        name = self.aliases.get(name, name)
        return self.chats.get(name) or self.dead[name]

    def holder(self, chat_id: str, owner: str | None = None) -> str | None:
        """The living chat that this owner has under this id."""
        for name, chat in self.chats.items():
            if chat.id == chat_id and chat.owner == owner:
                return name
        return None

    def successor(self, name: str) -> str | None:
        """The living chat that has this one's id and owner: itself, while it lives."""
        chat = self.record(name)
        return self.holder(chat.id, chat.owner)

    def with_chat(self, name: str, chat: Chat) -> "State":
        return evolve(self, chats={**self.chats, name: chat})

    def with_messages(self, name: str, messages: tuple[Message, ...]) -> "State":
        chat = self.chats[name]
        if messages == chat.messages:
            return self.with_chat(name, evolve(chat, idle_edits=chat.idle_edits + 1))
        dropped = chat.dropped
        if messages[: len(chat.messages)] != chat.messages:
            kept = set(messages)
            dropped += tuple(message for message in chat.messages if message not in kept)
        edited = evolve(chat, messages=messages, dropped=dropped, edits=chat.edits + 1)
        return self.with_chat(name, edited)

    def without(self, *names: str) -> "State":
        """The state once these chats are deleted, with all that follows from that."""
        state = evolve(self, deletes_await=self.policy.deletes_await)
        for name in names:
            if name in state.chats:
                state = state._without(name)
        return state

    def after_a(self, event: Awaited) -> "State":
        """Deletes wait no longer for a purge or a close, if that was the next thing due."""
        is_due = self.deletes_await[:1] == (event,)
        return evolve(self, deletes_await=self.deletes_await[1:]) if is_due else self

    def _without(self, name: str) -> "State":
        chat = evolve(self.chats[name], died=self.clock)
        runs = [other for other, run in self.chats.items() if run.parent == name]
        living = {other: each for other, each in self.chats.items() if other != name}
        living |= {run: evolve(living[run], parent=None) for run in runs}
        state = evolve(self, chats=living, dead={**self.dead, name: chat})
        for slot, value in chat.slots.items():
            state = slot.on_loss(state, value)
        return state.without(*runs) if self.policy.runs_on_delete == "deleted" else state


@frozen(eq=False)
class Slot(Generic[T]):
    """Something that each chat has. It starts as `empty`, and goes when the chat does.

    Two slots are never the same, even under one name: make each once, at the top of its module.
    """

    name: str
    empty: T
    # Whether a store may drop it when the chat is cleared, and may copy it into a fork.
    may_be_cleared: bool = field(default=True, kw_only=True)
    may_be_forked: bool = field(default=False, kw_only=True)
    # What else changes when a chat loses it.
    on_loss: Callable[[State, T], State] = field(
        default=lambda state, _: state, kw_only=True, repr=False
    )

    def of(self, state: State, chat: str) -> T:
        value: T = state.record(chat).slots.get(self, self.empty)
        return value

    def set(self, state: State, chat: str, value: T) -> State:
        slots = {slot: held for slot, held in state.chats[chat].slots.items() if slot != self}
        if not same(value, self.empty):
            slots[self] = value
        return state.with_chat(chat, evolve(state.chats[chat], slots=slots))


@frozen(eq=False)
class Shared(Generic[T]):
    """Something of which there is one, whatever becomes of the chats."""

    name: str
    empty: T
    # False for what lies elsewhere, such as a token in a caller's hands.
    is_in_database: bool = field(default=True, kw_only=True)

    def of(self, state: State) -> T:
        value: T = state.shared.get(self, self.empty)
        return value

    def set(self, state: State, value: T) -> State:
        return evolve(state, shared={**state.shared, self: value})


# The methods that the adapter has, for an operation whose meaning depends on another.
METHODS = Shared[frozenset[str]]("methods", frozenset(), is_in_database=False)
