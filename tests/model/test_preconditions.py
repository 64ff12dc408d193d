"""What is kept out of a history, because nothing is claimed of it. Each case has a near one that
is let in."""

import pytest
from attrs import evolve, frozen

from sessionspec.model.builtin.backups import Backup, Restore
from sessionspec.model.builtin.callers import InFork
from sessionspec.model.builtin.limits import APPLICATION_ID, CALENDAR, OpenForeign
from sessionspec.model.builtin.older_build import BackToSchema2, OldCreate, OldDelete, OldWrite
from sessionspec.model.faults import Cancel
from sessionspec.model.features.checkpoints import Checkpoint
from sessionspec.model.features.compaction import Rewrite, Snapshot
from sessionspec.model.features.fields import SetField
from sessionspec.model.features.paging import FirstPage, RemainingPages
from sessionspec.model.features.search import Search
from sessionspec.model.features.selection import Select
from sessionspec.model.features.transfer import ExportChat, ImportChat
from sessionspec.model.lifecycle import (
    PREVIOUS_RELEASE,
    Create,
    Delete,
    DeleteOwner,
    Fork,
    Recreate,
    Reopen,
    Reset,
    SetClock,
    Upgrade,
)
from sessionspec.model.operations import OnChat
from sessionspec.model.races import Race
from sessionspec.model.state import Message
from sessionspec.model.step import step
from sessionspec.model.transcript import Append, ClearChat, Read, Rewind
from tests.model.story import FILES, NOT_TEXT, Portable, Story, grant, rewrite, say, spend

X = say("a", "x")
DIE = Delete("a")
ALICE = Create("b", owner="alice")
MEMORY = SetField("a", "memory", '"x"')
FURNISH = X, grant("a"), spend("a", 1), Select("a", "x"), Checkpoint("a", FILES)
SUMMARY = SetField("a", "summary", '"x"')
BY_TURN = {"usage_on_rewind": "refunded"}


def race(*ops, **options):
    return Race(tuple((op,) for op in ops), **options)


@frozen
class Pin(OnChat):
    """As an extension might have it."""

    def why_not(self, state):
        return None if state.record(self.chat).messages else "there is no message"


@pytest.mark.parametrize(
    ("malformed", "sound"),
    [
        (Create("b", id="/etc"), Create("b", id="etc/x")),
        (Create("b", owner="../.."), Create("b", owner="..")),
        (Create("b", "clinic", owner="alice"), ALICE),
        (Recreate("b", "a", "$HOME"), Recreate("b", "a", "HOME")),
        (DeleteOwner("~"), DeleteOwner("alice")),
        (SetClock(10**16), SetClock(10**15)),
        (evolve(X, filler=10**6), evolve(X, filler=10**5)),
        (Append("a", (), filler=1), Append("a", ())),
        (Append("a", (Message("x", data="NaN"),)), Append("a", (Message("x", data="1"),))),
        (Rewrite("a", "a", (Message("x", data="{"),)), rewrite("a")),
        (Checkpoint("a", (("x", NOT_TEXT),)), Checkpoint("a", FILES)),
        (SetField("a", "summary", "null"), SUMMARY),
        (FirstPage(0), FirstPage(1)),
        (spend("a", 1, copies=1001), spend("a", 1, copies=1000)),
        (Cancel(Cancel(X)), Cancel(X)),
        (race(X, X, X), race(X, X, X, by="processes")),
        (race(X, kill_after=1), race(X, kill_after=1, by="processes")),
        (race(X, X, at_call=True), race(X, X, by="threads", at=0, at_call=True)),
        (race(X, X, by="tasks", at=0, at_call=True), race(X, X, by="tasks", at=0)),
        (race(X, Reset()), race(X, DIE)),
        (race(X, FirstPage(0)), race(X, X)),
        (race(Upgrade(), X), race(Upgrade(), Upgrade())),
        (OpenForeign(tables=("a b",)), OpenForeign(tables=("a_b",))),
        (OpenForeign(user_version=2**31), OpenForeign(user_version=2**31 - 1)),
        (OldCreate("b", NOT_TEXT), OldCreate("b", "clinic")),
        (OldWrite(DIE), OldWrite(X)),
        (Backup(file="../copy"), Backup(file="copy")),
        (InFork(DIE), InFork(X)),
    ],
)
def test_no_history_has_it(malformed, sound):
    assert malformed.why_malformed()
    assert sound.why_malformed() is None


