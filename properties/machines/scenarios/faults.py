"""Crashes, disk errors, failed statements, cancellation and broken connections."""

from attrs import evolve

from sessionspec.model.faults import (
    AFTERWARDS,
    Cancel,
    Crash,
    Disconnect,
    FailedStatement,
    Fault,
    IoError,
)
from sessionspec.model.features.compaction import Rewrite, Snapshot
from sessionspec.model.lifecycle import Delete, Purge, Reopen
from sessionspec.model.operations import Op
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append

from ...features import strategies
from ...targets.target import Target
from ..aimed import Aimed, Ops, Scenario, scenario, uses_a_handle
from .steps import bring_back, fill, kill

SCENARIOS: list[Scenario] = []

# Every kind of fault, with the capability that it needs. What each strikes is put in later.
FAULTS: tuple[tuple[str, Fault], ...] = (
    ("cancel", Cancel(Reopen())),
    ("disconnect", Disconnect(Reopen())),
    ("crash", Crash(Reopen(), "kill", 0)),
    ("disk-errors", IoError(Reopen(), "full-disk")),
    ("failed-statements", FailedStatement(Reopen())),
    ("power-loss", Crash(Reopen(), "power-loss", 0)),
    ("disk-errors", IoError(Reopen(), "failed-sync")),
    ("disk-errors", IoError(Reopen(), "failed-write")),
)
POINTS_PER_COMMIT = 16  # Roughly, in SQLite.


def faults_for(target: Target) -> list[Fault]:
    return [fault for need, fault in FAULTS if target.can(need, "faults")]


def every_fault(target: Target) -> list[Fault]:
    """With a brief lock, which a random history seldom takes, for it has to be waited out."""
    locks = [IoError(Reopen(), "brief-lock")] if target.can("database", "faults") else []
    return [*faults_for(target), *locks]


def kind_of(fault: Fault) -> str:
    return fault.kind if isinstance(fault, Crash | IoError) else fault.name


def striking(fault: Fault, op: Op, at: int = 0) -> Fault:
    return evolve(fault, inner=op, at=at)  # type: ignore[call-arg]


def strike(s: Aimed, op: Op) -> Op:
    """The operation under any fault, at any point."""
    if not (faults := faults_for(s.target)):
        return op
    if s.can("crash") and s.chance(0.15):
        return Crash(op, "power-loss" if s.can("power-loss") else "kill", AFTERWARDS)
    reach = s.pick([4, POINTS_PER_COMMIT, 2 * POINTS_PER_COMMIT, 3 * POINTS_PER_COMMIT])
    struck = striking(s.pick(faults), op, s.random.randrange(reach))
    if isinstance(struck, Cancel | Disconnect | FailedStatement):
        return evolve(struck, at=struck.at % 8)
    if isinstance(struck, Crash | IoError) and s.can("database") and s.chance(0.5):
        beside = evolve(struck, beside=True, at=struck.at % 10)
        if op.name in ("checkpoint", "select", "delete", "reset", "purge") and s.can("checkpoint"):
            return beside
    if isinstance(struck, Crash) and s.chance(0.4):
        return evolve(struck, again=s.random.randrange(8))
    return struck


def _plain_append(s: Aimed, chat: str, count: int = 1, via: int = 0) -> Append:
    messages = tuple(Message(s.value(strategies.plain_texts)) for _ in range(count))
    return Append(chat, messages, via=1 if via else 0)


def _next_calls(s: Aimed, chat: str) -> Ops:
    """Each connection must go on working. The other comes first, before this one can tidy up."""
    if chat not in s.state.chats:
        yield from bring_back(s, chat)
    for via in (1, 0):
        yield _plain_append(s, s.living_chat(), via=via)


@scenario(SCENARIOS, "faults", "faults", weight=2)
def a_life_of_faults(s: Aimed) -> Ops:
    """Each may bring to light what the one before left on the disk."""
    if s.chance(0.3):  # The very first open, which makes the schema.
        yield strike(s, Reopen())
    yield s.create(plain=True)
    chat = s.living_chat()
    yield from fill(s, chat)
    for _ in range(3):
        name = s.pick([*s.operations(uses_a_handle), "append", "create"])
        if name == "rewrite":
            yield from (s.op("append", chat), Snapshot(chat))
        yield strike(s, s.op(name, chat))
    rewrites = 3 if s.can("rewrite") else 0  # One removes and then adds, so it has most to lose.
    for _ in range(rewrites):
        yield from (s.op("append", chat), Snapshot(chat))
        yield strike(s, Rewrite(chat, chat, _plain_append(s, chat).messages))
    if s.chance(0.6):
        yield strike(s, Delete(chat))
    else:
        yield from kill(s, chat)
        tidying = s.operations(lambda each: each.kind.may_purge or each.kind is Reopen)
        yield strike(s, s.op(s.pick(tidying), chat))
    yield Purge(look=True)
    yield from _next_calls(s, chat)
