"""Which reads are made, and what the model allows each of them to give."""

from collections.abc import Collection, Iterable, Iterator

from attrs import frozen

from sessionspec.model.answers import Anything
from sessionspec.model.state import State
from sessionspec.model.step import answer, answer_by_a_rule

from ..features.feature import Reading
from ..features.return_types import ANY, with_lists
from ..observe.step import Read
from ..targets.target import Target

MANY_CHATS = 12  # Of any more, only the transcripts are read.
ALWAYS_READ = frozenset(["listing", "transcript"])


def expected(target: Target, state: State, read: Read) -> object:
    reading = target.readings[read.method]
    if read.chat is not None and read.chat not in state.chats:
        if not (read.chat in state.dead and _is_claimed_of_the_dead(state, read.chat, reading)):
            return Anything()
    if (allowed := answer_by_a_rule(state, read.method, read.chat)) is not None:
        return allowed
    allowed = answer(state, reading.answer, read.chat, *read.args)
    return with_lists(allowed) if reading.returns is ANY else allowed


def _is_claimed_of_the_dead(state: State, chat: str, reading: Reading) -> bool:
    if state.policy.handles == "incarnation":
        return True
    return reading.method in ("read", "read_items") and state.successor(chat) is None


@frozen
class Scope:
    """A part of all that could be read."""

    chats: frozenset[str] = frozenset()
    features: frozenset[str] = ALWAYS_READ
    has_views: bool = False  # Also a chat's other views of its messages, such as `tail`.

    def covers(self, reading: Reading) -> bool:
        is_a_view = reading.is_of_a_chat and reading.derived_from == "read"
        return reading.feature in self.features or (self.has_views and is_a_view)


def plan(
    readings: Iterable[Reading], states: Iterable[State], scope: Scope | None = None
) -> list[Read]:
    """The reads within the scope, or all, that mean something in any of these states."""
    wanted = [each for each in readings if scope is None or scope.covers(each)]
    reads: list[Read] = []
    for state in states:
        living, dead = list(state.chats), list(state.dead)
        if scope is not None:
            living = _with_namesakes_and_runs(state, scope.chats)
            dead = [name for name in dead if name in scope.chats]
        reads += (read for read in _reads(state, wanted, living, dead) if _is_claimed(state, read))
    return list(dict.fromkeys(reads))


def _is_claimed(state: State, read: Read) -> bool:
    return not isinstance(answer_by_a_rule(state, read.method, read.chat), Anything)


def _with_namesakes_and_runs(state: State, chats: Collection[str]) -> list[str]:
    ids = {state.record(name).id for name in chats if state.knows(name)}
    return [
        name
        for name, chat in state.chats.items()
        if chat.id in ids or (chat.spawner and state.record(chat.spawner).id in ids)
    ]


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
