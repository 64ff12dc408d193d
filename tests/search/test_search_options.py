"""Workers, time limits, `exhaust`, upgrades from an old build, and crashes without seccomp."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.toys import EXAMPLE, Chats, InMemory, forgets_role, steps, variant


def test_the_number_of_workers_changes_no_history_and_no_finding(checked, tmp_path):
    class Logged(InMemory):
        read = forgets_role

        def create(self, id):
            self.log("create", id)
            return super().create(id)

        def append(self, chat, messages):
            self.log("append", chat, len(messages), messages[:2])
            super().append(chat, messages)

        def rewind(self, chat, count):
            self.held[chat] = self.held[chat][:-count]

        def log(self, *call):
            with (tmp_path / f"calls.{os.getpid()}").open("a") as log:
                print(ascii(call)[:200], file=log)

    def run(workers):
        result = checked(Logged, "--workers", workers, "--json", examples=25).json
        logs = list(tmp_path.glob("calls.*"))
        calls = {line for log in logs for line in log.read_text().splitlines()}
        for log in logs:
            log.unlink()
        return result | {"seconds": 0}, calls

    alone = run(1)
    assert alone[0]["violations"] and len(alone[1]) > 50
    assert run(3) == alone


def test_a_time_alone_lifts_the_limit_on_examples_and_ends_the_search(named, in_process):
    done = in_process("check", named(InMemory), "--time", "1s", "--workers", 2, "--json")
    assert (done.code, done.json["problems"]) == (0, [])
    assert done.json["examples"] > 0 and done.json["seconds"] >= 0.9


def test_whichever_of_the_time_and_the_examples_ends_first_ends_the_search(checked):
    assert checked(InMemory, "--time", "1h", "--json", examples=3).json["examples"] == 3
    assert checked(InMemory, "--time", "1s", "--json", examples=10**9).json["examples"] < 10**9


@pytest.fixture
def exhaust(named, in_process):
    return lambda adapter, *options: in_process("exhaust", named(adapter), "--json", *options)


def test_exhaust_finds_a_bug_at_its_depth_and_not_before(exhaust):
    inherits = variant(delete=lambda self, chat: None, policy={"late_write": "afresh"})
    shallow = exhaust(inherits, "--depth", 2)
    assert (shallow.code, shallow.json["depth"]) == (0, 2)
    assert shallow.json["covered"].startswith("Every history of up to 2 operations was played")
    deep = exhaust(inherits, "--depth", 4)
    assert (deep.code, deep.json["invariants"]["no-inheritance"]) == (1, "broken")


def test_exhaust_keeps_to_the_operations_that_it_is_given(exhaust):
    done = exhaust(
        variant(delete=lambda self, chat: 1 / 0), "--depth", 3, "--only", "create,append"
    )
    assert (done.code, set(done.json["operations"])) == (0, {"create", "append"})


def test_exhaust_reports_the_depth_that_it_completed_in_the_time(exhaust):
    done = exhaust(InMemory, "--depth", 20, "--time", "1s")
    assert (done.code, done.json["depth"] in range(1, 20)) == (0, True)


def test_without_seccomp_a_crash_is_a_real_kill_and_the_run_says_why(checked, monkeypatch):
    class CommitsOnClose(Chats):
        database = "chats.db"

        def append(self, chat, messages):
            rows = [(chat, message["role"], message["text"]) for message in messages]
            self.db.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?)", rows)

        def close(self):
            self.db.commit()
            super().close()

    monkeypatch.setenv("SESSIONSPEC_NO_SECCOMP", "1")
    sound = checked(Chats, "--json", examples=15)
    assert (sound.code, sound.json["verdicts"]["all-or-nothing"]) == (0, "unchecked")
    assert "seccomp" in str(sound.json["unchecked"]["all-or-nothing"])
    assert sound.json["operations"]["crash"]
    assert sound.json["faults"]["disk error"] == "unchecked"
    note, *_ = sound.json["untried"]
    assert note.endswith("crashes were only real kills: SESSIONSPEC_NO_SECCOMP is set")
    faulty = checked(CommitsOnClose, "--json", examples=15).json
    found = [each for first in faulty["violations"] for each in (first, *first["consequences"])]
    assert any("crash" in steps(each) for each in found)


MIGRATING = """
class Chats(Chats):
    def __init__(self, folder):
        super().__init__(folder)
        if self.db.execute("PRAGMA user_version").fetchone() == (0,):
            self.db.executescript("BEGIN; %s; PRAGMA user_version = 1; COMMIT")
"""
KEEPS, LOSES = "UPDATE messages SET role = role", "DELETE FROM messages WHERE role = 'assistant'"


@pytest.mark.parametrize(("migration", "verdict"), [(KEEPS, "held"), (LOSES, "broken")])
def test_a_migration_is_checked_from_an_old_adapter(named, checked, in_process, migration, verdict):
    module = {"Chats": Chats}
    exec(MIGRATING % migration, module)
    old = named(Chats, "Old")
    done = checked(module["Chats"], "--from", old, "--json", "--save", "seeds")
    assert done.json["invariants"]["upgrade-keeps-everything"] == verdict
    if verdict == "held":
        assert done.code == 0
        return
    [found] = done.json["violations"]
    assert steps(found) == ["create", "append", "upgrade"]
    replay = "replay", found["file"], "--target", done.json["target"]
    assert "still there" in in_process(*replay, "--from", old).out
    assert "needs --from" in in_process(*replay).errors


def test_the_old_release_may_be_in_an_interpreter_with_nothing_of_ours(sessionspec, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "old"], check=True)
    python = tmp_path / "old/bin/python"
    assert subprocess.run([python, "-c", "import sessionspec"], capture_output=True).returncode
    [installed] = tmp_path.glob("old/lib/*/site-packages")
    (installed / "chatlib.py").write_text(EXAMPLE.read_text())
    # The adapter is in the current folder. Each interpreter has its own release of the library.
    (tmp_path / "adapter.py").write_text(
        "import sys\nsys.path.append('new')\nfrom chatlib import Chats\n"
    )
    (tmp_path / "new").mkdir()
    (tmp_path / "new/chatlib.py").write_text(EXAMPLE.read_text() + MIGRATING % LOSES)
    options = "--seed", 0, "--examples", 10, "--save", "seeds", "--json"
    done = sessionspec("check", "adapter:Chats", "--from-python", python, *options)
    [found] = json.loads(done.stdout)["violations"]
    assert (done.returncode, found["invariant"]) == (1, "upgrade-keeps-everything")
    assert Path(tmp_path, found["file"]).exists()
