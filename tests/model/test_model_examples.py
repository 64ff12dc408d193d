"""The model, by example, under the built-in store's policy. No store takes part."""

import pytest
from attrs import evolve

from sessionspec.model.answers import BAD_INPUT, GONE
from sessionspec.model.builtin.backups import Backup, LoseDatabase, Restore
from sessionspec.model.builtin.limits import (
    APPLICATION_ID,
    CALENDAR,
    FOREIGN,
    NEWER,
    SCHEMA,
    OpenForeign,
)
from sessionspec.model.builtin.older_build import OldCreate, OldDelete, OldWrite
from sessionspec.model.builtin.sweep import SCHEMA_1, unswept
from sessionspec.model.features.checkpoints import CHECKPOINTS, Checkpoint
from sessionspec.model.features.compaction import CHANGED, Snapshot
from sessionspec.model.features.grants import IS_RUN, Grant, Revoke
from sessionspec.model.features.runs import Spawn
from sessionspec.model.features.search import Search, words
from sessionspec.model.features.selection import Select
from sessionspec.model.features.tiers import PRIVATE, Declassify
from sessionspec.model.features.transfer import ExportChat, ImportChat
from sessionspec.model.features.usage import CONFLICT, RecordUsage
from sessionspec.model.inputs import MAX_COUNT, MAX_MESSAGE_BYTES
from sessionspec.model.lifecycle import (
    Create,
    Delete,
    ForgetIds,
    Fork,
    Purge,
    Reopen,
    Reset,
    SetClock,
    split_id,
)
from sessionspec.model.state import Message
from sessionspec.model.step import step
from sessionspec.model.transcript import Append, Rewind, batch
from tests.model.story import FILES, NOT_TEXT, Story, grant, rewrite, say, spend, tokens


@pytest.fixture
def s():
    return Story()


# Identity


@pytest.mark.parametrize(
    ("chat_id", "parts"),
    [("20260301_10", ("20260301_", 10)), ("7", ("", 7)), ("main", ("main", 0))],
)
def test_an_id_is_a_prefix_and_a_number(chat_id, parts):
    assert split_id(chat_id) == parts


def test_each_prefix_has_a_mark_that_only_the_seam_lowers(s):
    s.do(Create("b"), minted="c_10")
    s.do(Create("c"), minted="d_2")
    s.do(Delete("b"), Reset(), Reopen(), Purge())
    assert s.marks == {"c_": 10, "d_": 2}
    s.do(ForgetIds())
    assert s.marks == {}


def test_an_id_leads_to_its_current_holder(s):
    assert s.allows("a", "lookup", None, "c_1") and s.allows(None, "lookup", None, "c_2")
    s.reuse_id()
    assert (s.read("lookup", None, "c_1"), s.read("chats")) == ("b", ["c_1"])
    assert not s.allows("a", "lookup", None, "c_1")


def test_a_chat_under_a_dead_ones_id_inherits_nothing(s):
    s.fill("a")
    s.reuse_id()
    assert s.texts("b") == s.read("checkpoints", "b") == s.search("secret") == []
    assert not s.is_granted("b")
    assert s.read("selection", "b") is None
    assert s.read("usage", "b") == tokens(0)
    assert not s.state.lingering


@pytest.mark.parametrize(
    "op",
    [
        say("a", "late"),
        spend("a", 1),
        grant("a"),
        Delete("a"),
        Spawn("c", "a"),
        Fork("c", "a"),
        Search("word", "a"),
    ],
)
def test_a_dead_handle_is_refused_though_its_id_is_back(s, op):
    s.reuse_id()
    assert s.refusal(op) == s.read("read", "a") == GONE


# Content


def test_messages_are_read_in_order_whole_or_the_last_few(s):
    s.do(say("a", "one"), Append("a", (Message("two", "tool", '{"ok": true}'),)))
    one, two = ("user", "one", None), ("tool", "two", {"ok": True})
    assert s.read("read", "a") == [one, two]
    assert [s.read("tail", "a", n) for n in (0, 1, 3)] == [[], [two], [one, two]]


def test_a_batch_is_its_messages_then_distinct_filler():
    first, second, *filler = batch(evolve(say("a", "x", "y"), filler=30, padding=2))
    assert (first.text, second.text) == ("  x", "y")
    assert len({words(message.text)[0] for message in filler}) == len(filler) == 30


@pytest.mark.parametrize(("count", "left"), [(0, ["x", "y"]), (1, ["x"]), (3, [])])
def test_rewind_drops_the_last_messages(s, count, left):
    s.do(say("a", "x", "y"), Rewind("a", count))
    assert s.texts("a") == left


