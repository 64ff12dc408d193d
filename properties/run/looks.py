"""Which reads a look makes, and what the model allows each of them to give."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain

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
    """What a quick look reads: the chats named lately, for the features used so far."""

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


def everything(target: Target, states: Iterable[State], muted: Collection[str]) -> list[Read]:
    """Every read of every chat, in any of these states."""
    readings = [each for each in target.readings.values() if each.feature not in muted]
    return _unique(_reads(state, readings, list(state.chats), list(state.dead)) for state in states)


def quick(
    target: Target, states: Iterable[State], muted: Collection[str], focus: Focus
) -> list[Read]:
    readings = _in_use(target, muted, focus.features)
    return _unique(
        _reads(state, readings, focus.covers(state), [n for n in state.dead if n in focus.chats])
        for state in states
    )


def thorough(
    target: Target, states: Iterable[State], muted: Collection[str], focus: Focus
) -> list[Read]:
    """Every chat for the features that the history has used, and one chat for all the others."""
    used = _in_use(target, muted, focus.features | {"windows"})
    every = [each for each in target.readings.values() if each.feature not in muted]
    return _unique(
        chain(
            _reads(state, used, list(state.chats), []),
            _reads(state, every, list(state.chats)[-1:], list(state.dead)),
        )
        for state in states
    )


def _in_use(target: Target, muted: Collection[str], features: set[str]) -> list[Reading]:
    wanted = features.difference(muted)
    return [each for each in target.readings.values() if each.feature in wanted]


def _unique(groups: Iterable[Iterable[Read]]) -> list[Read]:
    return list(dict.fromkeys(chain.from_iterable(groups)))


def _reads(
    state: State, readings: list[Reading], living: list[str], dead: list[str]
) -> Iterator[Read]:
    # The first and the last of many are likeliest to fall off a page.
    in_full = living if len(living) <= MANY_CHATS else [*living[:3], *living[-3:]]
    for reading in readings:
        if not reading.is_of_a_chat:
            yield from (Read(reading.method, None, args) for args in reading.arguments(state, None))
            continue
        for name in living if reading.method == "read" else in_full:
            yield from (Read(reading.method, name, args) for args in reading.arguments(state, name))
        for name in _dead_to_ask(state, reading, dead):
            as_it_lived = state.with_chat(name, state.dead[name])
            for args in list(reading.arguments(as_it_lived, name))[:1]:
                yield Read(reading.method, name, args)


def _dead_to_ask(state: State, reading: Reading, dead: list[str]) -> list[str]:
    """The latest to die. Where handles are incarnations, one whose id has a new holder."""
    if state.policy.handles == "incarnation":
        return ([name for name in dead if state.successor(name)] or dead)[-1:]
    return [name for name in dead[-2:] if _is_claimed_of_the_dead(state, name, reading)]
