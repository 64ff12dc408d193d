"""Argument checks. They run before anything is written."""

import json
from collections.abc import Collection
from pathlib import PurePosixPath

from .errors import InvalidInput

MAX_COUNT = 10**12


def text(what: str, value: str) -> int:
    """Refuse what is not Unicode text, and return its size in UTF-8."""
    if not isinstance(value, str):
        raise InvalidInput(f"{what} must be a string, not {type(value).__name__}")
    try:
        return len(value.encode())
    except UnicodeEncodeError as error:
        raise InvalidInput(f"{what} has a lone surrogate at index {error.start}") from None


def instance(what: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise InvalidInput(f"{what} must be a {kind.__name__}, not {type(value).__name__}")


def count(what: str, value: int) -> None:
    if type(value) is not int or not 0 <= value <= MAX_COUNT:
        raise InvalidInput(f"{what} must be an integer from 0 to 10^12, not {value!r}")


def json_text(what: str, value: object) -> str:
    """Encode a value, provided that it would read back equal."""
    try:
        encoded = json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"{what} is not JSON: {error}") from None
    if json.loads(encoded) != value:
        raise InvalidInput(f"{what} is not JSON: it has a tuple, or a key that is not a string")
    return encoded


def file_names(names: Collection[str]) -> None:
    """Refuse names that could leave their folder, or that clash with one another."""
    for name in names:
        size = text("a file name", name)
        if size > 512 or any(len(part) > 255 for part in name.encode().split(b"/")):
            raise InvalidInput("a file name is too long: over 512 bytes, or 255 in one part")
        if {"", ".", ".."} & set(name.split("/")) or set(name) & set("\\:\0"):
            raise InvalidInput(f"the file name {name!r} is not a plain path inside its folder")
    for name in names:
        if any(str(parent) in names for parent in PurePosixPath(name).parents):
            raise InvalidInput(f"the file name {name!r} uses another file as its folder")
