"""Where a correct store may answer in several ways, the model allows each, and no other."""

import pytest
from attrs import evolve, frozen

from sessionspec.model.answers import (
    GONE,
    ID_TAKEN,
    ODD_INPUT,
    AnyOrder,
    Error,
    OneOf,
    SomeKeys,
    allows,
    nearest,
)
from sessionspec.model.builtin.backups import Backup, Restore
from sessionspec.model.faults import Crash, unacknowledged
from sessionspec.model.features.compaction import CHANGED, Rewrite, Snapshot
from sessionspec.model.features.fields import SetField
from sessionspec.model.features.paging import FirstPage, RemainingPages
from sessionspec.model.features.runs import Spawn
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
    Upgrade,
    owners,
)
from sessionspec.model.operations import Op, Outcome, nth_name, parts, plain_id
from sessionspec.model.races import Race
from sessionspec.model.state import Message
from sessionspec.model.step import step
from sessionspec.model.text import planted_in, planted_word
from sessionspec.model.transcript import Append, ClearChat, Read, Rewind
from tests.model.story import Portable, Story, grant, rewrite, say, spend, tokens

ALICE = Create("b", owner="alice")
BRUNO = Recreate("c", "b", "bruno")


def transcripts(outcomes, chat="a"):
    """Of the chat, in each outcome that has it."""
    chats = (outcome.state.chats.get(chat) for outcome in outcomes)
    return {"".join(message.text for message in each.messages) for each in chats if each}


# Comparison


@pytest.mark.parametrize(
    ("right", "wrong"),
    [(False, 0), (1, 1.0), ({"x": [True]}, {"x": [1]}), (AnyOrder([[False]]), [[0]])],
)
def test_comparison_respects_types(right, wrong):
    assert allows(right, nearest(right, None))
    assert not allows(right, wrong)


def test_a_list_in_any_order_has_all_that_it_must_and_only_what_it_may():
    allowed = AnyOrder(["x", {"y": [1]}], may=["z"])
    assert allows(allowed, [{"y": [1]}, "x"]) and allows(allowed, ["z", "x", {"y": [1]}])
    for wrong in (["x"], ["x", "x", {"y": [1]}], "x"):
        assert not allows(allowed, wrong)
    assert nearest(allowed, ["z", "z", "w"]) == ["z", "x", {"y": [1]}]


def test_totals_may_leave_out_a_count_but_not_add_or_change_one():
    allowed = SomeKeys({"input": 1, "output": 2})
    assert allows(allowed, {"input": 1})
    assert not any(allows(allowed, wrong) for wrong in ({"input": 2}, {"other": 0}, None))


def test_only_a_listed_error_is_a_refusal_unless_the_input_is_odd():
    listed, unlisted = Error("Gone", "no", is_refusal=True), Error("KeyError", "x")
    death = Error("died", "it exited", is_refusal=True, is_fatal=True)
    assert allows(GONE, listed) and allows(OneOf((GONE, ODD_INPUT)), unlisted)
    assert not allows(GONE, unlisted) and not allows(GONE, evolve(listed, reason=CHANGED.reason))
    assert not allows(ODD_INPUT, death) and not allows(GONE, None)
    assert (str(listed), str(death)) == ("Gone: no", "it exited")


# Names


def test_no_two_chats_get_one_name_or_one_plain_id():
    names = [*map(nth_name, range(200)), "run", "Run"]
    assert len(set(map(plain_id, names))) == 202
    assert [*map(plain_id, names[:3])] == ["chat_1", "chat_10", "chat-1"]


def test_a_planted_word_is_found_only_whole():
    word = planted_word("seed")
    assert planted_in([f"say {word}!", f"x{planted_word('other')}"]) == {word}


def test_a_fault_or_a_race_opens_the_store_if_what_it_wraps_would():
    assert Crash(say("a", "x"), "kill", 0).opens_store
    assert not Crash(Reopen(), "kill", 0).opens_store
    race = Race(((Reopen(),), (Reopen(), Read("a"))))
    assert not race.opens_store
    assert [op.name for op in parts(race)] == ["race", "reopen", "reopen", "read"]


# Ids and owners


