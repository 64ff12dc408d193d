"""Which inputs are odd, so that a store may refuse them, and which are bad, so that it must."""

import json
import re
import unicodedata

from .policy import Policy

MAX_COUNT = 10**12
MAX_MESSAGE_BYTES = 32 * 1024 * 1024
LONG_TEXT = 60_000  # Characters. Past this, column types and payload limits begin to bite.

PLAIN_NAME = re.compile("(chat[_-]x?[0-9a-f]+|alice|bruno|carol)")
SURROGATE = re.compile("[\ud800-\udfff]")
CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufdd0-\ufdef\ufffe\uffff]")


def is_odd_name(name: str | None) -> bool:
    """Of ids and owners, only the suite's own plain ones have to be accepted."""
    return name is not None and not PLAIN_NAME.fullmatch(name)


def normalised(chat_id: str) -> str:
    """Equal for ids that differ only in case, in white space at their ends, or in Unicode form."""
    without_case = unicodedata.normalize("NFKD", chat_id).casefold().upper()
    return unicodedata.normalize("NFKD", without_case).strip()


def could_leave_folder(name: str) -> bool:
    """Whether a careless store, using this as a path, might reach beyond the scratch area."""
    is_rooted = re.match(r"[^\w.]*[/\\]|\W*~", name) is not None
    return is_rooted or "$" in name or name.count("..") > 1


def is_odd_text(text: str, policy: Policy) -> bool:
    if policy.bad_input == "refused":  # It has promised to keep all that is within the limits.
        return False
    return len(text) > LONG_TEXT or CONTROL.search(text) is not None


def is_odd_json(text: str | None, policy: Policy) -> bool:
    if text is None:
        return False
    spelled_out = text if "\\" not in text else _with_escapes_undone(text)
    return is_odd_text(spelled_out, policy)


def _with_escapes_undone(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        return str(json.loads(f'"{escape[0]}"'))

    return re.sub(r"\\(u[0-9a-fA-F]{4}|.)", character, text)


def is_bad_text(text: str) -> bool:
    return not text.isascii() and SURROGATE.search(text) is not None


def is_bad_count(count: int) -> bool:
    return not 0 <= count <= MAX_COUNT


def is_json(text: str) -> bool:
    """Strictly: with no NaN, infinity or lone surrogate."""
    try:
        json.dumps(json.loads(text), allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return False
    return True
