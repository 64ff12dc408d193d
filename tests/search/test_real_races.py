"""Races of real threads and processes, and real kills."""

import threading
from contextlib import nullcontext
from functools import partial
from itertools import islice

import pytest

from sessionspec.model.builtin.older_build import OldCreate
from sessionspec.model.features.grants import Grant
from sessionspec.model.features.usage import RecordUsage
from sessionspec.model.lifecycle import Create, Delete, Reopen
from sessionspec.model.races import Race, serial_outcomes
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append
from sessionspec.properties.history.seeds import Seed
from sessionspec.properties.machines.schedule import Schedule
from sessionspec.properties.reports.text import summary
from sessionspec.properties.run import races
from sessionspec.properties.run.options import RunOptions
from sessionspec.properties.run.replay import replay
from sessionspec.properties.run.runner import Run
from sessionspec.properties.run.tally import Tally
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.playing import play_plan
from sessionspec.properties.search.results import Result
from sessionspec.properties.search.triage import Terms
from sessionspec.properties.targets.supervisor import Supervisor
from tests.toys import Async, play, search

STORE = load_target("store")
both_journals = pytest.mark.parametrize("journal", ["rollback", "wal"])


@pytest.fixture
def supervisor():
    with Supervisor(STORE) as supervisor:
        yield supervisor


def say(*texts, chat="a"):
    return Append(chat, tuple(map(Message, texts)))


def test_a_race_that_is_undecided_has_not_held(supervisor, monkeypatch):
    seed = Seed("store", "linearizable", (Create("a"), Race(((say("x"),), (say("y"),)))))
    decided, undecided = Result(STORE, 0), Result(STORE, 0)
    assert replay(seed, supervisor, decided.tally).verdict == "passes"
    assert decided.invariants["linearizable"] == "held"
    monkeypatch.setattr(races, "serial_outcomes", partial(serial_outcomes, budget=1))
    assert replay(seed, supervisor, undecided.tally).verdict == "cannot be run"
    assert undecided.invariants["linearizable"] == "unexercised"
    assert undecided.to_json()["undecided"] == 1
    assert any(line.startswith("Undecided") for line in summary(undecided))


def workload(name):
    usage = RecordUsage("a", f"request of {name}", input=3)
    own = Create(name), Grant(name, "db", "lab"), say("own", chat=name), Delete(name)
    return (say(name), usage, *own)


@both_journals
def test_processes_race_for_the_first_open_and_then_at_work(supervisor, journal):
    first_open = Race(((Create("a"),), (Create("b"),)), "processes")
    at_work = Race((workload("c"), workload("d")), "processes")
    with Run(supervisor, RunOptions(config=journal)) as run:
        run.play([first_open, at_work])
    assert (run.trace, run.violations, run.is_over) == ((first_open, at_work), [], False)
    assert len(run.state.chats["a"].messages) == 2


@pytest.mark.parametrize("by", ["processes", "threads", "steering"])
def test_lanes_that_race_for_the_upgrade_can_use_the_older_builds_chats(supervisor, by):
    lanes = (Reopen(), say("x"), say("y", chat="b")), (Reopen(), Delete("b"), say("z"))
    history = [OldCreate("a"), OldCreate("b"), Race(lanes, by), say("late", chat="b")]
    with Run(supervisor, RunOptions(config="rollback")) as run:
        run.play(history)
    assert (run.trace, run.violations) == (tuple(history), [])
    assert [(name, len(chat.messages)) for name, chat in run.state.chats.items()] == [("a", 2)]


@both_journals
def test_sigkill_loses_no_acknowledged_write(supervisor, journal):
    lane = tuple(say(f"message {n}") for n in range(400))
    kills = [Race((lane,), "processes", kill_after=acknowledged) for acknowledged in (1, 4)]
    with Run(supervisor, RunOptions(config=journal)) as run:
        run.play([Create("a"), *kills])
    assert run.violations == []
    (tally := Tally()).count(run)
    assert tally.kills == tally.exercised["all-or-nothing"] == 2
    assert len(run.state.chats["a"].messages) >= 5


def test_a_race_of_processes_finds_a_fault_in_them():
    race = Race(((Create("a"), Delete("a"), Create("b")),), "processes")
    found = play("mutant:reuse-newest-id", [race], "rollback")
    assert "linearizable" in [violation.invariant for violation in found]


def test_processes_race_under_a_temporary_folder_with_a_long_name(sessionspec, tmp_path):
    (folder := tmp_path / ("long" * 30)).mkdir()
    (tmp_path / "seed.json").write_text(
        '{"format": 1, "target": "store", "invariant": "linearizable", "operations": ['
        '{"op": "race", "by": "processes", "lanes": [[{"op": "create", "chat": "a"}]]}]}'
    )
    done = sessionspec("replay", "seed.json", env={"TMPDIR": str(folder)})
    assert (done.returncode, done.stderr) == (0, "")


def test_many_processes_catch_writers_that_begin_with_a_read_lock():
    with Supervisor(load_target("mutant:deferred-transactions")) as supervisor:
        plans = islice(Schedule(supervisor.target, 0).drawn(["processes"]), 20)
        reports = (play_plan(supervisor, Terms(), each) for each in plans)
        failures = next(filter(None, (report.failures for report in reports)))
    assert failures[0].violation.invariant == "linearizable"


def shared_store(lock, **policy):
    """It appends a batch one message at a time, and counts a request as often as it is sent."""
    folders = {}

    class Shared:
        def __init__(self, folder):
            self.held, self.spent = folders.setdefault(folder, ({}, {}))

        def create(self, id):
            with lock:
                self.held.setdefault(id, [])
                self.spent.setdefault(id, 0)
            return id

        def append(self, chat, messages):
            self.read(chat)
            for message in messages:
                with lock:
                    earlier = self.held[chat]
                    self.held[chat] = [*earlier, dict(message)]

        def read(self, chat):
            with lock:
                return list(map(dict, self.held[chat]))

        def record_usage(self, chat, request):
            with lock:
                self.spent[chat] += request["input"]

        def usage(self, chat):
            return {"input": self.spent[chat]}

    Shared.policy = {"sharing": "threads", **policy}
    return Shared


def test_a_held_thread_finds_a_lost_update_in_an_adapter():
    result = search(shared_store(nullcontext()), examples=60)
    assert {finding.violation.invariant for finding in result.findings} == {"linearizable"}


def test_batches_may_interleave_and_requests_never_repeat_unless_the_policy_says_so():
    result = search(shared_store(threading.Lock()), examples=30)
    assert (result.findings, result.invariants["linearizable"]) == ([], "held")


def test_a_batch_that_is_declared_atomic_may_not_interleave():
    result = search(shared_store(threading.Lock(), batch="atomic"), examples=30)
    assert {finding.violation.invariant for finding in result.findings} == {"linearizable"}


def test_who_wins_a_free_race_does_not_change_what_the_seed_does():
    first, second = (search(shared_store(threading.Lock()), examples=20) for _ in range(2))
    assert first.tally.sources["races"]  # Each of their cases ends with one that runs freely.
    assert first.tally.operations == second.tally.operations


def test_a_task_may_use_its_new_chat_through_the_other_connection():
    class Attaches(Async):
        policy = {"sharing": ["tasks", "connections"]}  # noqa: RUF012

        def __init__(self, folder):
            super().__init__(folder)
            self.store = stores.setdefault(folder, self.store)

        async def attach(self, chat):
            return chat

    stores = {}
    lanes = (Create("a"),), (Create("b"), Append("b", (Message("hello"),), via=1))
    assert play(Attaches, [Race(lanes, by="tasks")]) == []
