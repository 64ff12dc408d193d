"""Where one word ends and the next begins.

Where a script has no spaces, only a dictionary could tell. So each of its characters is indexed
as a token, and a query asks for its characters in a row.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator

PICTOGRAPHS = range(0x1F000, 0x1FB00)  # With room for emoji that this Python does not know.
INFORMATION = "\N{INFORMATION SOURCE}"  # An emoji that Unicode counts as a letter.
KEYCAP = re.compile("[0-9]\N{VARIATION SELECTOR-16}?\N{COMBINING ENCLOSING KEYCAP}")
WORD = re.compile("[0-9A-Za-z\x80-\U0010ffff]+")  # Once every separator is ASCII.

UNSPACED = (
    "\u3005-\u3007\u3021-\u303c\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"  # Han.
    "\U00020000-\U0003ffff"  # Rarer Han.
    "\u3040-\u30ff\u31f0-\u31ff\uff66-\uff9f\U0001aff0-\U0001b16f"  # Kana.
    "\u3100-\u312f\u31a0-\u31bf\ua000-\ua48f"  # Bopomofo and Yi.
    "\U00017000-\U00018d7f\U0001b170-\U0001b2ff"  # Tangut, Khitan and Nushu.
    # Korean has spaces, but joins its particles to the word before.
    "\u1100-\u11ff\u3130-\u318f\ua960-\ua97f\uac00-\ud7ff\uffa0-\uffdc"
    "\u0e00-\u0fff\u1780-\u17ff"  # Thai, Lao, Tibetan and Khmer.
    "\u1000-\u109f\ua9e0-\ua9ff\uaa60-\uaa7f"  # Myanmar.
    "\u1950-\u19df\u1a20-\u1aaf\uaa80-\uaadf"  # The Tai scripts.
    "\u1a00-\u1a1f\u1b00-\u1b7f\ua980-\ua9df"  # Buginese, Balinese and Javanese.
)
RUN = re.compile(f"[{UNSPACED}]+")
# Zero-width hints at where a line may break, and at which shape a character takes.
HINTS = re.compile(
    f"(?<=[{UNSPACED}])[\xad\u200b-\u200d\u2060\ufeff\ufe00-\ufe0f\U000e0100-\U000e01ef]+"
)
# A token that ends each run, so that no match spans a space or a full stop. The tokenizer takes
# it for a letter. In a message or a query it is a pictograph, and so never a token.
END_OF_RUN = chr(PICTOGRAPHS[-1])
PRIVATE_USE = 0xF0000
MAX_TABLE = 20_000  # Characters: more than any language has in common use.


def searchable(text: str) -> str:
    """The text, in a form that SQLite's tokenizer splits into the right tokens."""
    return _with_tokens_apart(_with_ascii_separators(text))


def phrases(query: str) -> Iterator[str]:
    """Each word of the query, in that form. Its tokens must be found in a row."""
    for word in WORD.finditer(_with_ascii_separators(query)):
        yield _with_tokens_apart(word[0]).removesuffix(f"{END_OF_RUN} ")


def _with_ascii_separators(text: str) -> str:
    """The tokenizer stops at a NUL, and takes any character newer than Unicode 6.1 for a letter."""
    text = text.replace("\0", " ")
    if text.isascii():
        return text
    if "\N{COMBINING ENCLOSING KEYCAP}" in text:
        text = KEYCAP.sub(" ", text)
    return HINTS.sub("", text).translate(_space_if_separator)


def _with_tokens_apart(text: str) -> str:
    if text.isascii():
        return text
    # NFKC gives one spelling to half-width kana, and to syllables that were typed in parts.
    text = RUN.sub(lambda run: f" {unicodedata.normalize('NFKC', run[0])} {END_OF_RUN} ", text)
    return text.translate(_as_indexed)


class _Table(dict[int, str]):
    """A function of one character, as a table for `str.translate` that fills as it is used."""

    def __init__(self, change: Callable[[str], str]) -> None:
        self._change = change

    def __missing__(self, code: int) -> str:
        if len(self) > MAX_TABLE:
            self.clear()
        self[code] = changed = self._change(chr(code))
        return changed


@_Table
def _space_if_separator(char: str) -> str:
    category = unicodedata.category(char)
    is_emoji = ord(char) in PICTOGRAPHS or char == INFORMATION
    return " " if is_emoji or category[0] in "PSZ" or category in ("Cc", "Cf") else char


@_Table
def _as_indexed(char: str) -> str:
    """The tokenizer ends a word at any mark but a Latin accent."""
    if unicodedata.category(char) not in ("Mn", "Mc"):
        return f" {char}" if RUN.match(char) else char
    name = unicodedata.name(char)
    if name.startswith("COMBINING") or "VARIATION SELECTOR" in name:
        return char
    if name.startswith(("HEBREW", "ARABIC")):
        return ""  # These vowels are seldom written, so they are ignored as accents are.
    # A vowel or a tone, as in Thai or Hindi. Its stand-in is a letter to the tokenizer.
    return chr(PRIVATE_USE + ord(char))
