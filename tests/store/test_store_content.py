"""Text reads back as it was written, and search finds and ranks it."""

import json
import math
import random
import sqlite3
import sys
import unicodedata
from contextlib import closing

import pytest
from attrs import evolve

from sessionspec.store import Hit, Message, Request, StaleSnapshot, Store, Tokens, ranking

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


@pytest.mark.parametrize(
    ("word", "having", "lacking"),
    [
        ("東京", "明日は東京に行きます。", "京都の東にあります。"),
        ("東京", "東京", "関東。京都。関東 京都。関東🥲京都"),
        ("北京", "我住在北京市", "北方的南京"),
        ("猫", "うちの猫です", "うちの犬です"),
        ("𠮷野", "𠮷野家へ", "吉野家へ"),
        ("葛城", "葛\U000e0100城市", "城と葛"),
        ("がっこう", "か\u3099っこうへ", "かっこうへ"),
        ("ガス", "都市ｶﾞｽ代", "カステラ"),
        ("コーヒー", "アイスコーヒーを", "コピーとヒーロー"),
        ("서울", "저는 서울에서 왔어요", "여기서 울다"),
        ("กรุงเทพ", "ฉันอยู่ที่กรุงเทพมานาน", "เทพอยู่ในกรุง"),
        ("กรุงเทพ", "ที่\u200bกรุง\u200bเทพ", "กรุง เทพ"),
        ("ข้าว", "กินข้าวแล้ว", "สีขาว ดูข่าว"),
        ("ปู", "กินปูม้า", "คุณปู่"),
        ("ວຽງຈັນ", "ຂ້ອຍຢູ່ວຽງຈັນເດີ", "ວັນຈັນ"),
        ("ភ្នំពេញ", "ខ្ញុំនៅភ្នំពេញ", "ពេញភ្នំ"),
        ("ရန်ကုန်", "ရန်ကုန်မြို့မှာ", "ကုန်ရန်"),
        ("python", "我用Python写代码", "我用Pythonic写"),
        ("2024年", "到2024年底", "2024和去年"),
        ("用python写", "我用 Python 写代码", "写Python用"),
        ("東京 大阪", "大阪から東京へ", "東京だけ"),
        ("दिन", "आज का दिन", "दान"),
        ("שלום", "שָׁלוֹם", "של"),
        ("مرحبا", "مَرْحَبًا", "حبا"),
    ],
)
def test_a_word_is_found_in_any_script(store, word, having, lacking):
    chat = chat_of(store, having, lacking)
    assert found(store, word) == found(store, word, chat) == [having]


def test_an_unspaced_query_finds_exactly_the_texts_that_contain_it(store):
    rng = random.Random(0)
    texts = ["".join(rng.choices("東京都のก한 。", k=rng.randint(1, 30))) for _ in range(400)]
    chat_of(store, *texts)
    for _ in range(200):
        query = "".join(rng.choices("東京都のก한", k=rng.randint(1, 4)))
        having = [text for text in texts if query in text]
        assert sorted(found(store, query, limit=400)) == sorted(having)


def test_unspaced_matches_are_ranked(store):
    best_first = ["東京と東京と東京", "東京と大阪と京都", "東京と大阪と京都と奈良と神戸"]
    chat_of(store, *best_first)
    assert found(store, "東京") == best_first


def test_every_symbol_separates_words(store):
    categories = ((chr(code), unicodedata.category(chr(code))) for code in range(0x110000))
    separators = [char for char, kind in categories if kind[0] in "PSZ" or kind in ("Cc", "Cf")]
    separators += map(chr, range(0x1F000, 0x1FB00))
    separators += ["\u2139\ufe0f", "1\ufe0f\u20e3", "❤\ufe0f", "👩🏽\u200d🦰", "🇺🇦"]
    chat = store.create()
    for start in range(0, len(separators), 900):
        batch = list(enumerate(separators[start : start + 900], start))
        joined = "".join(f"w{number}{separator}" for number, separator in batch)
        spaced = " ".join(f"w{number}" for number, _ in batch)
        store.append(chat, Message("user", joined), Message("user", spaced))
        assert found(store, spaced) == found(store, joined) == [spaced, joined]


