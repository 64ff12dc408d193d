"""What chats hold: one feature over and over, fields, compaction, search and erasure."""

from attrs import evolve
from hypothesis import strategies as st

from sessionspec.model.features.compaction import Snapshot
from sessionspec.model.features.fields import FIELD_VALUES, SetField
from sessionspec.model.features.search import QUERIES, Search
from sessionspec.model.lifecycle import Delete, Purge, Reopen
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append, Rewind

from ...features import strategies
from ...features.fields import any_json, small_dicts
from ...features.fields import texts as json_strings
from ..aimed import Aimed, Ops, Scenario, scenario
from .steps import kill, maybe_reopen, some_chat, started

SCENARIOS: list[Scenario] = []


@scenario(SCENARIOS, "scenarios", weight=3)
def one_feature_over_and_over(s: Aimed) -> Ops:
    """Its operations undo or build on each other, among changes to the transcript."""
    yield from some_chat(s)
    chat = s.living_chat()
    features = list(
        dict.fromkeys(each.feature for each in s.target.offered if each.feature != "lifecycle")
    )
    for feature in s.shuffled(features)[:2]:
        names = [each.name for each in s.target.offered if each.feature == feature] * 3 + [
            "append",
            "rewind",
        ]
        done = []
        for left in reversed(range(s.pick([4, 8]))):
            done.append(op := s.op(s.pick(names), chat))
            if s.chance(0.15):  # The very same twice is still two.
                yield op
            if s.in_mix("set_clock") and s.can("set_clock") and s.chance(0.3):
                yield s.op("set_clock")
            yield evolve(op, look=not left or s.chance(0.2))
        if s.chance(0.3):  # So is all of it over again.
            yield from (evolve(op, look=op is done[-1]) for op in done)


@scenario(SCENARIOS, "scenarios", "set_field")
def a_field_is_replaced(s: Aimed) -> Ops:
    """By values of one shape and of others. None may show through the next."""
    yield from some_chat(s)
    chat, is_json = s.living_chat(), FIELD_VALUES.of(s.state.policy) == "json"
    for name in s.shuffled(list(s.target.field_scopes))[:3]:
        for values in (small_dicts, small_dicts, small_dicts, any_json):
            yield SetField(chat, name, s.value(values if is_json else json_strings), look=True)
    yield from maybe_reopen(s, 0.5)


@scenario(SCENARIOS, "scenarios", "rewrite", weight=2)
def a_chat_changes_under_a_rewrite(s: Aimed) -> Ops:
    """Between a snapshot and its rewrite comes anything that might change the chat."""
    yield from some_chat(s)
    chat = s.living_chat()
    changes = s.operations(
        lambda each: each.feature in ("transcript", "compaction") or each.wraps_a_write
    )
    yield s.op("append", chat)
    for _ in range(s.pick([1, 3])):
        yield Snapshot(chat)
        for _ in range(s.pick([0, 1, 1, 1, 2, 3])):
            yield s.op(s.pick([*changes, "append"]), chat)
        if s.chance(0.3):
            yield from _replace_the_last_message(s, chat)
        yield s.op("rewrite", chat)


def _replace_the_last_message(s: Aimed, chat: str) -> Ops:
    """With itself, or with one that differs in the least way that it can."""
    for last in s.state.chats[chat].messages[-1:] if chat in s.state.chats else ():
        yield Rewind(chat)
        yield Append(chat, (s.pick([last, nearly(last)]),))


def nearly(message: Message) -> Message:
    """Equal, to a comparison that ignores types, or else white space."""
    twins = {"0": "false", "false": "0", "1": "true", "true": "1"}
    if message.data in twins:
        return evolve(message, data=twins[message.data])
    return evolve(message, text=message.text + " ")


@scenario(SCENARIOS, "scenarios", "search")
def words_are_ranked(s: Aimed) -> Ops:
    """Messages that share a few words, each more or less often, and a search for each word."""
    yield from some_chat(s)
    chat, vocabulary = s.living_chat(), [s.new_word() for _ in range(3)]
    texts = [
        " ".join(s.random.choices(vocabulary, [8, 2, 1], k=s.pick([1, 2, 2, 3])))
        for _ in range(s.pick([6, 6, 30]))
    ]
    yield Append(chat, tuple(Message(f"{text} {n}") for n, text in enumerate(texts)))
    yield from (Search(word, s.pick([None, chat])) for word in vocabulary)
    yield Rewind(chat, len(texts) - 2)


@scenario(SCENARIOS, "scenarios", "search", weight=2)
def odd_words_are_found(s: Aimed) -> Ops:
    """Words of any script, with any punctuation, are each written and then searched for."""
    yield from some_chat(s)
    chat = s.living_chat()
    for fragment in s.value(st.tuples(*strategies.FRAGMENT_KINDS, strategies.fragments)):
        text = f"{s.new_word()} {fragment}"
        yield Append(chat, (Message(text),))
        queries = [text, *fragment.split()[:2]]
        yield from (Search(query, s.pick([chat, chat, None])) for query in queries)
        if QUERIES.of(s.state.policy) != "plain":
            yield s.op("search", chat)
            yield from (Search(word, chat) for word in strategies.ascii_parts(fragment)[:1])


@scenario(SCENARIOS, "scenarios", "purge", weight=2)
def text_is_dropped_and_purged(s: Aimed) -> Ops:
    """Interleave two chats until pages split and index segments merge, then drop one's text."""
    yield from some_chat(s)
    kept = s.living_chat()
    yield (birth := s.create(plain=True))
    for _ in range(s.pick([1, 1, 1, 3, 10])):
        for chat in (kept, started(s, birth)):
            yield Append(
                chat, (Message(s.value(strategies.plain_texts)),), filler=s.pick([0, 2, 12])
            )
    yield s.pick([Rewind(birth.chat), Delete(birth.chat), Delete(birth.chat)])
    yield s.op(
        s.pick(["purge", *s.operations(lambda each: each.kind.may_purge or each.kind is Reopen)]),
        kept,
    )
    yield from kill(s, kept)
    yield Purge()
