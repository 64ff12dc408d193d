"""The opening pass: short histories with plain values, derived from the target's features.

They run the positive controls, and put each invariant and each kind of fault to the test once.
"""

from collections.abc import Callable
from functools import partial

from attrs import evolve

from sessionspec.model.faults import AFTERWARDS, Crash, IoError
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
from sessionspec.model.operations import Birth, OnChat, Op
from sessionspec.model.transcript import Append

from ..targets.target import Target
from .aimed import Aimed, Ops, Scenario, gives_something
from .scenarios import turns
from .scenarios.faults import FAULTS, Striker
from .scenarios.races import WAYS, Way, any_race
from .scenarios.steps import could_kill, kills

PAGE = 5000  # Characters. A kill can tear only a write that spans two pages.
DRAWS = 12  # For each operation of an extension.


def opening_pass(target: Target) -> list[Scenario]:
    writers = _writers(target)
    histories = [
        _history(f"{name} and a restart", partial(what_is_written_is_kept, name), config=config)
        for config in target.configs
        for name in writers
    ]
    histories += [
        _history(f"a late {name}", partial(a_dead_handle_is_used, name))
        for name in (writers if target.can("delete") else ())
    ]
    for feature in dict.fromkeys(each.feature for each in target.offered):
        play = each_in_a_new_chat if feature == "lifecycle" else partial(each_in_turn, feature)
        histories.append(_history(f"the operations of {feature}", play))
    histories += [
        _history(f"other values for {each.name}", partial(again_with_other_values, each.name))
        for each in target.features
        if each.is_extension and each.operations
    ]
    histories.append(_history("each way for a chat to end", each_way_to_end))
    if target.can("delete"):
        histories.append(_history("a delete among other chats", neighbours_are_deleted))
    if target.can("create_for"):
        histories.append(_history("two owners", two_owners_write))
    histories += [
        _history(f"a race of {way}", partial(two_writes_race, way))
        for way in WAYS
        if target.can(way)
    ]
    histories += [each for each in target.scenarios if each.source == "opening"]
    histories += [_history(title, play) for title, play in turns.opening(target)]
    if target.old:
        histories.append(Scenario(the_old_build_hands_over, "opening upgrade", title="an upgrade"))
    histories += _faults(target)
    is_one = len(target.configs) == 1
    return [
        each if is_one or not each.config else evolve(each, title=f"{each.title} ({each.config})")
        for each in histories
    ]


def _history(title: str, play: Callable[[Aimed], Ops], config: str | None = None) -> Scenario:
    return Scenario(play, "opening", title=title, config=config)


def _faults(target: Target) -> list[Scenario]:
    """Each kind strikes a write. A crash strikes a delete too, and comes just after a write."""
    strikers = [striker for need, striker in FAULTS if target.can(need, "faults")]
    plays = [(striker, a_write_is_struck) for striker in strikers]
    if target.can("crash", "delete"):
        plays.append((lambda op, at: Crash(op, "kill", at), a_delete_is_struck))
    if target.can("database", "faults"):
        plays.append((lambda op, _: IoError(op, "brief-lock"), a_write_is_struck))
    histories = []
    for striker, play in plays:
        fault = striker(Reopen(), 0)
        what = "a delete" if play is a_delete_is_struck else "a write"
        title = f"{what} under {getattr(fault, 'kind', fault.name)}"
        histories.append(Scenario(partial(play, striker), "opening faults", title=title))
    if target.can("disk-errors", "faults") and _other_writes(target):
        title = "each other write under full-disk"
        histories.append(Scenario(each_other_write_fails, "opening errors", title=title))
    return histories


def _writers(target: Target) -> list[str]:
    """The operations that add to what a chat has said."""
    on_a_chat = (each for each in target.offered if issubclass(each.kind, OnChat))
    return [each.name for each in on_a_chat if each.kind.when_late == "message"]  # type: ignore[attr-defined]


def _other_writes(target: Target) -> list[str]:
    """The operations that give a chat anything else."""
    gifts = (each for each in target.offered if gives_something(each))
    names = [each.name for each in gifts if not issubclass(each.kind, Birth)]
    return [name for name in names if name not in _writers(target)]


def _write(s: Aimed, chat: str) -> Op:
    return s.op(_writers(s.target)[0], chat)


def _and_read(op: Op) -> Op:
    return evolve(op, look=True)


