"""What a search spends on a failure, in what order, and what one failure must not hide."""

import multiprocessing
import time

from sessionspec.model.features.selection import Select
from sessionspec.model.lifecycle import Delete
from sessionspec.model.races import Race
from sessionspec.model.transcript import Rewind
from sessionspec.properties.search import backlog
from sessionspec.properties.search.backlog import Backlog
from tests.toys import play
from tests.triage import A, DropsReplies, RewindsTooFar, Sound, Strips, kinds, say, triaged

ODD, REPLY = [A, say("a", " odd")], [A, say("a", "hello", role="assistant")]
REWIND = [A, say("a", "one", "two"), Rewind("a", 1)]


def test_a_failure_that_looks_like_a_shrunk_one_waits_and_a_novel_one_does_not():
    [shrunk] = play(RewindsTooFar, REWIND)
    [alike] = play(Strips, [A, say("a", " odd", "two"), Rewind("a", 1)])
    [novel] = play(Strips, ODD)
    waiting = Backlog()
    waiting.add(alike, 0)
    assert waiting.take(1, [shrunk]) is None
    assert waiting.take(backlog.WAIT + 1, [shrunk]) is alike
    waiting.add(novel, 20)
    assert waiting.take(21, [shrunk]) is novel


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