def test_only_a_held_thread_can_be_held_at_a_call():
    for each in (
        race(X, X, by="tasks", at=0, at_call=True),
        race(X, X, by="threads", at_call=True),
    ):
        assert each.why_malformed() == "at_call needs a race by threads, and an at"


NO_TOOLS = {"roles": frozenset(["user", "assistant", "system"])}
TOOLS = say("a", "x", role="tool").messages
NORMALISED, CAFE = {"id_form": "normalised"}, Create("b", id="café")

# The history so far and the policy; then what is kept out, a part of why, and what is let in.
PORTABLE = [
    ([], {}, Create("a"), "is taken", Create("b")),
    ([], {}, say("b", "x"), "never created", X),
    ([], {}, Upgrade(), "has it already", Reopen()),
    ([ALICE], {}, DeleteOwner("bruno"), "never had", DeleteOwner("alice")),
    ([ALICE], {}, Recreate("c", "a", "bruno"), "never given one id", Recreate("c", "b", "bruno")),
    ([], {"ids": "store"}, Recreate("b", "a"), "in use", Create("b")),
    ([DIE], {}, say("a"), "empty batch", X),
    ([DIE], {}, Fork("b", "a"), "a late fork", Recreate("b", "a")),
    ([X, DIE], {"late_metadata": "afresh"}, Pin("a"), "no message", Select("a", "x")),
    ([], NO_TOOLS, say("a", "x", role="tool"), "no role", say("a", "x", role="system")),
    ([Snapshot("a")], NO_TOOLS, Rewrite("a", "a", TOOLS), "no role", rewrite("a")),
    ([CAFE], NORMALISED, Create("c", id=" CAFE\u0301"), "another way", Create("c", id="cafe")),
    ([CAFE, Delete("b")], NORMALISED, Create("c", id="Café"), "another way", Recreate("c", "b")),
    ([], {"durability": "close"}, Race(((X,),), "processes", kill_after=1), "yet to save", X),
    ([DIE], {}, MEMORY, "outlives it", SUMMARY),
    ([DIE], {"handles": "incarnation"}, rewrite("a"), "no snapshot", MEMORY),
    ([X, DIE, Recreate("b", "a")], {}, Pin("a"), "no message", X),
    ([], {}, SetField("a", "other", '"x"'), "no field", SUMMARY),
    ([], {}, SetField("a", "summary", "1"), "not text", SUMMARY),
    ([MEMORY], {}, Reset(), "a reset keeps", DIE),
    ([*FURNISH, SUMMARY], {}, ClearChat("a"), "too many", Rewind("a")),
    ([*FURNISH, SUMMARY], {}, ExportChat("a"), "too many", Snapshot("a")),
    ([ALICE], {}, ExportChat("b"), "whose the copy", ExportChat("a")),
    ([ExportChat("a")], {}, ImportChat("b", "c"), "never exported", ImportChat("b", "a")),
    ([Snapshot("a")], {}, Cancel(Snapshot("a")), "a snapshot", Cancel(rewrite("a"))),
    ([], {}, Cancel(ExportChat("a")), "an export", Cancel(ClearChat("a"))),
    ([FirstPage(1)], {}, Cancel(RemainingPages()), "a walk", RemainingPages()),
    ([FirstPage(1), X], {}, RemainingPages(), "no walk", FirstPage(1)),
    ([ALICE, Recreate("c", "b", "bruno"), FirstPage(1)], {}, RemainingPages(), "two owners", X),
    ([], {}, Search("the"), "no word", Search("tea")),
    ([], {"searched": "own-user-messages"}, Search("tea"), "one chat", Search("tea", "a")),
    ([spend("a", 1)], {}, spend("a", 1), "repeated", spend("a", 1, "r2")),
    (
        [],
        {},
        race(spend("a", 1), spend("a", 1)),
        "repeated",
        race(spend("a", 1), spend("a", 1, "r2")),
    ),
    ([], BY_TURN, spend("a", 1), "has had none", ClearChat("a")),
    ([X, spend("a", 1)], BY_TURN, ClearChat("a"), "follows a clear", spend("a", 1, "r2")),
    ([X], BY_TURN, race(spend("a", 1), X), "which turn", race(X, X)),
    ([DIE, Recreate("b", "a")], {"late_usage": "ignored"}, spend("a", 1), "late usage", X),
    ([DIE], {}, Snapshot("a"), "a late snapshot", spend("a", 1)),
    ([Create(name) for name in "bcdef"], {}, Cancel(Reset()), "too many chats", Cancel(DIE)),
    ([], {}, race(Create("b"), Create("b")), "one name", race(Create("b"), Create("c"))),
    ([], {}, race(Create("b"), Read("b")), "never created", Race(((Create("b"), Read("b")), (X,)))),
    ([], {}, race(DIE, Fork("b", "a")), "in one order", race(X, Fork("b", "a"))),
    ([X], {}, race(Pin("a"), Rewind("a")), "no message", race(Pin("a"), X)),
    ([X], {}, Race(((Rewind("a"), Pin("a")),)), "no message", Race(((Reopen(), Pin("a")),))),
]


