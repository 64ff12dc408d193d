"""Scenarios for the built-in store alone: older files, backups, locks, forks and limits."""

import json
from collections.abc import Sequence
from typing import Final

from attrs import evolve
from hypothesis import strategies as st

from sessionspec.model.builtin.backups import Backup, LoseDatabase, Restore
from sessionspec.model.builtin.callers import (
    WRITES,
    InAsciiLocale,
    InFork,
    OnDeepStack,
    WhilePurgeIsBlocked,
)
from sessionspec.model.builtin.damage import OpenDamaged
from sessionspec.model.builtin.limits import (
    CALENDAR,
    MAX_DEPTH,
    NON_JSON,
    OpenLocked,
    SetLargeField,
    WriteNonJson,
)
from sessionspec.model.builtin.older_build import BackToSchema2, OldCreate, OldDelete, OldWrite
from sessionspec.model.builtin.searches import SYLLABLES
from sessionspec.model.faults import LOCKS, Crash, IoError
from sessionspec.model.features.checkpoints import Checkpoint
from sessionspec.model.features.compaction import Snapshot
from sessionspec.model.features.fields import SetField
from sessionspec.model.features.search import Search
from sessionspec.model.features.selection import Select
from sessionspec.model.features.usage import RecordUsage
from sessionspec.model.lifecycle import Create, Delete, Purge, Reopen, Reset, SetClock
from sessionspec.model.operations import name_of
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append, Rewind

from ..features import strategies
from ..features.strategies import DAY
from ..machines.aimed import Aimed, Ops, Scenario, scenario
from ..machines.scenarios.content import nearly
from ..machines.scenarios.faults import a_life_of_faults, strike
from ..machines.scenarios.limits import SURROGATE, with_file
from ..machines.scenarios.races import any_race
from ..machines.scenarios.steps import bring_back, fill, kill, maybe_reopen, some_chat

SCENARIOS: list[Scenario] = []

PREFIXES = ("job", "v2_7", "", "a b", "é", SURROGATE, "p" * 64, "p" * 65)
FILE_NAMES = (
    *("/rooted", "a\\b", "c:d", "fine.txt/a"),
    *("n" * length for length in (255, 256, 300)),
    *(("n" * 199 + "/") * 2 + "n" * (length - 400) for length in (512, 513)),
)
BACKUP_FILES = ("a b?c#%41", "file:x", "nul\0", SURROGATE, "sessions.db", "sessions.db-wal")
OLD_WRITES = "append", "grant", "record_usage", "checkpoint"
DISK_ERRORS: Final = ("full-disk", "failed-write", "failed-sync")


def older_build_at_work(s: Aimed) -> Ops:
    for _ in range(s.random.randint(1, 4)):
        chat = s.living_chat()
        if not chat or s.chance(0.7):
            parent = chat if chat and s.chance(0.3) else None
            chat = s.new_name()
            yield OldCreate(chat, s.pick(["clinic", "clinic", None]), parent)
        if s.chance(0.4):
            yield SetClock(s.state.clock + s.pick([1, 1, 1, DAY]))
        for _ in range(s.pick([0, 2, 4])):
            yield s.op("old_write", s.any_chat() if s.chance(0.2) else chat)
        if s.chance(0.5):
            yield OldDelete(s.pick([chat, *s.living()[-2:]]))
            yield from [Reopen(), s.create(plain=True)] if s.chance(0.3) else []


def older_build_reuses_an_id(s: Aimed) -> Ops:
    """Both holders have belongings, beside a chat with a run. Time passes, or stands still."""
    seconds = s.pick([0, 1])
    yield (parent := OldCreate(s.new_name()))
    yield OldCreate(s.new_name(), source=parent.chat)
    for is_first_holder in (True, False):
        yield (birth := OldCreate(s.new_name()))
        yield SetClock(s.state.clock + s.pick([0, seconds]))
        # With no time between them, no upgrade could tell whose a checkpoint is.
        kinds = OLD_WRITES if seconds or not is_first_holder else OLD_WRITES[:-1]
        if birth.chat in s.state.chats:
            yield from (OldWrite(s.op(kind, birth.chat)) for kind in s.shuffled(kinds))
        if is_first_holder:
            yield from (OldDelete(birth.chat), SetClock(s.state.clock + seconds))
    if s.chance(0.5):
        yield OldDelete(parent.chat)


