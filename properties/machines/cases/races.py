"""Each pair of operations in a race on one chat, and the races that a fresh store can have."""

from collections.abc import Callable, Generator, Iterator
from functools import partial
from itertools import product
from typing import Any

from attrs import evolve

from sessionspec.model.lifecycle import Create, Delete, Recreate, Reopen, Upgrade
from sessionspec.model.operations import Birth, Op, plain_id
from sessionspec.model.races import UNHELD
from sessionspec.model.transcript import Read

from ...features.feature import Operation
from ...run.options import RunOptions
from ...targets.target import Target
from ..aimed import Aimed, Ops, gives_something, uses_a_handle
from ..scenarios.lifecycle import the_old_build_has_chats
from ..scenarios.races import WAYS, Way, any_race
from .case import CORE, Case, a_written_chat, points_to_try, with_a_fresh_token, write

Lanes = tuple[list[Op], list[Op]]
Conflict = Callable[[Aimed, str], Generator[Op, None, Lanes]]  # Given a chat that has messages.

POINTS = 3  # At which the first lane is held, in a case.
WRITES = 2  # Before which a thread is held too.
POINTS_OF_A_FIRST_USE = 6


def cases(target: Target) -> Iterator[Case]:
    ways = [way for way in (*WAYS, "steering") if target.can(way, "races", "append")]
    names = [each.name for each in target.offered if _can_race(each, target)]
    pairs = list(product(names, repeat=2)) if ways else []
    for number, pair in enumerate(pairs):
        is_common = set(pair) <= CORE
        for way in ways if is_common else [ways[(number + number // len(names)) % len(ways)]]:
            play = partial(at_each_point, partial(on_one_chat, pair), pair, way)
            yield Case("races", play, ("race", *pair), (way,))
    for conflict, way in product((two_creates, two_chats, a_read_and_a_new_chat), ways):
        play = partial(at_each_point, conflict, (), way)
        yield Case("races", play, ("race",), (conflict.__name__.replace("_", " "), way))
    for first_use, way in product(FIRST_USES if target.old else FIRST_USES[:-1], ways):
        if way == "tasks" and first_use in (two_first_opens, two_upgrades):
            continue  # A task cannot open a store.
        options = RunOptions(
            starts_on_old_build=first_use is two_upgrades, needs_a_fresh_store=True
        )
        variant = f"{first_use.__name__.replace('_', ' ')} on a fresh store", way
        play = partial(at_first_use, first_use, way)
        yield Case(
            "first races", play, ("race",), variant, options, other_points=POINTS_OF_A_FIRST_USE
        )


def _can_race(operation: Operation, target: Target) -> bool:
    calling = operation.calling
    is_apart = calling.keeps or calling.excludes_others or operation.wraps_a_write
    is_of_a_chat = uses_a_handle(operation) or operation.kind is Delete
    is_one_call = operation.kind.opens_store and operation.name not in target.compound
    return is_of_a_chat and is_one_call and not is_apart


def at_each_point(conflict: Conflict, names: tuple[str, ...], way: Way, s: Aimed) -> Ops:
    chat = ""
    for hold in _holds(s, way):
        if chat not in s.state.chats:
            chat = yield from a_written_chat(s, *names)
        race = any_race(s, *(yield from conflict(s, chat)), by=way)
        if not s.run.allows(race):
            return
        yield race if race.at is None else evolve(race, **hold)
        if chat not in s.state.chats:
            yield Recreate(s.new_name(), chat, look=True)


def _holds(s: Aimed, way: Way) -> Iterator[dict[str, Any]]:
    """Where the first lane is held in each race. A thread is also held where its writes begin.

    Last it runs freely, since who wins then differs from run to run.
    """
    for at in range(POINTS) if way == "steering" else points_to_try(s, POINTS):
        yield {"at": at}
    writes = next((step.race.writes for step in reversed(s.run.steps) if step.race), ())
    yield from ({"at": at, "at_call": True} for at in s.shuffled(writes)[:WRITES])
    yield {"at": None}


def on_one_chat(names: tuple[str, ...], s: Aimed, chat: str) -> Generator[Op, None, Lanes]:
    """One operation twice is at times a retry, which overtakes its first try."""
    ops: list[Op] = []
    for name in names:
        if name == "append":
            ops.append(write(s, name, chat, count=2))
        else:
            ops.append((yield from with_a_fresh_token(s, name, chat)))
    first, second = names
    is_retry = first == second != "append" and not isinstance(ops[0], Birth) and s.chance(0.25)
    then = [Read(chat)] if s.chance(0.3) else []
    return [ops[0]], [ops[0] if is_retry else ops[1], *then]


def two_creates(s: Aimed, _: str) -> Generator[Op, None, Lanes]:
    yield from ()
    return _creates(s, has_one_id=True)


def _creates(s: Aimed, has_one_id: bool) -> Lanes:
    """Each with its first write."""
    first, second = s.new_name(), s.new_name()
    chat_id = plain_id(first) if has_one_id and s.can("caller") else None
    owner = s.create(plain=True).owner
    rival = owner and s.pick(["alice", "bruno"])
    return (
        [Create(first, id=chat_id, owner=owner), write(s, "append", first)],
        [Create(second, id=chat_id, owner=rival), write(s, "append", second)],
    )


def two_chats(s: Aimed, chat: str) -> Generator[Op, None, Lanes]:
    """They share nothing but their owner, and the store's own tables."""
    name = s.pick(s.operations(gives_something))
    yield (other := Create(s.new_name(), owner=s.state.record(chat).owner))
    return [s.op(name, chat)], [s.op(name, other.chat)]


def a_read_and_a_new_chat(s: Aimed, chat: str) -> Generator[Op, None, Lanes]:
    """The rival deletes the chat and writes another, which may take the dead one's rows."""
    yield from ()
    other = s.new_name()
    return [Read(chat)], [Delete(chat), Create(other), write(s, "append", other)]


def at_first_use(conflict: Conflict, way: Way, s: Aimed) -> Ops:
    """The lanes run in turn, which shows the points at which the history is then replayed."""
    race = any_race(s, *(yield from conflict(s, "")), by=way)
    yield race if race.at is None else evolve(race, at=UNHELD)


def two_first_creates(s: Aimed, _: str) -> Generator[Op, None, Lanes]:
    yield from ()
    return _creates(s, has_one_id=False)


def two_first_writes(s: Aimed, _: str) -> Generator[Op, None, Lanes]:
    yield Create(chat := s.new_name())
    return [write(s, "append", chat)], [write(s, "append", chat)]


def two_first_opens(s: Aimed, _: str) -> Generator[Op, None, Lanes]:
    yield from ()
    return [Reopen()], [Reopen()]


def two_upgrades(s: Aimed, _: str) -> Generator[Op, None, Lanes]:
    yield from the_old_build_has_chats(s)
    return [Upgrade()], [Upgrade()]


FIRST_USES = two_first_creates, two_first_writes, two_first_opens, two_upgrades