@pytest.mark.parametrize(("history", "policy", "kept_out", "why", "let_in"), PORTABLE)
def test_nothing_is_claimed_of_it(history, policy, kept_out, why, let_in):
    s = Portable(*history, **policy)
    assert why in s.why_not(kept_out)
    assert s.why_not(let_in) is None


def test_a_token_is_not_taken_through_a_chats_second_name():
    s = Portable()
    s.state = step(s.state, Recreate("b", "a"))[-1].state
    assert "second name" in s.why_not(Snapshot("b")) == s.why_not(ExportChat("b"))
    assert s.why_not(say("b", "x")) is None


OPEN = Reopen()
OLD_FILE = OldWrite(Checkpoint("a", FILES))
BUILT_IN = [
    (Create, [], Restore(), "no backup", Backup()),
    (Create, [], Backup(over=True), "no backup", Backup()),
    (Create, [], OpenForeign(), "not foreign", OpenForeign("text")),
    (Create, [], OpenForeign("", APPLICATION_ID, 2), "not foreign", OpenForeign("", 7, 2)),
    (Create, [SetClock(CALENDAR[0] - 1)], X, "only a create", Create("b")),
    (Create, [OPEN, DIE], OldDelete("a"), "cannot see", OldWrite(X)),
    (Create, [OPEN, DIE], OldCreate("b", source="a"), "cannot see", OldCreate("b")),
    (Create, [DIE], OldWrite(X), "wrong chat", X),
    (Create, [spend("a", 1)], OldWrite(spend("a", 1)), "only new", OldWrite(spend("a", 1, "r2"))),
    (Create, [], Cancel(OldDelete("a")), "cannot be struck", OldDelete("a")),
    (Create, [], InFork(say("b", "x")), "never created", InFork(X)),
    (Create, [DIE], InFork(say("a")), "empty batch", OPEN),
    (Create, [], InFork(say("a", NOT_TEXT)), "must be accepted", InFork(X)),
    (Create, [SUMMARY], BackToSchema2(), "no owners or fields", OPEN),
    (Create, [BackToSchema2()], X, "has schema 2", OPEN),
    (Create, [OldWrite(say("a", "tea🥲"))], Search("tea"), "after a sweep", X),
    (OldCreate, [], X, "needs a reopen", OldWrite(X)),
    (OldCreate, [], SetClock(-1), "backwards", SetClock(1)),
    (OldCreate, [OLD_FILE, OldDelete("a")], OldCreate("b"), "same second", OPEN),
    (OldCreate, [OLD_FILE, OldDelete("a"), SetClock(1)], X, "a reopen", OldCreate("b")),
]


@pytest.mark.parametrize(("first", "history", "kept_out", "why", "let_in"), BUILT_IN)
def test_the_built_in_store_promises_nothing_of_it(first, history, kept_out, why, let_in):
    s = Story(first).do(*history)
    assert why in s.why_not(kept_out)
    assert s.why_not(let_in) is None


def test_one_older_build_is_played_at_a_time():
    s = Story()
    s.state = evolve(s.state, older_writer=PREVIOUS_RELEASE)
    assert "one older build" in s.why_not(OldCreate("b"))
