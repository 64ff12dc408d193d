"""Stores that keep the values that they are given, or hand out their own."""

from copy import deepcopy

import pytest

from sessionspec.model.features.aliasing import ChangeValues
from sessionspec.model.features.fields import SetField
from sessionspec.model.lifecycle import Create, Delete
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append
from tests.features.test_items import Keeps, every_example
from tests.toys import Async, Chats, InMemory, first_violation, play, variant

WRITTEN = [Create("a"), Append("a", (Message("hello"),))]


class KeepsTheList(InMemory):
    def append(self, chat, messages):
        self.held[chat] = self.held[chat] + deepcopy(messages) if self.held[chat] else messages


class KeepsTheDicts(InMemory):
    def append(self, chat, messages):
        self.held[chat] += messages


class HandsOutItsList(InMemory):
    def read(self, chat):
        return self.held[chat]


class HandsOutItsDicts(InMemory):
    def read(self, chat):
        return list(self.held[chat])


class KeepsAField(InMemory):
    field_scopes = {"notes": "app"}  # noqa: RUF012
    policy = {"field_values": "json"}  # noqa: RUF012
    notes = None

    def set_field(self, chat, name, value):
        self.notes = value

    def get_field(self, chat, name):
        return deepcopy(self.notes)


def found_by(adapter, written=WRITTEN):
    """Which of the two changes breaks what."""
    return {
        (which, violation.invariant)
        for which in ("passed", "read")
        for violation in play(adapter, [*written, ChangeValues("a", which)])
    }


@pytest.mark.parametrize(
    ("adapter", "which"),
    [
        (KeepsTheList, "passed"),
        (KeepsTheDicts, "passed"),
        (HandsOutItsList, "read"),
        (HandsOutItsDicts, "read"),
    ],
)
def test_each_way_of_sharing_is_found_by_its_own_change(adapter, which):
    assert found_by(adapter) == {(which, "values-are-copied")}


def test_a_field_that_is_kept_as_given_is_found():
    written = [Create("a"), SetField("a", "notes", '{"x": 1}')]
    assert found_by(KeepsAField, written) == {("passed", "values-are-copied")}


def test_an_item_that_is_handed_out_is_one_failure_however_many_fields_it_has():
    adapter = variant(Keeps, read_items=lambda self, chat: list(self.held[chat]))
    [found] = play(adapter, [*every_example(adapter), ChangeValues("a", "read")])
    assert (found.invariant, found.subject) == ("values-are-copied", "read_items")


@pytest.mark.parametrize("adapter", [InMemory, Async, Chats])
def test_a_store_that_copies_passes(adapter):
    assert found_by(adapter) == set()


def test_a_change_is_no_use_of_a_dead_handle():
    assert play("store", [Create("a"), Delete("a"), ChangeValues("a", "passed")]) == []


def test_a_store_may_leave_it_to_its_callers():
    assert found_by(variant(HandsOutItsList, policy={"values": "shared"})) == set()


@pytest.mark.parametrize("adapter", [KeepsTheList, HandsOutItsList])
def test_a_default_check_finds_it(adapter):
    violation = first_violation(adapter)
    assert violation.invariant == "values-are-copied"
    assert violation.trace[-1].name == "change_values"
