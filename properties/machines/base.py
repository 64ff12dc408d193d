"""What every machine shares: a run to play operations on, and the means of drawing them."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol

from attrs import evolve
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine

from sessionspec.model.lifecycle import Reopen
from sessionspec.model.operations import Birth, OnChat, Op, nth_name
from sessionspec.model.state import State
from sessionspec.model.text import planted_word

from ..run.runner import Run
from ..targets.target import Target

# Each history goes with or without each of these. Leaving some out lets the rest go deeper, and
# past a shallow bug. A feature's operations can be left out in the same way.
VARIETIES = (
    "text",
    "replies",
    "roles",
    "data",
    "sizes",
    "names",
    "owners",
    "clock",
    "wal",
    "second",
)
varieties = st.fixed_dictionaries(dict.fromkeys(VARIETIES, st.booleans()))
salts = st.binary(min_size=4, max_size=4)


class Conductor(Protocol):
    """Whoever runs a machine: a search, or a test case."""

    target: Target

    def begin(self, journal: str, traced: bool, from_old_build: bool) -> Run: ...
    def may_try(self, op: Op) -> bool: ...
    def after_step(self, run: Run) -> None: ...
    def end(self, run: Run) -> None: ...


class Machine(RuleBasedStateMachine):
    conductor: Conductor  # Set on a subclass that is made for one target.
    run: Run

    def __init__(self) -> None:
        super().__init__()
        self.target = self.conductor.target
        self.focus = ""
        self.via: Literal[0, 1] = 0
        self._names = self._words = 0

    def begin(
        self,
        uses: Mapping[str, bool],
        salt: bytes,
        traced: bool = False,
        from_old_build: bool = False,
    ) -> None:
        self._uses, self._salt = uses, salt.hex()
        journal = self.target.journals[-1 if uses["wal"] else 0]
        self.run = self.conductor.begin(journal, traced, from_old_build)

    def teardown(self) -> None:
        if hasattr(self, "run"):
            self.conductor.end(self.run)

    @property
    def state(self) -> State:
        return self.run.state

    def can(self, *capabilities: str) -> bool:
        return self.target.can(*capabilities)

    def uses(self, variety: str) -> bool:
        return self._uses[variety]

    def new_name(self) -> str:
        self._names += 1
        return nth_name(self._names - 1)

    def new_word(self) -> str:
        self._words += 1
        return planted_word(f"{self._salt} {self._words}")

    def draw(self, data: st.DataObject, name: str, chat: str) -> Op:
        """One of the target's operations, on this chat or born of it, with drawn arguments."""
        operation, self.focus = self.target.operations[name], chat
        fields: dict[str, Any] = {"chat": chat} if issubclass(operation.kind, OnChat) else {}
        if issubclass(operation.kind, Birth):
            fields = {"chat": self.new_name()} | (
                {"source": chat} if operation.needs_a_chat else {}
            )
        return operation.kind(**fields | data.draw(operation.fields, label=name))

    def play(self, op: Op) -> bool:
        """Apply the operation, if it means anything on this target just now."""
        if self.via and not op.wrapped():
            op = evolve(op, via=self.via)
        if not self.run.allows(op):
            is_upgrade_due = self.state.older_writer and not self.state.is_open and op.opens_store
            return bool(is_upgrade_due) and self.play(Reopen()) and self.play(op)
        if not self.conductor.may_try(op):
            return False
        self.run.apply(op)
        self.conductor.after_step(self.run)
        return True
