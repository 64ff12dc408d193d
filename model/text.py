"""Text: what a batch holds, what counts as a word, and what is bad input."""

import hashlib
import re
import unicodedata
from functools import lru_cache

from attrs import evolve

from . import operations as ops
from .operations import Message

MAX_MESSAGE_BYTES = 32 * 1024 * 1024
MAX_QUERY_WORDS = 1000
MAX_COUNT = 10**12
PURPOSES = ("turn", "compaction", "evaluation")
FILLER_WORD = "elsewhere"
LETTERS = bytes(ord("a") + byte % 26 for byte in range(256))


def planted_word(seed: str) -> str:
    """24 letters that occur nowhere by chance, so that a scan can tell whose text it found."""
    return hashlib.sha256(ascii(seed).encode()).digest()[:24].translate(LETTERS).decode()


@lru_cache(maxsize=1)
def batch(op: ops.Append) -> tuple[Message, ...]:
    first, *rest = op.messages
    filler = (
        Message(planted_word(f"{first.text}{n}") + f" {FILLER_WORD}" * (n * n % 23))
        for n in range(op.filler)
    )
    return (evolve(first, text=first.text.rjust(len(first.text) + op.padding)), *rest, *filler)


@lru_cache(maxsize=1024)
def words(text: str) -> tuple[str, ...]:
    """Runs of letters and digits, without case or accents."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text.lower()))
    return tuple(re.findall(r"[^\W_]+", bare))


def is_bad_input(op: ops.Op) -> bool:
    match op:
        case ops.Create(prefix=str(prefix)) if not re.fullmatch("[A-Za-z0-9_-]{1,64}", prefix):
            return True
        case ops.Create() | ops.OldCreate():
            return _is_bad_text(op.affiliation or "")
        case ops.Fork():
            return _is_bad_count(op.keep or 0)
        case ops.Append():
            return any(map(_is_bad_message, batch(op)))
        case ops.Rewrite():
            return any(map(_is_bad_message, op.messages))
        case ops.Rewind():
            return _is_bad_count(op.count)
        case ops.Search():
            return _is_bad_text(op.query) or len(words(op.query)) > MAX_QUERY_WORDS
        case ops.Select():
            return _is_bad_text(op.value)
        case ops.Grant() | ops.Revoke():
            return _is_bad_text(op.extension + op.affiliation)
        case ops.Checkpoint():
            return any(_is_bad_name(name) for name, _ in op.files) or is_unportable(op.files)
        case ops.Backup():
            return op.over
        case ops.RecordUsage() if op.purpose not in PURPOSES:
            return True
        case ops.RecordUsage():
            counts = op.input, op.output, op.cache_read, op.cache_write
            return any(map(_is_bad_count, counts)) or _is_bad_text(op.request + op.model)
    return False


def is_unportable(files: ops.Files) -> bool:
    """Names that some disk could not hold. Another store might rightly take them."""
    names = [name.encode(errors="replace") for name, _ in files]
    return any(
        len(name) > 512
        or re.search(rb"[^/]{256}|[\\:\0]", name)
        or any(other.startswith(name + b"/") for other in names)
        for name in names
    )


def _is_bad_name(name: str) -> bool:
    return _is_bad_text(name) or not {"", ".", ".."}.isdisjoint(name.split("/"))


def _is_bad_message(message: Message) -> bool:
    parts = message.role, message.text, message.data or ""
    sizes = (len(part if part.isascii() else part.encode()) for part in parts)
    return any(map(_is_bad_text, parts)) or sum(sizes) > MAX_MESSAGE_BYTES


def _is_bad_text(text: str) -> bool:
    return not text.isascii() and re.search("[\ud800-\udfff]", text) is not None


def _is_bad_count(count: int) -> bool:
    return not 0 <= count <= MAX_COUNT