def test_a_word_beside_an_emoji(store):
    chat_of(store, "tea🥲", "🥲")
    assert found(store, "tea") == found(store, "🫠tea") == ["tea🥲"]
    assert found(store, "🥲") == []


@pytest.mark.parametrize("empty", [0, 1, 5000], ids=["all have it", "most", "average length 0"])
def test_a_common_word_is_ranked(store, empty):
    rng = random.Random(empty)
    shapes = [(rng.randint(1, 5), rng.randint(5, 9)) for _ in range(60)]
    texts = [f"{'cat ' * cats}{'x ' * (size - cats)}n{n}" for n, (cats, size) in enumerate(shapes)]
    chat_of(store, *texts, *[""] * empty)
    order = [texts.index(text) for text in found(store, "cat", limit=100)]
    assert len(order) == len(texts)
    for place, ahead in enumerate(order):
        for behind in order[place + 1 :]:
            if shapes[ahead] == shapes[behind]:
                assert ahead > behind
            else:
                assert shapes[ahead][0] > shapes[behind][0] or shapes[ahead][1] < shapes[behind][1]


def test_the_order_is_that_of_the_documented_formula(store):
    rng = random.Random(0)
    documents = [rng.choices("abcx", [8, 3, 1, 8], k=rng.randint(1, 300)) for _ in range(200)]
    chat_of(store, *map(" ".join, documents))
    average = round(sum(map(len, documents)) / len(documents))
    weights = {w: math.log(201.5 / (sum(w in d for d in documents) + 0.5)) for w in "abc"}

    def score(words):
        damping = 1.2 * (0.25 + 0.75 * len(words) / average)
        return sum(weights[w] * words.count(w) / (words.count(w) + damping) for w in "abc")

    scores = [score(text.split()) for text in found(store, "a b c", limit=200)]
    matches = [words for words in documents if {*"abc"} <= {*words}]
    assert scores == pytest.approx(sorted(map(score, matches), reverse=True))


def test_scoring_is_linear_in_the_querys_words(store):
    def lines_run(size):
        query, lines = " ".join(f"s{size}w{number}" for number in range(size)), []
        chat_of(store, query)
        ranking._word_score.cache_clear()

        def trace(*_):
            lines.append(None)
            return trace

        before = sys.gettrace()
        sys.settrace(trace)
        try:
            assert found(store, query) == [query]
        finally:
            sys.settrace(before)
        return len(lines)

    assert lines_run(1000) <= 10 * lines_run(100)


@pytest.mark.parametrize(
    ("then", "now"), [(0, False), (1, 1.0), (0.0, -0.0), ({"a": [1]}, {"a": [True]}), (None, 0)]
)
def test_a_snapshot_tells_types_apart(store, then, now):
    chat = store.create()
    store.append(chat, Message("tool", "", now))
    snapshot = store.snapshot(chat)
    with pytest.raises(StaleSnapshot):  # As after a restore, which winds the revision back.
        store.rewrite(chat, evolve(snapshot, messages=(Message("tool", "", then),)))
    store.rewrite(chat, snapshot)


def test_deep_data_works_from_a_deep_stack(store, tmp_path):
    def from_deep_stack(call, *args):
        def descend(levels):
            return descend(levels - 1) if levels else call(*args)

        frame, depth = sys._getframe(), 0
        while frame := frame.f_back:
            depth += 1
        return descend(sys.getrecursionlimit() - depth - 60)

    chat, deepest = store.create(), json.loads("[" * 100 + "]" * 100)
    from_deep_stack(store.append, chat, Message("tool", "deep", deepest))
    from_deep_stack(store.set_field, chat, "deep", deepest)
    assert from_deep_stack(store.get_field, chat, "deep") == deepest
    older = "[" * 900 + "]" * 900  # The last release took this.
    with closing(sqlite3.connect(tmp_path / "sessions.db")) as db, db:
        db.execute("UPDATE messages SET data = ?", [older])
    assert json.dumps(from_deep_stack(store.read, chat)[0].data) == older
    assert json.dumps(from_deep_stack(store.search_all, "deep")[0].message.data) == older
    from_deep_stack(store.rewrite, chat, store.snapshot(chat))
    assert store.count(chat) == 0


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
