"""One case, and the steps that the rules build theirs from."""

from collections.abc import Callable, Generator, Iterator

from attrs import evolve, field, frozen

from sessionspec.model.faults import AFTERWARDS
from sessionspec.model.lifecycle import Create, Delete
from sessionspec.model.operations import Op
from sessionspec.model.state import Message
from sessionspec.model.text import COMMON_WORD
from sessionspec.model.transcript import Append

from ...run.options import RunOptions
from ...targets.target import Target
from ..aimed import Aimed, Ops, Scenario, writers
from ..scenarios.turns import smooth

# The operations that start a chat, give it its messages, replace them all or end it, and those
# that befall any store.
CORE = {"create", "recreate", "append", "send", "rewrite", "delete", "reopen", "set_clock"}
DRAWS = 4  # Of an operation, in the hope of one that can come next.


@frozen(eq=False)
class Case:
    group: str
    play: Callable[[Aimed], Ops]
    about: tuple[str, ...]  # The operations under test, in their order.
    variant: tuple[str, ...] = ()  # What else sets it apart: a class of input, a kind of fault.
    options: RunOptions = field(factory=RunOptions)
    company: str = ""  # It shares a history only with cases that have the same.
    looks_lightly: bool = True
    other_points: int = 0  # At which it is replayed, each time on a fresh store.

    @property
    def needs_a_store_of_its_own(self) -> bool:
        return bool(self.other_points) or self.options.starts_on_old_build

    @property
    def scenario(self) -> Scenario:
        return Scenario(
            self.play,
            self.group,
            title=", ".join((*self.about, *self.variant)),
            about=self.about,
            options=evolve(self.options, looks_lightly=self.looks_lightly),
            varieties=("owners", "second"),
            other_points=self.other_points,
        )


def and_read(op: Op) -> Op:
    return evolve(op, look=True)


def writer_beside(target: Target, *names: str) -> str:
    """The operation that gives a chat its messages, in a case about these. Some exclude others."""
    exclusive = (name for name in names if target.operations[name].calling.excludes_others)
    return next(exclusive, writers(target)[0])


def write(s: Aimed, writer: str, chat: str, count: int = 1) -> Op:
    """Plain writes are most of what the cases play, and need nothing of Hypothesis."""
    if writer == "append":
        return Append(chat, tuple(Message(f"{COMMON_WORD} {s.new_word()}") for _ in range(count)))
    return smooth(s, chat) if writer == "send" else s.op(writer, chat)


def a_written_chat(s: Aimed, *names: str) -> Generator[Op, None, str]:
    """For a case about these operations. Of the earlier chats, one stays as its neighbour."""
    yield from map(Delete, s.living()[:-1])
    needs_an_owner = any(s.target.operations[name].feature == "owners" for name in names)
    birth = Create(s.new_name(), owner="alice") if needs_an_owner else s.create(plain=True)
    yield birth
    if birth.chat in s.state.chats:
        yield write(s, writer_beside(s.target, *names), birth.chat, count=2)
    return birth.chat


def made_ready(s: Aimed, name: str, chat: str) -> Generator[Op, None, Op]:
    """Draws the operation. While it cannot come next, as a rewrite cannot before a snapshot, the
    others of its feature are played, the nearest before it first."""
    feature = s.target.operations[name].feature
    family = [each.name for each in s.target.offered if each.feature == feature]
    place = family.index(name)
    others = [] if feature == "lifecycle" else [*family[:place][::-1], *family[place + 1 :]]
    for attempt in range(DRAWS):
        if s.run.allows(op := s.op(name, chat)):
            break
        yield from (s.op(other, chat) for other in others[attempt : attempt + 1])
    return op


def with_a_fresh_token(s: Aimed, name: str, chat: str) -> Generator[Op, None, Op]:
    """As `made_ready`. An operation with a stale token, such as an old snapshot, would be refused
    before a fault or a rival could meet its write."""
    feature = s.target.operations[name].feature
    givers = (each for each in s.target.offered if each.feature == feature and each.calling.keeps)
    yield from (s.op(each.name, chat) for each in givers)
    return (yield from made_ready(s, name, chat))


def points_to_try(s: Aimed, count: int, with_both_ends: bool = False) -> Iterator[int]:
    """For a fault, or a held lane, that is played at one after another.

    The first is late, most often past the operation's end, and shows how many it has. Then come
    `count` that are spread over them all at random. Or they are spread evenly, and the last point
    follows: there a write may have happened, and only its acknowledgement be lost.
    """
    before = len(s.run.steps)
    yield AFTERWARDS
    records = [step.race or step.fault for step in s.run.steps[before:]]
    points = max((record.points for record in records if record), default=0)
    bounds = sorted({points * n // count for n in range(count + 1)})
    if with_both_ends and points:
        yield from sorted({*bounds[:-1], points - 1})
    else:
        yield from map(s.random.randrange, bounds, bounds[1:])
