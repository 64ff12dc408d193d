"""Hypothesis strategies for ids, text, JSON, counts and time.

Each history decides once whether to use each kind of odd value. One that uses none gets past a
bug in the handling of text, to whatever lies behind it. Each kind has classes, such as the empty
text, and the cases by rule ask for each class in turn.
"""

import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from hypothesis import strategies as st

from sessionspec.model.inputs import MAX_COUNT, could_leave_folder
from sessionspec.model.state import Message, State
from sessionspec.model.text import COMMON_WORD

T = TypeVar("T")
Strategy = st.SearchStrategy

HOUR, DAY, YEAR = 3600, 86_400, 365 * 86_400


class Drawing(Protocol):
    """The machine for which a value is being drawn."""

    focus: str  # The chat that the operation is for.

    @property
    def state(self) -> State: ...
    def new_word(self) -> str: ...
    def can(self, *capabilities: str) -> bool: ...
    def uses(self, kind: str) -> bool: ...
    def class_wanted(self, kind: str, count: int) -> int | None: ...


machine: Strategy[Drawing] = st.runner()


def from_state(strategy: Callable[[State, str], Strategy[T]]) -> Strategy[T]:
    """Draw by what the model now holds: `strategy` gets the state, and the operation's chat."""
    return machine.flatmap(lambda drawing: strategy(drawing.state, drawing.focus))


def in_classes(kind: str, anything: Strategy[T], classes: Sequence[Strategy[T]]) -> Strategy[T]:
    """Anything, unless the case that is being played asks for one of these classes."""

    def for_the_case(drawing: Drawing) -> Strategy[T]:
        wanted = drawing.class_wanted(kind, len(classes))
        return anything if wanted is None else classes[wanted]

    return machine.flatmap(for_the_case)


def sometimes(
    kind: str, usual: Strategy[T], odd: Strategy[T], classes: Sequence[Strategy[T]] = ()
) -> Strategy[T]:
    """The usual value, or in a history that uses this kind of odd one, either."""
    either = st.booleans().flatmap(lambda is_odd: odd if is_odd else usual)
    classes = classes or [odd]

    def for_the_history(drawing: Drawing) -> Strategy[T]:
        if (wanted := drawing.class_wanted(kind, len(classes))) is not None:
            return classes[wanted]
        return either if drawing.uses(kind) else usual

    return machine.flatmap(for_the_history)


def each_of(*values: T) -> list[Strategy[T]]:
    """As classes of one value each."""
    return [st.just(value) for value in values]


planted_words = machine.map(lambda drawing: drawing.new_word())

characters = st.characters(exclude_categories=["Cs"])
letters = st.characters(categories=("Ll", "Lu", "Lo"))
# Most tokenisers know the older of these, and not the newer.
emoji = st.sampled_from(
    [
        chr(code)
        for code in (*range(0x1F600, 0x1F650), *range(0x1F90C, 0x1FA00), *range(0x1FA70, 0x1FA7D))
    ]
)
ascii_words = st.text("abcdeXYZ019", min_size=3, max_size=6)
punctuation = st.text("%_*\"'\\/^-+:;.,()[]{}<>&|?!#@=~`$", min_size=1, max_size=2)
# Random text seldom spells what parsers, normalisers and query languages trip on.
PITFALLS = (
    "naïve Café", "before\0after", "100%", "it's", "line\r\nbreak\t", "NOT this OR that", "C:\\new",
    "<b>bold</b> &amp;", '{"json": null}', "\x1b[31mred", "cafe\u0301 \ufb01le", "日本語 Привет",
    "\ufeffmark\u2028break\xa0", "Straße Über ΟΔΟΣ",
)  # fmt: skip
FRAGMENT_KINDS = (
    st.sampled_from(PITFALLS),
    st.text(characters, min_size=1, max_size=8),
    st.text(letters, min_size=3, max_size=6),
    st.tuples(ascii_words, punctuation, st.just("") | ascii_words).map("".join),
    st.tuples(ascii_words, emoji).map("".join),
    st.tuples(punctuation, ascii_words).map("".join),
)
FRAGMENT_CLASSES = *each_of(*PITFALLS), *FRAGMENT_KINDS[1:]
fragments = st.one_of(FRAGMENT_KINDS)
# Text that a store might take for another type, or for nothing.
LOOKALIKES = "", " ", "007", "1e3", "1.50", "null", "true", "[]", '{"text": "x"}', '"quoted"'
lookalikes = st.sampled_from(LOOKALIKES)
margins = st.sampled_from(["", "", " ", "\n"])
plain_texts = planted_words.map(f"{COMMON_WORD} {{}}".format)


@st.composite
def odd_texts(draw: st.DrawFn) -> str:
    if draw(st.integers(0, 7)) == 7:
        return draw(lookalikes)
    pieces = [draw(plain_texts), *draw(st.lists(fragments, min_size=1, max_size=2))]
    if draw(st.booleans()):
        pieces.reverse()
    return draw(margins) + " ".join(pieces) + draw(margins)


TEXT_CLASSES = (
    *(st.tuples(plain_texts, each).map(" ".join) for each in FRAGMENT_CLASSES),
    *(plain_texts.map(margin.format) for margin in (" {}", "{} ", "{}\n")),
    *each_of(*LOOKALIKES),
)
texts = sometimes("text", plain_texts, odd_texts(), TEXT_CLASSES)

# Numbers stay within what JavaScript can hold, and where it cannot tell 1.0 from 1.
JSON_CONSTANTS: tuple[Any, ...] = False, 0, True, 1, "", [], {}
JSON_SCALARS: tuple[Strategy[Any], ...] = (
    st.integers(-(2**53), 2**53),
    st.floats(-1e9, 1e9, allow_subnormal=False).filter(lambda number: not number.is_integer()),
    fragments,
    lookalikes,
)
json_leaves = st.one_of(st.sampled_from([*JSON_CONSTANTS, None]), *JSON_SCALARS)
json_keys = st.sampled_from(["x", "y", "type", "id"]) | fragments


