"""A store that promises its own error for a taken id is held to that, in a race too."""

import sqlite3

from tests.toys import Chats, first_found, search
from tests.triage import kinds


class Refused(Exception):
    pass


class LetsTheErrorThrough(Chats):
    refusals = (Refused,)
    policy = {"taken_id": "refusal", "sharing": "threads"}  # noqa: RUF012

    def __init__(self, folder):
        super().__init__(folder)
        self.db.close()
        self.db = sqlite3.connect(folder / self.database, check_same_thread=False)
        self.db.execute("PRAGMA foreign_keys = ON")

    def append(self, chat, messages):
        try:
            super().append(chat, messages)
        except sqlite3.IntegrityError as error:
            raise Refused from error


class LooksFirst(LetsTheErrorThrough):
    def create(self, id):
        if self.db.execute("SELECT 1 FROM chats WHERE id = ?", [id]).fetchall():
            raise Refused
        return super().create(id)


class Translates(LetsTheErrorThrough):
    def create(self, id):
        try:
            return super().create(id)
        except sqlite3.IntegrityError as error:
            raise Refused from error


def test_the_databases_own_error_is_found_and_the_default_policy_allows_it():
    found = first_found(LetsTheErrorThrough)
    assert kinds(found) == ["create", "recreate"]
    assert [(hint.key, hint.value) for hint in found.hints] == [("taken_id", "any-error")]


def test_to_look_before_the_insert_is_not_enough_in_a_race():
    violation = first_found(LooksFirst).violation
    assert violation.invariant == "linearizable"
    assert "IntegrityError" in violation.signature.difference


def test_a_store_that_keeps_the_promise_passes():
    assert search(Translates, examples=10).findings == []
