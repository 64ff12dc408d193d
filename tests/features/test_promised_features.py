"""Message ids, times, zones, the order of chats and other configs, on stores in real processes."""

import json
import shutil
import time
import uuid
from datetime import UTC, datetime

import pytest

from sessionspec.model.features.message_ids import ReplaceMessage, Resend
from sessionspec.model.features.other_configs import UnderOtherConfig
from sessionspec.model.features.times import AppendAt
from sessionspec.model.features.zones import SetZone
from sessionspec.model.lifecycle import Create, Reopen
from sessionspec.model.state import Message
from sessionspec.properties.errors import CannotRun
from sessionspec.properties.run import replay
from sessionspec.properties.run.options import RunOptions
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.targets.supervisor import Supervisor
from tests.toys import InMemory, histories, play, search, variant
from tests.triage import A, say, triaged

INDIA, CALIFORNIA = SetZone("Asia/Kolkata"), SetZone("America/Los_Angeles")
REPEATED_HOUR = AppendAt("a", "old", "1990-10-28T09:30:00Z")
HELLO = say("a", "hello")


class Sound:
    """One file. It shows only the messages that were written under its own key."""

    configs = {"old": {"key": "old"}, "new": {"key": "new"}}  # noqa: RUF012
    same_storage = ("old", "new")
    policy = {"chat_order": "updated-desc"}  # noqa: RUF012

    def __init__(self, folder, key):
        self.path, self.key = folder / "chats.json", key
        self.load()

    def load(self):
        self.held = json.loads(self.path.read_text()) if self.path.exists() else {}

    def close(self):
        pass

    def save(self):
        try:
            self.path.with_suffix(".new").write_text(json.dumps(self.held))
            self.path.with_suffix(".new").replace(self.path)
        finally:
            self.load()

    def stamp(self, seconds):
        return datetime.fromtimestamp(seconds, UTC).isoformat()

    def seconds(self, stamp):
        return datetime.fromisoformat(stamp).timestamp()

    def create(self, id):
        now = self.stamp(time.time())
        self.held.setdefault(id, {"created": now, "updated": now, "rows": []})
        self.save()
        return id

    def chats(self):
        return sorted(self.held, key=lambda id: -self.seconds(self.held[id]["updated"]))

    def rows(self, chat):
        return [row for row in self.held[chat]["rows"] if row["key"] == self.key]

    def new(self, message, seconds=None):
        at = self.stamp(seconds or time.time())
        return {**message, "id": uuid.uuid4().hex, "key": self.key, "at": at}

    def put(self, chat, rows):
        by_id = {row["id"]: row for row in self.held[chat]["rows"] + rows}
        self.held[chat] |= {"rows": [*by_id.values()], "updated": self.stamp(time.time())}
        self.save()

    def append(self, chat, messages):
        self.put(chat, [*map(self.new, messages)])

    def append_at(self, chat, text, seconds):
        self.put(chat, [self.new({"role": "user", "text": text}, seconds)])

    def resend(self, chat, count, messages):
        self.put(chat, [*self.rows(chat)[-count:], *map(self.new, messages)])

    def replace_message(self, chat, position, text):
        self.put(chat, [self.rows(chat)[position] | {"text": text}])

    def rewind(self, chat, count):
        for row in self.rows(chat)[::-1][:count]:
            self.held[chat]["rows"].remove(row)
        self.save()

    def read(self, chat):
        return [dict(row) for row in self.rows(chat)]

    def chat_times(self, chat):
        return {key: self.seconds(self.held[chat][key]) for key in ("created", "updated")}

    def message_times(self, chat):
        return [self.seconds(row["at"]) for row in self.rows(chat)]


class IgnoresIds(Sound):
    def put(self, chat, rows):
        super().put(chat, [row | {"id": uuid.uuid4().hex} for row in rows])


class ReadsUtcAsLocal(Sound):
    def stamp(self, seconds):
        return super().stamp(seconds).removesuffix("+00:00")


class KeepsLocalTimes(Sound):
    def stamp(self, seconds):
        return datetime.fromtimestamp(seconds).isoformat()


class CreatedAtEachOpen(Sound):
    def __init__(self, folder, key):
        super().__init__(folder, key)
        for chat in self.held.values():
            chat["created"] = self.stamp(time.time())


class ListsByCreation(Sound):
    def chats(self):
        return [*self.held][::-1]


class RewindsBlindly(Sound):
    def rewind(self, chat, count):
        del self.held[chat]["rows"][-count:]
        self.save()


class TidiesAsItReads(Sound):
    def read(self, chat):
        self.held[chat]["rows"] = self.rows(chat)
        self.save()
        return self.rows(chat)


