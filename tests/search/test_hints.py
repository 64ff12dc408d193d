"""A finding names each policy under which its history would pass, and no other."""

import json
from itertools import count
from typing import ClassVar

import pytest

from sessionspec.model.faults import AFTERWARDS, Crash, IoError
from sessionspec.model.features.selection import Select
from sessionspec.model.lifecycle import Create, Delete, Recreate
from sessionspec.model.policy import PolicyKey
from sessionspec.model.state import Message
from sessionspec.model.text import planted_word
from sessionspec.model.transcript import Append
from sessionspec.properties.extend import Feature
from sessionspec.properties.reports import html, text
from sessionspec.properties.run.options import RunOptions
from sessionspec.properties.run.replay import play
from sessionspec.properties.search.check import check
from sessionspec.properties.search.hints import hints_for
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.search import Options
from sessionspec.properties.targets.supervisor import Supervisor
from tests.controls.designs import (
    InADict,
    Log,
    SavedByClose,
    TidiesIds,
    Tombstones,
    TwoRoles,
    Upserts,
)
from tests.toys import variant

A, DIE = Create("a"), Delete("a")
SAY = Append("a", (Message(planted_word("secret")),))


def hints(adapter, *history):
    with Supervisor(load_target(adapter)) as supervisor:
        [violation, *_] = play(supervisor, history, RunOptions()).violations
        found = hints_for(supervisor, violation, RunOptions())
    return [tuple(hint.to_json().values()) for hint in found]


def without(key, design):
    return variant(design, policy={k: value for k, value in design.policy.items() if k != key})


@pytest.mark.parametrize(
    ("key", "design", "history", "effect"),
    [
        ("deletion", Tombstones, [A, SAY, DIE], "allows"),
        ("deletion", Log, [A, SAY, DIE], "waives"),
        ("durability", SavedByClose, [A, Crash(SAY, "kill", AFTERWARDS)], "waives"),
        ("id_form", TidiesIds, [Create("a", id="x"), SAY, Create("b", id="X")], "waives"),
        ("late_write", Upserts, [A, DIE, SAY], "allows"),
        ("late_metadata", Upserts, [A, DIE, Select("a", "late")], "allows"),
    ],
)
def test_a_design_that_was_not_declared_is_named(key, design, history, effect):
    assert hints(without(key, design), *history) == [(key, design.policy[key], effect)]


def test_each_policy_that_would_do_is_named():
    found = hints(without("after_disk_error", Log), A, IoError(SAY, "full-disk"))
    assert found == [("after_disk_error", "reopen", "waives"), ("durability", "close", "waives")]


def test_only_the_role_that_went_wrong_is_left_out():
    found = hints(without("roles", TwoRoles), A, Append("a", (Message("42", "tool"),)))
    assert found == [("roles", ["user", "assistant", "system"], "waives")]


def test_taking_back_a_claim_is_a_waiver():
    drops_data = variant(TwoRoles, policy={"message_data": "kept"})
    found = hints(drops_data, A, Append("a", (Message("hi", data="1"),)))
    assert found == [("message_data", "untried", "waives")]


def test_a_policy_that_only_puts_the_failure_off_is_not_named():
    never_purges = variant(Tombstones, policy={}, purging=[])
    assert hints(never_purges, A, SAY, DIE) == []


def test_a_policy_that_promises_more_is_not_named():
    def saved(self):
        return json.dumps({"chats": {id: said[:1] for id, said in self.held.items()}})

    saves_one_message = variant(SavedByClose, saved=saved)
    assert hints(saves_one_message, A, SAY, IoError(SAY, "full-disk", AFTERWARDS)) == []


def test_a_policy_that_only_moves_the_failure_to_another_point_is_not_named():
    in_place = variant(SavedByClose, policy={}, close=lambda s: s.path.write_text(s.saved()))
    assert hints(in_place, A, Crash(SAY, "kill", AFTERWARDS)) == []


def test_that_ids_could_never_come_back_does_not_excuse_inheritance():
    numbers = count(1)
    inherits = variant(
        InADict,
        create=lambda self, id: InADict.create(self, id or f"id{next(numbers)}"),
        delete=lambda self, chat: None,
        chats=None,
    )
    assert hints(inherits, A, SAY, DIE, Recreate("b", "a", look=True)) == []


def test_a_failure_that_has_gone_by_itself_is_not_put_down_to_a_policy():
    class FailsOnce(InADict):
        reads: ClassVar = count()

        def read(self, chat):
            return super().read(chat) if next(self.reads) else []

    assert hints(FailsOnce, A, SAY) == []


def test_a_key_that_an_extension_declares_is_named_too():
    counting, first = Feature("counting"), PolicyKey("counts_from", ("zero", "one"))
    counting.policy_keys.append(first)

    @counting.read
    def next_number(state, chat):
        return len(state.chats[chat].messages) + (first.of(state.policy) == "one")

    from_one = variant(
        InADict, extensions=[counting], next_number=lambda self, chat: len(self.held[chat]) + 1
    )
    assert hints(from_one, A) == [("counts_from", "one", "allows")]


def test_the_terminal_the_json_and_the_page_all_name_it():
    options = Options(is_enough=lambda result: bool(result.findings))
    result = check(load_target(without("late_write", Upserts)), seed=0, options=options)
    sentence = 'If this is by design, policy late_write="afresh" allows it.'
    assert sentence in "\n".join(text.summary(result))
    assert sentence.replace('"', "&#34;") in html.page(result)
    hint = {"key": "late_write", "value": "afresh", "effect": "allows"}
    assert result.to_json()["violations"][0]["policies"] == [hint]
