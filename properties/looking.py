"""A look: every read that a target offers, set beside the model's answer."""

from collections.abc import Iterator

from attrs import define, field, frozen

from sessionspec.model import operations as ops
from sessionspec.model.reads import Read, answer
from sessionspec.model.state import Refusal, State

from .driver import Driver, Raised
from .notation import parts
from .target import Target

COMMON_WORD = "minutes"  # In most generated messages.
SCOPES = (("db", "clinic"), ("db", "vendor"), ("mail", "clinic"))
NEAR_SCOPES = (  # Each is mistaken for another by a store that folds, joins, sorts or matches keys.
    *(("DB", "clinic"), ("db", "Clinic"), ("clinic", "db"), ("d_", "clinic"), ("d", "bclinic")),
    *(("db", "clinic:eu"), ("db:clinic", "eu")),
)
OF_STORE = ("chats", "listing", "total_usage", "total_usage_from_events", "deleted_usage", "audit")
OF_CHAT = ("read", "usage", "usage_from_events", "usage_events", "checkpoints", "selection")
SHORT = 12  # Ranking a longer chat on every look costs more than it finds.


@frozen
class Look:
    seen: dict[Read, object]
    wrong: dict[Read, object]  # The model's answer to each read that got another.
    via: int


# The reads that would show what each kind of operation leaves with a chat.
SHOWN_BY: dict[type[ops.Op], tuple[str, ...]] = {
    ops.Grant: ("is_granted",),
    ops.RecordUsage: ("usage", "usage_from_events", "usage_events"),
    ops.Checkpoint: ("checkpoints",),
    ops.Select: ("selection",),
    ops.Declassify: ("is_private", "audit"),
    ops.OldCreate: ("is_private", "parent"),
    ops.Spawn: ("parent",),
}


@define
class Glance:
    """A cheap look: at the chats named lately, for the kinds of thing that their ids have held."""

    recent: set[str] = field(factory=set)
    held: dict[str, set[str]] = field(factory=dict)

    def note(self, op: ops.Op, state: State) -> None:
        for part in parts(op):
            if isinstance(part, ops.Birth | ops.OnChat):
                self.recent.add(part.chat)
                held = self.held.setdefault(part.chat, {"read"})
                held.update(SHOWN_BY.get(type(part), ()))
                held.update(self.held.get(getattr(part, "source", ""), ()))
            elif isinstance(part, ops.Reopen | ops.Restore):
                self.recent.update(list(state.db.chats)[-2:])

    def reads(self, state: State) -> Iterator[Read]:
        ids = {state.ids.get(name) for name in self.recent}
        wanted = {"chats"}
        for name, chat in state.db.chats.items():
            if chat.id in ids or state.ids.get(chat.spawner or "") in ids:
                holders = (other for other, held in state.ids.items() if held == chat.id)
                kinds = set().union(*(self.held[other] for other in holders))
                yield from (read for read in _of_chat(state, name) if read.what in kinds)
                wanted |= kinds
        if any("usage" in self.held[name] for name in self.recent - state.db.chats.keys()):
            wanted.add("deleted_usage")
        yield from (Read(what) for what in OF_STORE if what in wanted)


def look(driver: Driver, state: State, via: int, glance: Glance | None = None) -> Look:
    seen, wrong = {}, {}
    for read in glance.reads(state) if glance else _every_read(state):
        if read.what not in driver.target.capabilities:
            continue
        value = seen[read] = driver.read(read, via)
        expected = answer(state, read)
        if isinstance(value, dict) and isinstance(expected, dict):
            expected = {count: expected[count] for count in value}
        if isinstance(expected, Refusal) and state.policy.handles != "incarnation":
            expected = [] if isinstance(value, list) else expected
        if not agrees(driver.target, expected, value, unordered=read.what == "search"):
            wrong[read] = expected
    return Look(seen, wrong, via)


def agrees(target: Target, expected: object, seen: object, unordered: bool = True) -> bool:
    """An adapter that lists no refusals may refuse with any exception."""
    if isinstance(expected, Refusal):
        if isinstance(seen, Raised):
            return not target.refusals
        names_reasons = any(target.refusals.values())
        return isinstance(seen, Refusal) and (seen == expected or not names_reasons)
    return expected == (sorted(seen) if unordered and isinstance(seen, list) else seen)


def _every_read(state: State) -> Iterator[Read]:
    for name in state.db.chats:
        yield from _of_chat(state, name)
    yield from map(Read, OF_STORE)
    dead = [name for name in state.ids if name not in state.db.chats]
    succeeded = [name for name in dead if state.holder(state.ids[name])]
    if state.policy.handles == "incarnation":
        yield from (read for name in (succeeded or dead)[-1:] for read in _of_chat(state, name))
        yield from (Read("lookup", None, (chat_id,)) for chat_id in [*state.ids.values()][-3:])
    else:
        yield from (Read("read", name) for name in dead[-2:] if name not in succeeded)


def _of_chat(state: State, name: str) -> Iterator[Read]:
    chat = state.db.chats.get(name)
    length = len(chat.messages) if chat else 0
    for what in (*OF_CHAT, "parent", "is_private"):
        yield Read(what, name)
    near = () if not chat or chat.grants.isdisjoint(NEAR_SCOPES) else NEAR_SCOPES
    for scope in sorted({*SCOPES, *near, *chat.grants}) if chat else SCOPES[:1]:
        yield Read("is_granted", name, scope)
    if length:
        yield from (Read("tail", name, (count,)) for count in (length * 2 // 3, length + 1))
    if length <= SHORT:
        yield Read("search", name, (COMMON_WORD,))