@pytest.mark.parametrize(("keep", "copied"), [(None, ["secret", "y"]), (1, ["secret"]), (0, [])])
def test_a_fork_copies_messages_and_nothing_else(s, keep, copied):
    s.fill("a")
    s.do(say("a", "y"), Fork("b", "a", keep), minted="c_2")
    assert s.texts("b") == copied
    assert not s.is_granted("b")
    assert (s.read("usage", "b"), s.read("checkpoints", "b")) == (tokens(0), [])


def test_a_rewrite_replaces_the_transcript_that_it_saw(s):
    s.do(say("a", "x", "y"), Snapshot("a"), grant("a"), Rewind("a", 0), rewrite("a"))
    assert s.texts("a") == ["summary"]


def test_rewinding_an_empty_chat_spoils_no_snapshot(s):
    s.do(Snapshot("a"), Rewind("a"), rewrite("a"))
    assert s.texts("a") == ["summary"]


@pytest.mark.parametrize(
    "meanwhile",
    [[say("a", "y")], [say("a", "y"), Rewind("a")], [OldWrite(say("a", "y"))]],
    ids=["appended", "changed and changed back", "by the older build"],
)
def test_a_rewrite_is_refused_if_the_chat_has_changed(s, meanwhile):
    s.do(say("a", "x"), Snapshot("a"), *meanwhile)
    assert s.refusal(rewrite("a")) == CHANGED


def test_a_snapshot_fits_one_incarnation(s):
    s.do(Snapshot("a"))
    s.reuse_id()
    assert s.refusal(rewrite("b", source="a")) == CHANGED


def test_search_wants_every_word_in_one_message(s):
    s.do(Create("b"), say("a", "red fox", "red"), say("b", "Fox, red!", "fox"), minted="c_2")
    assert s.search("fox red") == [("c_1", "red fox"), ("c_2", "Fox, red!")]
    assert s.search("fox red", "b") == [("c_2", "Fox, red!")]
    assert s.search("fo*") == s.search("fox OR red") == s.search("?") == []


def test_words_have_no_case_accents_or_syntax():
    assert words('"Café"\0snake_case -42% Привет') == ("cafe", "snake", "case", "42", "привет")


def test_checkpoints_accumulate_and_a_selection_is_replaced(s):
    s.fill("a")
    s.do(Checkpoint("a", (("src/x", "y"),)), Select("a", "light"))
    assert s.read("checkpoints", "a") == [{"notes.txt": "draft"}, {"src/x": "y"}]
    assert s.read("selection", "a") == "light"


# Authority


def test_a_grant_covers_its_own_triple_until_revoked(s):
    s.do(Create("b"), grant("a"), minted="c_2")
    assert s.is_granted("a") and not s.is_granted("b")
    assert not s.read("is_granted", "a", "shell", "clinic")
    assert not s.read("is_granted", "a", "files", "lab")
    s.do(Revoke("a", "shell", "lab"))
    assert not s.is_granted("a")


def test_runs_see_their_ancestors_grants_and_hold_none(s):
    s.do(grant("a"), Spawn("run", "a"), minted="c_2")
    s.do(Spawn("subrun", "run"), minted="c_3")
    assert s.read("parent", "subrun") == "c_2"
    assert s.is_granted("subrun")
    assert s.refusal(grant("run")) == IS_RUN
    assert s.ignores(OldWrite(grant("run")))


def test_a_run_outlives_its_parent_and_is_never_adopted(s):
    s.do(Spawn("run", "a"), minted="c_2")
    s.reuse_id()
    s.do(grant("b"))
    assert s.read("parent", "run") is None
    assert not s.is_granted("run")
    assert s.refusal(grant("run")) == IS_RUN


def test_an_affiliated_chat_is_private_until_declassified(s):
    s.do(Create("b", "clinic"), minted="c_2")
    s.do(Fork("fork", "b"), minted="c_3")
    s.do(Spawn("run", "b"), minted="c_4")
    assert s.read("is_private", "b") and not s.read("is_private", "a")
    s.do(Declassify("b"), Reopen())
    assert not s.read("is_private", "b")
    assert s.read("is_private", "fork") and s.read("is_private", "run")


def test_an_audit_entry_survives_its_chat_and_shields_no_other(s):
    s.do(Declassify("a"), Reset(), OldCreate("b", "clinic"), minted="c_1")
    assert not s.read("is_private", "b")
    s.do(Reopen())
    assert s.read("is_private", "b")
    assert s.read("audit") == ["c_1"]


# Usage


def test_copies_are_listed_and_never_summed(s):
    s.do(RecordUsage("a", "r1", 1, 2, 3, 4, "large", "compaction", copies=2))
    counts = {"input": 1, "output": 2, "cache_read": 3, "cache_write": 4}
    assert s.read("usage", "a") == s.read("usage_from_events", "a") == counts
    assert s.read("total_usage") == s.read("total_usage_from_events") == counts
    assert s.read("usage_events", "a") == [
        ["r1", "large", "compaction", is_copy, counts] for is_copy in (False, True, True)
    ]


