"""Histories from which no one operation can be dropped, though shorter ones exist."""

import pytest

from sessionspec.model.builtin.backups import Backup, LoseDatabase, Restore
from sessionspec.model.faults import Crash
from sessionspec.model.features.compaction import Snapshot
from sessionspec.model.lifecycle import Create, Delete
from sessionspec.model.transcript import Read
from sessionspec.properties.run.replay import play
from sessionspec.properties.run.shrinking import Shrinker
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.targets.supervisor import Supervisor
from tests.model.story import rewrite, say
from tests.toys import InMemory

A, HELLO = Create("a"), say("a", "hello")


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
            "mutant:commits-not-synced",
            [A, Snapshot("a"), Crash(rewrite("a"), "power-loss", 999)],
            "create crash",
        ),
        (
            "mutant:rewrite-trusts-counter",
            [A, Backup(), say("a", "x", "y"), Snapshot("a"), Restore(), HELLO, HELLO, rewrite("a")],
            "create backup append snapshot restore append rewrite",
        ),
    ],
)
def test_it_is_shrunk(target, history, shrunk):
    with Supervisor(loaded := load_target(target)) as supervisor:
        violation = play(supervisor, history, loaded.journals[0])[0]
        assert len(violation.trace) == len(history)
        trace = Shrinker(supervisor, violation).shrink().trace
    assert [op.name for op in trace] == shrunk.split()
