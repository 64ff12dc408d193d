"""Where a thread is held, and for how long."""

import sqlite3
import time

from sessionspec.model.lifecycle import Create
from sessionspec.model.races import Race
from tests import toys
from tests.search.test_earned_green import opening_alone
from tests.triage import SharedByThreads, say


def busy_for(lines):
    for _ in range(lines // 2):
        pass


class MakesItsTableOnce:
    """As in a framework, the few lines that matter lie among thousands."""

    policy = {"sharing": "threads"}  # noqa: RUF012
    definition = "CREATE TABLE IF NOT EXISTS line (chat, role, text)"

    def __init__(self, folder):
        self.db = sqlite3.connect(folder / "db", check_same_thread=False)

    def _has_table(self):
        return self.db.cursor().execute("SELECT 1 FROM sqlite_master").fetchall()

    def create(self, id):
        return id

    def append(self, chat, messages):
        busy_for(3000)
        if not self._has_table():
            self.db.cursor().execute(self.definition)
        busy_for(4000)
        with self.db:
            rows = [(chat, each["role"], each["text"]) for each in messages]
            self.db.cursor().executemany("INSERT INTO line VALUES (?, ?, ?)", rows)

    def read(self, chat):
        query = "SELECT role, text FROM line WHERE chat = ? ORDER BY rowid"
        rows = self.db.execute(query, [chat]) if self._has_table() else ()
        return [{"role": role, "text": text} for role, text in rows]

    def close(self):
        self.db.close()


class MayMakeItTwice(MakesItsTableOnce):
    definition = "CREATE TABLE line (chat, role, text)"


def races_found(adapter):
    found = (each.violation for each in opening_alone(adapter).new)
    return [each.trace[-1] for each in found if each.invariant == "linearizable"]


def test_a_race_between_a_query_and_the_write_that_relies_on_it_is_found_at_once():
    assert races_found(MakesItsTableOnce) == []
    [race] = races_found(MayMakeItTwice)
    assert (race.at, race.at_call) == (1, True)


def test_a_subclass_of_the_drivers_cursor_has_the_same_calls():
    class Cursor(sqlite3.Cursor):
        pass

    class Connection(sqlite3.Connection):
        def cursor(self):
            return Cursor(self)

    class Subclassed(MayMakeItTwice):
        def __init__(self, folder):
            self.db = sqlite3.connect(folder / "db", check_same_thread=False, factory=Connection)

    [race] = races_found(Subclassed)
    assert (race.at, race.at_call) == (1, True)


def test_a_seed_that_is_held_at_a_call_is_tried_at_lines_before_it_is_called_fixed():
    class MakesNoCall(SharedByThreads):
        def append(self, chat, messages):
            before = self.held[chat]
            self.held[chat] = before + [dict(each) for each in messages]

    race = Race(((say("a", "one"),), (say("a", "two"),)), "threads", at=1, at_call=True)
    assert toys.play(MakesNoCall, [Create("a"), race]) == []
    assert toys.replayed(MakesNoCall, "linearizable", [Create("a"), race]).verdict == "still there"


def test_a_lane_is_held_for_as_long_as_its_rival_works():
    class HasASlowRival(MayMakeItTwice):
        def append(self, chat, messages):
            until = time.process_time() + 0.06 * any(each["text"] == "slow" for each in messages)
            while time.process_time() < until:
                pass
            super().append(chat, messages)

    race = Race(((say("a", "one"),), (say("a", "slow"),)), "threads", at=1, at_call=True)
    [found] = toys.play(HasASlowRival, [Create("a"), race])
    assert 'append(a, "one") gave OperationalError' in found.question