def an_older_file_is_opened(s: Aimed) -> Ops:
    """Its chat has one of everything that the older build could write."""
    yield OldCreate(chat := s.new_name())
    yield from (OldWrite(s.op(kind, chat)) for kind in OLD_WRITES)
    yield Reopen()


SCENARIOS.append(Scenario(an_older_file_is_opened, "opening", title="an upgrade from schema 1"))


@scenario(SCENARIOS, "scenarios", weight=2)
def the_file_is_shared_with_an_older_build(s: Aimed) -> Ops:
    yield from some_chat(s) if s.chance(0.7) else ()
    yield from older_build_at_work(s)
    yield from maybe_reopen(s, 0.6)
    yield evolve(s.create(), look=s.chance(0.3))


@scenario(SCENARIOS, "scenarios", weight=2)
def a_first_open(s: Aimed) -> Ops:
    """Of no file, or of an older build's: plainly, under a fault or a lock, or twice at once."""
    if s.state.is_open:
        yield LoseDatabase()
    if s.chance(0.15):
        yield from (birth := Create(s.new_name()), s.op("append", birth.chat), BackToSchema2())
    elif s.chance(0.9):
        yield from s.pick([older_build_at_work, older_build_reuses_an_id])(s)
    locked = IoError(Reopen(), s.pick(["write-lock", "brief-lock"]))
    twice = any_race(s, [Reopen()], [Reopen(), s.create(plain=True)], by="steering")
    yield s.pick(
        [Reopen(), Reopen(), locked, twice, twice, *[strike(s, Reopen())] * 4 * s.is_traced]
    )
    yield s.create()


@scenario(SCENARIOS, "faults")
def a_first_open_and_more_faults(s: Aimed) -> Ops:
    yield from a_first_open(s)
    yield from _what_failed_stays_undone(s)
    yield from a_life_of_faults(s)


def _what_failed_stays_undone(s: Aimed) -> Ops:
    """An error strikes a write to files, a write to the database, and a purge.

    What the second left on the disk must not come back with a crash.
    """
    yield from some_chat(s)
    chat = s.living_chat()
    yield IoError(s.op("checkpoint", chat), s.pick(DISK_ERRORS), s.random.randrange(6), beside=True)
    yield IoError(_plain_append(s, chat), "failed-sync")
    yield Crash(_plain_append(s, chat), "kill", 0)
    yield from (_plain_append(s, chat), Rewind(chat))
    yield IoError(Purge(), s.pick(DISK_ERRORS), s.random.randrange(6))


def _plain_append(s: Aimed, chat: str, data: str | None = None) -> Append:
    return Append(chat, (Message(s.value(strategies.plain_texts), data=data),))


@scenario(SCENARIOS, "scenarios")
def an_older_index_is_searched(s: Aimed) -> Ops:
    """Odd words are written under schema 1 or 2, or by an older build in a newer file."""
    way = s.in_turn(["schema 2", "schema 1", "shared"])
    if s.state.is_open and way != "shared":
        yield LoseDatabase()
    chat = s.new_name()
    yield OldCreate(chat) if way == "schema 1" else Create(chat)
    sentence = _unspaced(s, s.pick([*SYLLABLES.values()]), 6)
    texts = (*s.value(st.tuples(*strategies.FRAGMENT_KINDS)), "".join(sentence))
    for batch in (texts, texts[::-1]):
        write = Append(chat, tuple(map(Message, batch)))
        yield write if way == "schema 2" else OldWrite(write)
    yield from [BackToSchema2(), Reopen()] if way == "schema 2" else [Reopen()]
    yield from (Search(word) for text in texts for word in strategies.ascii_parts(text)[:1])
    yield from (Search("".join(sentence[2:4])), Delete(chat))


