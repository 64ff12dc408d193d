"""Ids that come back or that join alike, listings, and upgrades."""

from attrs import evolve

from sessionspec.model.features.compaction import Rewrite, Snapshot
from sessionspec.model.lifecycle import Create, Upgrade
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append

from ...features import strategies
from ..aimed import Aimed, Ops, Scenario, gives_something, scenario, uses_a_handle
from .steps import bring_back, fill, kill, maybe_reopen, started, use_dead_handle

SCENARIOS: list[Scenario] = []


@scenario(SCENARIOS, "scenarios", weight=4)
def an_id_returns(s: Aimed) -> Ops:
    """A chat gathers things and dies, its handle is used, and its id comes back."""
    yield (birth := s.create())
    chat = started(s, birth)
    if s.chance(0.9):
        yield from fill(s, chat)
    if s.chance(0.3):
        yield evolve(s.op("append", chat), look=True)
    yield from kill(s, chat)
    if s.chance(s.dead_rate * 3):
        yield from use_dead_handle(s, chat)
    yield from maybe_reopen(s, 0.2)
    yield from bring_back(s, chat)
    for _ in range(s.pick([0, 1, 2])):  # And again, perhaps another way.
        if s.state.knows(chat) and (successor := s.state.successor(chat)):
            yield from kill(s, successor)
        yield from maybe_reopen(s, 0.3)
        yield from bring_back(s, chat)
    yield from maybe_reopen(s, 0.4)
    if s.chance(0.3) and s.living():
        yield from fill(s, s.living()[-1])
    if s.chance(s.dead_rate * 3):
        yield from use_dead_handle(s, chat)


@scenario(SCENARIOS, "scenarios", "delete")
def a_successor_looks_alike(s: Aimed) -> Ops:
    """A chat's successor takes the same steps with other content, so that counts and revision
    numbers match. Nothing that was cached or handed out for the first may fit the second."""
    names, length = (
        s.random.choices(s.operations(gives_something), k=s.pick([0, 1, 2])),
        s.pick([1, 2]),
    )

    def life(chat: str) -> Ops:
        yield from (s.op(name, chat) for name in names)
        yield Append(
            chat, tuple(Message(s.value(strategies.texts)) for _ in range(length)), look=True
        )

    yield (first := s.create(plain=True))
    yield from life(first.chat)
    yield Snapshot(first.chat)
    yield from kill(s, first.chat)
    yield from (evolve(op, look=False) for op in bring_back(s, first.chat))
    for second in s.living()[-1:]:
        yield from life(second)
        yield Rewrite(second, first.chat, s.value(strategies.batches))


@scenario(SCENARIOS, "scenarios", "create_for", "caller")
def an_owner_and_an_id_join_alike(s: Aimed) -> Ops:
    """Two pairs that make one key, for a store that joins an owner to an id."""
    first, middle, last = (s.value(strategies.ascii_words) for _ in range(3))
    joints = s.shuffled([":", "/", "_", "-", ".", "|", ""])[:3]
    pairs = [
        pair for j in joints for pair in ((first + j + middle, last), (first, middle + j + last))
    ]
    extra = s.pick([name for name in s.operations(gives_something) if name != "spawn"])
    for owner, id in pairs:
        yield (birth := Create(s.new_name(), id=id, owner=owner))
        if birth.chat in s.state.chats:
            yield Append(birth.chat, (Message(s.value(strategies.plain_texts)),))
            yield evolve(s.op(extra, birth.chat), look=(owner, id) == pairs[-1])


def the_old_build_has_chats(s: Aimed) -> Ops:
    """It has used them, and deleted some."""
    for _ in range(s.pick([1, 2, 3])):
        yield (birth := s.create())
        yield from fill(s, chat := started(s, birth))
        yield from (s.op(name, chat) for name in s.some_of(s.operations(uses_a_handle))[:3])
        if s.chance(0.3):
            yield from kill(s, chat)


@scenario(SCENARIOS, "upgrades", "from")
def an_old_build_hands_over(s: Aimed) -> Ops:
    """The new build opens its folder, and goes on."""
    yield from the_old_build_has_chats(s)
    yield Upgrade()
    for chat in s.living()[:3]:
        yield from fill(s, chat)
    yield from (op for dead in list(s.state.dead)[-1:] for op in bring_back(s, dead))
    yield from kill(s, chat := s.living_chat())
    yield from bring_back(s, chat)
