"""What the model asks of the built-in store alone."""

import pytest

from sessionspec.model.answers import BAD_INPUT, GONE
from sessionspec.model.builtin.callers import OnDeepStack, WhilePurgeIsBlocked
from sessionspec.model.builtin.limits import SetLargeField, WriteNonJson
from sessionspec.model.builtin.searches import search_unspaced
from sessionspec.model.features.selection import Select
from sessionspec.model.lifecycle import Create, Delete
from sessionspec.model.transcript import Rewind
from tests.model.story import Story, say


@pytest.fixture
def s():
    return Story()


def test_an_owner_of_none_has_only_the_chats_with_no_owner(s):
    s.do(Create("b", owner="ann"), say("a", "tea"), say("b", "tea too"), minted="c_2")
    assert s.read("search_of", None, None, "tea") == [("c_1", "tea")]
    assert s.read("search_of", None, "ann", "tea") == [("c_2", "tea too")]
    assert not s.allows([("c_1", "tea"), ("c_2", "tea too")], "search_of", None, None, "tea")
    assert s.read("unowned_chats") == ["c_1"]


@pytest.mark.parametrize(
    ("word", "text", "verdict"),
    [
        ("北京", "人北京市", "must"),
        ("北京", "x北京", "must"),
        ("北京", "京北", "must not"),
        ("北京", "北。京", "must not"),
        ("กร", "กรุ", "must not"),
        ("กร", "กรุกรา", "must"),
        ("北京", "北\u200b京", "may"),
    ],
)
def test_an_unspaced_word_is_its_syllables_in_a_row(s, word, text, verdict):
    s.do(Create("b"), say("a", text), say("b", word), minted="c_2")
    hits = search_unspaced(s.state, "a", word)
    assert hits.allows([("c_1", text)]) == (verdict != "must not")
    assert hits.allows([]) == (verdict != "must")


def test_a_blocked_close_raises_only_if_that_connection_deleted(s):
    assert s.results(WhilePurgeIsBlocked(Rewind("a"))) == [False]
    s.do(say("a", "one", "two"), Rewind("a"))
    assert s.results(WhilePurgeIsBlocked(say("a", "three"))) == [False]
    assert s.results(WhilePurgeIsBlocked(Rewind("a"))) == [True]
    assert s.why_not(WhilePurgeIsBlocked(Select("a", "dark")))


def test_a_write_from_a_deep_stack_has_its_usual_effect(s):
    assert s.do(OnDeepStack(say("a", "deep"))).texts("a") == ["deep"]


def test_a_value_past_the_limits_is_refused_before_the_handle_is_checked(s):
    assert s.refusal(WriteNonJson("a", "nan")) == BAD_INPUT
    assert "only to a dead chat" in s.why_not(SetLargeField("a"))
    s.do(Delete("a"))
    assert s.refusal(SetLargeField("a", over=True)) == BAD_INPUT
    assert s.refusal(SetLargeField("a")) == GONE
