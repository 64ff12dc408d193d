"""The opening pass: short histories with plain values, derived from the target's features.

They run the positive controls, and put each invariant and each kind of fault to the test once.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import product
from typing import Any

from attrs import evolve

from sessionspec.model.faults import AFTERWARDS, Crash, FailedStatement, Fault, IoError
from sessionspec.model.features.aliasing import ChangeValues
from sessionspec.model.features.paging import FirstPage, RemainingPages
from sessionspec.model.lifecycle import (
    Create,
    Delete,
    DeleteOwner,
    Purge,
    Recreate,
    Reopen,
    Upgrade,
    finishing_deletes,
)
from sessionspec.model.operations import Birth, Op
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append

from ..features import strategies
from ..features.times import ZONES
from ..run.faults import needs_tracing
from ..run.options import RunOptions
from ..targets.target import Target
from .aimed import Aimed, Ops, Scenario, gives_something, other_writes, removals, writers
from .cases import races, surroundings
from .cases.case import CORE, a_written_chat, and_read, points_to_try, write
from .generation import InputClass
from .scenarios import turns
from .scenarios.faults import every_fault, kind_of, striking
from .scenarios.races import WAYS, Way, any_race
from .scenarios.steps import could_kill, kills

PAGE = 5000  # Characters. A kill can tear only a write that spans two pages.
POINTS = 4  # At which each fault or race is tried, and half as many if that is slow.
FEATURES = 3  # To a history.
DRAWS = 12  # For each operation of an extension, and a third if the store is slow.


def opening_pass(target: Target) -> list[list[Scenario]]:
    """In groups, which are to take turns. Each begins with what most stores get wrong."""
    groups = _kept, _late_writes, _operations, _endings, _faults, _races, _turns, _values, _others
    return [_titled(list(group(target)), target) for group in groups]


def _kept(target: Target) -> Iterator[Scenario]:
    """What is written is kept, under each config."""
    first, *others = target.configs
    names = writers(target)
    yield _history(
        "each write and a restart", partial(what_is_written_is_kept, names), config=first
    )
    play = partial(what_is_written_is_kept, [name for name in names if name in CORE])
    for config in others:
        yield _history("each write and a reopen", play, config=config, crashes_for_real=False)


def _late_writes(target: Target) -> Iterator[Scenario]:
    for name in writers(target) if target.can("delete") else ():
        yield _history(f"a late {name}", partial(a_dead_handle_is_used, name))


def _operations(target: Target) -> Iterator[Scenario]:
    yield _history("the operations of lifecycle", each_in_a_new_chat)
    for some in _features_by_restart(target):
        yield _history(f"the operations of {', '.join(some)}", partial(each_in_turn, some))
    for feature in target.features:
        if feature.is_extension and feature.operations:
            play = partial(again_with_other_values, feature.name)
            yield _history(f"other values for {feature.name}", play)


def _endings(target: Target) -> Iterator[Scenario]:
    if target.can("create_for"):
        yield _history("two owners", two_owners_write)
    yield _history("each way for a chat to end", each_way_to_end)
    if removals(target) and other_writes(target):
        yield _history("each removal after each write", each_removal)
    if target.can("delete"):
        yield _history("a delete among other chats", neighbours_are_deleted)
    if target.can("page_chats", "delete"):
        yield _history("a delete between two pages", chats_go_during_a_walk)


def _races(target: Target) -> Iterator[Scenario]:
    """A store that makes its tables when they are first needed must do so only once."""
    ways = [way for way in WAYS if target.can(way)]
    for way in ways:
        yield _history(f"a race of {way}", partial(two_writes_race, way))
    for way in ways[:1] if target.can("append") else ():
        play = partial(races.at_first_use, races.two_first_creates, way)
        options = {"needs_a_fresh_store": True, "crashes_for_real": False}
        history = _history("a race on a fresh store", play, **options)
        # Each point takes a fresh store, so here only the cost of opening one matters.
        yield evolve(history, other_points=POINTS // (2 if target.is_slow_to_open else 1))


def _turns(target: Target) -> Iterator[Scenario]:
    return (_history(title, play) for title, play in turns.opening(target))


def _values(target: Target) -> Iterator[Scenario]:
    for each in target.offered:
        if each.calling.examples():
            yield _history(f"each example of {each.name}", partial(each_example, each.name))
    groups = {name: [name] for name in writers(target)} | {"other writes": other_writes(target)}
    for title, writes in groups.items() if target.can("objects") else ():
        if writes and title != "send":  # It is given only a text.
            yield _history(f"changed values of {title}", partial(each_value_is_changed, writes))


def _others(target: Target) -> Iterator[Scenario]:
    """Each claim that only some stores make, in the surroundings that can show it false."""
    if target.old:
        yield _history("an upgrade", the_old_build_hands_over, starts_on_old_build=True)
    if target.can("times", "zones"):
        yield _history("times outside UTC", partial(surroundings.in_a_zone, ZONES[0]))
    if target.can("chat-order"):
        yield _history("the order of chats", surroundings.chats_take_turns, looks_lightly=False)
    for config in target.same_storage[:1]:
        yield _history("each call under another config", surroundings.each_call, config=config)
    own = (each for each in target.scenarios if each.source == "opening")
    yield from (_history(each.title, each.play) for each in own)


def _titled(histories: list[Scenario], target: Target) -> list[Scenario]:
    has_configs = len(target.configs) > 1
    return [
        evolve(each, title=f"{each.title} ({config})")
        if (config := each.options.config) and has_configs
        else each
        for each in histories
    ]


def _history(title: str, play: Callable[[Aimed], Iterable[Op]], **options: Any) -> Scenario:
    run_options = evolve(RunOptions(crashes_for_real=True, looks_lightly=True), **options)
    return Scenario(play, "opening", title=title, options=run_options, varieties=())


def _features_by_restart(target: Target) -> list[list[str]]:
    """A restart costs as much as a feature's whole history, so a few features share one."""
    features = dict.fromkeys(each.feature for each in target.offered)
    names = [name for name in features if name != "lifecycle"]
    return [names[at : at + FEATURES] for at in range(0, len(names), FEATURES)]


