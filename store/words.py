"""Where one word ends and the next begins."""

import re
import unicodedata

PICTOGRAPHS = range(0x1F000, 0x1FB00)  # With room for emoji that this Python does not know.
INFORMATION = "\N{INFORMATION SOURCE}"  # An emoji that Unicode counts as a letter.
KEYCAP = re.compile("[0-9]\N{VARIATION SELECTOR-16}?\N{COMBINING ENCLOSING KEYCAP}")


def searchable(text: str) -> str:
    """The text, with a space for each separator that SQLite's tokenizer might not take for one.

    The tokenizer stops at a NUL, and takes any character newer than Unicode 6.1 for a letter.
    """
    text = text.replace("\0", " ")
    if text.isascii():
        return text
    if "\N{COMBINING ENCLOSING KEYCAP}" in text:
        text = KEYCAP.sub(" ", text)
    spaces = {ord(char): " " for char in set(text) if not char.isascii() and _separates(char)}
    return text.translate(spaces) if spaces else text


def _separates(char: str) -> bool:
    category = unicodedata.category(char)
    is_emoji = ord(char) in PICTOGRAPHS or char == INFORMATION
    return is_emoji or category[0] in "PSZ" or category in ("Cc", "Cf")
