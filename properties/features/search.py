"""Search."""

from collections.abc import Iterator
from itertools import combinations

from hypothesis import strategies as st

from sessionspec.model.features import search as model
from sessionspec.model.state import State
from sessionspec.model.text import COMMON_WORD

from ..history.text import call
from ..observe.step import Failure, Step
from . import return_types, simpler, strategies
from .feature import Calling, Feature, handle

SHORT = 12  # Messages. Searching a longer chat every time costs more than it finds.
RANKED = 20  # Hits whose order is checked.

search = Feature("search")
HITS = return_types.ReturnType(
    lambda hits: [
        (return_types.chat_id(h["id"]), return_types.of(str, h["text"]))
        for h in return_types.items(hits)
    ],
    'a list of {"id": the chat\'s id, "text": str}',
    map_ids=lambda change, hits: [(change(id), text) for id, text in hits],
)
syntax = st.sampled_from(
    ["te*", "^tea", "NOT this", "a OR b", "body:tea", "(", "", "-tea", '"open', "minut"]
)


@st.composite
def queries(draw: st.DrawFn) -> str:
    """Whole words copied from a message, living or deleted. Or any text, if the policy says so."""
    drawing = draw(strategies.machine)
    state = drawing.state
    chats = [state.record(drawing.focus)] * 2 if state.knows(drawing.focus) else []
    chats += [*list(state.chats.values())[-2:], *list(state.dead.values())[-1:]]
    texts = [m.text[-200:] for chat in chats for m in chat.messages[-3:] + chat.dropped[-1:]]
    texts += [text for text in texts if len(text.split()) > 2] * 2  # Those that have odd words.
    words = draw(st.sampled_from(texts or [COMMON_WORD])).split(" ")
    start = draw(st.integers(0, len(words) - 1))
    copied = " ".join(words[start : start + draw(st.sampled_from([1, 1, 2, 4]))]).strip()
    if model.QUERIES.of(state.policy) == "plain" or draw(st.booleans()):
        return copied
    own_words = model.words(" ".join(words)) or (COMMON_WORD,)
    return draw(st.sampled_from([*own_words, copied.upper()]) | syntax | strategies.fragments)


def _scopes(state: State, chat: str) -> st.SearchStrategy[str | None]:
    return st.sampled_from(
        [chat, None] if model.SEARCHED.of(state.policy) == "everything" else [chat]
    )


def _common_word_if_short(state: State, chat: str) -> list[tuple[str]]:
    return [(COMMON_WORD,)] if len(state.record(chat).messages) <= SHORT else []


search.operation(
    model.Search,
    Calling(
        "chat, query",
        lambda op, _: [op.chat and handle(op.chat), op.query],
        returns=HITS,
        tiny=lambda _, chat: [{"query": COMMON_WORD, "chat": chat}],
    ),
    query=queries(),
    chat=strategies.from_state(_scopes),
)
search.read(model.search, arguments=_common_word_if_short, returns=HITS, derived_from="read")
search.simplify(model.Search, query=simpler.text)
search.policy_keys += [model.SEARCHED, model.QUERIES]


@search.clause("matches-model")
def rare_words_rank_by_bm25(step: Step) -> Iterator[Failure]:
    """Under policy queries="ranked-words", a message with more of a rare word in no more text
    comes first, and of equals in one chat, the newer."""
    if model.QUERIES.of(step.policy) == "ranked-words":
        yield from out_of_rank(step, are_common_words_ranked=False)


def out_of_rank(step: Step, are_common_words_ranked: bool) -> Iterator[Failure]:
    """More of the word in no more text comes first, and of equals in one chat, the newer."""
    op, hits, state = step.op, step.result, step.after
    if not (isinstance(op, model.Search) and isinstance(hits, list) and op.query.isascii()):
        return
    if len(wanted := set(model.words(op.query))) != 1 or state.lingering & state.dead.keys():
        return
    [word] = wanted
    texts = [message.text for chat in state.chats.values() for message in chat.messages]
    is_common = 2 * sum(word in text.lower() for text in texts) >= len(texts)
    if is_common and not are_common_words_ranked:
        return  # Some forms of BM25 score it 0, or below.
    age = {
        (chat.id, m.text): n for chat in state.chats.values() for n, m in enumerate(chat.messages)
    }
    plain = [hit for hit in hits[:RANKED] if hit[1].isascii() and hits.count(hit) == 1]
    for first, second in combinations(plain, 2):
        first_words, second_words = model.words(first[1]), model.words(second[1])
        more = second_words.count(word) - first_words.count(word)
        shorter = len(first_words) - len(second_words)
        is_better = min(more, shorter) >= 0 and more + shorter > 0
        is_newer = first[0] == second[0] and age.get(second, 0) > age.get(first, 0)
        if is_better or (more == shorter == 0 and is_newer):
            question = f"two hits of {call(op)}"
            yield Failure(
                "ranking", question, [second[1], first[1]], [first[1], second[1]], is_harmless=True
            )
            return
