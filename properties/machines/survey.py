"""What one draw of each operation shows of it. `exhaust` and the cases by rule both start here."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from hypothesis import strategies as st

from sessionspec.model.lifecycle import Create
from sessionspec.model.operations import Birth, OnChat
from sessionspec.model.state import Message, State
from sessionspec.model.step import step, why_not
from sessionspec.model.transcript import Append

from ..features.feature import Operation
from ..targets.target import Target
from .generation import VARIETIES, Generator, InputClass, Setup, with_data

CHAT = "a"


class Survey(Generator):
    """Hypothesis's first example is its simplest. It is drawn for a chat with one message."""

    def __init__(self, target: Target) -> None:
        self.target, self._state = target, target.empty_state()
        owner = "alice" if target.can("create_for") else None
        for op in (Create(CHAT, owner=owner), Append(CHAT, (Message("hello"),))):
            self._state = step(self._state, op, "minted_0")[0].state
        self.prepare(Setup(dict.fromkeys(VARIETIES, False), b""))
        self.focus = CHAT
        # Each is by the name of the operation.
        self.simplest: dict[str, Mapping[str, Any]] = {}
        self.classes: dict[str, list[InputClass]] = {}
        self._asked_for: list[InputClass] = []
        self._undrawn = list(target.offered)
        with_data(self, self._draw_each, "simplest", 1)

    @property
    def state(self) -> State:
        return self._state

    def class_wanted(self, kind: str, count: int) -> None:
        self._asked_for += (InputClass(kind, number) for number in range(count))

    def _draw_each(self, data: st.DataObject) -> None:
        """If a strategy has nothing for this chat, Hypothesis calls again for the rest."""
        while self._undrawn:
            operation, self._asked_for = self._undrawn.pop(0), []
            with suppress(Exception):  # The search will meet it too, and say where it came from.
                self.simplest[operation.name] = data.draw(operation.fields)
            self.classes[operation.name] = list(dict.fromkeys(self._asked_for))

    def ends_a_chat(self, operation: Operation) -> bool:
        if issubclass(operation.kind, Birth) or operation.name not in self.simplest:
            return False
        chat: dict[str, Any] = {"chat": CHAT} if issubclass(operation.kind, OnChat) else {}
        op = operation.kind(**chat, **self.simplest[operation.name])
        with suppress(Exception):  # As for a draw.
            return not why_not(self.state, op) and CHAT not in step(self.state, op)[0].state.chats
        return False
