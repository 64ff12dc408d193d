"""A broken invariant, with the history that broke it."""

from typing import Any

from attrs import field, frozen

from sessionspec.model.operations import Op

from .signature import Signature


@frozen
class Named:
    """A chat of a history, as the store knew it."""

    name: str
    id: str
    owner: str | None = None


@frozen
class Violation:
    signature: Signature
    question: str
    expected: str
    seen: str
    trace: tuple[Op, ...]
    config: str = "default"
    diff: tuple[str, ...] = ()
    stack: tuple[str, ...] = ()  # Of the store's exception, death or hang, innermost last.
    log: tuple[str, ...] = field(default=(), eq=False)  # The end of what the store printed.
    is_fatal: bool = False  # The store's process died or hung.
    had_a_real_crash: bool = False  # One that ended the process.
    blames_the_step: bool = False  # See `Failure`.
    feature: str | None = None  # That of the read which was wrong, if it was a read.
    read: tuple[Any, ...] | None = None  # That read: its method, chat, arguments and connection.
    right_answer: Any = field(default=None, eq=False)  # What `expected` shows.
    found: str = ""  # The trace that was found in the storage.
    notes: tuple[str, ...] = ()  # Per operation: the id that it got, or that it was refused.
    alive: tuple[tuple[str, ...], ...] = ()  # Per operation: the chats that the model then holds.
    chats: tuple[Named, ...] = ()

    @property
    def invariant(self) -> str:
        return self.signature.invariant

    @property
    def subject(self) -> str:
        return self.signature.subject

    @property
    def is_hang(self) -> bool:
        return self.signature.difference == "hung"

    @property
    def message(self) -> str:
        return f"{self.question}: expected {self.expected}, got {self.seen}"

    def died_at(self, position: int) -> list[str]:
        before = self.alive[position - 1] if position else ()
        return [chat for chat in before if chat not in self.alive[position]]
