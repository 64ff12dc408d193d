"""A broken invariant, with the history that broke it."""

from typing import Any

from attrs import field, frozen

from sessionspec.model.operations import Op


@frozen
class Named:
    """A chat of a history, as the store knew it."""

    name: str
    id: str
    owner: str | None = None


@frozen
class Violation:
    invariant: str
    subject: str  # The read, the operation or the place in the storage that went wrong.
    question: str
    expected: str
    seen: str
    trace: tuple[Op, ...]
    journal: str = "default"
    circumstance: str = ""  # Such as "after append".
    difference: str = ""  # Its kind, such as "missing" or "order".
    diff: tuple[str, ...] = ()
    stack: tuple[str, ...] = ()  # Of the store's exception, death or hang, innermost last.
    is_fatal: bool = False  # The store's process died or hung.
    feature: str | None = None  # That of the read which was wrong, if it was a read.
    read: tuple[Any, ...] | None = None  # That read: its method, chat, arguments and connection.
    right_answer: Any = field(default=None, eq=False)  # What `expected` shows.
    found: str = ""  # The trace that was found in the storage.
    has_diverged: bool = False  # The model no longer knows all that the store holds.
    notes: tuple[str, ...] = ()  # Per operation: the id that it got, or that it was refused.
    alive: tuple[tuple[str, ...], ...] = ()  # Per operation: the chats that the model then holds.
    chats: tuple[Named, ...] = ()
    # The other symptoms that its history shows, once that has been watched step by step.
    also: tuple[tuple[str, str], ...] | None = None

    @property
    def full_subject(self) -> str:
        return f"{self.subject} {self.circumstance}".strip()

    @property
    def is_hang(self) -> bool:
        return self.is_fatal and self.difference.startswith("hung")

    @property
    def symptom(self) -> tuple[str, str]:
        """What went wrong, whatever the history and whichever invariant names it."""
        return self.subject, self.difference

    @property
    def key(self) -> tuple[str, str, str]:
        return self.invariant, self.full_subject, self.difference

    @property
    def message(self) -> str:
        return f"{self.question}: expected {self.expected}, got {self.seen}"
