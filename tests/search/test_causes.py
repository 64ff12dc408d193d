"""One bug is one finding, and a known bug hides no other."""

import json

import pytest

from sessionspec.properties.search.check import check
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.search import Options


class Sound:
    def __init__(self, folder):
        self.held, self.grants = {}, set()

    def create(self, id):
        self.held.setdefault(id, [])
        return id

    def append(self, chat, messages):
        self.held[chat] += messages

    def read(self, chat):
        return self.held[chat]

    def tail(self, chat, count):
        return self.held[chat][max(len(self.held[chat]) - count, 0) :]

    def chats(self):
        return list(self.held)

    def grant(self, chat, extension, affiliation):
        self.read(chat)
        self.grants.add((chat, extension, affiliation))

    def is_granted(self, chat, extension, affiliation):
        return (chat, extension, affiliation) in self.grants

    def delete(self, chat):
        del self.held[chat]
        self.grants = {grant for grant in self.grants if grant[0] != chat}


class Strips(Sound):
    def append(self, chat, messages):
        super().append(chat, [{**each, "text": each["text"].strip()} for each in messages])


class StoresNothing(Sound):
    def append(self, chat, messages):
        super().append(chat, [])


class DropsReplies(Sound):
    def append(self, chat, messages):
        super().append(chat, [each for each in messages if each["role"] != "assistant"])


class ListsNothing(Sound):
    def chats(self):
        return []


class TailIsHead(Sound):
    def tail(self, chat, count):
        return self.held[chat][:count]


class KeepsGrants(Sound):
    def delete(self, chat):
        del self.held[chat]


class DeletesAll(Sound):
    def delete(self, chat):
        self.read(chat)
        self.held, self.grants = {}, set()


BUGS = [Strips, StoresNothing, DropsReplies, ListsNothing, TailIsHead, KeepsGrants, DeletesAll]


def search(*bugs, seed=0, **options):
    return check(load_target(type("Chats", bugs, {})), seed, 40, Options(**options))


def until_something_new(*bugs, **options):
    return search(*bugs, is_enough=lambda result: bool(result.new_findings), **options)


@pytest.mark.parametrize("bug", BUGS)
def test_one_bug_is_one_finding_and_its_seed_excuses_it_on_another_seed(bug, tmp_path):
    assert len(search(bug, save=tmp_path).findings) == 1
    result = search(bug, seed=1, known=(tmp_path,))
    assert [each.violation.message for each in result.new_findings] == []
    assert result.fixed == []


@pytest.mark.parametrize(
    ("known", "other"),
    [
        (Strips, DropsReplies),
        (Strips, KeepsGrants),
        (DropsReplies, Strips),
        (ListsNothing, KeepsGrants),
        (ListsNothing, Strips),
        (TailIsHead, KeepsGrants),
        (KeepsGrants, TailIsHead),
    ],
)
def test_a_known_bug_hides_no_other(known, other, tmp_path):
    until_something_new(known, save=tmp_path)
    result = until_something_new(known, other, known=(tmp_path,))
    assert [finding.known for finding in result.findings] == [True, False]


@pytest.mark.parametrize("known", [Strips, DropsReplies])
def test_a_small_known_bug_does_not_excuse_a_store_that_keeps_nothing(known, tmp_path):
    until_something_new(known, save=tmp_path)
    assert until_something_new(known, StoresNothing, known=(tmp_path,)).exit_code == 1


def test_a_seed_of_the_first_release_excuses_only_its_own_failure(tmp_path):
    seed = {
        "format": 1,
        "target": "mine:Chats",
        "invariant": "matches-model",
        "subject": "read after append",
        "question": "read(a)",
        "expected": '[["user", " x", null]]',
        "seen": '[["user", "x", null]]',
        "operations": [
            {"op": "create", "chat": "a"},
            {"op": "append", "chat": "a", "messages": [{"text": " x"}]},
        ],
    }
    (tmp_path / "known.json").write_text(json.dumps(seed))
    assert search(Strips, known=(tmp_path,)).exit_code == 0
    assert until_something_new(StoresNothing, known=(tmp_path,)).exit_code == 1