def _points(target: Target) -> int:
    return POINTS // (2 if _is_slow(target) else 1)


def _is_slow(target: Target) -> bool:
    return target.is_slow_to_open or target.speed == "slow"


def _faults(target: Target) -> Iterator[Scenario]:
    """Each kind strikes a write. A crash strikes a delete too, and comes just after a write.

    A crash is real at its first point. At the others it is replayed without a new process.
    """
    faults = sorted(every_fault(target), key=lambda fault: not isinstance(fault, Crash))
    for fault in faults:
        is_a_crash = isinstance(fault, Crash)
        play = partial(a_write_is_crashed if is_a_crash else writes_are_struck, fault)
        is_traced = needs_tracing(fault, target)
        history = _history(f"a write under {kind_of(fault)}", play, is_traced=is_traced)
        yield evolve(history, other_points=_points(target) if is_a_crash else 0)
    if target.can("crash", "delete"):
        play = partial(a_delete_is_struck, Crash(Reopen(), "kill", 0))
        history = _history("a delete under kill", play, is_traced=True)
        yield evolve(history, other_points=_points(target))
    if target.can("failed-statements", "faults", "delete"):
        yield _history("a delete under failed_statement", deletes_fail)
    if target.can("disk-errors", "faults"):
        yield _history("each write under full-disk", each_write_fails, is_traced=True)


def _write(s: Aimed, chat: str) -> Op:
    return s.op(writers(s.target)[0], chat)


def _a_chat_with_a_message(s: Aimed, name: str, owner: str | None = None) -> Ops:
    yield Create(name, owner=owner)
    yield _write(s, name)


def what_is_written_is_kept(names: list[str], s: Aimed) -> Ops:
    """Nothing is read before the restart, for a read might be what saves it."""
    chats = {s.new_name(): writer for writer in names}
    for chat, writer in chats.items():
        yield Create(chat)
        if writer == "send":
            yield from turns.each_way_to_go_well(s, chat)
        else:
            yield from (s.op(writer, chat) for _ in range(4))
    yield Reopen(look=True)
    yield from (s.op(writer, chat) for chat, writer in chats.items())


