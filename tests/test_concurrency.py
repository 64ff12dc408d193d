"""The search for a serial order, on histories built by hand and on real processes."""

import threading
import time
from contextlib import nullcontext
from functools import partial

import pytest

from sessionspec.model import operations as ops
from sessionspec.model.state import CHANGED, GONE, State
from sessionspec.model.step import step
from sessionspec.properties import crowd, performer, scratch
from sessionspec.properties.builtin import vfs
from sessionspec.properties.check import check
from sessionspec.properties.driver import Raised
from sessionspec.properties.loading import load_target
from sessionspec.properties.outcomes import NEVER, Call, OutOfTime, serial_outcomes
from sessionspec.properties.replay import replay
from sessionspec.properties.reports.text import summary
from sessionspec.properties.results import Result, Tally
from sessionspec.properties.runner import Run, play
from sessionspec.properties.seeds import Seed

STORE = load_target("store")
both_journals = pytest.mark.parametrize("journal", ["rollback", "wal"])


def say(text, chat="a"):
    return ops.Append(chat, (ops.Message(text),))


def rewrite(text):
    return ops.Rewrite("a", "a", (ops.Message(text),))


def create(chat, start, end, minted):
    return Call(ops.Create(chat), start, end, minted=minted)


def outcomes(*lanes, **options):
    """The race starts with one chat, `a`, whose id is c_1 and of which there is a snapshot."""
    state, _ = step(State(STORE.policy), ops.Create("a"), "c_1")
    state, _ = step(state, ops.Snapshot("a"))
    return list(serial_outcomes(STORE, state, lanes, **options))


def transcripts(*lanes):
    return {"".join(m.text for m in state.db.chats["a"].messages) for state in outcomes(*lanes)}


def test_calls_that_overlap_may_come_in_either_order():
    lane = [Call(say("x"), 0, 4), Call(say("y"), 5, 9)]
    assert transcripts(lane, [Call(say("z"), 1, 8)]) == {"zxy", "xzy", "xyz"}


def test_a_call_that_has_returned_comes_before_any_that_starts_later():
    assert transcripts([Call(say("x"), 3, 4)], [Call(say("y"), 1, 2)]) == {"yx"}


def test_a_killed_call_may_or_may_not_have_happened():
    assert transcripts([Call(say("x"), 0, 1), Call(say("y"), 2, NEVER)]) == {"x", "xy"}


def test_results_settle_the_order():
    assert transcripts([Call(rewrite("x"), 0, 9, CHANGED)], [Call(rewrite("y"), 0, 9)]) == {"y"}


DELETE = Call(ops.Delete("a"), 3, 6)
LOCKED = Raised("OperationalError", "database is locked")
# Each is a call, then a second that some order explains, then a like one that none does.
PAIRS = {
    "write after delete": (DELETE, Call(say("x"), 5, 8), Call(say("x"), 7, 8)),
    "refusal before delete": (DELETE, Call(say("x"), 1, 4, GONE), Call(say("x"), 1, 2, GONE)),
    "deleted twice": (DELETE, Call(DELETE.op, 3, 6, GONE), DELETE),
    "lock error": (DELETE, Call(say("x"), 3, 6), Call(say("x"), 3, 6, LOCKED)),
    "one id twice": (create("b", 0, 9, "c_2"), create("c", 0, 9, "c_3"), create("c", 0, 9, "c_2")),
    "id goes back": (create("b", 0, 2, "c_3"), create("c", 1, 4, "c_2"), create("c", 3, 4, "c_2")),
    "dead id reused": (DELETE, create("b", 7, 8, "c_2"), create("b", 7, 8, "c_1")),
    "lost update": (Call(rewrite("x"), 0, 9), Call(say("y"), 0, 9), Call(rewrite("y"), 0, 9)),
    "stale read": (
        Call(say("x"), 0, 2),
        Call(ops.Search("x"), 1, 4, []),
        Call(ops.Search("x"), 3, 4, []),
    ),
}


@pytest.mark.parametrize(("first", "sound", "unsound"), PAIRS.values(), ids=PAIRS)
def test_a_history_needs_an_order_that_explains_it(first, sound, unsound):
    assert outcomes([first], [sound])
    assert outcomes([first], [unsound]) == []


def test_the_search_for_an_order_says_when_its_budget_is_spent():
    lanes = [[Call(say(text), 0, 9)] for text in "wxyz"]
    assert len(outcomes(*lanes)) == 24
    with pytest.raises(OutOfTime):
        outcomes(*lanes, budget=10)


def test_a_race_that_is_undecided_has_not_held(monkeypatch):
    seed = Seed("store", "linearizable", (ops.Create("a"), ops.Race(((say("x"),), (say("y"),)))))
    decided, undecided = Result(STORE, 0), Result(STORE, 0)
    assert replay(seed, STORE, decided.tally).verdict == "fixed"
    assert decided.invariants["linearizable"] == "held"
    monkeypatch.setattr(performer, "serial_outcomes", partial(serial_outcomes, budget=1))
    assert replay(seed, STORE, undecided.tally).verdict == "cannot be run"
    assert undecided.invariants["linearizable"] == "unexercised"
    assert undecided.to_json()["undecided"] == 1
    assert any(line.startswith("undecided") for line in summary(undecided))


def workload(name):
    usage = ops.RecordUsage("a", f"request of {name}", input=3)
    own = ops.Create(name), ops.Grant(name, "db", "lab"), say("own", name), ops.Delete(name)
    return (say(name), usage, *own)


