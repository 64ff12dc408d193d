"""An extension's values shrink: by its own simplifiers, or else by their type."""

import pytest
from attrs import frozen
from hypothesis import strategies as st

from sessionspec.properties.extend import Feature, OnChat, Slot
from tests.triage import A, Sound, triaged

NOTE = Slot("note", "")
LONG = "a long note, " * 20 + "with one ! in it" + ", and more" * 20


@frozen
class SetNote(OnChat):
    text: str

    def apply(self, state):
        return NOTE.set(state, self.chat, self.text)


def note(state, chat):
    return NOTE.of(state, chat)


def notes():
    feature = Feature("notes")
    feature.operation(SetNote, text=st.text(min_size=100))
    feature.read(note)
    return feature


def with_notes(feature, spoil):
    class Notes(Sound):
        extensions = (feature,)

        def __init__(self, folder):
            self.held, self.notes = {}, {}

        def set_note(self, chat, text):
            self.notes[chat] = spoil(text)

        def note(self, chat):
            return self.notes.get(chat, "")

    return triaged(Notes, [A, SetNote("a", LONG)])


def shrunk_note(feature, spoil):
    [found] = with_notes(feature, spoil).new
    return found.violation.trace[-1].text


def test_a_long_value_with_no_simplifier_shrinks_to_what_still_fails():
    assert len(shrunk_note(notes(), lambda text: text[:20])) == 21


def test_a_feature_s_own_simplifier_is_followed_for_as_long_as_the_failure_stays():
    feature = notes()
    feature.simplify(SetNote, text=lambda text: ["?", *text.split()])
    assert shrunk_note(feature, lambda text: text.replace("!", ".")) == "!"


def test_a_simplifier_that_offers_larger_values_cannot_make_the_shrinker_loop():
    feature = notes()
    feature.simplify(SetNote, text=lambda text: [text + "!", text])
    assert shrunk_note(feature, lambda text: text.replace("!", ".")) == LONG


def test_a_simplifier_that_raises_is_named_and_the_finding_is_kept():
    def broken(text):
        raise ZeroDivisionError("in the simplifier")

    feature = notes()
    feature.simplify(SetNote, text=broken)
    result = with_notes(feature, lambda text: text[:20])
    assert [each.violation.subject for each in result.new] == ["note"]
    assert "in the simplifier" in result.problems[0] and __file__ in result.problems[0]


def test_a_simplifier_needs_its_operation_and_its_field():
    with pytest.raises(TypeError, match="SetNote has no field 'txet'"):
        notes().simplify(SetNote, txet=lambda text: [])
    with pytest.raises(TypeError, match="add the operation SetNote before"):
        Feature("empty").simplify(SetNote, text=lambda text: [])
