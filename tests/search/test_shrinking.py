"""Histories from which no one operation can be dropped, though shorter ones exist."""

import pytest

from sessionspec.model.builtin.backups import Backup, LoseDatabase, Restore
from sessionspec.model.builtin.older_build import OldWrite
from sessionspec.model.faults import Crash
from sessionspec.model.features.compaction import Snapshot
from sessionspec.model.features.grants import Grant
from sessionspec.model.lifecycle import Create, Delete
from sessionspec.model.races import Race
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append, Read
from sessionspec.properties.run import passes
from sessionspec.properties.run.options import RunOptions
from sessionspec.properties.run.replay import Replays, play
from sessionspec.properties.run.shrinking import Shrinker
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.targets.supervisor import Supervisor
from tests.model.story import rewrite, say
from tests.toys import InMemory

A, HELLO = Create("a"), say("a", "hello")


def shrink(supervisor, violation):
    shrinker = Shrinker(Replays(supervisor, RunOptions()), violation, float("inf"))
    best = passes.shrink(shrinker)
    assert best.signature == violation.signature
    return best.trace, shrinker.met.values()


class DropsAppends(InMemory):
    def append(self, chat, messages): ...


@pytest.mark.parametrize(
    ("target", "history", "shrunk"),
    [
        (DropsAppends, [A, HELLO, Read("a")], "create append"),
        (
            "mutant:cache-by-id",
            [A, HELLO, Create("b"), Delete("b", look=True), LoseDatabase(), Create("c")],
            "create append lose_database create",
        ),
        (
            "mutant:cache-by-id",
            [Create("a", look=True), LoseDatabase(), Create("b"), OldWrite(say("b", "hello"))],
            "create old_write",
        ),
        (
            "mutant:cache-by-id",
            [A, Crash(Grant("a", "db", "clinic"), "kill", 999), OldWrite(HELLO)],
            "create old_write",
        ),
        (
            "mutant:rewrite-trusts-counter",
            [A, Backup(), say("a", "x", "y"), Snapshot("a"), Restore(), HELLO, HELLO, rewrite("a")],
            "create backup append snapshot restore append rewrite",
        ),
    ],
)
def test_it_is_shrunk(target, history, shrunk):
    with Supervisor(load_target(target)) as supervisor:
        violation = play(supervisor, history, RunOptions()).violations[0]
        assert len(violation.trace) == len(history)
        trace, _ = shrink(supervisor, violation)
    assert [op.name for op in trace] == shrunk.split()


def shrunk_from(mutant, histories, invariant):
    """The shrunk history, and the other failures that were met on the way."""
    with Supervisor(load_target(f"mutant:{mutant}")) as supervisor:
        runs = (play(supervisor, history, RunOptions(config="rollback")) for history in histories)
        found = (each for run in runs for each in run.violations)
        return shrink(supervisor, next(each for each in found if each.invariant == invariant))


def test_a_text_that_two_messages_must_share_is_made_plain_in_both():
    first, second = (Append("a", (Message("7 é", data=data),)) for data in ("true", "1"))
    history = [A, Backup(), first, Snapshot("a"), Restore(), second, rewrite("a")]
    trace, _ = shrunk_from("zero-equals-false", [history], "rewrite-loses-nothing")
    assert {op.messages[0].text for op in trace if isinstance(op, Append)} == {"hello"}


def test_a_fault_keeps_its_kind_and_the_operation_that_it_struck():
    history = [A, HELLO, Snapshot("a"), Crash(rewrite("a"), "power-loss", 999)]
    trace, _ = shrunk_from("commits-not-synced", [history], "all-or-nothing")
    assert (trace[-1].kind, trace[-1].inner.name) == ("power-loss", "rewrite")


def test_what_a_race_leaves_behind_leads_to_a_failure_that_needs_no_race():
    races = (Race(((Delete("a"),), (HELLO,)), turns=(turn,)) for turn in range(5))
    _, met = shrunk_from("late-write-revives", ([A, race] for race in races), "nothing-left-behind")
    assert ["create", "delete", "append"] in [[op.name for op in each.trace] for each in met]
