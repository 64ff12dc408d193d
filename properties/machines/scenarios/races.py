"""Races, aimed at conflicts: the same id, the same chat, first writes, a read against a delete."""

from collections.abc import Callable, Sequence
from typing import Literal

from attrs import evolve

from sessionspec.model.features.compaction import Snapshot
from sessionspec.model.lifecycle import Create, Delete, Recreate, Reopen
from sessionspec.model.operations import Birth, Op, plain_id
from sessionspec.model.races import Race
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append, Read

from ...features import strategies
from ...features.feature import Operation
from ..aimed import Aimed, Ops, Scenario, gives_something, scenario, uses_a_handle

SCENARIOS: list[Scenario] = []

Way = Literal["tasks", "threads", "processes"]
WAYS: tuple[Way, ...] = "tasks", "threads", "processes"
Lanes = tuple[list[Op], list[Op]]
Conflict = Callable[[Aimed, str], Lanes]  # Given a chat that has a message.


def _say(s: Aimed, chat: str) -> Append:
    return Append(
        chat, tuple(Message(s.value(strategies.plain_texts)) for _ in range(s.pick([1, 1, 2])))
    )


def two_appends(s: Aimed, chat: str) -> Lanes:
    return [_say(s, chat)], [_say(s, chat)]


def a_write_and_a_delete(s: Aimed, chat: str) -> Lanes:
    return [_say(s, chat)], [Delete(chat)]


def two_creates(s: Aimed, _: str) -> Lanes:
    """Of one id if callers pick them, each with its first write."""
    first, second = s.new_name(), s.new_name()
    chat_id = plain_id(first) if s.can("caller") else None
    owners = (
        s.pick([("alice", "alice"), ("alice", "bruno")])
        if s.can("create_for") and s.uses("owners")
        else (None, None)
    )
    return (
        [Create(first, id=chat_id, owner=owners[0]), _say(s, first)],
        [Create(second, id=chat_id, owner=owners[1]), _say(s, second)],
    )


def a_read_and_a_delete(s: Aimed, chat: str) -> Lanes:
    """The rival goes on to write another chat, which may take the dead one's rows."""
    other = s.new_name()
    return [Read(chat)], [Delete(chat), Create(other), _say(s, other)]


def a_delete_and_a_write(s: Aimed, chat: str) -> Lanes:
    return [Delete(chat)], [s.op(s.pick(s.operations(gives_something)), chat), Read(chat)]


def _can_race(operation: Operation) -> bool:
    gives_a_token = operation.calling.keeps is not None
    return uses_a_handle(operation) and not (gives_a_token or operation.wraps_a_write)


def one_feature_twice(s: Aimed, chat: str) -> Lanes:
    feature = s.target.operations[s.pick(s.operations(uses_a_handle))].feature
    names = s.operations(lambda each: _can_race(each) and each.feature == feature)
    first, second = s.op(s.pick(names), chat), s.op(s.pick(names), chat)
    is_retry = s.chance(0.25) and not isinstance(first, Birth)  # One that overtakes its first try.
    return [first], [first if is_retry else second]


def any_write_and_an_append(s: Aimed, chat: str) -> Lanes:
    name = "rewrite" if s.can("rewrite") and s.chance(0.6) else s.pick(s.operations(uses_a_handle))
    return [s.op(name, chat)], [_say(s, chat), Read(chat)]


def two_chats(s: Aimed, chat: str) -> Lanes:
    """They share nothing but their owner, and the store's own tables."""
    name, other = s.pick(s.operations(gives_something)), s.living()[0]
    return [s.op(name, chat)], [s.op(name, other)]


CONFLICTS: tuple[Conflict, ...] = (
    two_appends,
    a_write_and_a_delete,
    two_creates,
    a_read_and_a_delete,
    any_write_and_an_append,
    one_feature_twice,
    a_delete_and_a_write,
    one_feature_twice,
    two_chats,
)


def ways(s: Aimed) -> list[Way]:
    return [way for way in WAYS if s.can(way)]


def any_race(s: Aimed, first: Sequence[Op], second: Sequence[Op], by: Way | None = None) -> Race:
    """With the first lane held at its first point. The search tries the others."""
    opens = any(isinstance(op, Reopen) for op in (*first, *second))
    by = by or s.pick([way for way in ways(s) if not (opens and way == "tasks")] or ["threads"])
    if by == "tasks" and s.can("connections") and s.chance(0.5):
        second = [evolve(op, via=1) for op in second]
    can_hold = by != "processes" or s.can("pauses")
    return Race((tuple(first), tuple(second)), by, at=0 if can_hold else None)


def prepared(s: Aimed, is_first_write: bool = False) -> Ops:
    """Two chats, the later of which is the one in dispute."""
    yield s.create(plain=True)
    yield (birth := s.create(plain=True))
    if not is_first_write:
        yield from (_say(s, birth.chat), Snapshot(birth.chat))


@scenario(SCENARIOS, "races", "races")
def one_conflict_at_every_point(s: Aimed) -> Ops:
    """The conflicts take turns, and so do the ways of racing."""
    turns = (*CONFLICTS[:2], None, *CONFLICTS[2:])
    conflict = s.in_turn(turns)
    yield from prepared(s, is_first_write=conflict is None)
    chat, offered = s.living()[-1], ways(s)
    by = offered[(s.turn + s.turn // len(turns)) % len(offered)]
    race = any_race(s, *(conflict or two_appends)(s, chat), by=by)
    yield race if s.run.allows(race) else any_race(s, *two_appends(s, chat), by=by)
    if chat not in s.state.chats:
        yield Recreate(s.new_name(), chat)


@scenario(SCENARIOS, "free races", "races")
def conflicts_run_freely(s: Aimed) -> Ops:
    """Who wins differs from run to run. So all are drawn before any starts: nothing that a seed
    decides then depends on the winner."""
    if s.chance(0.3):
        yield evolve(any_race(s, [Reopen()], [Reopen()]), at=None)
    races = []
    for conflict in s.shuffled(CONFLICTS)[:3]:
        yield from prepared(s, is_first_write=conflict is two_appends and s.chance(0.5))
        races.append(evolve(any_race(s, *conflict(s, s.living()[-1])), at=None))
    yield from races
