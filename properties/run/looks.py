"""Which reads a look makes, and what the model allows each of them to give."""

from collections.abc import Collection, Iterable, Iterator

from attrs import define, field

from sessionspec.model.answers import Allowed, Error
from sessionspec.model.operations import Op, parts
from sessionspec.model.state import State
from sessionspec.model.step import answer

from ..features.feature import Reading
from ..features.shapes import ANY, with_lists
from ..observe.step import Read
from ..targets.target import Target

ALWAYS = frozenset(["listing", "transcript"])
MANY_CHATS = 12  # Of any more, a look reads only the transcripts.


class Anything(Allowed):
    """For a read that was made to tell other states apart, and means nothing in this one."""

    def allows(self, seen: object) -> bool:
        return not (isinstance(seen, Error) and seen.is_fatal)

    def nearest(self, seen: object) -> object:
        return None


def expected(target: Target, state: State, read: Read) -> object:
    reading = target.readings[read.method]
    if read.chat is not None and read.chat not in state.chats:
        if not (read.chat in state.dead and _is_claimed_of_the_dead(state, read.chat, reading)):
            return Anything()
    allowed = answer(state, reading.answer, read.chat, *read.args)
    return with_lists(allowed) if reading.shape is ANY else allowed


def _is_claimed_of_the_dead(state: State, chat: str, reading: Reading) -> bool:
    if state.policy.handles == "incarnation":
        return True
    return reading.method == "read" and state.successor(chat) is None


@define
class Focus:
    """What a quick look reads: the chats named lately, for the features that the history has used."""

    chats: set[str] = field(factory=set)
    features: set[str] = field(factory=lambda: set(ALWAYS))

    def note(self, op: Op, target: Target, state: State) -> None:
        for part in parts(op):
            self.features.add(target.operations[part.name].feature)
            named = [name for name in (getattr(part, "chat", None), *part.chats_named()) if name]
            self.chats.update(named or list(state.chats)[-2:])
            if getattr(part, "owner", None) is not None:
                self.features.add("owners")
            if getattr(part, "affiliation", None) is not None:
                self.features.add("tiers")
            if part.name.startswith("old_"):
                self.features.add("runs")

    def covers(self, state: State) -> list[str]:
        """With each chat, any other that has its id, and its runs."""
        ids = {state.record(name).id for name in self.chats if state.knows(name)}
        return [
            name
            for name, chat in state.chats.items()
            if chat.id in ids or (chat.spawner and state.record(chat.spawner).id in ids)
        ]


def planned(
    target: Target, states: Iterable[State], focus: Focus | None, muted: Collection[str]
) -> list[Read]:
    """Enough reads to tell these states apart."""
    readings = [
        reading
        for reading in target.readings.values()
        if reading.feature not in muted and (focus is None or reading.feature in focus.features)
    ]
    return list(dict.fromkeys(read for state in states for read in _reads(state, readings, focus)))


def _reads(state: State, readings: list[Reading], focus: Focus | None) -> Iterator[Read]:
    living = focus.covers(state) if focus else list(state.chats)
    # The first and the last of many are likeliest to fall off a page.
    in_full = living if len(living) <= MANY_CHATS else [*living[:3], *living[-3:]]
    dead = [name for name in state.dead if focus is None or name in focus.chats]
    if state.policy.handles == "incarnation":
        dead = ([name for name in dead if state.successor(name)] or dead)[-1:]
    for reading in readings:
        if not reading.is_of_a_chat:
            yield from (Read(reading.method, None, args) for args in reading.arguments(state, None))
            continue
        for name in living if reading.method == "read" else in_full:
            yield from (Read(reading.method, name, args) for args in reading.arguments(state, name))
        for name in dead[-2:] if focus is None or reading.method == "read" else ():
            if _is_claimed_of_the_dead(state, name, reading):
                yield from [
                    Read(reading.method, name, args) for args in _arguments(reading, state, name)
                ][:1]


def _arguments(reading: Reading, state: State, dead: str) -> Iterable[tuple[object, ...]]:
    """Those that the read would have had while the chat lived."""
    return reading.arguments(state.with_chat(dead, state.dead[dead]), dead)