def _a_chat_with_a_message(s: Aimed, name: str, owner: str | None = None) -> Ops:
    yield Create(name, owner=owner)
    yield _write(s, name)


def what_is_written_is_kept(writer: str, s: Aimed) -> Ops:
    """Nothing is read before the restart, for a read might be what saves it."""
    yield Create(chat := s.new_name())
    yield from (s.op(writer, chat) for _ in range(4))
    yield Reopen(look=True)
    yield s.op(writer, chat)


def a_dead_handle_is_used(writer: str, s: Aimed) -> Ops:
    yield Create(chat := s.new_name())
    yield from (s.op(writer, chat), Delete(chat), _and_read(s.op(writer, chat)))


def each_in_turn(feature: str, s: Aimed) -> Ops:
    """A feature's operations forwards and then backwards, so that each meets what the others have
    left. Then the chat outlives a restart, dies, and has its id taken."""
    names = [each.name for each in s.target.offered if each.feature == feature]
    is_a_writer = not set(names).isdisjoint(_writers(s.target))
    yield Create(chat := s.new_name())
    for order in (names, names[::-1]):
        yield from () if is_a_writer else [_write(s, chat)]
        yield from (_and_read(s.op(name, chat)) for name in order)
    yield from (Reopen(look=True), Delete(chat, look=True))
    yield from _with_a_purge(finishing_deletes(s.state.policy))
    yield from (Create(s.new_name(), look=True), Recreate(s.new_name(), chat, look=True))


def _with_a_purge(ops: list[Op]) -> list[Op]:
    return ops if Purge() in ops else [Purge(), *ops]


def again_with_other_values(feature: str, s: Aimed) -> Ops:
    """No scenario is aimed at an extension, and nothing says which of its values are plain."""
    names = [each.name for each in s.target.offered if each.feature == feature]
    for _ in range(DRAWS):
        if not s.living():
            yield from _a_chat_with_a_message(s, s.new_name())
        yield from (_and_read(s.op(name, s.living_chat())) for name in names)


def each_in_a_new_chat(s: Aimed) -> Ops:
    """These may end a chat, or every chat."""
    for name in [each.name for each in s.target.offered if each.feature == "lifecycle"]:
        yield from _a_chat_with_a_message(s, chat := s.new_name())
        yield _and_read(s.op(name, chat))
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


def neighbours_are_deleted(s: Aimed) -> Ops:
    """Where callers pick ids, the first three are alike enough to trip a match by pattern."""
    for _ in range(3):
        yield from _a_chat_with_a_message(s, s.new_name())
    yield from (Delete(chat, look=True) for chat in s.living())


def two_owners_write(s: Aimed) -> Ops:
    for owner in ("alice", "bruno"):
        yield from _a_chat_with_a_message(s, chat := s.new_name(), owner)
        yield from (_and_read(s.op(name, chat)) for name in s.operations(gives_something))
    yield DeleteOwner("alice", look=True)
    yield from finishing_deletes(s.state.policy)


def two_writes_race(way: Way, s: Aimed) -> Ops:
    yield from _a_chat_with_a_message(s, chat := s.new_name())
    for _ in range(2):
        yield any_race(s, [_write(s, chat)], [_write(s, chat)], way)


def the_old_build_hands_over(s: Aimed) -> Ops:
    yield from _a_chat_with_a_message(s, chat := s.new_name())
    yield from (s.op(name, chat) for name in s.operations(gives_something))
    yield from (Upgrade(), _write(s, chat))


def a_write_is_struck(striker: Striker, s: Aimed) -> Ops:
    yield from _a_chat_with_a_message(s, chat := s.new_name())
    write = _write(s, chat)
    yield striker(evolve(write, padding=PAGE) if isinstance(write, Append) else write, 0)
    # The next write may land behind what the fault left, where only the next open meets it.
    yield from (_and_read(_write(s, chat)), Reopen())


def each_other_write_fails(s: Aimed) -> Ops:
    """What the store shows after the error may be only in its memory, so it is then reopened."""
    yield from _a_chat_with_a_message(s, chat := s.new_name())
    for name in _other_writes(s.target):
        yield from (IoError(s.op(name, chat), "full-disk", look=True), Reopen(look=True))


def a_delete_is_struck(striker: Striker, s: Aimed) -> Ops:
    yield Create(chat := s.new_name())
    yield striker(_write(s, chat), AFTERWARDS)
    yield striker(Delete(chat), 0)
    yield from finishing_deletes(s.state.policy)
