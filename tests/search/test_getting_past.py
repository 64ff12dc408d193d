"""What a search spends on a failure, in what order, and what one failure must not hide."""

import multiprocessing
import time

import pytest

from sessionspec.model.features.selection import Select
from sessionspec.model.lifecycle import Create, Delete, DeleteOwner, Fork
from sessionspec.model.races import Race
from sessionspec.model.transcript import Rewind
from sessionspec.properties.search import backlog
from sessionspec.properties.search.backlog import Backlog
from tests.toys import play
from tests.triage import (
    A,
    DropsReplies,
    RewindsTooFar,
    SharedByThreads,
    Sound,
    Strips,
    kinds,
    say,
    triaged,
    with_bugs,
)

ODD, REPLY = [A, say("a", " odd")], [A, say("a", "hello", role="assistant")]
REWIND = [A, say("a", "one", "two"), Rewind("a", 1)]


def test_a_failure_that_looks_like_a_shrunk_one_waits_and_a_novel_one_does_not():
    [shrunk] = play(RewindsTooFar, REWIND)
    [alike] = play(Strips, [A, say("a", " odd", "two"), Rewind("a", 1)])
    [novel] = play(LogsEveryAppend, LATE)
    waiting = Backlog()
    waiting.add(alike, 0)
    assert waiting.take(1, [shrunk]) is None
    assert waiting.take(backlog.WAIT + 1, [shrunk]) is alike
    waiting.add(novel, 20)
    assert waiting.take(21, [shrunk]) is novel


def test_a_wrong_answer_of_another_feature_does_not_wait_though_its_invariant_is_the_same():
    class ForgetsTheSelection(Selects):
        def selection(self, chat):
            return None

    [shrunk] = play(Strips, ODD)
    [other] = play(ForgetsTheSelection, [*ODD, Select("a", "notes")])
    assert other.invariant == shrunk.invariant
    waiting = Backlog()
    waiting.add(other, 0)
    assert waiting.take(1, [shrunk]) is other


def test_what_still_waits_when_the_histories_end_is_shrunk_too():
    result = triaged(type("Chats", (Strips, DropsReplies), {}), ODD, [*REPLY, Rewind("a", 0)])
    assert [kinds(each) for each in result.new] == [["create", "append"]] * 2
    assert [each.reproduced for each in result.new] == [(2, 2)] * 2


class Selects(Sound):
    selections = multiprocessing.RawValue("i")

    def select(self, chat, value):
        self.selected = value

    def selection(self, chat):
        self.selections.value += 1
        return getattr(self, "selected", None)


def test_shrinking_makes_no_read_of_another_feature():
    class Chats(Strips, Selects):
        pass

    Selects.selections.value = 0
    history = [A, *(say("a", "hello") for _ in range(8)), say("a", " odd")]
    [found] = triaged(Chats, history).new
    assert kinds(found) == ["create", "append"]
    assert Selects.selections.value <= 3 < found.replays_to_shrink


def test_a_failure_that_needs_a_read_of_another_feature_is_shrunk_with_it():
    class ReadingTheSelectionLosesTheNextWrite(Selects):
        is_stuck = False

        def selection(self, chat):
            self.is_stuck = True
            return super().selection(chat)

        def append(self, chat, messages):
            super().append(chat, [] if self.is_stuck else messages)

    history = [A, say("a", "one"), Select("a", "notes", look=True), say("a", "two")]
    [found] = triaged(ReadingTheSelectionLosesTheNextWrite, history).new
    assert kinds(found) == ["create", "append"] and found.violation.trace[0].look
    assert found.reproduced == (2, 2)


def test_a_free_race_is_held_at_a_point_so_that_its_seed_always_fails():
    class LosesUpdates:
        policy = {"sharing": ["threads"]}  # noqa: RUF012
        everything = {}  # noqa: RUF012

        def __init__(self, folder):
            self.held = self.everything.setdefault(folder, {})

        def create(self, id):
            self.held.setdefault(id, [])
            return id

        def append(self, chat, messages):
            before = self.held[chat]
            time.sleep(0.005)
            self.held[chat] = before + [dict(each) for each in messages]

        def read(self, chat):
            return [dict(each) for each in self.held[chat]]

    race = Race(((say("a", "one"),), (say("a", "two"),)), "threads")
    [found, *_] = triaged(LosesUpdates, [A, race]).new
    assert found.violation.trace[-1].at is not None and found.reproduced == (2, 2)


class LogsEveryAppend(Sound):
    """The log has a line for each chat, which a delete removes."""

    policy = {"late_write": "refused"}  # noqa: RUF012

    def __init__(self, folder):
        super().__init__(folder)
        self.log = {}

    def append(self, chat, messages):
        self.log.setdefault(chat, []).extend(each["text"] for each in messages)
        super().append(chat, messages)

    def read(self, chat):
        return super().read(chat) if chat in self.held else []

    def delete(self, chat):
        super().delete(chat)
        self.log.pop(chat, None)

    def dump_storage(self):
        return {"log": [f"{chat} {' '.join(texts)}" for chat, texts in self.log.items()]}


