"""A known seed excuses its own bug, and hides no other that can be told from it."""

import json
import time

import pytest
from attrs import evolve

from sessionspec.model.lifecycle import Delete, Fork, SetClock
from sessionspec.model.text import planted_word
from sessionspec.model.transcript import Rewind
from sessionspec.properties.errors import CannotRun
from sessionspec.properties.search import playing, triage
from tests.triage import (
    A,
    B,
    DropsReplies,
    RewindsTooFar,
    Sound,
    Strips,
    edit,
    kinds,
    say,
    searched,
    the_seed,
    triaged,
    with_bugs,
)

PADDED, REPLY = [A, say("a", " hello")], [A, say("a", "hello", role="assistant")]
NOISE = [B, say("b", "one", "two"), Fork("c", "b"), Delete("c")]


class Owned:
    """Each owner has ids of their own."""

    def __init__(self, folder):
        self.held, self.now = {}, 0

    def set_clock(self, seconds):
        self.now = seconds

    def create(self, id):
        return self.create_for(None, id)

    def create_for(self, owner, id):
        self.held.setdefault((owner, id), [])
        return {"owner": owner, "id": id}

    def rows(self, chat):
        return self.held[chat["owner"], chat["id"]]

    def append(self, chat, messages):
        self.rows(chat).extend({**each, "at": self.now} for each in messages)

    def read(self, chat):
        return self.shown(self.rows(chat))

    def shown(self, rows):
        return [{"role": row["role"], "text": row["text"]} for row in rows]


class SortsByTime(Owned):
    def shown(self, rows):
        return super().shown(sorted(rows, key=lambda row: row["at"]))


class ReadsAcrossOwners(Owned):
    def read(self, chat):
        namesakes = [rows for (_, id), rows in self.held.items() if id == chat["id"]]
        return self.shown([row for rows in namesakes for row in rows])


def test_a_known_bug_of_order_does_not_hide_a_leak_between_owners(tmp_path):
    steps_back = [A, SetClock(9), say("a", "one"), SetClock(5), say("a", "two")]
    [found] = triaged(SortsByTime, steps_back, save=tmp_path).new
    assert kinds(found) == ["create", "append", "set_clock", "append"]
    assert searched(SortsByTime, known=(tmp_path,)).exit_code == 0
    result = searched(with_bugs(SortsByTime, ReadsAcrossOwners), known=(tmp_path,))
    assert (result.exit_code, result.verdicts["owners-kept-apart"]) == (1, "broken")


class KeepsDeletedMessages(Sound):
    def __init__(self, folder):
        self.held, self.bin = {}, {}

    def delete(self, chat):
        self.bin[chat] = self.held.pop(chat)

    def dump_storage(self):
        places = {"held": self.held, "bin": self.bin}
        return {name: [repr(each) for each in chats.values()] for name, chats in places.items()}


class ReadsThemToo(KeepsDeletedMessages):
    def read(self, chat):
        return list(self.held[chat] if chat in self.held else self.bin[chat])


def test_a_known_soft_delete_does_not_hide_that_a_deleted_chat_can_be_read(tmp_path):
    history = [A, say("a", planted_word("secret")), Delete("a")]
    triaged(KeepsDeletedMessages, history, save=tmp_path)
    assert triaged(KeepsDeletedMessages, history, known=(tmp_path,)).exit_code == 0
    result = triaged(ReadsThemToo, history, known=(tmp_path,))
    assert [each.violation.subject for each in result.new] == ["read"]
    assert result.verdicts["nothing-left-behind"] == "known"


def test_the_seeds_of_one_search_excuse_the_bug_in_another(tmp_path):
    assert len(searched(DropsReplies, save=tmp_path).findings) == 1
    result = searched(DropsReplies, seed=1, known=(tmp_path,))
    assert (result.exit_code, result.fixed) == (0, [])


def test_a_seed_excuses_its_bug_in_a_longer_history_with_other_values(tmp_path):
    triaged(DropsReplies, REPLY, save=tmp_path)
    longer = [*NOISE, A, say("a", "x"), say("a", "y", "z", role="assistant"), say("b", "three")]
    assert triaged(DropsReplies, longer, known=(tmp_path,)).exit_code == 0


class ForksShort(Sound):
    def fork(self, chat, keep, id):
        super().fork(chat, keep, id)
        del self.held[id][-1:]
        return id


class StoresNothing(Sound):
    def append(self, chat, messages):
        super().append(chat, [])


class DropsEmptyTexts(Sound):
    def append(self, chat, messages):
        super().append(chat, [each for each in messages if each["text"]])


@pytest.mark.parametrize(
    ("known", "its_history", "other", "history"),
    [
        (Strips, PADDED, DropsReplies, REPLY),
        # The rest have the signature of the known bug: the read lacks a message.
        (RewindsTooFar, [A, say("a", "x", "y"), Rewind("a")], DropsReplies, REPLY),
        (DropsReplies, REPLY, StoresNothing, [A, say("a", "x")]),
        (DropsEmptyTexts, [A, say("a", "")], ForksShort, [A, say("a", "x"), Fork("b", "a")]),
        (DropsEmptyTexts, [A, say("a", "")], RewindsTooFar, [A, say("a", "x", "y"), Rewind("a")]),
    ],
)
def test_a_second_bug_is_new_and_gets_a_seed(known, its_history, other, history, tmp_path):
    triaged(known, its_history, save=tmp_path)
    first = the_seed(tmp_path)
    result = triaged(with_bugs(known, other), history, known=(first,), save=tmp_path)
    [new] = result.new
    assert new.path != first and new.path.exists()
    assert triaged(with_bugs(known, other), history, known=(tmp_path,)).exit_code == 0