@both_journals
def test_processes_race_for_the_first_open_and_then_at_work(journal):
    first_open = ops.Race(((ops.Create("a"),), (ops.Create("b"),)), "processes")
    at_work = ops.Race((workload("c"), workload("d")), "processes")
    with Run(STORE, journal) as run:
        run.play([first_open, at_work])
    assert (run.trace, run.violations, run.over) == ([first_open, at_work], [], False)
    assert len(run.state.db.chats["a"].messages) == 2


@pytest.mark.parametrize("by", ["processes", "threads", "steering"])
def test_lanes_that_race_for_the_upgrade_can_use_the_older_builds_chats(by):
    lanes = (ops.Reopen(), say("x"), say("y", "b")), (ops.Reopen(), ops.Delete("b"), say("z"))
    history = [ops.OldCreate("a"), ops.OldCreate("b"), ops.Race(lanes, by), say("late", "b")]
    with Run(STORE, "rollback") as run:
        run.play(history)
    assert (run.trace, run.violations) == (history, [])
    assert [(name, len(chat.messages)) for name, chat in run.state.db.chats.items()] == [("a", 2)]


@both_journals
def test_sigkill_loses_no_acknowledged_write(journal):
    lane, tally = tuple(say(f"message {n}") for n in range(2000)), Tally()
    with Run(STORE, journal) as run:
        run.apply(ops.Create("a"))
        for acknowledged in (1, 4):
            kill = ops.Race((lane,), "processes", kill_after=acknowledged)
            tally.count(run.apply(kill, final=True), run.exercised)
    assert run.violations == []
    assert tally.kills == tally.exercised["all-or-nothing"] == 2
    assert len(run.state.db.chats["a"].messages) >= 5


def test_a_race_of_processes_finds_a_fault_in_them():
    race = ops.Race(((ops.Create("a"), ops.Delete("a"), ops.Create("b")),), "processes")
    found = play(load_target("mutant:reuse-newest-id"), [race], "rollback")
    assert "linearizable" in [violation.invariant for violation in found]


def test_processes_race_under_a_temporary_folder_with_a_long_name(sessionspec, tmp_path):
    (folder := tmp_path / ("long" * 30)).mkdir()
    (tmp_path / "seed.json").write_text(
        '{"format": 1, "target": "store", "invariant": "linearizable", "operations": ['
        '{"op": "race", "by": "processes", "lanes": [[{"op": "create", "chat": "a"}]]}]}'
    )
    done = sessionspec("replay", "seed.json", env={"TMPDIR": str(folder)})
    assert (done.returncode, done.stderr) == (0, "")


@both_journals
def test_a_crowd_passes_on_the_store(journal):
    assert crowd.crowd(STORE, 80, journal) is None


def test_a_crowd_catches_writers_that_begin_with_a_read_lock():
    mutant = load_target("mutant:deferred-transactions")
    found = next(filter(None, (crowd.crowd(mutant, 80, "wal") for _ in range(20))))
    assert found.invariant == "linearizable"


@pytest.mark.parametrize(
    ("second", "complaint"),
    [
        (create("b", 1, 4, "c_1"), None),
        (create("b", 1, 4, "c_2"), "c_2 twice"),
        (create("b", 3, 4, "c_1"), "c_2 before a lower id was asked for"),
        (Call(ops.Create("b"), 1, 4, LOCKED), str(LOCKED)),
    ],
)
def test_what_a_crowd_complains_of(monkeypatch, second, complaint):
    lanes = [[create("a", 0, 2, "c_2")], [second]]
    monkeypatch.setattr(crowd, "in_processes", lambda *_, **__: lanes)
    found = crowd.crowd(STORE, 8, "wal")
    assert (found and found.seen) == complaint


def shared_store(lock):
    folders = {}

    class Shared:
        policy = {"sharing": "threads"}  # noqa: RUF012

        def __init__(self, folder):
            self.held = folders.setdefault(folder, {})

        def create(self, id):
            self.held[id] = []
            return id

        def append(self, chat, messages):
            with lock:
                earlier = self.held[chat]
                time.sleep(0.002)  # Lets the other lane in, if the lock does.
                self.held[chat] = earlier + messages

        def read(self, chat):
            return self.held[chat]

        def delete(self, chat):
            with lock:
                del self.held[chat]

    return load_target(Shared)


def test_free_threads_find_a_lost_update_in_an_adapter():
    result = check(shared_store(nullcontext()), seed=0, examples=15)
    assert {finding.violation.invariant for finding in result.findings} == {"linearizable"}


def test_who_wins_a_free_race_does_not_change_what_the_seed_does():
    first, second = (check(shared_store(threading.Lock()), seed=0, examples=10) for _ in range(2))
    assert first.findings == []
    assert first.tally.operations["race"]
    assert first.tally.operations == second.tally.operations


def test_a_crowd_gives_way_to_an_interrupt():
    scratch.interrupted.set()
    try:
        with pytest.raises(InterruptedError):
            crowd.crowd(STORE, 800, "wal")
    finally:
        scratch.interrupted.clear()


def test_where_faults_cannot_be_injected_all_or_nothing_has_not_held(monkeypatch):
    monkeypatch.setattr(vfs, "shim", lambda: None)
    result = check(load_target("store"), seed=0, examples=2)
    assert result.invariants["all-or-nothing"] == "not-applicable"
    assert result.invariants["matches-model"] == "held"
    assert any("all-or-nothing" in line and "needs" in line for line in summary(result))