class AlsoKeepsTheLogOfAnEmptiedChat(LogsEveryAppend):
    def delete(self, chat):
        super().delete(chat) if self.held[chat] else Sound.delete(self, chat)


LATE = [A, Delete("a"), say("a", "hello")]
EMPTIED = [A, say("a", "hello"), Rewind("a", 1), Delete("a")]


def signatures_under(result):
    return {each.violation.signature.under: kinds(each) for each in result.new}


def test_what_a_late_write_leaves_does_not_hide_what_a_delete_leaves():
    assert signatures_under(triaged(AlsoKeepsTheLogOfAnEmptiedChat, LATE, EMPTIED)) == {
        "late write": ["create", "delete", "append"],
        "nothing": ["create", "append", "rewind", "delete"],
    }


def test_a_late_write_is_not_blamed_for_what_the_delete_had_left():
    result = triaged(AlsoKeepsTheLogOfAnEmptiedChat, [*EMPTIED, say("a", "again")])
    assert signatures_under(result)["nothing"] == ["create", "append", "rewind", "delete"]


def test_a_failure_that_only_shrinking_meets_and_a_full_replay_hides_is_still_reported():
    class AlsoFailsOnce(Strips):
        has_failed = multiprocessing.RawValue("i")

        def read(self, chat):
            if not self.held[chat] and not self.has_failed.value:
                self.has_failed.value = 1
                raise KeyError("no messages")
            return super().read(chat)

    result = triaged(AlsoFailsOnce, ODD)
    assert [each.reproduced for each in result.new] == [(2, 2), (0, 10)]


class ForksTooLittle(Sound):
    def fork(self, chat, keep, id):
        super().fork(chat, keep, id)
        self.held[chat] = self.held[chat][:-1]
        return id


FORK = [A, say("a", "one", "two"), Fork("b", "a")]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_second_bug_with_the_same_signature_gets_its_own_seed(tmp_path, workers):
    both = with_bugs(RewindsTooFar, ForksTooLittle)
    result = triaged(both, REWIND, FORK, REWIND, FORK, save=tmp_path, workers=workers)
    assert len({each.violation.signature for each in result.new}) == 1
    assert [kinds(each)[-1] for each in result.new] == ["rewind", "fork"]
    assert len(list(tmp_path.glob("*.json"))) == 2
    assert triaged(both, REWIND, FORK, known=(tmp_path,)).exit_code == 0


@pytest.mark.parametrize("most", [1, 2])
def test_the_last_shrinking_that_a_signature_may_have_is_a_whole_one(monkeypatch, most):
    monkeypatch.setattr(backlog, "MAX_SHRINKINGS", most)
    result = triaged(with_bugs(RewindsTooFar, ForksTooLittle), REWIND, FORK)
    assert [each.reproduced for each in result.new] == [(2, 2)] * most


def test_a_failure_with_the_kinds_of_a_reported_one_costs_no_replay():
    class Counts(RewindsTooFar):
        opens = multiprocessing.RawValue("i")

        def __init__(self, folder):
            super().__init__(folder)
            self.opens.value += 1

    def opens_for(*histories):
        Counts.opens.value = 0
        assert len(triaged(Counts, *histories).new) == 1
        return Counts.opens.value

    assert opens_for(REWIND, [*FORK, Rewind("a", 1)]) == opens_for(REWIND) + 1


def test_a_failure_that_shrinks_to_a_reported_one_is_not_reported_again():
    class Chats(Sound):
        def delete(self, chat):
            self.held = {name: [] for name in self.held if name != chat}

        def delete_owner(self, owner):
            for chat in [each for each in self.owned if each in self.held]:
                self.delete(chat)

        def create_for(self, owner, id):
            self.owned = [id]
            return self.create(id)

    by_owner = [A, say("a", "one"), Create("b", owner="alice"), DeleteOwner("alice")]
    result = triaged(Chats, [A, say("a", "one"), Create("b"), Delete("b")], by_owner)
    missing = [each for each in result.new if each.violation.invariant == "matches-model"]
    assert [kinds(each)[-1] for each in missing] == ["delete"]


def test_shrinking_starts_again_if_it_has_slipped_to_a_history_that_needs_no_fault():
    class Chats(SharedByThreads):
        """Each bug loses a message: one of two that race, and one that is only a greeting."""

        def append(self, chat, messages):
            before = self.held[chat]
            time.sleep(0.005)
            self.held[chat] = before + [dict(each) for each in messages if each["text"] != "hello"]

    race = Race(((say("a", "one more"),), (say("a", "two more"),)), "threads")
    found = {each.violation.invariant: each for each in triaged(Chats, [A, race]).new}
    assert kinds(found["matches-model"]) == ["create", "append"]
    assert "hello" not in repr(found["linearizable"].violation.trace)
