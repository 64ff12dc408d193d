"""The plain state machine: one rule for each operation, and no aim.

`sessionspec.properties.state_machine(Chats).TestCase` runs it as an ordinary test.
"""

from collections.abc import Collection
from typing import Any

from attrs import evolve
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    consumes,
    initialize,
    invariant,
    multiple,
    precondition,
    rule,
)

from sessionspec.model.features.grants import Grant
from sessionspec.model.features.usage import RecordUsage
from sessionspec.model.lifecycle import Create, Delete, ForgetIds, Recreate, Reopen, Reset, SetClock
from sessionspec.model.operations import Birth, Op
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append

from ..features import strategies
from ..features.feature import Operation
from ..features.grants import scopes
from ..features.usage import requests
from ..run.options import RunOptions
from .generation import Generator, Harness, Setup, setups

OPTIONAL = ("create_for", "create_private", "grant", "record_usage", "delete", "reset", "set_clock")


class SessionMachine(Generator, RuleBasedStateMachine):
    chats = Bundle("chats")  # A reset leaves dead ones here, whose handles are then used late.
    deleted = Bundle("deleted")

    @initialize(target=chats, setup=setups)
    def open_a_store(self, setup: Setup) -> Any:
        self.prepare(setup)
        self.run = self.harness.begin(setup.options_for(self.target, RunOptions()))
        return self.born(Create(self.new_name()))

    @rule(target=chats, chat_id=strategies.ids)
    def create(self, chat_id: str | None) -> Any:
        return self.born(Create(self.new_name(), id=chat_id))

    @rule(target=chats, chat_id=strategies.ids, owner=strategies.owners)
    def create_for(self, chat_id: str | None, owner: str) -> Any:
        return self.born(Create(self.new_name(), id=chat_id, owner=owner))

    @rule(target=chats)
    def create_private(self) -> Any:
        return self.born(Create(self.new_name(), affiliation="clinic"))

    @rule(chat=chats, messages=strategies.batches)
    def append(self, chat: str, messages: tuple[Message, ...]) -> None:
        self.play(Append(chat, messages))

    @rule(chat=chats, scope=scopes)
    def grant(self, chat: str, scope: tuple[str, str]) -> None:
        self.play(Grant(chat, *scope))

    @rule(chat=chats, request=requests())
    def record_usage(self, chat: str, request: dict[str, Any]) -> None:
        self.play(RecordUsage(chat, **request))

    @rule(target=deleted, chat=consumes(chats))
    def delete(self, chat: str) -> str:
        self.play(Delete(chat))
        return chat

    @rule(target=chats, dead=deleted, owner=st.none() | strategies.owners)
    def force_aba(self, dead: str, owner: str | None) -> Any:
        """Bring a dead chat's id back: by asking for it, or by making the store forget it."""
        if self.can("recreate"):
            is_owned = self.state.record(dead).owner is not None
            return self.born(
                Recreate(self.new_name(), dead, owner if is_owned else None, look=True)
            )
        self.play(ForgetIds())
        return self.born(Create(self.new_name(), look=True))

    @rule(dead=deleted, messages=strategies.batches)
    def append_late(self, dead: str, messages: tuple[Message, ...]) -> None:
        self.play(Append(dead, messages))

    @rule()
    def reset(self) -> None:
        self.play(Reset())

    @rule()
    def reopen(self) -> None:
        self.play(Reopen())

    @precondition(lambda self: self.uses("clock"))
    @rule(seconds=strategies.clock_steps)
    def set_clock(self, seconds: int) -> None:
        self.play(SetClock(self.state.clock + seconds))

    @precondition(lambda self: self.can("connections"))
    @rule()
    def switch_connection(self) -> None:
        self.via = 0 if self.via else 1

    @rule(chat=chats, messages=strategies.batches)
    def append_and_read(self, chat: str, messages: tuple[Message, ...]) -> None:
        """A read can warm a cache, and so hide a bug or cause one. Most steps make none."""
        self.play(Append(chat, messages, look=True))

    # The runner has put the latest step to each claim in `invariants/`. These hold it to that.

    @invariant()
    def no_inheritance(self) -> None:
        """A new chat has nothing it was not given."""
        self.require_unbroken(["no-inheritance"])

    @invariant()
    def monotone_ids(self) -> None:
        """Under one prefix, each new number exceeds every earlier one."""
        self.require_unbroken(["monotone-ids"])

    @invariant()
    def usage_sums_agree(self) -> None:
        """Canonical events and running totals give the same sums, per chat and overall."""
        self.require_unbroken(["usage-sums-agree"])

    @invariant()
    def with_the_rest_of_the_spec(self) -> None:
        stated_above = {"no-inheritance", "monotone-ids", "usage-sums-agree"}
        self.require_unbroken(self.target.invariants.keys() - stated_above)
        self.harness.after_step(self.run)

    def require_unbroken(self, names: Collection[str]) -> None:
        for violation in self.run.violations:
            if violation.invariant in names:
                self.harness.fail(violation)

    def teardown(self) -> None:
        if hasattr(self, "run"):
            self.harness.end(self.run)

    def born(self, op: Birth) -> Any:
        self.play(op)
        return op.chat if op.chat in self.state.chats else multiple()


def machine_for(harness: Harness) -> type[SessionMachine]:
    """With a rule for each further operation of the target, and none for one that it lacks."""
    target = harness.target
    members: dict[str, Any] = {"harness": harness, "target": target}
    for name in OPTIONAL:
        if not target.can(name):
            members[name] = None
    if not target.can("close"):
        members["reopen"] = None
    if not target.can("delete"):
        members["force_aba"] = members["append_late"] = None
    for operation in target.offered:
        if not hasattr(SessionMachine, operation.name):
            members[operation.name] = _rule_for(operation)
    return type("SessionMachine", (SessionMachine,), members)


def _rule_for(operation: Operation) -> Any:
    def perform(self: SessionMachine, data: st.DataObject, chat: str = "") -> Any:
        op: Op = self.draw(data, operation.name, chat)
        if isinstance(op, Birth):
            return self.born(evolve(op, look=True))
        self.play(op)
        return None

    perform.__name__ = operation.name
    options: dict[str, Any] = {"chat": SessionMachine.chats} if operation.needs_a_chat else {}
    if issubclass(operation.kind, Birth):
        options["target"] = SessionMachine.chats
    decorate: Any = rule(data=st.data(), **options)
    return decorate(perform)