def _holding(values: Strategy[Any]) -> Strategy[Any]:
    return st.dictionaries(json_keys, values, max_size=3) | st.lists(values, max_size=3)


def _as_json(values: Strategy[Any]) -> Strategy[str]:
    return values.filter(lambda value: value is not None).map(
        lambda value: json.dumps(value, ensure_ascii=False)
    )


JSON_NESTS = _holding(json_leaves), _holding(json_leaves | _holding(json_leaves))
JSON_CLASSES = [_as_json(each) for each in (*each_of(*JSON_CONSTANTS), *JSON_SCALARS, *JSON_NESTS)]
JSON_CLASSES.append(_as_json(st.just({"x": [1, {"y": "z"}]})))
NESTED = len(JSON_CLASSES) - 1  # The class that is sure to have a list and a dict.
json_texts = _as_json(st.one_of(json_leaves, *JSON_NESTS))

OTHER_ROLES = "assistant", "system", "tool"
roles = sometimes("roles", st.just("user"), st.sampled_from(OTHER_ROLES), each_of(*OTHER_ROLES))
message_data: Strategy[str | None] = sometimes("data", st.none(), json_texts, JSON_CLASSES)


@st.composite
def messages(draw: st.DrawFn) -> Message:
    drawing = draw(machine)
    role = draw(roles)
    if role not in drawing.state.policy.roles:
        role = "assistant"
    if role == "user" and drawing.uses("replies") and draw(st.booleans()):
        role = "assistant"
    keeps_data = drawing.state.policy.message_data == "kept"
    return Message(draw(texts), role, draw(message_data) if keeps_data else None)


def _batches(sizes: Strategy[int]) -> Strategy[tuple[Message, ...]]:
    by_size = [st.tuples(*[messages()] * size) for size in range(4)]
    return sizes.flatmap(by_size.__getitem__)


batches = _batches(
    sometimes("sizes", st.sampled_from([1, 1, 2, 3]), st.sampled_from([1, 2, 0]), each_of(0, 3))
)
token_counts = sometimes(
    "sizes",
    st.integers(0, 5000),
    st.integers(0, MAX_COUNT) | st.sampled_from([2**31, MAX_COUNT]),
    each_of(0, 2**31, MAX_COUNT),
)
# A clock ticks, jumps ahead, or is set back. Between two of these it stands still.
SHORT_STEPS = 1, -1, HOUR, DAY, -DAY
clock_steps = in_classes(
    "clock",
    st.one_of(
        st.sampled_from(SHORT_STEPS),
        st.integers(-2 * DAY, 2 * DAY),
        st.integers(-15, 15).map(YEAR.__mul__),
    ),
    each_of(*SHORT_STEPS, 15 * YEAR, -15 * YEAR),
)

# Each turns a name into one that a careless store would take for it.
NEAR_MISSES: tuple[Callable[[str], str], ...] = (
    str.swapcase,
    "{} ".format,
    " {}".format,
    "{}0".format,
    "0{}".format,
    "{}:x".format,
    "{}/x".format,
    "{}.json".format,
    "../{}".format,
    "{}%".format,
    "{}*".format,
    "{}\0x".format,
    lambda name: name[:-1],
    lambda name: name[:-1] + ("y" if name.endswith("z") else "z"),
    lambda name: name[:-1] + "_",
    lambda name: name[:-1] + "?",
    lambda name: "".join(each if each.isalnum() and each.isascii() else "_" for each in name),
    lambda name: "".join(each if each.isalnum() else "-" for each in name),
    lambda name: unicodedata.normalize("NFD", name),
)


def _is_safe(name: str) -> bool:
    return not could_leave_folder(name) and not name.lower().startswith(("chat_", "chat-"))


ODD_NAME_KINDS = [
    kind.filter(_is_safe)
    for kind in (
        st.tuples(ascii_words, st.sampled_from(":/. _-@|%#?\\'\"[é"), ascii_words).map("".join),
        ascii_words,
        st.text(letters, min_size=1, max_size=6),
        st.integers(0, 2**64).map(str),
        st.builds(str.rjust, ascii_words, st.sampled_from([40, 70, 130, 300]), st.just("n")),
        st.uuids().map(str),
    )
]
odd_names = st.one_of(ODD_NAME_KINDS)


def variants_of(name: str) -> list[str]:
    variants = {change(name) for change in NEAR_MISSES} - {name, ""}
    return sorted(filter(_is_safe, variants))


def near_misses(name: str) -> Strategy[str]:
    return st.sampled_from(variants_of(name) or ["x"])


def _like_one_of(names: list[str]) -> Strategy[str]:
    return st.sampled_from(names).flatmap(near_misses) | odd_names if names else odd_names


def _ids_like_those_in(state: State, _: str) -> Strategy[str | None]:
    if state.policy.ids != "caller":
        return st.none()
    return _like_one_of([chat.id for chat in state.chats.values() if _is_safe(chat.id)])


def _owners_like_those_in(state: State, _: str) -> Strategy[str]:
    return _like_one_of([chat.owner for chat in state.chats.values() if chat.owner])


# With None, the suite picks a plain id, or the store picks its own.
ids: Strategy[str | None] = sometimes("names", st.none(), from_state(_ids_like_those_in))
owners = sometimes("names", st.sampled_from(["alice", "bruno"]), from_state(_owners_like_those_in))


def ascii_parts(text: str) -> list[str]:
    return re.findall("[0-9A-Za-z]+", text)