FAULTS = [
    (IgnoresIds, [A, HELLO, Resend("a", 1, (Message("more"),))], "messages-kept-once"),
    (IgnoresIds, [A, HELLO, ReplaceMessage("a", 0, "edited")], "messages-kept-once"),
    (ReadsUtcAsLocal, [INDIA, A], "times-are-kept"),
    (KeepsLocalTimes, [A, INDIA, HELLO], "times-are-kept"),
    (KeepsLocalTimes, [CALIFORNIA, A, REPEATED_HOUR], "times-are-kept"),
    (CreatedAtEachOpen, [Create("a", look=True), Reopen()], "times-are-kept"),
    (ListsByCreation, [A, Create("b"), HELLO], "chats-in-order"),
    (RewindsBlindly, [A, HELLO, UnderOtherConfig("a", "rewind")], "unreadable-survives"),
    (TidiesAsItReads, [A, HELLO, UnderOtherConfig("a", "read"), HELLO], "unreadable-survives"),
]


@pytest.mark.parametrize(("store", "history", "invariant"), FAULTS)
def test_a_fault_breaks_its_invariant_and_the_sound_store_does_not(store, history, invariant):
    assert [each.invariant for each in play(store, history)] == [invariant]
    assert play(Sound, history) == []


def test_a_search_of_the_sound_store_finds_nothing_and_tests_each_claim():
    result = search(Sound, examples=3)
    assert histories(result) == []
    assert {result.invariants[invariant] for _, _, invariant in FAULTS} == {"held"}


def test_a_zone_stays_in_a_shrunk_history_only_if_the_failure_needs_it():
    def shrunk(store):
        history = [CALIFORNIA, A, HELLO, Resend("a", 1)]
        return [op.name for op in triaged(store, history).new[0].violation.trace]

    assert shrunk(ReadsUtcAsLocal) == ["set_zone", "create"]
    assert shrunk(IgnoresIds) == ["create", "append", "resend"]


def test_each_history_begins_in_utc_whatever_came_before(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    with Supervisor(load_target(ReadsUtcAsLocal)) as supervisor:
        found = [
            replay.play(supervisor, h, RunOptions()).violations for h in ([A], [INDIA, A], [A])
        ]
    assert [*map(bool, found)] == [False, True, False]


def test_a_store_in_memory_is_given_its_zone_only_before_it_opens():
    local = variant(InMemory, chat_times=lambda *_: {"created": time.mktime(time.gmtime())})
    assert [each.invariant for each in play(local, [INDIA, A])] == ["times-are-kept"]
    assert play(local, [A, HELLO, INDIA]) == []


NODE = """
const fs = require("fs"), open = {};
const methods = ["create", "append", "read", "close", "chat_times"];
const calls = {
  hello: () => ({ protocol: 1, methods, configs: ["a", "b"], same_storage: ["a", "b"] }),
  open: () => null,
  close: () => null,
  create: (file, p) => (fs.writeFileSync(file, "[]", { flag: "wx" }), p.id),
  append: (file, p, key) => {
    const rows = p.messages.map((message) => ({ ...message, key }));
    fs.writeFileSync(file, JSON.stringify([...calls.read(file, p, key), ...rows]));
  },
  read: (file, p, key) => JSON.parse(fs.readFileSync(file)).filter((row) => row.key == key),
  chat_times: (file) => ({
    updated: Date.parse(fs.statSync(file).mtime.toISOString().slice(0, -1)) / 1000,
  }),
};
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, connection, method, params } = JSON.parse(line);
  const { folder, config } = (open[connection] ??= params);
  const result = calls[method](`${folder}/${params.chat ?? params.id}`, params, config) ?? null;
  console.log(JSON.stringify({ id, result }));
});
"""


@pytest.mark.skipif(not shutil.which("node"), reason="it needs Node")
def test_a_program_meets_zones_and_other_configs_too(tmp_path):
    (tmp_path / "store.js").write_text(NODE)
    histories = [INDIA, A], [A, HELLO], [A, HELLO, UnderOtherConfig("a", "append")]
    with Supervisor(load_target(f"exec:node {tmp_path / 'store.js'}")) as supervisor:
        found = [replay.play(supervisor, each, RunOptions()).violations for each in histories]
    broken = [[each.invariant for each in violations] for violations in found]
    assert broken == [["times-are-kept"], [], ["unreadable-survives"]]


@pytest.mark.parametrize(
    ("members", "complaint"),
    [
        ({"same_storage": ["old"]}, "two or more of its configs"),
        ({"same_storage": ["old", "newer"]}, "two or more of its configs"),
        ({"same_storage": "old"}, "must be a list of str"),
        ({"close": None}, r"needs the methods close\(\)"),
        ({"message_times": None}, "no method message_times"),
    ],
)
def test_a_wrong_declaration_is_an_error_that_names_the_cause(members, complaint):
    with pytest.raises(CannotRun, match=complaint):
        load_target(variant(Sound, **members))