def test_a_living_id_is_refused_or_gives_that_chat_untouched():
    s = Portable(say("a", "x"))
    refused, same_chat = step(s.state, Recreate("b", "a"))
    assert (refused.result, refused.state) == (ID_TAKEN, s.state)
    assert same_chat.state.chats == {"a": evolve(s.state.chats["a"], idle_edits=1)}
    s.state = same_chat.state
    assert s.do(say("b", "y")).texts("a") == ["x", "y"]


@pytest.mark.parametrize("create", [Recreate("c", "b"), BRUNO])
@pytest.mark.parametrize(("policy", "is_any_allowed"), [("any-error", True), ("refusal", False)])
def test_a_store_may_promise_which_error_a_taken_id_raises(create, policy, is_any_allowed):
    results = Portable(ALICE, taken_id=policy).results(create)
    assert any(allows(each, Error("Taken", "", is_refusal=True)) for each in results)
    assert any(allows(each, Error("IntegrityError", "")) for each in results) == is_any_allowed


def test_an_odd_id_that_is_taken_may_still_be_refused_by_any_error():
    results = Portable(Create("b", id="a/b"), taken_id="refusal").results(Recreate("c", "b"))
    assert any(allows(each, Error("OSError", "")) for each in results)


def test_another_owners_id_is_refused_or_is_a_separate_chat():
    s = Portable(ALICE, say("b", "mine"))
    assert s.results(BRUNO) == [None, ID_TAKEN]
    assert s.results(Fork("d", "b")) == [None, None]
    s.do(BRUNO)
    assert (s.texts("b"), s.texts("c")) == (["mine"], [])
    assert s.results(say("c", "x")) == [None, ODD_INPUT]  # A store with no real create.
    assert s.read("chats_of", None, "bruno") == ["chat_10"]
    for listed in (["chat_1"], ["chat_1", "chat_10"], ["chat_1", "chat_10", "chat_10"]):
        assert s.allows(listed, "chats")


@pytest.mark.parametrize("late_write", ["refused", "afresh"])
def test_a_dead_handle_never_reaches_another_owners_chat(late_write):
    s = Portable(ALICE, say("b", "x"), Delete("b"), BRUNO, late_write=late_write)
    assert transcripts(step(s.state, say("b", "late")), "c") == {""}


def test_an_odd_id_may_be_refused_until_the_store_has_taken_a_write():
    assert Portable().results(Create("b", id="../x")) == [None, ODD_INPUT]
    s = Portable(Create("b", id="../x", owner="Odd"))
    assert ODD_INPUT in s.results(say("b", "x")) and ODD_INPUT in s.results(Fork("c", "b"))
    assert s.allows(Error("ValueError", ""), "read", "b") and owners(s.state) == []
    s.do(say("b", "x"))
    assert s.results(say("b", "y")) == [None] and owners(s.state) == ["Odd"]
    assert not s.allows(Error("ValueError", ""), "read", "b")
    assert s.do(Delete("b")).results(Recreate("c", "b")) == [None, ODD_INPUT]


def test_an_owner_goes_with_their_chats_runs_and_fields():
    s = Portable(ALICE, Spawn("run", "b"))
    s.do(*(SetField("b", name, '"x"') for name in ("summary", "memory", "config")))
    assert [s.read("get_field", "run", n) for n in ("summary", "memory")] == [None, "x"]
    assert s.read("get_field", "a", "memory") is None
    s.do(DeleteOwner("alice"), Create("c", owner="alice"))
    assert list(s.state.chats) == ["a", "c"]
    assert [s.read("get_field", "c", n) for n in ("memory", "config")] == [None, "x"]


def test_runs_may_be_deleted_with_their_parent():
    s = Portable(Spawn("b", "a"), Spawn("c", "b"), runs_on_delete="deleted")
    assert s.do(Reset()).state.chats == {}


def test_an_upgrade_changes_no_chat():
    s = Portable(say("a", "x"))
    s.state = evolve(s.state, older_writer=PREVIOUS_RELEASE)
    assert s.why_not(Upgrade()) is None
    assert (s.do(Upgrade()).texts("a"), s.state.older_writer) == (["x"], None)


# Content


