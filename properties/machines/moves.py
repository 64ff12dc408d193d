"""Moves: short runs of plain operations that bring about what chance alone rarely would.

Each is a generator, so it sees the state as it is after the operations that it has yielded.
None aims at a particular fault: each draws among all the ways there are to do its job.
"""

from collections.abc import Iterator

from attrs import evolve

from sessionspec.model import operations as ops

from . import limits, singles
from .scene import Scene
from .singles import DAY, FURNISHINGS, USES, offered

Ops = Iterator[ops.Op]
FAMILIES = (
    (singles.grant, singles.grant, singles.revoke),
    (singles.append, singles.rewind, singles.rewrite, singles.rewrite),
    (singles.record_usage, singles.record_usage, singles.append, singles.rewind),
    (singles.checkpoint, singles.select, singles.declassify),
)


def some_chat(s: Scene) -> Ops:
    if not s.living():
        yield singles.create(s)


def use(s: Scene) -> Ops:
    """Every kind of operation in the mix, in any order, and then again on what that left."""
    yield from some_chat(s)
    kinds = offered(s, USES)
    for single in (*s.some_of(kinds), *s.dice.sample(kinds, len(kinds))):
        yield single(s, s.any_chat())


def dwell(s: Scene) -> Ops:
    """One chat, and a few kinds of operation that undo or build on each other, over and over."""
    yield from some_chat(s)
    chat = s.live_chat()
    for family in s.dice.sample(FAMILIES, 2):
        kinds, done = offered(s, family), []
        for left in reversed(range(s.pick([4, 8]))):
            done.append(op := s.pick(kinds)(s, chat))
            if s.chance(s.odd_rate / 2):  # The very same twice is still two.
                yield op
            if s.can("set_clock") and s.chance(s.odd_rate / 2):
                yield singles.set_clock(s)
            yield evolve(op, look=not left or s.chance(0.2))
        if s.chance(s.odd_rate):  # So is all of it over again.
            yield from (evolve(op, look=op is done[-1]) for op in done)


def recall(s: Scene) -> Ops:
    """Messages that share a few words, each more or less often, and a search for each word."""
    yield from some_chat(s)
    chat, vocabulary = s.live_chat(), [s.new_word() for _ in range(3)]
    texts = [
        " ".join(s.dice.choices(vocabulary, [8, 2, 1], k=s.pick([1, 2, 2, 3])))
        for _ in range(s.pick([6, 6, 30]))
    ]
    yield ops.Append(chat, tuple(ops.Message(f"{t} {n}") for n, t in enumerate(texts)))
    for word in vocabulary:
        yield ops.Search(word, s.pick([None, chat]))
    yield ops.Rewind(chat, len(texts) - 2)