def test_a_request_is_booked_once(s):
    s.do(spend("a", 5), spend("a", 2, "r2"))
    assert s.ignores(spend("a", 5, copies=3, via=1, look=True))
    assert s.refusal(spend("a", 6)) == s.refusal(spend("a", 5, model="large")) == CONFLICT
    assert s.read("usage", "a") == tokens(7)


def test_rewind_and_rewrite_refund_nothing(s):
    s.do(say("a", "x"), spend("a", 5), Rewind("a"), Snapshot("a"), rewrite("a"))
    assert s.read("usage", "a") == tokens(5)


@pytest.mark.parametrize("end", [Delete("a"), OldDelete("a"), Reset()])
def test_a_dead_chats_spend_is_kept_by_day_and_model(s, end):
    s.do(spend("a", 1), spend("a", 2, "r2"), spend("a", 4, "r3", model="large"))
    s.do(SetClock(3600), spend("a", 8, "r4"), end, Reopen())
    assert s.read("total_usage") == tokens(0)
    assert s.read("deleted_usage") == [
        ["2026-03-01", "large", tokens(4)],
        ["2026-03-01", "small", tokens(3)],
        ["2026-03-02", "small", tokens(8)],
    ]


# A hostile world


def test_an_upgrade_keeps_what_the_older_build_wrote():
    s = Story(OldCreate)
    s.do(*map(OldWrite, [say("a", "x"), spend("a", 5), Checkpoint("a", FILES)]))
    s.do(OldCreate("run", source="a"), minted="c_2")
    assert (s.state.older_writer, s.marks) == (SCHEMA_1, {})
    s.do(Reopen())
    assert (s.state.older_writer, s.marks) == (None, {"c_": 2})
    assert (s.texts("a"), s.read("usage", "a")) == (["x"], tokens(5))
    assert (s.read("checkpoints", "a"), s.read("parent", "run")) == ([dict(FILES)], "c_1")


@pytest.mark.parametrize(
    ("before", "kept"), [([], False), ([SetClock(1)], True), ([Reopen()], True)]
)
def test_a_schema_1_grant_must_be_later_than_its_chat(before, kept):
    s = Story(OldCreate)
    s.do(*before, OldWrite(grant("a")), Reopen())
    assert s.is_granted("a") == kept


@pytest.mark.parametrize(("writes", "marks"), [([], {}), ([OldWrite(spend("a", 1))], {"c_": 1})])
def test_an_upgrade_marks_a_dead_id_if_a_row_still_names_it(writes, marks):
    s = Story(OldCreate)
    s.do(*writes, OldDelete("a"), Reopen())
    assert s.marks == marks


def test_the_older_builds_delete_leaves_files_until_the_next_open(s):
    s.fill("a")
    s.do(OldDelete("a"))
    assert s.refusal(OldWrite(say("a", "late"))) == GONE
    assert unswept(s.state) == ["a"]
    s.do(Reopen())
    assert (unswept(s.state), list(s.state.dead)) == ([], ["a"])


def test_a_restore_brings_back_rows_and_files(s):
    s.fill("a")
    files = s.read("checkpoints", "a"), s.read("selection", "a")
    assert all(files)
    s.do(Backup(), Delete("a"), Create("b"), Restore(), minted="c_2")
    assert (s.read("chats"), s.marks) == (["c_1"], {"c_": 1})
    assert s.texts("a") == ["secret"]
    assert (s.read("checkpoints", "a"), s.read("selection", "a")) == files


def test_a_lost_databases_files_are_neither_inherited_nor_swept(s):
    s.fill("a")
    s.do(LoseDatabase(), Create("b"), minted="c_1")
    assert (s.read("checkpoints", "b"), s.read("selection", "b")) == ([], None)
    s.do(Delete("b"), Purge())
    assert (s.state.lingering, unswept(s.state)) == ({"a"}, [])
    assert CHECKPOINTS.of(s.state, "a")
    s.do(Reset())
    assert not CHECKPOINTS.of(s.state, "a")


# Bad input


@pytest.mark.parametrize(
    "op",
    [
        say("a", "fine", NOT_TEXT),
        evolve(say("a", "x"), padding=MAX_MESSAGE_BYTES),
        rewrite("a", NOT_TEXT),
        Rewind("a", -1),
        Search(NOT_TEXT),
        Search("word " * 1001),
        Select("a", NOT_TEXT),
        Grant("a", NOT_TEXT, "lab"),
        Revoke("a", "shell", NOT_TEXT),
        *(Checkpoint("a", ((name, ""),)) for name in ("../x", "/x", "x/./y", "", NOT_TEXT)),
        spend("a", -1),
        spend("a", MAX_COUNT + 1),
        spend("a", 1, NOT_TEXT),
        RecordUsage("a", "r", purpose="lunch"),
        Backup(over=True),
        Create("b", NOT_TEXT),
        Create("b", prefix="my chats"),
        Fork("b", "a", keep=-1),
        Checkpoint("a", (("c:x", ""),)),
        Checkpoint("a", (("n" * 256, ""),)),
        Checkpoint("a", (("x", ""), ("x/y", ""))),
    ],
)
def test_bad_input_is_refused(s, op):
    assert s.refusal(op) == BAD_INPUT


