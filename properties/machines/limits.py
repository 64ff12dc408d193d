"""Arguments that must be refused, and their neighbours that must not be."""

from collections.abc import Iterator

from attrs import evolve

from sessionspec.model import operations as ops
from sessionspec.model.reads import COUNTS
from sessionspec.model.state import APPLICATION_ID, CALENDAR, SCHEMA_1_TABLES
from sessionspec.model.text import MAX_COUNT, MAX_MESSAGE_BYTES, MAX_QUERY_WORDS

from ..notation import with_field
from .scene import Scene

SURROGATE = "half \ud83d"
BAD_NAMES = ("../escape", "/rooted", "a/../../b", "a//b", "./a", SURROGATE)
OUR_NAMES = (  # At limits that only the built-in store has promised.
    *("a\\b", "c:d", "fine.txt/a"),
    *("n" * length for length in (255, 256, 300)),
    *(("n" * 199 + "/") * 2 + "n" * (length - 400) for length in (512, 513)),
)
EDGES: dict[str, tuple[object, ...]] = {  # By the name of the field.
    **dict.fromkeys(("keep", *COUNTS), (-1, MAX_COUNT, MAX_COUNT + 1)),
    "count": (-1, MAX_COUNT + 1),  # An adapter may rewind one message at a time.
    "value": (SURROGATE, "", "long " * 1000),
    **dict.fromkeys(("extension", "affiliation", "request", "model"), (SURROGATE,)),
    "query": (SURROGATE, *("tea " * (MAX_QUERY_WORDS + over) for over in (0, 1, 2))),
    "purpose": ("", "Turn"),
    "prefix": ("", "a b", "é", SURROGATE, "p" * 64, "p" * 65),
}


def strained(s: Scene, op: ops.Op) -> list[ops.Op]:
    """The operation with one argument spoiled or at an edge, in every way that there is."""
    match op:
        case ops.Append() | ops.Rewrite():
            bad = ops.Message(SURROGATE), ops.Message("fine", SURROGATE)
            spoiled = [evolve(op, messages=(*op.messages, message), look=True) for message in bad]
            return [*spoiled, *(_at_the_size_limit(s, op) if isinstance(op, ops.Append) else ())]
        case ops.Checkpoint():
            return [
                evolve(op, files=(("fine.txt", s.new_word()), (name, s.new_word())), look=True)
                for name in BAD_NAMES + OUR_NAMES * s.can("world")
            ]
    fields = [field for field in EDGES if hasattr(op, field)]
    op = evolve(op, look=True) if isinstance(op, ops.Select) else op  # The next would hide it.
    return [with_field(op, field, edge) for field in fields for edge in EDGES[field]] or [op]


def _at_the_size_limit(s: Scene, op: ops.Append) -> Iterator[ops.Append]:
    """A message that just fits would slow every later read, so it goes to a dead chat: the
    reason for the refusal then shows whether its size passed."""
    first = op.messages[0]
    room = MAX_MESSAGE_BYTES - len(f"{first.role}{first.text}{first.data or ''}".encode())
    if first.text.isascii():  # Or Python would hold each space of it in up to four bytes.
        yield evolve(op, padding=room + s.pick([1, 1, 2]))
        if s.dead() and s.policy.handles == "incarnation":
            yield evolve(op, chat=s.dead()[-1], padding=room)


def ends_of_the_calendar(s: Scene) -> Iterator[ops.Op]:
    then = s.state.clock
    for end in (CALENDAR.start, CALENDAR.stop):
        for over in s.dice.sample([-2, -1, 0, 1], 3):
            yield ops.SetClock(end + over)
            yield ops.Create(s.new_name())
    yield ops.SetClock(then)


def foreign_file(s: Scene) -> ops.OpenForeign:
    if s.chance(0.25):
        return ops.OpenForeign(s.pick(["x", "xy", "not a database " * 100]))
    return ops.OpenForeign(
        application_id=s.pick([0, 0, 7, APPLICATION_ID, APPLICATION_ID, APPLICATION_ID + 1]),
        user_version=s.pick([-1, 0, 1, 1, 2, 3, 3]),
        tables=s.pick([(), ("notes",), SCHEMA_1_TABLES[:2], SCHEMA_1_TABLES]),
    )
