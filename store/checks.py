"""Argument checks. They run before anything is written."""

import os
from collections.abc import Collection
from pathlib import Path, PurePosixPath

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


def count(what: str, value: int, least: int = 0) -> None:
    if type(value) is not int or not least <= value <= MAX_COUNT:
        shown = "one so large" if isinstance(value, int) and abs(value) > 10**100 else repr(value)
        raise InvalidInput(f"{what} must be an integer from {least} to 10^12, not {shown}")


def path(what: str, value: str | os.PathLike[str]) -> Path:
    """Refuse what this system cannot take for a path."""
    try:
        encoded = os.fsencode(value)
    except (TypeError, UnicodeEncodeError) as error:
        raise InvalidInput(f"{what} is not a path on this system: {error}") from None
    if b"\0" in encoded:
        raise InvalidInput(f"{what} has a NUL")
    return Path(os.fsdecode(encoded))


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
