"""A bug has the same signature each time, which names its cause, and two bugs have two."""

import json
import uuid

import pytest

from sessionspec.model.faults import Crash
from sessionspec.model.features.runs import Spawn
from sessionspec.model.features.search import Search
from sessionspec.model.lifecycle import Delete, Recreate, Reopen
from sessionspec.model.races import Race
from sessionspec.model.text import planted_word
from sessionspec.model.transcript import Rewind
from sessionspec.properties import regressions
from sessionspec.properties.history.signature import Signature, without_generated_names
from tests.toys import Chats
from tests.triage import A, B, RewindsTooFar, Sound, Strips, kinds, say, searched, triaged

WORD = planted_word("word")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            "bin/3f2b8c1e-9d4a-4e6b-8a57-0c1d2e3f4a5b.json",
            "bin/ab9e0f77-1c2d-4f3e-b0aa-deadbeefcafe.json",
        ),
        ("key trash:9f86d081884c7d65", "key trash:e3b0c44298fc1c14"),
        ("log.1772406000.bak", "log.1772409999.bak"),
        ("table chat_7", "table chat_12"),
        ("key V1StGXR8_Z5jdHi6B-myT", "key 4f90d13a42aB_cDeFgHiJ"),
        (f"notes/{WORD}.txt", f"notes/{planted_word('other')}.txt"),
    ],
)
def test_generated_names_are_left_out_of_a_signature(one, other):
    assert without_generated_names(one) == without_generated_names(other)


def test_every_uuid_is_left_out_alike():
    ids = [uuid.uuid5(uuid.NAMESPACE_OID, str(number)) for number in range(2000)]
    assert {without_generated_names(f"bin/{each}.json") for each in ids} == {"bin/*.json"}
    assert {without_generated_names(f"bin:{each.hex}") for each in ids} == {"bin:*"}


@pytest.mark.parametrize(
    "name", ["table messages", "table checkpoint_writes", "table fts5_data", "count_messages"]
)
def test_names_that_a_programmer_chose_stay(name):
    assert without_generated_names(name) == name


class MovesToARandomKey(Sound):
    def __init__(self, folder):
        self.held, self.bin = {}, {}

    def delete(self, chat):
        self.bin[f"bin:{uuid.uuid4()}"] = self.held.pop(chat)

    def dump_storage(self):
        places = {"held": [each for chat in self.held.values() for each in chat], **self.bin}
        return {key: [each["text"] for each in messages] for key, messages in places.items()}


def test_residue_under_random_keys_is_one_short_finding_that_always_recurs():
    [finding] = searched(MovesToARandomKey, examples=10).findings
    [only] = finding.counterexamples
    assert kinds(only) == ["create", "append", "delete"] and not only.is_flaky


class AlsoMissesWords(RewindsTooFar):
    def search(self, chat, query):
        return []


def test_a_missed_word_and_a_lost_message_each_have_a_seed(tmp_path):
    history = [A, say("a", WORD, "two"), Search(WORD), Rewind("a")]
    lost = [A, say("a", WORD, "two"), Rewind("a"), B]
    result = triaged(AlsoMissesWords, history, lost, save=tmp_path)
    saved = [json.loads(path.read_text()) for path in tmp_path.glob("*.json")]
    assert {seed["signature"]["subject"] for seed in saved} == {"search", "read"}
    assert len(result.findings) == 2


def signatures(adapter, history):
    return [each.violation.signature for each in triaged(adapter, history).new]


class RunsLiveOn(Sound):
    policy = {"runs_on_delete": "deleted"}  # noqa: RUF012

    def __init__(self, folder):
        self.held, self.parents = {}, {}

    def spawn(self, parent, id):
        self.read(parent)
        self.parents[id] = parent
        return self.create(id)

    def parent(self, chat):
        return self.parents[chat] if self.parents.get(chat) in self.held else None


def test_a_run_that_should_have_gone_with_its_parent_breaks_runs_never_adopted():
    result = triaged(RunsLiveOn, [A, Spawn("b", "a"), say("b", "work"), Delete("a")])
    assert result.verdicts["runs-never-adopted"] == "broken"


