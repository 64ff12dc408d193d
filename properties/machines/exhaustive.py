"""Every history up to a length, over a target's operations, two chats and tiny values.

Two histories are never merged for having one state in the model: a store may tell them apart.
"""

import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from sessionspec.model.features.compaction import SNAPSHOTS
from sessionspec.model.features.fields import SCOPES
from sessionspec.model.operations import Birth, OnChat, Op
from sessionspec.model.state import Message, State
from sessionspec.model.step import opened, step, why_not
from sessionspec.model.text import COMMON_WORD, planted_word

from ..features.feature import Operation
from ..features.strategies import DAY
from ..targets.target import Target
from .survey import Survey

CHATS = ("a", "b")
Fields = Mapping[str, Any]


def _tiny_values(name: str, state: State, chat: str) -> list[Fields] | None:
    """For those operations whose simplest drawn arguments would say too little."""
    word = planted_word(chat)
    one = (Message(f"{COMMON_WORD} {word}"),)
    table: dict[str, list[Fields]] = {
        "create": [{}, {"affiliation": "clinic"}, {"owner": "alice"}, {"owner": "bruno"}],
        "recreate": [
            {},
            *(
                [{"owner": "bruno"}]
                if state.knows(chat) and state.record(chat).owner == "alice"
                else []
            ),
        ],
        "append": [{"messages": one}, {"messages": one * 2}],
        "rewrite": [
            {"source": source, "messages": (Message("summary"),)} for source in SNAPSHOTS.of(state)
        ],
        "record_usage": [{"request": f"r{len(state.history)}", "input": 10, "copies": 1}],
        "set_clock": [{"to": state.clock + DAY}, {"to": state.clock - 1}],
        "search": [{"query": COMMON_WORD, "chat": chat}],
        "delete_owner": [{"owner": "alice"}, {"owner": "bruno"}],
        "import_chat": [{}],
        "read": [],  # Every history ends with every read.
    }
    if name == "set_field":
        return [{"field": field, "value": json.dumps(word)} for field in SCOPES.of(state)]
    return table.get(name)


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
        own = operation.calling.tiny
        tiny = own(state, chat) if own else _tiny_values(operation.name, state, chat)
        simplest = [self.simplest[operation.name]] if operation.name in self.simplest else []
        for fields in simplest if tiny is None else tiny:
            yield operation.kind(**{**fields, **names})