def a_dead_handle_is_used(writer: str, s: Aimed) -> Ops:
    yield Create(chat := s.new_name())
    yield from (s.op(writer, chat), Delete(chat), and_read(s.op(writer, chat)))


def each_in_turn(features: list[str], s: Aimed) -> Ops:
    """A feature's operations forwards and then backwards, so that each meets what the others have
    left. Then its chat outlives a restart, dies, and has its id taken."""
    chats = {s.new_name(): feature for feature in features}
    for chat, feature in chats.items():
        names = [each.name for each in s.target.offered if each.feature == feature]
        is_a_writer = not set(names).isdisjoint(writers(s.target))
        yield Create(chat)
        for order in (names, names[::-1]):
            yield from () if is_a_writer else [_write(s, chat)]
            yield from (and_read(s.op(name, chat)) for name in order)
    yield Reopen(look=True)
    yield from (Delete(chat, look=True) for chat in chats)
    yield from _with_a_purge(finishing_deletes(s.state.policy))
    yield Create(s.new_name())
    yield from (Recreate(s.new_name(), chat) for chat in chats)


def _with_a_purge(ops: list[Op]) -> list[Op]:
    return ops if Purge() in ops else [Purge(), *ops]


def again_with_other_values(feature: str, s: Aimed) -> Ops:
    """No scenario is aimed at an extension, and nothing says which of its values are plain. First
    its operations follow each other. Then writes come between, to meet what they have left."""
    names = [each.name for each in s.target.offered if each.feature == feature]
    draws = DRAWS // (3 if _is_slow(s.target) else 1)
    writes_between = 0 if set(names) & set(writers(s.target)) else draws // 2
    for number in range(draws + writes_between):
        if not s.living():
            yield from _a_chat_with_a_message(s, s.new_name())
        if number >= draws:
            yield _write(s, s.living_chat())
        yield from (and_read(s.op(name, s.living_chat())) for name in names)


def each_example(name: str, s: Aimed) -> Ops:
    """Nothing is read until the end, so that one wrong example does not hide the next."""
    operation = s.target.operations[name]
    chat = yield from a_written_chat(s, name)
    examples: list[dict[str, Any]] = [{"chat": chat} | e for e in operation.calling.examples()]
    yield from (operation.kind(**fields) for fields in examples[:-1])
    yield from (and_read(operation.kind(**examples[-1])), Reopen(look=True))


def each_value_is_changed(writes: list[str], s: Aimed) -> Ops:
    """After each write, with a nested value wherever the write takes JSON."""
    for name in writes:
        yield Create(chat := s.new_name())
        s.input_class = InputClass("data", strategies.NESTED)
        op = s.op(name, chat)
        s.input_class = None
        yield from (op, ChangeValues(chat, "passed"), ChangeValues(chat, "read", look=True))
        yield Delete(chat)


def each_in_a_new_chat(s: Aimed) -> Ops:
    """These may end a chat, or every chat. One that is copied has one of everything to pass on."""
    for operation in [each for each in s.target.offered if each.feature == "lifecycle"]:
        yield from _a_chat_with_a_message(s, chat := s.new_name())
        if issubclass(operation.kind, Birth) and operation.needs_a_chat:
            yield from (s.op(name, chat) for name in other_writes(s.target))
        yield and_read(s.op(operation.name, chat))
        yield from map(Delete, s.living()[1:])


def each_way_to_end(s: Aimed) -> Ops:
    """Besides a delete, which `each_in_turn` has. A chat with one of everything ends in that way,
    and has its id taken at once, before any restart could tidy up."""
    gifts = [each for each in s.target.offered if gives_something(each)]
    yield Create(chat := s.new_name())
    for way in [each.name for each in s.target.offered if could_kill(each)]:
        if kills(s, end := s.op(way, chat), chat):
            yield from (s.op(each.name, chat) for each in gifts if not issubclass(each.kind, Birth))
            yield from (end, Recreate(s.new_name(), chat, look=True))
            yield Create(chat := s.new_name(), look=True)


