"""Planted words: text that occurs nowhere by chance, so that a scan can tell whose it is."""

import hashlib
import re
from collections.abc import Iterable

COMMON_WORD = "minutes"  # In most generated messages.
FILLER_WORD = "elsewhere"  # In most filler messages.
LETTERS = bytes(ord("a") + byte % 26 for byte in range(256))
PLANTED = re.compile(r"(?<![a-z])[a-z]{24}(?![a-z])")


def planted_word(seed: str) -> str:
    return hashlib.sha256(ascii(seed).encode()).digest()[:24].translate(LETTERS).decode()


def planted_in(texts: Iterable[str]) -> set[str]:
    return set(PLANTED.findall(" ".join(texts)))
