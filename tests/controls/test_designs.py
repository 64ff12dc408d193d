"""Each ordinary design passes once it is declared, and its own kind of bug is still caught."""

import json
import re
from contextlib import suppress

import pytest

from sessionspec.model.faults import Crash
from sessionspec.model.features.held_turns import Interrupt
from sessionspec.model.features.selection import Select
from sessionspec.model.features.turns import Send
from sessionspec.model.lifecycle import Create, Delete, Purge, Recreate, Reopen
from sessionspec.model.state import Message
from sessionspec.model.text import planted_word
from sessionspec.model.transcript import Append
from sessionspec.properties.errors import CannotRun
from sessionspec.properties.search.check import check
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.search import Options
from tests.controls import turns_window
from tests.controls.designs import (
    InADict,
    Log,
    SavedByClose,
    TidiesIds,
    Tombstones,
    TwoRoles,
    Upserts,
)
from tests.toys import play, search, variant

SECRET = Append("a", (Message(planted_word("secret")),))


@pytest.mark.parametrize(
    ("design", "held", "waived"),
    [
        (Tombstones, ["nothing-left-behind", "text-is-erased", "all-or-nothing"], []),
        (Log, ["no-inheritance"], ["nothing-left-behind", "all-or-nothing"]),
        (SavedByClose, ["nothing-left-behind", "text-is-erased"], ["all-or-nothing"]),
        (TwoRoles, ["no-inheritance"], ["matches-model"]),
        (TidiesIds, ["no-inheritance"], ["matches-model"]),
        (Upserts, ["no-inheritance"], ["stale-handles-refused"]),
    ],
)
def test_a_declared_design_passes_and_says_what_it_leaves_out(design, held, waived):
    result = search(design, examples=5)
    assert [finding.violation.message for finding in result.findings] == []
    verdicts = result.to_json()["verdicts"]
    assert [name for name in held if verdicts[name] != "held"] == []
    assert [name for name in waived if verdicts[name] != "waived"] == []


class PurgeForgetsMessages(Tombstones):
    purging = Tombstones.purging[1:]


class PurgeForgetsOwners(Tombstones):
    purging = Tombstones.purging[::2]


class KeepsATornLine(Log):
    def cut_off(self, torn):
        pass


class SavesInPlace(SavedByClose):
    def close(self):
        self.path.write_text(self.saved())


class HidesAFailedSave(SavedByClose):
    def close(self):
        with suppress(OSError):
            super().close()


class SavesItsBin(SavedByClose):
    def __init__(self, folder):
        super().__init__(folder)
        self.binned = json.loads(self.path.read_text())["bin"] if self.path.exists() else []

    def delete(self, chat):
        self.binned.append(self.held.pop(chat, None))

    def saved(self):
        return json.dumps({"chats": self.held, "bin": self.binned})


class OneRole(TwoRoles):
    def read(self, chat):
        return [{**message, "role": "user"} for message in super().read(chat)]


class DeletesTheUntidyId(TidiesIds):
    delete = InADict.delete


class AlsoDropsPunctuation(TidiesIds):
    def key(self, id):
        return re.sub("[:/.%*?]", "_", super().key(id))


class RevivesTheOldTitle(Upserts):
    delete = InADict.delete


@pytest.mark.parametrize(
    ("twin", "invariant"),
    [
        (PurgeForgetsMessages, "nothing-left-behind"),
        (PurgeForgetsOwners, "owners-kept-apart"),
        (KeepsATornLine, "reopen-changes-nothing"),
        (SavesInPlace, "all-or-nothing"),
        (HidesAFailedSave, "all-or-nothing"),
        (SavesItsBin, "nothing-left-behind"),
        (OneRole, "matches-model"),
        (DeletesTheUntidyId, "matches-model"),
        (AlsoDropsPunctuation, "no-inheritance"),
        (RevivesTheOldTitle, "no-inheritance"),
    ],
)
def test_a_faulty_twin_is_caught_and_no_policy_is_offered_for_it(twin, invariant):
    options = Options(is_enough=lambda result: bool(result.breaking(invariant)))
    [found, *_] = check(load_target(twin), 0, 100, options).breaking(invariant)
    assert found.hints == ()


def broken(adapter, *history):
    return [violation.invariant for violation in play(adapter, history)]


def test_what_a_close_has_saved_outlasts_a_crash():
    history = Create("a"), SECRET, Crash(Append("a", (Message("more"),)), "kill", 0)
    assert broken(SavedByClose, *history) == []
    assert "all-or-nothing" in broken(variant(SavedByClose, policy={}), *history)


def test_a_killed_turn_does_not_cost_a_runtime_that_saves_on_close_its_earlier_turns():
    history = Create("a"), Send("a", "one"), Interrupt(Send("a", "two"), "kill"), Send("a", "three")
    assert broken(turns_window.SavedByClose, *history) == []
    assert broken(variant(turns_window.SavedByClose, policy={}), *history) != []


def test_a_store_with_both_delays_is_judged_after_a_purge_and_then_a_close():
    both = variant(SavesItsBin, policy={"durability": "close", "deletion": "deferred"})
    start = Create("a"), SECRET, Delete("a")
    assert broken(both, *start, Purge()) == []
    assert broken(both, *start, Reopen()) == []
    assert "nothing-left-behind" in broken(both, *start, Purge(), Reopen())


def test_a_late_title_must_not_revive_a_chat_that_only_a_message_may_start_again():
    only_messages = variant(Upserts, policy={"late_write": "afresh"})
    history = Create("a"), Delete("a"), Select("a", "late")
    assert broken(only_messages, *history) == ["stale-handles-refused"]
    unlisted = variant(only_messages, chats=None)
    assert broken(unlisted, *history, Recreate("b", "a")) == ["no-inheritance"]
    assert broken(Upserts, *history, Recreate("b", "a")) == []


def test_an_empty_batch_may_raise_only_a_listed_refusal():
    def append(self, chat, messages):
        InADict.append(self, chat, [messages[0], *messages[1:]])

    history = Create("a"), Append("a", ())
    assert broken(variant(InADict, append=append), *history) == ["matches-model"]
    others = variant(InADict, append=append, refusals=[KeyError])
    assert broken(others, *history) == ["matches-model"]
    assert broken(variant(others, refusals=[IndexError]), *history) == []


@pytest.mark.parametrize(
    ("policy", "problem"),
    [
        ({"durability": "close"}, r"needs a method close\(\)"),
        ({"taken_id": "refusal"}, "needs a list of `refusals`"),
        ({"roles": ["user"]}, 'must have "user" and "assistant"'),
        ({"roles": ["user", "assistant", "bot"]}, "not 'bot'"),
    ],
)
def test_a_design_that_cannot_be_is_an_error(policy, problem):
    with pytest.raises(CannotRun, match=problem):
        load_target(variant(InADict, policy=policy))


@pytest.mark.parametrize("path", ["/var/chats.db", "../chats.db"])
def test_a_database_outside_the_folder_is_refused(path):
    with pytest.raises(CannotRun, match="must be a path within the folder"):
        load_target(variant(InADict, database=path))
