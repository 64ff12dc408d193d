"""Every history up to a length, over a target's operations, two chats and tiny values.

Two histories are never merged for having one state in the model: a store may tell them apart.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from sessionspec.model.operations import Birth, OnChat, Op
from sessionspec.model.state import State
from sessionspec.model.step import opened, step, why_not

from ..features.feature import Operation
from ..targets.target import Target
from .survey import Survey

CHATS = ("a", "b")


class Enumeration:
    def __init__(self, target: Target, only: Collection[str] = ()) -> None:
        self.target, self.simplest = target, Survey(target).simplest
        self.operations = [each for each in target.offered if not only or each.name in only]

    def histories(self, length: int) -> Iterator[tuple[Op, ...]]:
        return self._extended((), [self.target.empty_state()], length)

    def _extended(
        self, history: tuple[Op, ...], states: list[State], length: int
    ) -> Iterator[tuple[Op, ...]]:
        """An operation comes next if it can in any state that a correct store may be in."""
        for op in dict.fromkeys(op for state in states for op in self._next(state)):
            if len(history) + 1 == length:
                yield (*history, op)
                continue
            following: list[State] = []
            for state in (state for state in states if not why_not(state, op)):
                start = opened(state) if op.opens_store and not state.is_open else state
                outcomes = step(start, op, f"minted_{len(history)}")
                following += [each.state for each in outcomes if each.state not in following]
            yield from self._extended((*history, op), following, length)

    def _next(self, state: State) -> Iterator[Op]:
        known = [name for name in CHATS if state.knows(name)]
        for operation in self.operations:
            for chat in known if operation.needs_a_chat else [""]:
                for op in self._instances(operation, state, chat, CHATS[len(known) :]):
                    if not (op.why_malformed() or self.target.lacking(op) or why_not(state, op)):
                        yield op

    def _instances(
        self, operation: Operation, state: State, chat: str, unborn: tuple[str, ...]
    ) -> Iterator[Op]:
        names: dict[str, Any] = {"chat": chat} if issubclass(operation.kind, OnChat) else {}
        if issubclass(operation.kind, Birth):
            if not unborn:
                return
            names = {"chat": unborn[0]} | ({"source": chat} if chat else {})
        for fields in self._arguments(operation, state, chat):
            yield operation.kind(**{**fields, **names})

    def _arguments(self, operation: Operation, state: State, chat: str) -> list[Mapping[str, Any]]:
        """Those that its feature lists, or else the simplest that its strategies can draw."""
        if operation.calling.tiny:
            return [*operation.calling.tiny(state, chat)]
        return [self.simplest[operation.name]] if operation.name in self.simplest else []