def test_a_known_bug_that_is_met_as_the_time_ends_is_known(tmp_path, monkeypatch):
    def with_no_time_left(supervisor, run, terms):
        sifted = triage.sift(supervisor, run, evolve(terms, deadline=time.monotonic() - 1))
        met.extend(sifted)
        return sifted

    met = []
    triaged(Strips, PADDED, save=tmp_path)
    monkeypatch.setattr(playing, "sift", with_no_time_left)
    assert triaged(Strips, [*NOISE, *PADDED], known=(tmp_path,)).exit_code == 0
    assert [(each.known, len(kinds(each))) for each in met] == [(True, 6)]
    assert triaged(with_bugs(Strips, DropsReplies), REPLY, known=(tmp_path,)).exit_code == 1


def test_a_known_bug_that_comes_and_goes_is_known_though_it_cannot_be_shrunk(tmp_path):
    switch = tmp_path / "switch"

    class StripsUntilADelete(Sound):
        def append(self, chat, messages):
            if switch.exists():
                messages = [{**each, "text": each["text"].strip()} for each in messages]
            super().append(chat, messages)

        def delete(self, chat):
            switch.unlink(missing_ok=True)
            super().delete(chat)

    switch.touch()
    triaged(StripsUntilADelete, PADDED, save=tmp_path / "known")
    history = [*PADDED, B, Delete("b")]
    assert triaged(StripsUntilADelete, history, known=(tmp_path / "known",)).exit_code == 0
    assert not switch.exists()


class Mangles(Sound):
    def append(self, chat, messages):
        super().append(chat, [{**m, "text": m["text"].strip().lower()} for m in messages])


def test_a_seed_with_a_part_of_its_signature_deleted_excuses_more(tmp_path):
    shouted = [A, say("a", "Hello")]
    triaged(Mangles, PADDED, save=tmp_path)
    assert triaged(Mangles, shouted, known=(tmp_path,)).exit_code == 1
    edit(the_seed(tmp_path), lambda seed: seed["signature"].pop("difference"))
    assert triaged(Mangles, shouted, known=(tmp_path,)).exit_code == 0


def test_a_widened_seed_still_asks_for_the_parts_that_it_keeps(tmp_path):
    class RewindRaises(Strips):
        def rewind(self, chat, count):
            raise OSError

    triaged(Strips, PADDED, save=tmp_path)
    edit(the_seed(tmp_path), lambda seed: seed["signature"].pop("difference"))
    result = triaged(RewindRaises, [A, say("a", "x"), Rewind("a")], known=(tmp_path,))
    assert [each.violation.subject for each in result.new] == ["rewind"]


@pytest.mark.parametrize(
    ("signature", "complaint"),
    [({}, "must keep a part"), ({"subjekt": "read"}, "no 'subjekt'"), ({"under": 1}, "signature")],
)
def test_a_malformed_signature_is_an_error(signature, complaint, tmp_path):
    triaged(Strips, PADDED, save=tmp_path)
    edit(the_seed(tmp_path), lambda seed: seed.update(signature=signature))
    with pytest.raises(CannotRun, match=complaint):
        triaged(Strips, known=(tmp_path,))


def test_the_reason_is_shown_in_every_report_and_survives_a_later_save(checked, tmp_path):
    known = tmp_path / "known"
    triaged(Strips, PADDED, save=known)
    edit(the_seed(known), lambda seed: seed.update(reason="Ticket <7>\x1b[2J"))
    reports = "--report", "page.html", "--junit", "junit.xml"
    code, out, _ = checked(Strips, "--known", known, "--save", known, *reports, examples=1)
    assert code == 0 and "Ticket <7>" in out and "\x1b[2J" not in out
    for name in ("page.html", "junit.xml"):
        assert "Ticket &lt;7&gt;" in (tmp_path / name).read_text()
    [violation] = triaged(Strips, known=(known,)).to_json()["violations"]
    assert violation["reason"] == json.loads(the_seed(known).read_text())["reason"]


def test_a_seed_of_format_1_excuses_only_its_own_failure(tmp_path):
    seed = {
        "format": 1,
        "target": "mine:Chats",
        "invariant": "matches-model",
        "subject": "read after append",
        "question": "read(a)",
        "operations": [
            {"op": "create", "chat": "a"},
            {"op": "append", "chat": "a", "messages": [{"text": " x"}]},
        ],
    }
    (tmp_path / "known.json").write_text(json.dumps(seed))
    assert triaged(Strips, [*NOISE, *PADDED], known=(tmp_path,)).exit_code == 0
    assert triaged(with_bugs(Strips, DropsReplies), REPLY, known=(tmp_path,)).exit_code == 1


def test_a_known_seed_that_passes_excuses_nothing(tmp_path):
    triaged(Strips, PADDED, save=tmp_path)
    result = triaged(DropsReplies, REPLY, known=(tmp_path,))
    assert (result.exit_code, result.fixed) == (1, [the_seed(tmp_path)])
