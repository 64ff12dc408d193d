"""Crashes, disk errors, cancellation and broken connections."""

from collections.abc import Callable

from attrs import evolve

from sessionspec.model.faults import AFTERWARDS, Cancel, Crash, Disconnect, IoError
from sessionspec.model.features.compaction import Rewrite, Snapshot
from sessionspec.model.features.fields import SetField
from sessionspec.model.lifecycle import Create, Delete, Purge, Reopen
from sessionspec.model.operations import Op
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append

from ...features import strategies
from ..aimed import Aimed, Ops, Scenario, gives_something, scenario, uses_a_handle
from .steps import bring_back, fill, kill, started

SCENARIOS: list[Scenario] = []

Striker = Callable[[Op, int], Op]
# Every kind of fault, with the capability that it needs.
FAULTS: tuple[tuple[str, Striker], ...] = (
    ("cancel", Cancel),
    ("disconnect", Disconnect),
    ("crash", lambda op, at: Crash(op, "kill", at)),
    ("disk-errors", lambda op, at: IoError(op, "full-disk", at)),
    ("power-loss", lambda op, at: Crash(op, "power-loss", at)),
    ("disk-errors", lambda op, at: IoError(op, "failed-sync", at)),
    ("disk-errors", lambda op, at: IoError(op, "failed-write", at)),
)
POINTS_PER_COMMIT = 16  # Roughly, in SQLite.


def strikers_of(s: Aimed) -> list[Striker]:
    return [striker for need, striker in FAULTS if s.can(need)]


def strike(s: Aimed, op: Op) -> Op:
    """The operation under any fault, at any point."""
    if not (strikers := strikers_of(s)):
        return op
    if s.can("crash") and s.chance(0.15):
        return Crash(op, "power-loss" if s.can("power-loss") else "kill", AFTERWARDS)
    struck = s.pick(strikers)(
        op,
        s.random.randrange(
            s.pick([4, POINTS_PER_COMMIT, 2 * POINTS_PER_COMMIT, 3 * POINTS_PER_COMMIT])
        ),
    )
    if isinstance(struck, Cancel | Disconnect):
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


@scenario(SCENARIOS, "fault points", "faults")
def one_fault_at_every_point(s: Aimed) -> Ops:
    """A short history, which the search then plays with its fault at each other point too.

    The kinds of fault take turns, and so do the operations, the commonest first.
    """
    strikers = strikers_of(s)
    others = s.operations(lambda each: uses_a_handle(each) or each.kind.may_purge)
    lap, place = divmod(s.turn, len(strikers))
    name = ["append", "delete", "rewrite"][lap] if lap < 3 else s.pick([*others, "create"])
    name = name if s.can(name) else s.pick([*others, "reopen"] if s.can("close") else others)
    yield (birth := Create(s.new_name()))
    yield _plain_append(s, birth.chat)
    if name != "append":
        yield from fill(s, birth.chat)
        yield Snapshot(birth.chat)
    victim = _plain_append(s, birth.chat, 2) if name == "append" else s.op(name, birth.chat)
    yield strikers[place](victim, 0)
    yield from _next_calls(s, birth.chat)
    yield Reopen(look=True)  # What it has shown since the fault may be only in its memory.


@scenario(SCENARIOS, "faults", "faults", "database")
def each_write_meets_a_lock(s: Aimed) -> Ops:
    """Another program is in the middle of a write. Wait or raise, but lose nothing in silence."""
    yield from (doomed := s.create(plain=True), birth := s.create(plain=True))
    chat = started(s, birth)
    writes = [s.op(name, chat) for name in s.operations(gives_something) if name != "set_field"]
    writes += [SetField(chat, name, f'"{s.new_word()}"') for name in s.target.field_scopes]
    for op in (Reopen(), *s.shuffled(writes)[:7], _plain_append(s, chat), Delete(doomed.chat)):
        yield IoError(op, "brief-lock")


@scenario(SCENARIOS, "faults", "faults", weight=5)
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
