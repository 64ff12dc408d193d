"""Text: what a batch holds, what counts as a word, and what is bad input."""

import hashlib
import re
import unicodedata
from functools import lru_cache

from attrs import evolve

from .operations import (
    Append,
    Checkpoint,
    Grant,
    Message,
    Op,
    RecordUsage,
    Revoke,
    Rewind,
    Rewrite,
    Search,
    Select,
)

MAX_MESSAGE_BYTES = 32 * 1024 * 1024
MAX_QUERY_WORDS = 1000
MAX_COUNT = 10**12
LETTERS = bytes(ord("a") + byte % 26 for byte in range(256))


def planted_word(seed: str) -> str:
    """24 letters that occur nowhere by chance, so that a scan can tell whose text it found."""
    return hashlib.sha256(ascii(seed).encode()).digest()[:24].translate(LETTERS).decode()


@lru_cache(maxsize=2)
def batch(op: Append) -> tuple[Message, ...]:
    first, *rest = op.messages
    filler = (
        Message(planted_word(f"{first.text}{n}") + " and so on" * (n * n % 23))
        for n in range(op.filler)
    )
    return (evolve(first, text=first.text + " " * op.padding), *rest, *filler)


@lru_cache(maxsize=1024)
def words(text: str) -> tuple[str, ...]:
    """Runs of letters and digits, without case or accents."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text.lower()))
    return tuple(re.findall(r"[^\W_]+", bare))


def is_bad_input(op: Op) -> bool:
    match op:
        case Append():
            return any(map(_is_bad_message, batch(op)))
        case Rewrite():
            return any(map(_is_bad_message, op.messages))
        case Rewind():
            return _is_bad_count(op.count)
        case Search():
            return _is_bad_text(op.query) or len(words(op.query)) > MAX_QUERY_WORDS
        case Select():
            return _is_bad_text(op.value)
        case Grant() | Revoke():
            return _is_bad_text(op.extension + op.affiliation)
        case Checkpoint():
            parts = {part for name, _ in op.files for part in name.split("/")}
            return bool(parts & {"", ".", ".."}) or _is_bad_text("".join(parts))
        case RecordUsage():
            counts = op.input, op.output, op.cache_read, op.cache_write
            return any(map(_is_bad_count, counts)) or _is_bad_text(op.request + op.model)
    return False


def _is_bad_message(message: Message) -> bool:
    parts = message.role, message.text, message.data or ""
    return any(map(_is_bad_text, parts)) or sum(len(p.encode()) for p in parts) > MAX_MESSAGE_BYTES


def _is_bad_text(text: str) -> bool:
    return not text.isascii() and re.search("[\ud800-\udfff]", text) is not None


def _is_bad_count(count: int) -> bool:
    return not 0 <= count <= MAX_COUNT