@pytest.mark.parametrize(("last", "beyond"), [(CALENDAR[0], -1), (CALENDAR[-1], 1)])
def test_a_clock_outside_the_calendar_is_refused(s, last, beyond):
    s.do(SetClock(last), Create("b"), SetClock(last + beyond))
    assert s.refusal(Create("c")) == BAD_INPUT


def test_a_foreign_file_is_told_from_a_later_release(s):
    assert s.refusal(OpenForeign("not a database")) == FOREIGN
    assert s.refusal(OpenForeign(application_id=7, user_version=3)) == FOREIGN
    assert s.refusal(OpenForeign(application_id=APPLICATION_ID, user_version=SCHEMA + 1)) == NEWER


def test_chats_are_listed_by_number(s):
    s.do(Create("b"), minted="c_10")
    s.do(Create("c"), minted="c_9")
    assert s.read("listing") == ["c_1", "c_9", "c_10"]


def test_input_at_the_limits_is_good(s):
    s.do(spend("a", MAX_COUNT), say("a", "\0 🙂 word"))
    assert s.read("usage", "a") == tokens(MAX_COUNT)
    assert s.search("word " * 1000) == [("c_1", "\0 🙂 word")]


# Policies


def test_where_a_handle_is_an_id_it_reaches_the_next_holder():
    s = Story(handles="id")
    s.reuse_id()
    s.do(say("a", "late"))
    assert s.texts("b") == ["late"]


def test_where_only_writes_are_guarded_a_dead_handle_still_deletes():
    s = Story(handles="writes")
    s.reuse_id()
    assert s.refusal(say("a", "late")) == GONE
    s.do(Delete("a"))
    assert s.read("chats") == []


@pytest.mark.parametrize("late_write", ["refused", "ignored"])
@pytest.mark.parametrize("late_usage", ["refused", "ignored"])
def test_late_messages_and_usage_are_refused_or_ignored(late_write, late_usage):
    s = Story(handles="id", late_write=late_write, late_usage=late_usage)
    s.do(Delete("a"))
    results = {"refused": GONE, "ignored": None}
    assert s.idle_results(say("a", "late")) == {GONE, results[late_write]}
    assert s.idle_results(spend("a", 1)) == {GONE, results[late_usage]}
    assert s.idle_results(grant("a")) == s.idle_results(Delete("a")) == {GONE, None}


def test_a_late_message_may_start_the_chat_afresh():
    s = Story(handles="id", late_write="afresh")
    s.fill("a")
    s.do(Delete("a"), say("a", "late"))
    assert (s.texts("a"), s.read("usage", "a")) == (["late"], tokens(0))
    assert not s.is_granted("a")


def test_a_rewind_may_refund_the_turns_that_it_drops():
    s = Story(usage_on_rewind="refunded")
    s.do(say("a", "x"), spend("a", 1), say("a", "y"), spend("a", 2, "r2"), Rewind("a"))
    assert s.read("usage", "a") == tokens(1)


def test_usage_may_replace_that_of_the_same_turn():
    s = Story(usage_in_turn="replaced")
    s.do(say("a", "x"), spend("a", 1), say("a", "y"), spend("a", 2, "r2"))
    s.do(say("a", "z", role="assistant"), spend("a", 4, "r3"))
    assert s.read("usage", "a") == tokens(5)


def test_spend_may_go_with_its_chat():
    s = Story(spend_on_delete="gone")
    s.do(spend("a", 5), Delete("a"))
    assert s.read("deleted_usage") == []


@pytest.mark.parametrize(("searched", "hits"), [("everything", 2), ("own-user-messages", 1)])
def test_search_may_cover_only_what_the_user_said(searched, hits):
    s = Story(searched=searched)
    s.do(say("a", "fox"), say("a", "fox", role="assistant"))
    assert len(s.search("fox", "a")) == hits


@pytest.mark.parametrize("is_private", [True, False])
def test_the_copy_of_a_declassified_chat_may_be_private_again(s, is_private):
    s.do(Create("b", "clinic"), Declassify("b"), ExportChat("b"))
    copies = [outcome.state for outcome in step(s.state, ImportChat("c", "b"), "c_9")]
    assert is_private in {PRIVATE.of(state, "c") for state in copies}
