"""A statement fails, and what the store does with the rest of its transaction is judged."""

import sqlite3
from contextlib import closing, suppress

import pytest

from sessionspec.model.faults import AFTERWARDS, FailedStatement
from sessionspec.model.lifecycle import Create, Delete, Reopen
from sessionspec.properties.faults.statements import FailingStatements
from sessionspec.properties.search.loading import load_target
from tests import toys
from tests.search.test_earned_green import opening_alone
from tests.triage import say


class RollsBack:
    database = "db"
    policy = {"sharing": "connections", "batch": "atomic", "late_write": "afresh"}  # noqa: RUF012

    def __init__(self, folder):
        self.db = sqlite3.connect(folder / self.database, timeout=0.05)
        self.db.execute("CREATE TABLE IF NOT EXISTS line (chat, role, text)")

    def create(self, id):
        return id

    def append(self, chat, messages):
        self._write(
            "INSERT INTO line VALUES (?, ?, ?)", [(chat, m["role"], m["text"]) for m in messages]
        )

    def delete(self, chat):
        self._write("DELETE FROM line WHERE chat = ?", [(chat,)])

    def _write(self, sql, rows):
        with self.db:
            self.db.executemany(sql, rows)

    def read(self, chat):
        rows = self.db.execute("SELECT role, text FROM line WHERE chat = ? ORDER BY rowid", [chat])
        return [{"role": role, "text": text} for role, text in rows]

    def close(self):
        self.db.close()


class NeverRollsBack(RollsBack):
    def _write(self, sql, rows):
        self.db.executemany(sql, rows)
        self.db.commit()


class CommitsWhatItHas(RollsBack):
    def _write(self, sql, rows):
        try:
            self.db.executemany(sql, rows)
        finally:
            self.db.commit()


class SwallowsTheError(RollsBack):
    def _write(self, sql, rows):
        with suppress(sqlite3.OperationalError):
            super()._write(sql, rows)


class LeavesAnExtraWriteOpen(RollsBack):
    def _write(self, sql, rows):
        super()._write(sql, rows)
        with suppress(sqlite3.OperationalError):
            self.db.execute("UPDATE line SET role = role")
            self.db.commit()


def subjects(adapter, struck):
    found = toys.play(adapter, [Create("a"), say("a", "one", "two"), struck, say("a", "next")])
    assert {(each.invariant, each.signature.under) for each in found} <= {
        ("all-or-nothing", "failed statement")
    }
    return {each.subject for each in found}


BATCH = say("a", "three", "four")


@pytest.mark.parametrize("op", [BATCH, Delete("a")])
@pytest.mark.parametrize("at", [0, 1, 2, AFTERWARDS])
def test_a_store_that_rolls_back_passes_at_every_row(op, at):
    assert subjects(RollsBack, FailedStatement(op, at)) == set()


def test_a_transaction_that_is_left_open_is_found():
    assert "lock" in subjects(NeverRollsBack, FailedStatement(Delete("a"), 1))


def test_so_is_one_that_is_left_open_by_a_call_that_returns():
    assert subjects(LeavesAnExtraWriteOpen, FailedStatement(BATCH, 2)) == {"lock"}


def test_a_store_that_needs_a_reopen_after_a_disk_error_gets_one_after_this_too():
    reopened = {"policy": RollsBack.policy | {"after_disk_error": "reopen"}}
    struck = FailedStatement(Delete("a"), 1)
    assert subjects(toys.variant(NeverRollsBack, **reopened), struck) == set()
    assert subjects(toys.variant(CommitsWhatItHas, **reopened), FailedStatement(BATCH, 1))


@pytest.mark.parametrize("adapter", [CommitsWhatItHas, SwallowsTheError])
def test_half_a_batch_and_a_swallowed_error_are_found(adapter):
    assert subjects(adapter, FailedStatement(BATCH, 1)) == {"read"}


def test_a_seed_is_not_fixed_if_no_statement_could_be_made_to_fail():
    class KeepsACursorOpen(NeverRollsBack):
        def append(self, chat, messages):
            super().append(chat, messages)
            self.cursor = self.db.execute("SELECT * FROM line")

    history = Create("a"), say("a", "one", "two"), FailedStatement(Delete("a"), 1)
    assert toys.replayed(RollsBack, "all-or-nothing", history).verdict == "passes"
    unproven = toys.replayed(KeepsACursorOpen, "all-or-nothing", history)
    assert unproven.verdict == "cannot be run"
    assert "locked" in unproven.obstacle


def test_the_opening_pass_runs_the_control_with_no_seccomp(monkeypatch):
    monkeypatch.setenv("SESSIONSPEC_NO_SECCOMP", "1")
    assert opening_alone(RollsBack).faults["failed statement"] == "held"


def test_a_store_that_shares_its_database_with_nobody_is_not_given_one():
    alone = toys.variant(RollsBack, policy={"late_write": "afresh"})
    assert load_target(alone).lacking(FailedStatement(BATCH)) == "failed-statements"


def test_an_operation_on_the_whole_store_is_not_struck():
    assert FailedStatement(Reopen()).why_malformed() == "failed_statement cannot strike reopen"


def test_it_counts_rows_and_leaves_the_schema_as_it_was(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db", isolation_level=None)) as db:
        db.execute('CREATE TABLE "odd ""name" (n INTEGER PRIMARY KEY AUTOINCREMENT)')
        db.execute("CREATE VIRTUAL TABLE words USING fts5 (text)")
        schema = db.execute("SELECT * FROM sqlite_master").fetchall()
        statements = FailingStatements(tmp_path / "db", at=3)
        assert statements.install()
        db.execute("INSERT INTO words VALUES ('not counted')")
        db.execute('INSERT INTO "odd ""name" VALUES (1), (2)')
        with pytest.raises(sqlite3.OperationalError):
            db.execute('INSERT INTO "odd ""name" VALUES (3), (4)')
        assert statements.remove(patience=0) is None
        assert db.execute('SELECT * FROM "odd ""name"').fetchall() == [(1,), (2,)]
        assert (statements.points, db.execute("SELECT * FROM sqlite_master").fetchall()) == (
            2,
            schema,
        )


def test_it_makes_no_database(tmp_path):
    assert not FailingStatements(tmp_path / "db", 0).install()
    assert list(tmp_path.iterdir()) == []


def test_an_insert_that_is_ignored_is_no_point_and_no_change(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db", isolation_level=None)) as db:
        db.executescript("CREATE TABLE chat (id PRIMARY KEY); INSERT INTO chat VALUES (1)")
        assert FailingStatements(tmp_path / "db", at=0).install()
        before = db.total_changes
        db.execute("INSERT OR IGNORE INTO chat VALUES (1)")
        assert db.total_changes == before