@scenario(SCENARIOS, "scenarios")
def scripts_without_spaces_are_searched(s: Aimed) -> Ops:
    """The sentences share a few syllables, so that a word is in some and nearly in the others."""
    yield (birth := Create(s.new_name()))
    for syllables in s.shuffled([*SYLLABLES.values()])[:3]:
        sentences = [_unspaced(s, [*syllables, s.pick(["。", " ", "x"])], 8) for _ in range(5)]
        yield Append(birth.chat, tuple(Message("".join(each)) for each in sentences))
        for sentence in sentences:
            start = s.random.randrange(6)
            word = [each for each in sentence[start:] if each in syllables][: s.pick([1, 2, 2, 3])]
            yield Search("".join(word), s.pick([birth.chat, None]))
    yield Delete(birth.chat)


def _unspaced(s: Aimed, syllables: Sequence[str], length: int) -> list[str]:
    return s.random.choices(syllables, k=length)


@scenario(SCENARIOS, "scenarios", weight=2)
def forked_children_write(s: Aimed) -> Ops:
    """Either process may close first, or neither."""
    yield from some_chat(s)
    chat = s.living_chat()
    for who_closes in s.shuffled([(True, False), (s.chance(0.3), s.chance(0.5))]):
        write = s.op(s.pick(["append", name_of(s.pick(WRITES))]), chat)
        yield InFork(write, *who_closes, look=True)


@scenario(SCENARIOS, "scenarios")
def json_is_taken_to_its_limits(s: Aimed) -> Ops:
    """As a message's data and as a field: deep, too deep, wide, large, and not JSON."""
    yield (birth := Create(s.new_name()))
    chat = birth.chat
    for depth in (MAX_DEPTH, MAX_DEPTH + 1, 3 * MAX_DEPTH):
        value = _nested(s, depth)
        write = s.pick([_plain_append(s, chat, value), SetField(chat, "summary", value)])
        yield OnDeepStack(write, look=True) if depth == MAX_DEPTH else write
    yield SetField(chat, "summary", json.dumps([s.pick([[], {}])] * 2 * MAX_DEPTH))
    yield from (WriteNonJson(chat, kind, s.pick(["message", "field"])) for kind in NON_JSON)
    yield Delete(chat)
    if s.turn % 5 == 0:
        yield from (SetLargeField(chat, over) for over in (False, True))


def _nested(s: Aimed, depth: int) -> str:
    """Lists, dicts or both, and at times with an empty one beside the deepest."""
    share_of_lists = s.pick([0, 0.5, 0.5, 1])

    def holding(*items: object) -> object:
        return list(items) if s.chance(share_of_lists) else dict(zip("xy", items, strict=False))

    innermost = s.pick([holding(), holding(0)])
    value = s.pick([holding(innermost), holding(innermost, holding())])
    for _ in range(depth - 2):
        value = holding(value)
    return json.dumps(value)


@scenario(SCENARIOS, "scenarios", weight=2)
def the_database_is_turned_back(s: Aimed) -> Ops:
    """A backup, things that it does not hold, and a restore."""
    yield from some_chat(s)
    yield from fill(s, chat := s.living_chat())
    yield Backup()
    yield from s.pick([fill, kill, kill])(s, chat)
    yield (birth := s.create())
    yield from fill(s, birth.chat)
    if s.chance(0.5):
        yield Backup(over=True)
    yield s.pick([Restore(look=True), Restore(look=True), LoseDatabase()])
    yield from bring_back(s, birth.chat)
    if s.chance(0.3):
        yield Reset(look=True)