def each_removal(s: Aimed) -> Ops:
    """What a store derives from a message, or keeps beside it, may have to go with it."""
    for name in removals(s.target):
        yield from map(Delete, s.living())
        yield Create(chat := s.new_name())
        yield write(s, writers(s.target)[0], chat)
        yield from (s.op(gift, chat) for gift in other_writes(s.target))
        yield from (and_read(s.op(name, chat)) for _ in range(2))  # One may be drawn to take none.


def neighbours_are_deleted(s: Aimed) -> Ops:
    """Where callers pick ids, the first three are alike enough to trip a match by pattern."""
    for _ in range(3):
        yield from _a_chat_with_a_message(s, s.new_name())
    yield from (Delete(chat, look=True) for chat in s.living())


def chats_go_during_a_walk(s: Aimed) -> Ops:
    """The oldest goes, or the newest, so one is on the first page in either order. They are made
    at one instant, if the clock can be stopped, and so tie in time."""
    yield from (Create(s.new_name()) for _ in range(7))
    for size, place in product((2, 1), (0, -1)):
        yield FirstPage(size)
        yield from (Delete(s.living()[place]), RemainingPages()) if s.living() else ()


def two_owners_write(s: Aimed) -> Ops:
    """Where callers pick ids, the second then asks for the first one's."""
    chats = {s.new_name(): owner for owner in ("alice", "bruno")}
    for chat, owner in chats.items():
        yield from _a_chat_with_a_message(s, chat, owner)
        yield from (and_read(s.op(name, chat)) for name in s.operations(gives_something))
    yield Recreate(s.new_name(), next(iter(chats)), "bruno", look=True)
    yield DeleteOwner("alice", look=True)
    yield from finishing_deletes(s.state.policy)


def two_writes_race(way: Way, s: Aimed) -> Ops:
    yield from _a_chat_with_a_message(s, chat := s.new_name())
    for _ in range(2):
        yield any_race(s, [_write(s, chat)], [_write(s, chat)], way)


def the_old_build_hands_over(s: Aimed) -> Ops:
    yield from _a_chat_with_a_message(s, chat := s.new_name())
    yield Append(chat, (Message(s.new_word(), "assistant"),))
    yield from (s.op(name, chat) for name in s.operations(gives_something))
    yield from (Upgrade(), _write(s, chat))


def _padded(op: Op) -> Op:
    return evolve(op, padding=PAGE) if isinstance(op, Append) else op


def a_write_is_crashed(fault: Fault, s: Aimed) -> Ops:
    """The next write may land behind what the crash left, where only the next open meets it."""
    yield from _a_chat_with_a_message(s, chat := s.new_name())
    yield striking(fault, _padded(_write(s, chat)))
    yield from (and_read(_write(s, chat)), Reopen())


def writes_are_struck(fault: Fault, s: Aimed) -> Ops:
    """At one point after another, each followed by a write that must work.

    Those that are struck are of one size, so that they have the same points.
    """
    yield from _a_chat_with_a_message(s, chat := s.new_name())
    for at in points_to_try(s, _points(s.target), with_both_ends=True):
        yield striking(fault, _padded(write(s, writers(s.target)[0], chat, count=2)), at)
        yield _write(s, chat)
    yield Reopen()


def deletes_fail(s: Aimed) -> Ops:
    """A delete changes rows of several tables, and so has the most to roll back."""
    for at in points_to_try(s, _points(s.target)):
        if not s.living():
            yield from _a_chat_with_a_message(s, s.new_name())
        yield FailedStatement(Delete(s.living_chat()), at)
    yield Reopen()


def each_write_fails(s: Aimed) -> Ops:
    """What the store shows after the error may be only in its memory, so it is then reopened,
    before any other write can save that."""
    yield from _a_chat_with_a_message(s, chat := s.new_name())
    ends = ["delete"] if s.can("delete") else []
    for name in (writers(s.target)[0], *other_writes(s.target), *ends):
        yield from (IoError(s.op(name, chat), "full-disk", look=True), Reopen(look=True))


def a_delete_is_struck(fault: Fault, s: Aimed) -> Ops:
    yield Create(chat := s.new_name())
    yield striking(fault, _write(s, chat), AFTERWARDS)
    yield striking(fault, Delete(chat))
    yield from finishing_deletes(s.state.policy)
