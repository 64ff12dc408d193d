"""Arguments that must be refused, and their neighbours that must not be."""

from collections.abc import Iterator, Mapping
from typing import Any

from attrs import evolve

from sessionspec.model.features.checkpoints import Checkpoint
from sessionspec.model.features.compaction import Rewrite, Snapshot
from sessionspec.model.features.search import MAX_QUERY_WORDS
from sessionspec.model.features.selection import Select
from sessionspec.model.features.usage import COUNTS
from sessionspec.model.inputs import MAX_COUNT, MAX_MESSAGE_BYTES
from sessionspec.model.lifecycle import Delete
from sessionspec.model.operations import Birth, Op
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append

from ..aimed import Aimed, Ops, Scenario, scenario

SCENARIOS: list[Scenario] = []

SURROGATE = "half \ud83d"
BAD_NAMES = ("../escape", "a/../../b", "a//b", "./a", SURROGATE)
EDGES: Mapping[str, tuple[Any, ...]] = {  # By the name of the field.
    **dict.fromkeys(("keep", *COUNTS), (-1, MAX_COUNT, MAX_COUNT + 1)),
    "count": (-1, MAX_COUNT + 1),  # An adapter may rewind one message at a time.
    "value": (SURROGATE, "", "long " * 1000),
    **dict.fromkeys(("extension", "affiliation", "request", "model"), (SURROGATE,)),
    "query": (SURROGATE, *("tea " * (MAX_QUERY_WORDS + over) for over in (0, 1, 2))),
}
WITH_LIMITS = (
    "append",
    "rewrite",
    "rewind",
    "search",
    "select",
    "grant",
    "revoke",
    "checkpoint",
    "record_usage",
    "fork",
    "create",
)


@scenario(SCENARIOS, "scenarios", "bad_input")
def every_limit_is_walked(s: Aimed) -> Ops:
    """Every edge of half the kinds of operation. Drawn one by one, most edges would go untried."""
    yield from (doomed := s.create(plain=True), Delete(doomed.chat), birth := s.create(plain=True))
    yield Snapshot(birth.chat)
    names = [name for name in WITH_LIMITS if s.can(name)]
    for name in s.in_turn([names[::2], names[1::2]]):
        for op in _strained(s, s.op(name, birth.chat), doomed.chat):
            yield evolve(op, chat=s.new_name()) if isinstance(op, Birth) else op


def _strained(s: Aimed, op: Op, dead: str) -> list[Op]:
    """The operation with one argument spoiled or at an edge, in every way that there is."""
    if isinstance(op, Append | Rewrite):
        bad = Message(SURROGATE), Message("fine", SURROGATE)
        spoiled = [evolve(op, messages=(*op.messages, message), look=True) for message in bad]
        return [*spoiled, *(_at_the_size_limit(s, op, dead) if isinstance(op, Append) else ())]
    if isinstance(op, Checkpoint):
        return [with_file(s, op, name) for name in BAD_NAMES]
    op = evolve(op, look=True) if isinstance(op, Select) else op  # The next would hide it.
    return [
        evolve(op, **{name: edge}) for name in EDGES if hasattr(op, name) for edge in EDGES[name]
    ]


def with_file(s: Aimed, op: Checkpoint, name: str) -> Checkpoint:
    return evolve(op, files=(("fine.txt", s.new_word()), (name, s.new_word())), look=True)


def _at_the_size_limit(s: Aimed, op: Append, dead: str) -> Iterator[Append]:
    """A message that just fits would slow every later read, so it goes to a dead chat: the
    reason for the refusal then shows whether its size passed."""
    if s.chance(0.3):
        plain = Append(op.chat, (Message("x"),))
        room = MAX_MESSAGE_BYTES - len("userx")
        yield evolve(plain, padding=room + 1)
        if s.state.policy.handles == "incarnation":
            yield evolve(plain, chat=dead, padding=room)
