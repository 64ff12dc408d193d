"""Faults of other people's stores that need a large or an odd input, and designs that are none."""

import sqlite3

import pytest

from sessionspec.model.features.compaction import Rewrite
from sessionspec.model.lifecycle import Create, Delete, Fork
from sessionspec.model.state import Message
from sessionspec.model.text import planted_word
from sessionspec.model.transcript import Append, Rewind
from sessionspec.properties.history.text import call
from tests.toys import InMemory, first_violation, play, search


class Paged(InMemory):
    def read(self, chat):
        return super().read(chat)[-1000:]


class Cut(InMemory):
    def append(self, chat, messages):
        self.held[chat] += [{**m, "text": m["text"][:65_535]} for m in messages]


class ListsFifty(InMemory):
    def chats(self):
        return list(self.held)[-50:]


class DropsRepeats(InMemory):
    def append(self, chat, messages):
        if self.held[chat][-len(messages) :] != messages or not messages[0]["text"]:
            super().append(chat, messages)


class SortsByTime(InMemory):
    def set_clock(self, seconds):
        self.now = seconds

    def append(self, chat, messages):
        self.held[chat] += [(self.now, dict(message)) for message in messages]

    def read(self, chat):
        return [dict(each) for _, each in sorted(self.held[chat], key=lambda row: row[0])]


class JoinsKeys(InMemory):
    def create(self, id):
        if id not in self.held:
            self.grants = {**getattr(self, "grants", {}), id: set()}
        return super().create(id)

    def grant(self, chat, *scope):
        self.grants[chat].add(":".join(scope))

    def is_granted(self, chat, *scope):
        return ":".join(scope) in self.grants[chat]


class DeletesByPattern(InMemory):
    def delete(self, chat):
        super().delete(chat)
        self.held.get(chat.replace("_", "-"), []).clear()


def test_a_page_size_is_found_and_shrunk_to_the_message():
    _, append = first_violation(Paged).trace
    assert len(append.messages) + append.filler == 1001


def test_a_long_text_is_shown_from_where_it_differs():
    violation = first_violation(Cut)
    assert violation.expected == '65,535 characters, then "o"'
    assert violation.seen == "those, then no more"


@pytest.mark.parametrize(
    ("adapter", "invariant", "steps"),
    [
        (ListsFifty, "matches-model", 51),
        (DropsRepeats, "matches-model", 3),
        (SortsByTime, "matches-model", 5),
        (JoinsKeys, "grants-stay-in-scope", 2),
        (DeletesByPattern, "matches-model", 6),
    ],
)
def test_it_is_found(adapter, invariant, steps):
    violation = first_violation(adapter)
    assert violation.invariant == invariant
    assert len(violation.trace) <= steps


class Rewritable(InMemory):
    def rewind(self, chat, count):
        self.held[chat] = self.held[chat][: max(len(self.held[chat]) - count, 0)]

    def rewrite(self, chat, snapshot, messages):
        if snapshot != self.snapshot(chat):
            raise ValueError("stale")
        self.held[chat] = list(map(dict, messages))


class ComparesMessages(Rewritable):
    def create(self, id):
        self.born = {**getattr(self, "born", {}), id: object()}
        return super().create(id)

    def snapshot(self, chat):
        return self.born[chat], list(self.held[chat])


class CountsWrites(Rewritable):
    def wrote(self, chat):
        self.revision = {**getattr(self, "revision", {}), chat: object()}

    def snapshot(self, chat):
        return self.revision[chat]

    def create(self, id):
        self.wrote(id)
        return super().create(id)

    def append(self, chat, messages):
        super().append(chat, messages)
        self.wrote(chat)

    def rewind(self, chat, count):
        super().rewind(chat, count)
        self.wrote(chat)

    def rewrite(self, chat, snapshot, messages):
        super().rewrite(chat, snapshot, messages)
        self.wrote(chat)


@pytest.mark.parametrize("adapter", [ComparesMessages, CountsWrites])
def test_either_way_of_guarding_a_rewrite_passes_unless_the_policy_promises_more(adapter):
    result = search(adapter, examples=60)
    assert result.findings == []
    assert result.tally.exercised["rewrite-loses-nothing"]
    strict = type("Strict", (adapter,), {"policy": {"undone_change": "stale"}})
    assert search(strict, examples=60).findings


def test_a_lost_chat_is_not_blamed_on_its_usage():
    class DeletesAll(InMemory):
        def delete(self, chat):
            self.held.clear()

        def chats(self):
            return list(self.held)

        def record_usage(self, chat, request): ...

        def usage(self, chat):
            return {"input": 0 * len(self.held[chat])}

    history = [Create("a"), Create("b"), Delete("a")]
    assert {violation.invariant for violation in play(DeletesAll, history)} == {"matches-model"}


def test_a_rewrite_to_nothing_says_so():
    assert call(Rewrite("a", "a", ())) == "rewrite(a, [])"


class NumbersRevisions(Rewritable):
    """The count starts again for the id's next holder."""

    def create(self, id):
        if id not in self.held:
            self.revision = {**getattr(self, "revision", {}), id: 0}
        return super().create(id)

    def snapshot(self, chat):
        return chat, self.revision[chat]

    def append(self, chat, messages):
        super().append(chat, messages)
        self.revision[chat] += 1

    def rewind(self, chat, count):
        super().rewind(chat, count)
        self.revision[chat] += 1

    def rewrite(self, chat, snapshot, messages):
        super().rewrite(chat, snapshot, messages)
        self.revision[chat] += 1


def test_a_dead_chats_snapshot_must_not_fit_its_successor():
    violation = first_violation(NumbersRevisions)
    assert violation.invariant == "rewrite-loses-nothing"
    assert call(violation.trace[-1]) == 'rewrite(b, a, "hello")'


class KeepsUndo(InMemory):
    database = "undo.db"

    def __init__(self, folder):
        super().__init__(folder)
        self.db = sqlite3.connect(folder / self.database, isolation_level=None)
        self.db.execute("CREATE TABLE undo (owner, text)")

    def fork(self, chat, keep, id):
        self.held[id] = self.held[chat][:keep]
        return id

    def rewind(self, chat, count):
        for _ in range(count):
            row = chat[::-1], self.held[chat].pop()["text"]
            self.db.execute("INSERT INTO undo VALUES (?, ?)", row)


def test_text_kept_for_undo_may_outlive_a_fork_but_not_its_own_chat():
    said = Append("a", (Message(planted_word("undo")),))
    history = [Create("a"), said, Fork("b", "a"), Rewind("a", 1), Delete("b")]
    assert play(KeepsUndo, history) == []
    [violation] = play(KeepsUndo, [*history[:2], history[3], Delete("a")])
    assert violation.invariant == "nothing-left-behind"