@scenario(SCENARIOS, "scenarios")
def history_repeats_itself_after_a_restore(s: Aimed) -> Ops:
    """The same number of writes, with the same content or nearly, so that counters match again."""
    yield from some_chat(s)
    chat = s.living_chat()
    for _ in range(3):
        yield Backup()
        said = [
            Message(s.value(strategies.texts), data=s.pick([None, "0", "true"]))
            for _ in range(s.pick([1, 2]))
        ]
        yield from (Append(chat, tuple(said)), Snapshot(chat), Restore())
        said[-1] = s.pick([said[-1], nearly(said[-1]), nearly(said[-1])])
        yield from s.pick([[Append(chat, tuple(said))], [Append(chat, (each,)) for each in said]])
        yield s.op("rewrite", chat)


@scenario(SCENARIOS, "scenarios", weight=2)
def another_program_holds_a_lock(s: Aimed) -> Ops:
    """Text is due to be erased meanwhile, and after it has let go."""
    yield from some_chat(s)
    yield _plain_append(s, chat := s.living_chat())
    for lock in LOCKS:
        yield from (_plain_append(s, chat), Rewind(chat), IoError(Purge(), lock))
    yield from (_plain_append(s, chat), Rewind(chat))
    yield from map(WhilePurgeIsBlocked, s.shuffled([_plain_append(s, chat), Rewind(chat)]))
    yield IoError(s.pick([Reopen(), s.op("append", chat), s.op("reset")]), s.pick(LOCKS))
    yield Purge()


@scenario(SCENARIOS, "scenarios")
def a_purge_races(s: Aimed) -> Ops:
    """Or a close, which purges too. Their statements take turns with a rival's."""
    yield (birth := s.create(plain=True))
    yield from (_plain_append(s, birth.chat), Rewind(birth.chat))
    rival = s.pick([Delete(birth.chat), Purge(), Reopen()])
    yield from (any_race(s, [s.pick([Purge(), Reopen()])], [rival], by="steering"), Purge())


@scenario(SCENARIOS, "scenarios")
def long_messages_are_ranked(s: Aimed) -> Ops:
    """Their lengths lie about the powers of two, where a stored number gains a byte."""
    yield (birth := Create(s.new_name()))
    word = s.new_word()
    lengths = s.shuffled([1, 2, *(2**power + more for power in (7, 8) for more in (-1, 0, 1))])
    yield Append(birth.chat, tuple(Message(word + " x" * (length - 1)) for length in lengths))
    yield from (Search(word), Delete(birth.chat))


@scenario(SCENARIOS, "scenarios")
def the_stores_own_limits_are_walked(s: Aimed) -> Ops:
    yield (birth := s.create(plain=True))
    yield from (Create(s.new_name(), prefix=prefix) for prefix in s.shuffled(PREFIXES)[:4])
    yield from (
        with_file(s, Checkpoint(birth.chat, ()), name) for name in s.shuffled(FILE_NAMES)[:4]
    )
    yield RecordUsage(birth.chat, "r1", purpose=s.pick(["", "Turn"]))
    yield from (s.op("open_foreign") for _ in range(8))
    yield from (Backup(file=file) for file in s.shuffled(BACKUP_FILES)[:3])
    yield from (_plain_append(s, birth.chat, "[]"), s.op("checkpoint", birth.chat))
    yield from (OpenDamaged(s.in_turn(["path", "bytes"])), OpenLocked())
    word = f"{s.new_word()} é"
    writes = Checkpoint(birth.chat, ((word, word),)), None, Select(birth.chat, word), None
    if write := s.in_turn(writes):  # Not always: a new interpreter costs as much as a history.
        yield InAsciiLocale(write, look=True)
    then, end = s.state.clock, s.pick([CALENDAR.start, CALENDAR.stop])
    for over in (-1, 0):
        yield from (SetClock(end + over), Create(s.new_name()))
    yield SetClock(then)
    yield from map(Delete, s.living()[1:])