@pytest.mark.parametrize(
    "op",
    [
        say("a", "x\0"),
        say("a", "x", role="tool"),
        evolve(say("a", "x"), filler=300),
        evolve(say("a", "x"), padding=60_000),
        Append("a", (Message("x", data='"\\u0000"'),)),
        Rewrite("a", "a", (Message("\0"),)),
        Select("a", "\0"),
        SetField("a", "summary", '"\\u0000"'),
        Search("word\0"),
    ],
)
def test_odd_input_may_be_refused_or_kept(op):
    kept, *_, refused = step(Portable(Snapshot("a")).state, op)
    assert kept.result != ODD_INPUT == refused.result


@pytest.mark.parametrize(("batch", "left"), [("prefix", {"", "xy"}), ("atomic", {""})])
@pytest.mark.parametrize("filler", [0, 50])
def test_a_refused_batch_may_leave_what_came_before_the_odd_message(batch, left, filler):
    op = Append("a", (Message("x"), Message("y"), Message("\0")), filler)
    outcomes = step(Portable(batch=batch).state, op)
    assert transcripts(each for each in outcomes if each.result == ODD_INPUT) == left


def test_a_clear_may_keep_or_drop_each_belonging():
    s = Portable(say("a", "x"), grant("a"), Select("a", "dark"))
    outcomes = step(s.state, ClearChat("a"))
    assert transcripts(outcomes) == {""}
    assert sorted(len(each.state.chats["a"].slots) for each in outcomes) == [0, 1, 1, 2]


def test_a_fork_may_copy_fields():
    s = Portable(SetField("a", "summary", '"x"'))
    assert [len(each.state.chats["b"].slots) for each in step(s.state, Fork("b", "a"))] == [0, 1]


def test_an_import_has_the_messages_of_the_export_and_perhaps_its_belongings():
    s = Portable(say("a", "x"), grant("a"), ExportChat("a"), say("a", "y"), Delete("a"))
    outcomes = step(s.state, ImportChat("b", "a"))
    assert transcripts(outcomes, "b") == {"x"}
    assert [len(each.state.chats["b"].slots) for each in outcomes] == [0, 1]


def test_a_read_as_a_step_gives_the_transcript_or_for_a_dead_chat_nothing():
    s = Portable(say("a", "x"))
    assert s.results(Read("a")) == [[("user", "x", None)]]
    assert s.read("count_messages", "a") == 1
    assert s.do(Delete("a")).results(Read("a")) == s.results(Search("word", "a")) == [GONE, []]
    assert s.allows([], "read", "a") and not s.allows([("user", "x", None)], "read", "a")


def test_a_query_that_changes_the_state_is_part_of_the_history():
    @frozen
    class DeleteAll(Op):
        is_query = True

        def apply(self, state):
            return Outcome(state.without(*state.chats), len(state.chats))

    [outcome] = step(Portable().state, DeleteAll())
    assert (outcome.result, outcome.state.history[-1]) == (1, DeleteAll())


@pytest.mark.parametrize("effect", [lambda _: None, lambda _: [], lambda s: Outcome(s, 1)])
def test_an_effect_of_the_wrong_type_is_an_error(effect):
    op = type("Wrong", (Op,), {"apply": lambda self, state: effect(state)})()
    with pytest.raises(TypeError, match="Wrong"):
        step(Portable().state, op)


def test_a_walk_gives_each_survivor_once_and_perhaps_the_deleted():
    s = Portable(Create("b"), FirstPage(1), Delete("a"))
    [walk] = s.results(RemainingPages())
    assert allows(walk, ["chat_10"]) and allows(walk, ["chat_1", "chat_10"])
    assert not allows(walk, ["chat_1"]) and not allows(walk, ["chat_10", "chat_10"])
    assert s.read("page_chats", None, 2) == ["chat_10"]


def test_totals_may_leave_out_the_chats_of_owners():
    s = Portable(ALICE, spend("a", 1), spend("b", 2, "r2"))
    assert [s.allows(tokens(n), "total_usage") for n in (1, 2, 3)] == [True, False, True]


# Compaction


@pytest.mark.parametrize(
    "meanwhile",
    [[say("a", "y"), Rewind("a")], [Rewind("a", 0)], [rewrite("a", "x")]],
    ids=["taken back", "a write of nothing", "put back"],
)
def test_a_rewrite_over_equal_messages_may_go_either_way(meanwhile):
    s = Portable(say("a", "x"), Snapshot("a"), *meanwhile)
    assert s.results(rewrite("a")) == [None, CHANGED]


