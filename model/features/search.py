"""Search: the hits that must be there, and those that may. No tokeniser is assumed."""

import re
import unicodedata
from functools import lru_cache
from typing import ClassVar

from attrs import frozen

from ..answers import GONE, AnyOrder
from ..inputs import is_bad_text, is_odd_text
from ..operations import Effect, Op, Outcome
from ..policy import Policy, PolicyKey
from ..state import State
from ..step import answer

MAX_QUERY_WORDS = 1000
RARE = 5  # A store that gives only its best hits still gives this many.
STOP_WORDS = frozenset(["and", "are", "but", "for", "near", "not", "that", "the", "this", "was"])

# "own-user-messages" is a search within one chat, of what its user said.
SEARCHED = PolicyKey("searched", ("everything", "own-user-messages"))
QUERIES = PolicyKey("queries", ("plain", "words", "ranked-words"))

# Every tokeniser splits at these: ASCII but for letters and digits, common punctuation, and emoji.
SEPARATORS = re.compile("[\0-/:-@[-`{-\x7f\xa0\xa1\xab\xbb\xbf\u2010-\u2029\U0001f300-\U0001faff]+")
# Every tokeniser agrees on what these are without case or accents.
SETTLED_LETTERS = re.compile(
    "[0-9A-Za-zÀ-ÅÇ-ÏÑ-ÖÙ-Ýà-åç-ïñ-öù-ý\u0410-\u0418\u041a-\u0438\u043a-\u044f]+"
)


@frozen
class Search(Op):
    query: str
    chat: str | None = None

    is_query: ClassVar = True

    def apply(self, state: State) -> Effect:
        chat = self.chat and state.aliases.get(self.chat, self.chat)
        if chat is not None and chat not in state.chats:
            return GONE if state.policy.handles == "incarnation" else [GONE, Outcome(state, [])]
        if chat is None:
            return Outcome(state, search(state, None, self.query))
        return Outcome(state, answer(state, search, chat, self.query))

    def is_odd(self, policy: Policy) -> bool:
        return is_odd_text(self.query, policy)

    def is_bad(self) -> bool:
        return is_bad_text(self.query) or len(words(self.query)) > MAX_QUERY_WORDS

    def why_not(self, state: State) -> str | None:
        if self.chat is None and SEARCHED.of(state.policy) != "everything":
            return "the store searches one chat at a time"
        if QUERIES.of(state.policy) == "plain" and not _has_an_indexed_word(self.query):
            return "nothing is claimed of a query with no word that a store would index"
        return None


def search(state: State, chat: str | None, query: str) -> AnyOrder:
    """Each hit is a chat's id and a message's text."""
    must, may = list[tuple[str, str]](), list[tuple[str, str]]()
    for name, each in state.chats.items():
        if chat not in (None, name):
            continue
        is_covered = chat is not None or each.owner is None  # Owners' chats may be left out.
        for message in each.messages:
            if message.role != "user" and SEARCHED.of(state.policy) != "everything":
                continue
            is_indexed = is_covered and message.role in ("user", "assistant")
            if is_indexed and _must_match(query, message.text, state.policy):
                must.append((each.id, message.text))
            elif _may_match(query, message.text, state.policy):
                may.append((each.id, message.text))
    if QUERIES.of(state.policy) == "plain" and len(must) > RARE and not _is_one_plain_word(query):
        return AnyOrder((), (*must, *may))
    return AnyOrder(tuple(must), tuple(may))


def _must_match(query: str, text: str, policy: Policy) -> bool:
    if QUERIES.of(policy) != "plain" and (wanted := words(query)):
        if all(map(SETTLED_LETTERS.fullmatch, wanted)):
            return set(wanted) <= set(words(text))
    return _has_an_indexed_word(query) and _is_copied_from(query, text)


def _is_copied_from(query: str, text: str) -> bool:
    """As whole words, with what lay between them."""
    if query not in text:
        return False
    return re.search(rf"(?<![^ \n]){re.escape(query)}(?![^ \n])", text) is not None


def _has_an_indexed_word(query: str) -> bool:
    return any(
        len(word) >= 3 and word not in STOP_WORDS for word in re.findall(r"[^\W_]+", query.lower())
    )


def _may_match(query: str, text: str, policy: Policy) -> bool:
    if QUERIES.of(policy) == "plain":
        return not _is_one_plain_word(query) or query in _bare(text)
    wanted = words(query)
    return bool(wanted) and all(_may_hold(text, word) for word in wanted if word.isascii())


def _may_hold(text: str, word: str) -> bool:
    """Tokenisers disagree on where words end beside the characters of other scripts."""
    return any(each == word if each.isascii() else word in _bare(each) for each in words(text))


def _is_one_plain_word(query: str) -> bool:
    return re.fullmatch("[a-z]{7,}", query) is not None


@lru_cache(maxsize=1024)
def words(text: str) -> tuple[str, ...]:
    """What lies between separators. A word of settled letters loses its case and accents."""
    pieces = filter(None, SEPARATORS.split(text))
    return tuple(_bare(word) if SETTLED_LETTERS.fullmatch(word) else word for word in pieces)


def _bare(text: str) -> str:
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    return "".join(each for each in decomposed if not unicodedata.combining(each))
