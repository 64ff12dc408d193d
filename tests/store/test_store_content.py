"""Text reads back as it was written, and search finds and ranks it."""

import sqlite3
from contextlib import closing

import pytest

from sessionspec.store import Hit, Message, Request, Store, Tokens

SCRIPTS = [
    "İstanbul",
    "Straße",
    "ΟΔΟΣ",
    "привет",
    "שָׁלוֹם",
    "مرحبا",
    "हिन्दी",
    "ภาษาไทย",
    "日本語",
    "한국어",
]
AWKWARD = [
    "",
    "\0",
    "a\0b",
    "😀👩‍👩‍👧",
    "'\"`",
    "%_",
    "*^",
    "\\",
    "\r\n",
    "\ufeffa",
    "e\u0301",
    "007",
]


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as store:
        yield store


def chat_of(store, *texts):
    chat = store.create()
    store.append(chat, *(Message("user", text) for text in texts))
    return chat


def found(store, query, chat=None, **kwargs):
    hits = store.search(chat, query, **kwargs) if chat else store.search_all(query, **kwargs)
    return [hit.message.text for hit in hits]


@pytest.mark.parametrize("text", [*AWKWARD, " ".join(SCRIPTS)], ids=ascii)
def test_text_round_trips_wherever_it_goes(store, text):
    message = Message(text, text, {text: [text]})
    request = Request(text, text, Tokens(1))
    chat = store.create(affiliation=text)
    store.append(chat, message)
    store.select(chat, text)
    store.grant(chat, text, text)
    store.record_usage(chat, request, [text])

    assert store.read(chat) == [message]
    assert store.info(chat).affiliation == text
    assert store.selection(chat) == text
    assert store.is_granted(chat, text, text)
    assert not store.is_granted(chat, text + "\0", text)
    events = [(event.request, event.stamped_on) for event in store.usage_events(chat)]
    assert events == [(request, None), (request, text)]


def test_data_keeps_its_type(store):
    values = [None, False, 0, 0.0, "", "null", [], {}, 2**80, {"a": [None, 0.1]}]
    chat = store.create()
    store.append(chat, *(Message("tool", "", value) for value in values))
    assert repr([message.data for message in store.read(chat)]) == repr(values)


def test_every_script_is_found(store):
    chat_of(store, *SCRIPTS)
    assert [found(store, word) for word in SCRIPTS] == [[word] for word in SCRIPTS]


def test_words_after_a_nul_are_found(store):
    chat_of(store, "before\0after", "before")
    assert found(store, "after") == found(store, "before\0after") == ["before\0after"]


def test_case_and_accents_are_ignored(store):
    chat_of(store, "Café Việt")
    assert found(store, "VIET cafe") == ["Café Việt"]


def test_a_run_of_cjk_is_one_word(store):
    chat_of(store, "東京都庁", "東京 都庁")
    assert found(store, "東京") == ["東京 都庁"]


def test_a_query_is_never_syntax(store):
    chat_of(store, "red apple", "red or green", "applesauce")
    for query in ("apple*", "^apple", '"apple', "(apple", "red -apple", '"apple red"', "apple%"):
        assert found(store, query) == ["red apple"], query
    assert found(store, "red OR green") == ["red or green"]
    for query in ("", " ", "*", '"', "%", "\0", "app*", "red NEAR apple", "body:apple"):
        assert found(store, query) == [], query


def test_bm25_order_and_limit(store):
    often, short, long = "fox fox fox", "fox a b", "fox a b c d e f g h i"
    chat_of(store, short, often, long, *["x y z"] * 10)
    assert found(store, "fox") == [often, short, long]
    assert found(store, "fox", limit=2) == [often, short]
    assert found(store, "fox", limit=0) == []


def test_the_rarer_word_weighs_more(store):
    chat_of(store, "rare rare usual", "rare usual usual", *["usual"] * 3, *["x"] * 10)
    assert found(store, "usual rare") == ["rare rare usual", "rare usual usual"]


def test_ties_go_to_the_newer_and_the_default_limit_is_20(store):
    texts = [f"same {number}" for number in range(25)]
    chat_of(store, *texts)
    assert found(store, "same") == texts[::-1][:20]


def test_the_limit_applies_within_the_chat(store):
    chat = chat_of(store, "fox in a long line")
    chat_of(store, "fox", *["x"] * 10)
    assert store.search(chat, "fox", limit=1) == [Hit(chat, Message("user", "fox in a long line"))]


def test_a_repeated_word_counts_once(store):
    chat_of(store, "fox fox hen", "fox hen hen", *["x"] * 10)
    assert found(store, "fox fox fox hen") == found(store, "fox hen")


def test_large_payloads_behave_like_small_ones(store, tmp_path):
    def blobs():
        with closing(sqlite3.connect(tmp_path / "sessions.db")) as db:
            return db.execute("SELECT count(*) FROM blobs").fetchone()[0]

    messages = [
        Message("user", "pad " * 50_000 + "\0needle"),
        Message("user", "small"),
        Message("tool", "", {"rows": list(range(20_000))}),
    ]
    chat = store.create()
    store.append(chat, *messages)
    assert store.read(chat) == messages
    assert store.search_all("needle") == [Hit(chat, messages[0])]
    fork = store.fork(chat)
    assert blobs() == 4

    store.delete(chat)
    assert (store.read(fork), blobs()) == (messages, 2)
    store.rewind(fork, 1)
    assert (store.read(fork), blobs()) == (messages[:2], 1)
    store.rewrite(fork, store.snapshot(fork))
    assert (store.search_all("needle"), blobs()) == ([], 0)
