"""The planted words of a history's turns: whose each is, and which of them a request owes."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import Literal

from attrs import frozen

from ..answers import Allowed
from ..llm import Exchange, Record, users_word
from ..state import State
from ..text import PLANTED, planted_in
from ..transcript import Said
from .turns import CONTEXT, RECORDS, TURNS, Turn

Kind = Literal["text", "reply", "remark", "call", "result", "fragment", "aside"]
NAMES: Mapping[Kind, str] = {
    "text": "the text of {}",
    "reply": "the reply to {}",
    "remark": "the text beside a call in {}",
    "call": "a call in {}",
    "result": "a result in {}",
    "fragment": "a broken-off reply to {}",
    "aside": "a title or summary from {}",
}


@frozen
class Word:
    turn: str  # Its text.
    kind: Kind
    # 0 for the user's text, and then one more than its round. None if it may come anywhere.
    position: int | None = None
    is_sure: bool = True  # False for a result that the runtime may not have got.
    given: frozenset[str] = frozenset()  # For what may be a summary, the words of its request.

    def __str__(self) -> str:
        return NAMES[self.kind].format(self.turn)


def words_of(text: str, record: Record) -> Iterator[tuple[str, Word]]:
    yield users_word(text), Word(text, "text", 0)
    for exchange in record.exchanges:
        if exchange.said:
            yield exchange.said, _said(text, exchange, record)
        all_worked = all(call.was_made and not call.fails for call in exchange.calls)
        is_sure = all_worked and exchange.ending == "answered"
        for call in exchange.calls:
            yield call.word, Word(text, "call", is_sure=False)
            yield call.result, Word(text, "result", (exchange.round or 0) + 1, is_sure)


def _said(text: str, exchange: Exchange, record: Record) -> Word:
    if exchange.round is None:
        return Word(text, "aside", given=frozenset(exchange.words))
    if exchange.ending != "answered":
        return Word(text, "fragment", exchange.round + 1, is_sure=False)
    if exchange.calls:
        return Word(text, "remark", exchange.round + 1)
    if len(record.replies) == 1:
        return Word(text, "reply", exchange.round + 1)
    # Only one of them is the reply. One that a later request has after the user's text is no
    # summary, since a summary takes the place of what came before.
    prompts = (" ".join(message.text for message in each.prompt) for each in record.exchanges)
    follows = any(str(exchange.said) in each.partition(users_word(text))[2] for each in prompts)
    return Word(text, "reply", given=frozenset(() if follows else exchange.words))


@frozen(slots=False)
class Words:
    """All that the turns of a history have planted."""

    state: State

    @cached_property
    def known(self) -> dict[str, Word]:
        records = RECORDS.of(self.state).items()
        return {word: about for text, record in records for word, about in words_of(text, record)}

    def record(self, turn: Turn) -> Record:
        return RECORDS.of(self.state).get(turn.text, Record(has_returned=False))

    def within(self, texts: Iterable[str]) -> list[str]:
        """The known words of these texts, in order."""
        return [word for word in PLANTED.findall(" ".join(texts)) if word in self.known]

    def with_sources(self, words: Iterable[str]) -> set[str]:
        """These words, and all that the summaries among them were made from."""
        found, waiting = set(), list(words)
        while waiting:
            if (word := waiting.pop()) in self.known and word not in found:
                found.add(word)
                waiting += self.known[word].given
        return found

    def foreign(self, words: Iterable[str], turns: Collection[Turn]) -> list[str]:
        """Those that none of these turns said. A summary is as foreign as its sources."""
        texts = {turn.text for turn in turns}
        # A turn that outlived its chat may have lost its calls, and so had its reply as an aside.
        has_a_stray_turn = any(turn.place is None for turn in turns)

        def is_foreign(word: str) -> bool:
            if has_a_stray_turn and self.known[word].turn in texts:
                return False
            sources = self.with_sources([word]) if self.known[word].kind == "aside" else [word]
            said = (self.known[each] for each in sources if self.known[each].kind != "aside")
            return any(each.turn not in texts for each in said)

        return list(filter(is_foreign, words))

    def cleared(self, words: Iterable[str], turns: Collection[Turn]) -> list[str]:
        """Those that a clear should have dropped. A title or a summary may stay."""
        texts = {turn.text for turn in turns if turn.standing == "cleared"}
        placed = (word for word in words if self.known[word].position is not None)
        return [word for word in placed if self.known[word].turn in texts]

    def repeated(self, words: Sequence[str]) -> list[str]:
        """A call's word is left out: it is in its URL, which an error's text may quote."""
        counted = [word for word in words if self.known[word].kind != "call"]
        return [word for number, word in enumerate(counted) if word in counted[:number]]

    def misplaced(self, words: Sequence[str], turns: Collection[Turn]) -> list[str]:
        """Those that come after a word which was said later."""
        places = _places(turns)

        def is_later(one: Word, other: Word) -> bool:
            if one.position is None or other.position is None:
                return False
            if one.turn == other.turn:
                return one.position > other.position
            return places[one.turn] > places[other.turn]

        ours = [word for word in words if self.known[word].turn in places]
        pairs = combinations(ours, 2)
        return [last for first, last in pairs if is_later(self.known[first], self.known[last])]

    def missing(self, words: Iterable[str], due: Iterable[Sequence[str]]) -> list[str]:
        """Each of `due` is a choice of words, of which one must be there, or in a summary."""
        is_whole = CONTEXT.of(self.state.policy) == "whole"
        present = set(words) if is_whole else self.with_sources(words)
        return [choice[-1] for choice in due if present.isdisjoint(choice)]

    def due_of(self, earlier: Sequence[Turn], has_tools: bool = True) -> list[list[str]]:
        """What a request owes to the turns before its own."""
        context = CONTEXT.of(self.state.policy)
        completed = [t for t in earlier if t.standing == "due" and self.record(t).is_complete]
        if context == "recent":
            latest = [turn for turn in earlier if turn.place == earlier[-1].place]
            is_owed = bool(latest) and all(turn in completed for turn in latest)
            return [[word for turn in latest for word in self._of(turn, "reply")]] * is_owed
        due: list[list[str]] = []
        for turn in completed:
            due.append([users_word(turn.text)])
            if context == "whole" and has_tools:
                due += ([word] for word in self._of(turn, "remark", "result"))
            due.append(self._of(turn, "reply"))
        return due

    def due_within(self, turn: Turn, round: int) -> list[list[str]]:
        """What the request for a round owes to its own turn: the text, and the latest results."""
        if CONTEXT.of(self.state.policy) == "whole":
            said = self._of(turn, "remark", "result")
            owed = [word for word in said if (self.known[word].position or 0) <= round]
        else:
            owed = [word for word in self._of(turn, "result") if self.known[word].position == round]
        return [[word] for word in (users_word(turn.text), *owed)]

    def _of(self, turn: Turn, *kinds: Kind) -> list[str]:
        words = words_of(turn.text, self.record(turn))
        return [word for word, about in words if about.kind in kinds and about.is_sure]

    def in_order(self, words: Iterable[str], turns: Collection[Turn]) -> list[str]:
        """Each once, as they were said. What may come anywhere is put first."""
        places = _places(turns)

        def when(word: str) -> tuple[int, str, int]:
            about = self.known[word]
            if about.position is None and about.kind != "reply":
                return -1, "", 0
            position = len(self.known) if about.position is None else about.position
            return places.get(about.turn, -1), about.turn, position

        return sorted(dict.fromkeys(words), key=when)


def _places(turns: Iterable[Turn]) -> dict[str, int]:
    return {turn.text: turn.place for turn in turns if turn.place is not None}


@frozen
class Transcript(Allowed):
    """What `read` may give for a chat with turns. It is judged on planted words, as a request is.

    An adapter may leave tool calls and their results out of it.
    """

    state: State
    chat: str

    def allows(self, seen: object) -> bool:
        return isinstance(seen, list) and self.nearest(seen) is seen

    def nearest(self, seen: object) -> object:
        words, turns = Words(self.state), TURNS.of(self.state, self.chat)
        messages: list[Said] = seen if isinstance(seen, list) else []
        found = words.within(message.text for message in messages)
        unwanted = words.foreign(found, turns) + words.cleared(found, turns)
        missing = words.missing(found, words.due_of(turns, has_tools=False))
        is_muddled = words.repeated(found) or words.misplaced(found, turns)
        if messages is seen and not (unwanted or missing or is_muddled):
            return seen
        wanted = [word for word in found + missing if word not in unwanted]
        return [_as_said(word, words, messages) for word in words.in_order(wanted, turns)]


def _as_said(word: str, words: Words, seen: Sequence[Said]) -> Said:
    role = "user" if words.known[word].kind == "text" else "assistant"
    stored = (message for message in seen if planted_in([message.text]) == {word})
    return next(stored, Said(role, f"{words.known[word]}: {word}"))