def walk_the_limits(s: Scene) -> Ops:
    """Every edge of a few kinds of operation. Drawn one by one, most edges would go untried."""
    for _ in range(2):
        yield singles.create(s)
    yield ops.Delete(s.live_chat())
    kinds = singles.with_limits(s)
    for single in s.dice.sample(kinds, (len(kinds) + 1) // 2):
        for op in limits.strained(s, single(s, s.live_chat())):
            yield evolve(op, chat=s.new_name()) if isinstance(op, ops.Birth) else op
    if s.can("world"):
        yield from (limits.foreign_file(s) for _ in range(8))
        yield from limits.ends_of_the_calendar(s) if s.chance(0.5) else ()


def furnish(s: Scene, chat: str) -> Ops:
    kinds = list(dict.fromkeys(offered(s, FURNISHINGS)))
    for single in s.some_of(kinds):
        yield single(s, chat)
        if single is singles.spawn and s.chance(0.3):
            yield singles.spawn(s, s.live_chat())


def begin(s: Scene) -> Ops:
    """Start a chat, ending another first if there are many."""
    for name in s.living()[: -s.pick([2, 4])]:
        yield ops.Delete(s.pick([name, *s.living()]))
    yield (birth := singles.create(s))
    if s.chance(0.6):
        yield from furnish(s, birth.chat)


def kill(s: Scene, chat: str) -> Ops:
    """Be rid of a chat, in any of the ways that one can go."""
    ways: list[ops.Op] = [ops.Delete(chat)] * 4
    if s.can("reset") and s.in_mix("reset"):
        ways += [ops.Reset()]
    if s.can("world"):
        ways += [ops.OldDelete(chat)] * 3 * s.in_mix("older build")
        ways += [ops.LoseDatabase()] * s.in_mix("lost files")
        if s.state.backup and chat not in s.state.backup.chats:
            ways += [ops.Restore()] * 4
    yield evolve(s.pick(ways), look=s.chance(0.25))


def bring_back(s: Scene, dead: str) -> Ops:
    """Start a chat in any of the ways that might give it the dead one's id."""
    way = s.pick(["recreate", "recreate", "create", "forget_ids", "world", "world"])
    if way == "world" and s.can(way):
        yield ops.OldCreate(s.new_name(), singles.affiliation(s), look=True)
        yield from maybe_reopen(s, 0.5)
    elif s.can("recreate") and (way == "recreate" or s.policy.ids == "caller"):
        yield ops.Recreate(s.new_name(), dead, look=True)
    else:
        if way == "forget_ids":
            yield ops.ForgetIds()
            yield from maybe_reopen(s, 0.3)
        yield evolve(singles.create(s), look=True)


def use_dead_handle(s: Scene, dead: str) -> Ops:
    for _ in range(s.pick([1, 1, 2, 3])):
        yield s.pick([*offered(s, USES), singles.delete])(s, dead)


def maybe_reopen(s: Scene, probability: float) -> Ops:
    if s.state.db.schema == 1 or s.chance(probability):
        yield ops.Reopen(look=s.chance(0.7))


def id_returns(s: Scene) -> Ops:
    """A chat gathers things and dies, its handle is used, and its id comes back."""
    if s.can("world") and s.chance(0.15):
        yield ops.Backup()
    chat = s.live_chat()
    if not chat or s.chance(0.7):
        old = s.can("world") and s.in_mix("older build") and s.chance(0.3)
        yield ops.OldCreate(s.new_name(), singles.affiliation(s)) if old else singles.create(s)
        chat = s.living()[-1] if s.living() else ""
        yield from maybe_reopen(s, 0)
    if s.chance(0.85):
        yield from furnish(s, chat)
    if s.chance(0.15):
        yield evolve(singles.append(s, chat), look=True)
    yield from kill(s, chat)
    if s.chance(s.dead_rate * 3):
        yield from use_dead_handle(s, chat)
    yield from maybe_reopen(s, 0.2)
    yield from bring_back(s, chat)
    if s.chance(0.3) and s.state.holder(s.state.ids.get(chat, "")):  # And once more, another way.
        yield from maybe_reopen(s, 0.3)
        yield from kill(s, s.living()[-1])
        yield from bring_back(s, chat)
    yield from maybe_reopen(s, 0.4)
    if s.chance(0.3) and s.living():
        yield from furnish(s, s.living()[-1])
    if s.chance(s.dead_rate * 3):
        yield from use_dead_handle(s, chat)


def lookalike(s: Scene) -> Ops:
    """A chat's successor takes the same steps with other content, so that counts and revision
    numbers match. Nothing that was cached or handed out for the first may fit the second."""
    kinds, length = s.dice.choices(offered(s, FURNISHINGS), k=s.pick([0, 1, 2])), s.pick([1, 2])

    def life(chat: str) -> Ops:
        yield from (single(s, chat) for single in kinds)
        said = tuple(ops.Message(singles.text(s)) for _ in range(length))
        yield ops.Append(chat, said, look=True)

    yield (first := singles.create(s))
    yield from life(first.chat)
    yield ops.Snapshot(first.chat)
    yield from kill(s, first.chat)
    yield from (evolve(op, look=False) for op in bring_back(s, first.chat))
    for second in s.living()[-1:]:
        yield from life(second)
        yield ops.Rewrite(second, first.chat, singles.messages(s))


def compact(s: Scene) -> Ops:
    """A snapshot and a rewrite, and between them anything that might change the chat."""
    yield from some_chat(s)
    chat = s.live_chat()
    if s.chance(0.3):
        yield ops.Backup()
    yield singles.append(s, chat)
    yield ops.Snapshot(chat)
    for _ in range(s.pick([1, 3])):
        for _ in range(s.pick([0, 1, 1, 1, 2, 3])):
            writes = [singles.append(s, chat), singles.rewind(s, chat), singles.rewrite(s, chat)]
            yield s.pick([*writes, writes[0], ops.OldWrite(writes[0]), ops.Restore()])
        if s.chance(0.2):  # A change that is taken back.
            yield (added := singles.append(s, chat))
            yield ops.Rewind(chat, len(added.messages))
        yield singles.rewrite(s, chat)
        yield ops.Snapshot(chat)


def turn_back(s: Scene) -> Ops:
    """A backup, things that it does not hold, and a restore."""
    yield from some_chat(s)
    chat = s.live_chat()
    yield from furnish(s, chat)
    yield ops.Backup()
    yield from s.pick([furnish, kill, kill])(s, chat)
    yield (birth := singles.create(s))
    yield from furnish(s, birth.chat)
    if s.chance(0.5):
        yield ops.Backup(over=True)
    yield ops.Restore(look=True)
    yield from bring_back(s, birth.chat)


def clock(s: Scene) -> Ops:
    yield singles.set_clock(s)


def upheaval(s: Scene) -> Ops:
    """Something that happens to the store as a whole."""
    events: list[ops.Op] = [ops.Reopen(), ops.Reopen(), ops.Purge(), ops.Backup(), *clock(s)]
    events += [ops.Restore(), ops.Reset(), ops.ForgetIds(), ops.LoseDatabase(), *clock(s)]
    possible = [event for event in events if s.run.allows(event)]
    for event in s.dice.sample(possible, min(2, len(possible))):
        yield evolve(event, look=s.chance(0.3))
    yield singles.create(s)


def older_build(s: Scene) -> Ops:
    """The older build has the file for a while."""
    for _ in range(s.dice.randint(1, 4)):
        chat = s.live_chat()
        if not chat or s.chance(0.7):
            parent = chat if chat and s.chance(0.3) else None
            chat = s.new_name()
            yield ops.OldCreate(chat, singles.affiliation(s), parent)
        if s.chance(0.4):
            yield ops.SetClock(s.state.clock + s.pick([1, 1, 1, DAY]))
        for single in s.some_of(singles.OLD_WRITES) if s.chance(0.8) else ():
            yield ops.OldWrite(single(s, s.any_chat() if s.chance(0.2) else chat))
        if s.chance(0.4):
            yield ops.OldDelete(s.pick([chat, *s.living()[-2:]]))
            yield from clock(s) if s.chance(0.4) else ()


def erase(s: Scene) -> Ops:
    """Interleave two chats until pages split and index segments merge, then drop one's text."""
    yield from some_chat(s)
    kept = s.live_chat()
    yield (birth := singles.create(s))
    for _ in range(s.pick([1, 1, 1, 3, 10])):
        for chat in (kept, birth.chat):
            yield evolve(singles.append(s, chat), filler=s.pick([0, 2, 12]))
    yield s.pick([singles.rewind, singles.delete, singles.delete])(s, birth.chat)
    yield s.pick([ops.Purge(), ops.Purge(), ops.Reopen(), ops.Backup()])
    yield from kill(s, kept)
    yield ops.Purge()


def share_with_older_build(s: Scene) -> Ops:
    yield from older_build(s)
    yield from maybe_reopen(s, 0.6)
    yield evolve(singles.create(s), look=s.chance(0.3))
