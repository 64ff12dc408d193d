"""Ids that come back, that are taken, or that are nearly another's. Owners, clocks and listings."""

from attrs import evolve

from sessionspec.model.features.compaction import Rewrite, Snapshot
from sessionspec.model.features.paging import FirstPage, RemainingPages
from sessionspec.model.lifecycle import Create, Delete, DeleteOwner, Recreate, SetClock, Upgrade
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append

from ...features import strategies
from ..aimed import Aimed, Ops, Scenario, gives_something, scenario, uses_a_handle
from .faults import strike
from .races import any_race
from .steps import bring_back, fill, kill, maybe_reopen, some_chat, started, use_dead_handle

SCENARIOS: list[Scenario] = []


@scenario(SCENARIOS, "scenarios", weight=7)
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


@scenario(SCENARIOS, "scenarios", "caller")
def a_living_id_is_asked_for(s: Aimed) -> Ops:
    yield (birth := s.create(plain=True))
    yield from fill(s, birth.chat)
    yield Recreate(s.new_name(), birth.chat, look=True)
    yield evolve(s.op("append", birth.chat), look=True)


@scenario(SCENARIOS, "scenarios", "caller", weight=2)
def ids_are_nearly_alike(s: Aimed) -> Ops:
    """An odd id and its near misses each get something of their own, and then one is deleted."""
    owner, name = s.create(plain=True).owner, s.value(strategies.odd_names)
    variants = s.shuffled(strategies.variants_of(name))[:6]
    births = [Create(s.new_name(), id=each, owner=owner) for each in (name, *variants)]
    yield from _side_by_side(s, births)
    for birth in s.shuffled(births)[:3]:
        yield Delete(birth.chat, look=True)
    yield from (Delete(birth.chat) for birth in births if birth.chat in s.state.chats)


@scenario(SCENARIOS, "scenarios", "create_for")
def owners_are_nearly_alike(s: Aimed) -> Ops:
    name = s.value(strategies.odd_names)
    owners = [name, *s.shuffled(strategies.variants_of(name))[:4]]
    yield from _side_by_side(s, [Create(s.new_name(), owner=owner) for owner in owners])
    yield from (DeleteOwner(owner, look=True) for owner in s.shuffled(owners)[:3])


@scenario(SCENARIOS, "scenarios", "create_for", "caller")
def an_owner_and_an_id_join_alike(s: Aimed) -> Ops:
    """Two pairs that make one key, for a store that joins an owner to an id."""
    first, middle, last = (s.value(strategies.ascii_words) for _ in range(3))
    joints = s.shuffled([":", "/", "_", "-", ".", "|", ""])[:3]
    pairs = [
        pair for j in joints for pair in ((first + j + middle, last), (first, middle + j + last))
    ]
    yield from _side_by_side(s, [Create(s.new_name(), id=id, owner=owner) for owner, id in pairs])


def _side_by_side(s: Aimed, births: list[Create]) -> Ops:
    extra = s.pick(s.operations(gives_something))
    for birth in births:
        yield birth
        if birth.chat in s.state.chats:
            yield Append(birth.chat, (Message(s.value(strategies.plain_texts)),))
            if extra != "spawn":
                yield evolve(s.op(extra, birth.chat), look=birth is births[-1])


@scenario(SCENARIOS, "scenarios", "create_for", weight=3)
def two_owners_meet(s: Aimed) -> Ops:
    """Under one id if they can, while the first chat lives or after it has died."""
    yield (first := Create(s.new_name(), owner="alice"))
    yield from fill(s, first.chat)
    if s.chance(0.3):
        yield from kill(s, first.chat)
    second = Recreate(s.new_name(), first.chat, "bruno", look=s.chance(0.7))
    yield second if s.run.allows(second) else Create(second.chat, owner="bruno", look=True)
    chats = [chat for chat in (first.chat, second.chat) if s.state.knows(chat)] or [""]
    for name in [
        *s.some_of(s.operations(gives_something)),
        *s.some_of(s.operations(uses_a_handle))[:4],
    ]:
        yield evolve(s.op(name, s.pick(chats)), look=s.chance(0.3))
    yield s.pick(
        [Delete(s.pick(chats), look=True), DeleteOwner(s.pick(["alice", "bruno"]), look=True)]
    )
    yield from use_dead_handle(s, s.pick(chats))
    yield Create(s.new_name(), owner=s.pick(["alice", "bruno"]), look=True)


@scenario(SCENARIOS, "scenarios", "set_clock")
def the_clock_misbehaves(s: Aimed) -> Ops:
    """It stands still, steps back or jumps, between writes whose order must not depend on it."""
    yield from some_chat(s)
    chat = s.living_chat()
    for _ in range(4):
        yield s.op("append", chat)
        yield s.op(s.pick([*s.operations(gives_something), "create"]), chat)
        yield SetClock(s.state.clock + s.value(strategies.clock_steps), look=s.chance(0.3))
    yield evolve(s.op(s.pick(["append", *s.operations(uses_a_handle)]), chat), look=True)
    yield from maybe_reopen(s, 0.5)


@scenario(SCENARIOS, "scenarios", "page_chats")
def chats_go_during_a_walk(s: Aimed) -> Ops:
    """They are made at one instant, if the clock can be stopped, and so tie in time."""
    yield from (Create(s.new_name()) for _ in range(s.pick([3, 5])))
    for _ in range(2):
        yield FirstPage(s.pick([1, 2]))
        yield from (Delete(chat) for chat in s.shuffled(s.living())[: s.pick([1, 2])])
        yield RemainingPages()


@scenario(SCENARIOS, "scenarios")
def the_store_is_shaken(s: Aimed) -> Ops:
    """Things that happen to the store as a whole, between births."""
    yield from some_chat(s)
    yield from fill(s, s.living_chat())
    for name in s.shuffled(s.operations(lambda each: not each.needs_a_chat))[:4]:
        yield evolve(s.op(name, s.living_chat()), look=s.chance(0.3))
        yield s.create()


@scenario(SCENARIOS, "upgrades", "from")
def an_old_build_hands_over(s: Aimed) -> Ops:
    """It has had chats, used them and deleted some. The new build opens its folder, and goes on."""
    for _ in range(s.pick([1, 2, 3])):
        yield (birth := s.create())
        yield from fill(s, chat := started(s, birth))
        yield from (s.op(name, chat) for name in s.some_of(s.operations(uses_a_handle))[:3])
        if s.chance(0.3):
            yield from kill(s, chat)
    ways = [Upgrade(), strike(s, Upgrade()), any_race(s, [Upgrade()], [Upgrade()])]
    yield s.in_turn([op for op in ways if s.run.allows(op)] or ways)
    for chat in s.living()[:3]:
        yield from fill(s, chat)
    yield from (op for dead in list(s.state.dead)[-1:] for op in bring_back(s, dead))
    yield from kill(s, chat := s.living_chat())
    yield from bring_back(s, chat)