class ThirdCreateRaises(Sound):
    policy = {"ids": "monotone"}  # noqa: RUF012

    def __init__(self, folder):
        self.held, self.minted = {}, 0

    def create(self, id):
        self.minted += 1
        if self.minted == 3:
            raise OSError("too many open files")
        return super().create(f"chat_{self.minted}")

    fork = None


def test_a_create_that_raises_has_broken_no_claim_about_ids():
    found = {each.violation.signature for each in searched(ThirdCreateRaises, examples=5).new}
    assert found == {Signature("matches-model", "create", "raises OSError in create")}


class Trims(Chats):
    policy = {"sharing": "processes"}  # noqa: RUF012

    def append(self, chat, messages):
        super().append(chat, [{**each, "text": each["text"].strip()} for each in messages])


PADDED = say("a", " hello")
TRIMMED = Signature("matches-model", "read", "text changed in white space")


@pytest.mark.parametrize(
    "history",
    [
        [A, PADDED, Reopen()],
        [A, PADDED, Crash(B, "kill", 0)],
        [A, Crash(PADDED, "kill", 999)],
        [A, B, Race(((PADDED,), (say("b", "x"),)), by="processes")],
        [A, PADDED, B, Delete("b"), say("b", "late")],
        [A, Delete("a"), Recreate("b", "a"), PADDED],
    ],
    ids=["reopen", "crash", "crash in it", "race", "refusal", "dead handle"],
)
def test_a_step_is_not_blamed_for_what_is_wrong_without_it(history):
    assert signatures(Trims, history) == [TRIMMED]


class EmptiesOnClose(Chats):
    def close(self):
        with self.db:
            self.db.execute("DELETE FROM messages")
        super().close()


class CommitsEachMessage(Chats):
    policy = {"batch": "atomic"}  # noqa: RUF012

    def append(self, chat, messages):
        for each in messages:
            super().append(chat, [each])


def test_a_reopen_that_does_the_harm_keeps_the_blame():
    found = signatures(EmptiesOnClose, [A, say("a", "x"), Reopen()])
    assert found == [Signature("reopen-changes-nothing", "read", "missing")]


def test_a_crash_that_does_the_harm_is_in_the_signature():
    histories = ([A, Crash(say("a", "x", "y"), "kill", at)] for at in range(0, 40, 5))
    found = [each.violation.signature for each in triaged(CommitsEachMessage, *histories).new]
    assert {(each.invariant, each.under, each.during) for each in found} == {
        ("all-or-nothing", "crash", "append")
    }


def write_seed(path, *operations, **keys):
    seed = {"format": 2, "target": "store", "invariant": "matches-model", **keys}
    path.write_text(json.dumps({**seed, "operations": operations}))
    return path


CREATE = {"op": "create", "chat": "a"}
APPEND = {"op": "append", "chat": "a", "messages": [{"text": " hello"}]}


@pytest.mark.parametrize(
    ("adapter", "keys", "verdict", "code"),
    [
        (Sound, {}, "passes", 0),
        (Sound, {"format": 1}, "passes", 0),
        (Sound, {"signature": TRIMMED.parts}, "fixed", 0),
        (Strips, {}, "still there", 1),
        (Strips, {"signature": TRIMMED.parts}, "still there", 1),
        (Strips, {"signature": {"difference": "missing"}}, "fails in another way", 1),
    ],
)
def test_only_a_seed_that_once_failed_is_called_fixed(
    adapter, keys, verdict, code, in_process, named, tmp_path
):
    path = write_seed(tmp_path / "seed.json", CREATE, APPEND, **keys)
    done = in_process("replay", path, "--target", named(adapter), "--json")
    assert (done.code, done.json["replays"][0]["verdict"]) == (code, verdict)


def test_a_seed_with_an_operation_of_the_built_in_store_is_skipped_elsewhere(tmp_path):
    path = write_seed(tmp_path / "seed.json", CREATE, {"op": "backup"})
    with pytest.raises(pytest.skip.Exception, match="backup needs the built-in store"):
        regressions(tmp_path, Sound)(path)