def test_a_create_that_hands_back_a_living_chat_may_spoil_its_snapshot():
    s = Portable(say("a", "x"), Snapshot("a"))
    _, handed_back = step(s.state, Recreate("b", "a"))
    assert [each.result for each in step(handed_back.state, rewrite("a"))] == [None, CHANGED]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([say("a", "x", "y")], [say("a", "x"), say("a", "y")]),
        ([say("a", "x"), Rewind("a")], [say("a", "x", "y"), Rewind("a", 2)]),
    ],
)
def test_equal_messages_across_a_restore_may_go_either_way(before, after):
    s = Story().do(Backup(), *before, Snapshot("a"), Restore(), *after)
    assert s.results(rewrite("a")) == [None, CHANGED]
    assert s.do(say("a", "more")).results(rewrite("a")) == [CHANGED]


# Search


@pytest.mark.parametrize(("text", "query"), [("\u0439", "\u0438"), ("\u03c2", "\u03c3")])
def test_where_tokenisers_differ_a_hit_may_be_there_or_not(text, query):
    [hits] = Story().do(say("a", text)).results(Search(query))
    assert allows(hits, []) and allows(hits, [("c_1", text)])


def test_an_ascii_word_beside_another_script_may_be_a_hit():
    [hits] = Story().do(say("a", "tea\u8336", "coffee\u8336")).results(Search("tea"))
    assert (hits.must, hits.may) == ((), (("c_1", "tea\u8336"),))


def test_whole_words_that_were_copied_must_be_found_and_others_may_be():
    s = Portable(say("a", "it is 100% sure", "2100% else", "minutes"))
    [hits] = s.results(Search("100%"))
    assert hits.must == (("chat_1", "it is 100% sure"),) and len(hits.may) == 2
    assert s.search("minutes") == [("chat_1", "minutes")]


def test_a_common_word_need_not_give_every_hit():
    [hits] = Portable(say("a", *["the 100%"] * 6)).results(Search("100%"))
    assert (len(hits.must), len(hits.may)) == (0, 6)


# Faults


@pytest.mark.parametrize(
    ("op", "chat", "whole", "partial"),
    [
        (say("a", "1", "2"), "a", {"xy", "xy12"}, {"xy1"}),
        (Rewind("a", 2), "a", {"xy", ""}, {"x"}),
        (Fork("b", "a"), "b", {"xy"}, {"", "x"}),
        (ImportChat("b", "a"), "b", {"xy"}, {"", "x"}),
        (Select("a", "dark"), "a", {"xy"}, set()),
    ],
)
def test_what_was_cut_short_may_be_half_done_unless_it_is_atomic(op, chat, whole, partial):
    for batch, left in (("atomic", whole), ("prefix", whole | partial)):
        s = Portable(say("a", "x", "y"), ExportChat("a"), batch=batch)
        assert transcripts(unacknowledged(s.state, op), chat) == left


@pytest.mark.parametrize(("op", "ways"), [(Reset(), 8), (DeleteOwner("alice"), 4)])
def test_a_bulk_delete_that_was_cut_short_may_have_taken_any_of_its_chats(op, ways):
    s = Portable(ALICE, Create("c", owner="alice"))
    assert len({tuple(each.state.chats) for each in unacknowledged(s.state, op)}) == ways


@pytest.mark.parametrize(("late_write", "lingering"), [("afresh", {"a"}), ("refused", set())])
def test_a_late_write_that_was_cut_short_may_leave_traces_if_it_could_start_afresh(
    late_write, lingering
):
    s = Portable(Delete("a"), late_write=late_write)
    assert unacknowledged(s.state, say("a", "late"))[0].state.lingering == lingering


def test_an_operation_may_be_half_done_by_a_chats_second_name():
    class Empty(Rewind):
        def half_done(self, state):
            return [state.with_messages(self.chat, ())]

    s = Portable(say("a", "x", "y"))
    state = step(s.state, Recreate("b", "a"))[-1].state
    assert transcripts(unacknowledged(state, Empty("b")), "a") == {"xy", "x", ""}
