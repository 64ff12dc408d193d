"""What the built-in store's search promises beyond any other's."""

import re
import unicodedata

from ..answers import AnyOrder
from ..features.search import search
from ..lifecycle import chats_of
from ..state import State

# Syllables of scripts that put no space after a word. Some differ only in a vowel or a tone mark.
SYLLABLES = {
    "Chinese": ("北", "京", "市", "人", "𠮷"),
    "Japanese": ("東", "京", "か", "が", "カ", "ー"),
    "Korean": ("서", "울", "에", "우"),
    "Thai": ("ก", "ร", "รุ", "ข", "ข้", "า"),
    "Lao": ("ວ", "ຽ", "ຈ", "ຈັ"),
    "Khmer": ("ព", "ពេ", "ញ", "នំ"),
    "Myanmar": ("ရ", "န", "န်", "ကု"),
}
SYLLABLE = "|".join(each for script in SYLLABLES.values() for each in script)
UNSPACED_WORD = re.compile(f"(?:{SYLLABLE})+")
# Text in which nothing could be another spelling of a syllable, or be invisible between two.
PLAIN_TEXT = re.compile(f"(?:{SYLLABLE}|[ -~。])*")


def unowned_chats(state: State) -> object:
    """An owner of None means the chats that have none, and never everyone's."""
    return chats_of(state, None)


def search_of(state: State, owner: str | None, query: str) -> AnyOrder:
    """The hits in one owner's chats, or for None in the chats that have no owner."""
    theirs = [name for name, chat in state.chats.items() if chat.owner == owner]
    hits = [search(state, name, query) for name in theirs]
    return AnyOrder(
        tuple(hit for each in hits for hit in each.must),
        tuple(hit for each in hits for hit in each.may),
    )


def search_unspaced(state: State, chat: str | None, word: str) -> AnyOrder:
    """A word made of `SYLLABLES` is found wherever they stand in a row, and nowhere else.

    Nothing is claimed of a text that has characters beyond those and ASCII.
    """
    must, may = list[tuple[str, str]](), list[tuple[str, str]]()
    for name, each in state.chats.items():
        for message in each.messages if chat in (None, name) else ():
            if not PLAIN_TEXT.fullmatch(message.text):
                may.append((each.id, message.text))
            elif _has_in_a_row(message.text, word):
                must.append((each.id, message.text))
    return AnyOrder(tuple(must), tuple(may))


def _has_in_a_row(text: str, word: str) -> bool:
    """A mark that followed the word would make its last syllable another one."""
    ends = (match.end(1) for match in re.finditer(f"(?=({word}))", text))
    return any(not unicodedata.category(f"{text} "[end]).startswith("M") for end in ends)
