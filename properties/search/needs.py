"""What a failure needs: all that its shrunk history has, in words that another might share."""

from collections.abc import Iterator

from sessionspec.model.faults import Crash, Fault
from sessionspec.model.features.search import Search
from sessionspec.model.inputs import is_odd_name
from sessionspec.model.lifecycle import Create, Recreate, Reopen
from sessionspec.model.operations import Birth, OnChat, Op, parts
from sessionspec.model.races import Race
from sessionspec.model.state import Message

from ..history.violation import Violation

# Operations that do one job, and that one bug is likely to lie behind.
FAMILIES = {
    **dict.fromkeys(
        ("delete", "reset", "delete_owner", "old_delete", "lose_database", "restore"), "death"
    ),
    **dict.fromkeys(("append", "rewrite"), "messages"),
    **dict.fromkeys(("purge", "backup", "reopen", "upgrade"), "tidying"),
    **dict.fromkeys(("checkpoint", "select"), "files"),
    **dict.fromkeys(("spawn", "old_create"), "spawn"),  # A birth counts only if it has a source.
    **dict.fromkeys(
        ("read", "snapshot", "export_chat", "first_page", "old_write", "set_clock"), ""
    ),
}
# Text must be dropped, and its erasure promised, before it can be found. Any way will do.
WAYS_TO_ERASURE = {"death", "rewind", "clear_chat", "messages", "tidying"}
# What a chat can hold. An id may come back only if its chat held something, but anything will do.
CONTENTS = {"messages", "files", "grant", "record_usage", "set_field"}
# A refused write must change nothing, whichever part of it was bad.
ODDITIES = {"role", "data", "odd text"}
IMMATERIAL = {
    "text-is-erased": WAYS_TO_ERASURE,
    "monotone-ids": CONTENTS,
    "refusals-change-nothing": ODDITIES,
}


def needs(violation: Violation) -> frozenset[str]:
    words, dead = set(), set[str]()
    ids = [chat.id for chat in violation.chats]
    if len(set(ids)) < len(ids) and violation.subject != "id":
        words.add("reused id")
    living = set[str]()
    for op, alive in zip(_that_matter(violation), violation.alive, strict=False):
        for part in parts(op):
            words.update(_words(part))
            if isinstance(part, OnChat) and part.chat in dead:
                words.add("dead handle")
        dead |= living.difference(alive)
        living = set(alive)
    return frozenset(words - IMMATERIAL.get(violation.invariant, set()) - {""})


def _that_matter(violation: Violation) -> tuple[Op, ...]:
    """If an open did the harm, any operation on a chat would have opened the store as well."""
    *earlier, last = violation.trace
    if violation.invariant == "reopen-changes-nothing" and isinstance(last, OnChat | Birth):
        return tuple(earlier)
    return violation.trace


def _words(op: Op) -> Iterator[str]:
    if isinstance(op, Fault | Race):
        yield "hazard"
        if isinstance(op, Crash):
            yield "tidying"
    elif isinstance(op, Reopen) or not isinstance(op, Birth) or op.chats_named():
        yield "" if isinstance(op, Recreate) else FAMILIES.get(op.name, op.name)
    if op.name.startswith("old_") or op.name in ("lose_database", "restore"):
        yield "another writer"
    if isinstance(op, Create | Recreate) and op.owner is not None:
        yield "odd owner" if is_odd_name(op.owner) else ""
        yield "owner"
    if isinstance(op, Create) and is_odd_name(op.id):
        yield "odd id"
    if getattr(op, "filler", 0) or getattr(op, "padding", 0):
        yield "bulk"
    if op.is_bad():
        yield "bad input"
    if isinstance(op, Search) and (_is_odd(op.query) or _has_an_operator(op.query)):
        yield "odd text"
    for message in getattr(op, "messages", ()):
        yield from _words_of_message(message)


def _words_of_message(message: Message) -> Iterator[str]:
    if message.role != "user":
        yield "role"
    if message.data is not None:
        yield "data"
    if _is_odd(message.text):
        yield "odd text"


def _is_odd(text: str) -> bool:
    is_plain_words = text.isascii() and text.replace(" ", "").isalpha()
    return not is_plain_words or text != text.strip()


def _has_an_operator(query: str) -> bool:
    return any(word.isupper() for word in query.split())
