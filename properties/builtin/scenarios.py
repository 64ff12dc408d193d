"""Scenarios for the built-in store alone: an older build, backups, locks and steered races."""

from attrs import evolve

from sessionspec.model.builtin.backups import Backup, LoseDatabase, Restore
from sessionspec.model.builtin.limits import CALENDAR
from sessionspec.model.builtin.older_build import OldCreate, OldDelete
from sessionspec.model.faults import IoError
from sessionspec.model.features.checkpoints import Checkpoint
from sessionspec.model.features.compaction import Snapshot
from sessionspec.model.features.usage import RecordUsage
from sessionspec.model.lifecycle import Create, Delete, Purge, Reopen, SetClock
from sessionspec.model.operations import Op
from sessionspec.model.races import Race
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append, Rewind

from ..features import strategies
from ..features.strategies import DAY
from ..machines.aimed import Aimed, Ops, Scenario, scenario
from ..machines.scenarios import races
from ..machines.scenarios.content import nearly
from ..machines.scenarios.faults import a_life_of_faults, strike
from ..machines.scenarios.limits import SURROGATE, with_file
from ..machines.scenarios.steps import bring_back, furnish, kill, maybe_reopen, some_chat

SCENARIOS: list[Scenario] = []

PREFIXES = ("job", "v2_7", "", "a b", "é", SURROGATE, "p" * 64, "p" * 65)
FILE_NAMES = (
    *("/rooted", "a\\b", "c:d", "fine.txt/a"),
    *("n" * length for length in (255, 256, 300)),
    *(("n" * 199 + "/") * 2 + "n" * (length - 400) for length in (512, 513)),
)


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


@scenario(SCENARIOS, "scenarios", "world", weight=2)
def the_file_is_shared_with_an_older_build(s: Aimed) -> Ops:
    yield from some_chat(s) if s.chance(0.7) else ()
    yield from older_build_at_work(s)
    yield from maybe_reopen(s, 0.6)
    yield evolve(s.create(), look=s.chance(0.3))


@scenario(SCENARIOS, "scenarios", "world", weight=2)
def a_first_open(s: Aimed) -> Ops:
    """Of no file, or of an older build's: plainly, under a fault or a lock, or twice at once."""
    if s.state.is_open:
        yield LoseDatabase()
    if s.chance(0.8):
        yield from older_build_at_work(s)
    locked = IoError(Reopen(), s.pick(["write-lock", "brief-lock"]))
    twice = _steered(s, [Reopen()], [Reopen(), s.create(plain=True)])
    yield s.pick([Reopen(), Reopen(), locked, twice, twice, *[strike(s, Reopen())] * 4 * s.traced])
    yield s.create()


@scenario(SCENARIOS, "faults", "world")
def a_first_open_and_more_faults(s: Aimed) -> Ops:
    yield from a_first_open(s)
    yield from a_life_of_faults(s)


@scenario(SCENARIOS, "scenarios", "world", weight=2)
def the_database_is_turned_back(s: Aimed) -> Ops:
    """A backup, things that it does not hold, and a restore."""
    yield from some_chat(s)
    yield from furnish(s, chat := s.living_chat())
    yield Backup()
    yield from s.pick([furnish, kill, kill])(s, chat)
    yield (birth := s.create())
    yield from furnish(s, birth.chat)
    if s.chance(0.5):
        yield Backup(over=True)
    yield s.pick([Restore(look=True), Restore(look=True), LoseDatabase()])
    yield from bring_back(s, birth.chat)


@scenario(SCENARIOS, "scenarios", "world")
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


@scenario(SCENARIOS, "scenarios", "world")
def another_program_holds_a_lock(s: Aimed) -> Ops:
    """Text is due to be erased meanwhile, and after it has let go."""
    yield from some_chat(s)
    yield Append(chat := s.living_chat(), (Message(s.value(strategies.plain_texts)),))
    yield Rewind(chat)
    for op in s.shuffled([Purge(), Purge(), Reopen(), s.op("append", chat), s.op("reset")])[:2]:
        yield IoError(op, s.pick(["read-lock", "read-lock", "write-lock", "brief-lock"]))
    yield Purge()


def _steered(s: Aimed, first: list[Op], second: list[Op]) -> Race:
    longest = s.pick([1, 3, 12])
    turns = tuple(s.random.randint(1, longest) for _ in range(s.pick([1, 5])))
    return Race((tuple(first), tuple(second)), turns=turns)


@scenario(SCENARIOS, "scenarios", "world", weight=2)
def statements_take_turns(s: Aimed) -> Ops:
    """The general conflicts, and a purge or a close beside a delete."""
    for conflict in s.shuffled(races.CONFLICTS)[:3]:
        yield from races.prepared(s)
        yield _steered(s, *conflict(s, s.living()[-1]))
    yield Rewind(chat := s.living_chat())
    yield _steered(s, [s.pick([Purge(), Reopen()])], [s.pick([Delete(chat), Purge(), Reopen()])])
    yield Purge()
    yield from map(Delete, s.living()[2:])


@scenario(SCENARIOS, "scenarios", "world")
def the_stores_own_limits_are_walked(s: Aimed) -> Ops:
    yield (birth := s.create(plain=True))
    yield from (Create(s.new_name(), prefix=prefix) for prefix in s.shuffled(PREFIXES)[:4])
    yield from (
        with_file(s, Checkpoint(birth.chat, ()), name) for name in s.shuffled(FILE_NAMES)[:4]
    )
    yield RecordUsage(birth.chat, "r1", purpose=s.pick(["", "Turn"]))
    yield from (s.op("open_foreign") for _ in range(8))
    then, end = s.state.clock, s.pick([CALENDAR.start, CALENDAR.stop])
    for over in (-1, 0):
        yield from (SetClock(end + over), Create(s.new_name()))
    yield SetClock(then)
    yield from map(Delete, s.living()[1:])
