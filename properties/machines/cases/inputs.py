"""Each operation with each class of input, and each way in which two names can be nearly one."""

from collections.abc import Generator, Iterator
from functools import partial

from attrs import evolve

from sessionspec.model.features.search import Search
from sessionspec.model.lifecycle import Create, Delete, DeleteOwner
from sessionspec.model.operations import Birth, Op
from sessionspec.model.transcript import Append

from ...features import strategies
from ..aimed import Aimed, Ops, gives_something
from ..generation import InputClass
from ..survey import Survey
from .case import Case, and_read, made_ready, write, writer_beside

SHORT_CHAT = 8  # Messages. A longer one makes each read dearer, and so is not used again.


def cases(survey: Survey) -> Iterator[Case]:
    target = survey.target
    for name, classes in survey.classes.items():
        is_birth = issubclass(target.kinds[name], Birth)
        if name != "send" and not is_birth:  # Turns and ids have rules of their own.
            for each in classes:
                play, variant = partial(with_input, name, each), f"{each.kind} {each.number}"
                yield Case("inputs", play, (name,), (variant,))
    for role, need in (("id", "caller"), ("owner", "create_for")):
        if target.can(need):
            for number, ending in _near_misses():
                play = partial(names_nearly_match, role, number, ending)
                yield Case("inputs", play, ("create",), (role, f"near miss {number}{ending}"))
            for number in range(len(strategies.ODD_NAME_KINDS)):
                play = partial(with_an_odd_name, role, number)
                yield Case("inputs", play, ("create",), (role, f"name {number}"))


def with_input(name: str, input_class: InputClass, s: Aimed) -> Ops:
    writer = writer_beside(s.target, name)
    chat = yield from _a_short_chat(s, writer)
    s.input_class = input_class
    op = yield from made_ready(s, name, chat)
    s.input_class = None
    yield and_read(op)
    if name != writer:
        yield write(s, writer, chat)
    if isinstance(op, Append) and input_class.kind == "text":  # What was said can be found.
        words = [word for each in op.messages[:1] for word in each.text.split()[2:]]
        yield from (Search(word, chat) for word in words[:2])


def _a_short_chat(s: Aimed, writer: str) -> Generator[Op, None, str]:
    for chat in s.living()[-1:]:
        is_short = len(s.state.chats[chat].messages) < SHORT_CHAT
        if is_short and s.run.allows(write(s, writer, chat)):
            return chat
    yield (birth := s.create(plain=True))
    yield write(s, writer, birth.chat)
    return birth.chat


def _near_misses() -> Iterator[tuple[int, str]]:
    """Each is of a plain word, or else of one that ends in the punctuation or accent it changes."""
    for number, change in enumerate(strategies.NEAR_MISSES):
        endings = [each for each in ("", ":x", "é") if change(f"Word{each}") != f"Word{each}"]
        yield from ((number, each) for each in ([""] if "" in endings else endings))


def names_nearly_match(role: str, number: int, ending: str, s: Aimed) -> Ops:
    name = f"X{s.new_word()[:5]}{ending}"
    yield from _side_by_side(s, role, [name, strategies.NEAR_MISSES[number](name)])


def with_an_odd_name(role: str, number: int, s: Aimed) -> Ops:
    name = s.value(strategies.ODD_NAME_KINDS[number])
    yield from _side_by_side(s, role, [name, s.value(strategies.near_misses(name))])


def _side_by_side(s: Aimed, role: str, names: list[str]) -> Ops:
    """Each has a chat with something of its own, and each is deleted while the other lives."""
    owner, gift = s.create(plain=True).owner, s.pick(s.operations(gives_something))
    writer = writer_beside(s.target)

    def start(name: str) -> Generator[Op, None, Create]:
        chat = s.new_name()
        birth = Create(chat, id=name, owner=owner) if role == "id" else Create(chat, owner=name)
        yield evolve(birth, look=name != names[0])
        if chat in s.state.chats:
            yield from (s.op(gift, chat),) if gift not in (writer, "spawn") else ()
            yield write(s, writer, chat)
        return birth

    def end(birth: Create) -> Ops:
        is_by_owner = role == "owner" and s.can("delete_owner")
        if birth.chat in s.state.chats:
            yield and_read(DeleteOwner(str(birth.owner)) if is_by_owner else Delete(birth.chat))

    first = yield from start(names[0])
    second = yield from start(names[1])
    yield from end(first)
    again = yield from start(names[0])
    yield from end(second)
    yield Delete(again.chat)
