"""Each faulty store fails at some point of a fault, and the correct one beside it at none."""

import sqlite3
from functools import partial

import pytest

from sessionspec.model.faults import AFTERWARDS, Crash, IoError
from sessionspec.model.lifecycle import Create, Delete, Reopen
from sessionspec.model.state import Message
from sessionspec.model.text import planted_word
from sessionspec.model.transcript import Append
from sessionspec.properties.faults import syscalls
from sessionspec.properties.run import replay
from sessionspec.properties.run.options import RunOptions
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.targets.supervisor import Supervisor
from tests.faults import logs

pytestmark = pytest.mark.skipif(bool(syscalls.unavailable()), reason="it needs seccomp")

SHORT = Append("a", (Message(planted_word("short")),))
LONG = Append("a", (Message("long " * 1000),))


def broken(adapter, struck, *afterwards, points=6):
    """The invariants that break, with the fault at each of its first points in turn."""
    with Supervisor(load_target(adapter)) as supervisor:
        histories = ([Create("a"), SHORT, struck(at), *afterwards] for at in range(points))
        found = [replay.play(supervisor, history, RunOptions()).violations for history in histories]
    return {violation.invariant for violations in found for violation in violations}


@pytest.mark.parametrize(
    ("adapter", "struck", "is_faulty"),
    [
        (logs.Log, partial(IoError, SHORT, "full-disk"), False),
        (logs.Log, partial(Crash, LONG, "kill"), False),
        (logs.TrustsItsLastLine, partial(IoError, SHORT, "full-disk"), True),
        (logs.IgnoresAShortCount, partial(IoError, SHORT, "full-disk"), True),
        (logs.MendsOnlyAfterAnError, partial(IoError, SHORT, "full-disk"), False),
        (logs.MendsOnlyAfterAnError, partial(Crash, SHORT, "kill"), False),
        (logs.MendsOnlyAfterAnError, partial(Crash, LONG, "kill"), True),
    ],
)
def test_a_log_must_survive_a_part_of_a_line(adapter, struck, is_faulty):
    assert broken(adapter, struck, SHORT) == ({"all-or-nothing"} if is_faulty else set())


POWER_LOSS = Crash(Append("a", (Message("last"),)), "power-loss", AFTERWARDS)


@pytest.mark.parametrize("adapter", [logs.Log, logs.NeverSyncsItsFolder, logs.CreatesWithoutASync])
def test_a_power_loss_drops_what_earlier_calls_left_unsynced(adapter):
    expected = set() if adapter is logs.Log else {"all-or-nothing"}
    assert broken(adapter, lambda _: Reopen(), POWER_LOSS, points=1) == expected


def test_a_failed_sync_saves_nothing():
    struck, loss = partial(IoError, SHORT, "failed-sync"), Crash(Create("b"), "power-loss", 0)
    assert broken(logs.HidesAFailedSync, struck, loss, points=1) == {"all-or-nothing"}


def test_what_a_failed_call_is_seen_to_have_done_is_not_taken_back():
    struck, loss = partial(IoError, SHORT, "failed-write"), Crash(Create("b"), "power-loss", 0)
    assert broken(logs.FailsAfterItsWrite, struck, loss) == set()


class LeavesOrphans:
    """A chat goes in one transaction, and its lines in the next."""

    def __init__(self, folder):
        self.db = sqlite3.connect(folder / "db", isolation_level=None)
        self.db.execute("PRAGMA journal_mode = WAL")
        self.db.execute("CREATE TABLE IF NOT EXISTS chat (n INTEGER PRIMARY KEY AUTOINCREMENT)")
        self.db.execute("CREATE TABLE IF NOT EXISTS line (chat, role, text)")
        self.policy = {"ids": "store"}

    def create(self, id):
        return str(self.db.execute("INSERT INTO chat DEFAULT VALUES").lastrowid)

    def append(self, chat, messages):
        for each in messages:
            self.db.execute("INSERT INTO line VALUES (?, ?, ?)", [chat, each["role"], each["text"]])

    def read(self, chat):
        query = "SELECT role, text FROM line JOIN chat ON n = chat WHERE chat = ?"
        return [{"role": role, "text": text} for role, text in self.db.execute(query, [chat])]

    def delete(self, chat):
        self.db.execute("DELETE FROM chat WHERE n = ?", [chat])
        self.db.execute("DELETE FROM line WHERE chat = ?", [chat])

    def close(self):
        self.db.close()


class SweepsItsOrphans(LeavesOrphans):
    def __init__(self, folder):
        super().__init__(folder)
        self.db.execute("DELETE FROM line WHERE CAST(chat AS INTEGER) NOT IN (SELECT n FROM chat)")


@pytest.mark.parametrize(
    ("struck", "afterwards"),
    [
        (partial(Crash, Delete("a"), "kill"), []),
        (partial(IoError, Delete("a"), "failed-write"), [Reopen()]),
    ],
)
def test_an_interrupted_delete_must_be_finished_by_the_next_open(struck, afterwards):
    assert broken(LeavesOrphans, struck, *afterwards) == {"nothing-left-behind"}
    assert broken(SweepsItsOrphans, struck, *afterwards) == set()


def test_until_that_open_it_may_leave_traces():
    assert broken(LeavesOrphans, partial(IoError, Delete("a"), "failed-write")) == set()
