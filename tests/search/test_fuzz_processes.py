"""The long search, in real processes. Each run is stopped by what it has done, not by a clock."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from xml.etree import ElementTree

import pytest

from sessionspec.properties.history import seeds
from sessionspec.properties.run.tally import Tally
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.results import LONG_RUN, Result

STORE = load_target("store")
PATIENCE = 60

# A store that loses messages. Shrinking waits until the file `go` exists.
TOY = """
import os
from pathlib import Path
from sessionspec.properties import scratch
from sessionspec.properties.run import passes

def shrink(shrinker, real=passes.shrink):
    Path(f"waiting.{os.getpid()}").touch()
    while not (Path("go").exists() or scratch.interrupted.wait(0.02)):
        pass
    return real(shrinker)

passes.shrink = shrink

class Store:
    def __init__(self, folder):
        print("noise from the store")
        Path(f"worker.{os.getppid()}").touch()
        self.held = {}

    def create(self, id):
        self.held.setdefault(id, [])
        return id

    def append(self, chat, messages):
        self.held[chat] += []

    def read(self, chat):
        return self.held[chat]

    def delete(self, chat):
        self.held.pop(chat, None)
"""


class Night:
    """One `sessionspec fuzz` in the background, in a process group of its own."""

    def __init__(self, folder, target, options, env):
        self.folder, self.scratch = folder, folder / "tmp"
        self.scratch.mkdir(parents=True, exist_ok=True)
        (folder / "toy.py").write_text(TOY)
        for mark in folder.glob("waiting.*"):
            mark.unlink()
        command = [sys.executable, "-m", "sessionspec.properties.cli", "fuzz", target, "--json"]
        self.process = subprocess.Popen(
            [*command, "--time", "10m", "--junit", "junit.xml", *options],
            cwd=folder,
            env=os.environ | {"TMPDIR": str(self.scratch)} | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def wait_for(self, pattern, count=1):
        deadline = time.monotonic() + PATIENCE
        while True:
            with suppress(FileNotFoundError):  # Scratch folders come and go.
                if len(found := sorted(self.folder.glob(pattern))) >= count:
                    return found
            assert self.process.poll() is None, self.process.communicate()
            assert time.monotonic() < deadline, f"no {pattern} appeared"
            time.sleep(0.02)

    def stop(self, number=signal.SIGINT, send=os.kill):
        """Every descendant holds standard error, so this returns only once none is left."""
        send(self.process.pid, number)
        out, self.errors = self.process.communicate(timeout=PATIENCE)
        assert "Traceback" not in self.errors
        assert list(self.scratch.iterdir()) == []
        return json.loads(out)

    def saved(self):
        paths = seeds.find([self.folder / "findings"])
        return [seeds.load(path, STORE.kinds, STORE.invariants) for path in paths]


@pytest.fixture
def fuzz(tmp_path):
    nights = []

    def start(*options, target="toy:Store", **env):
        nights.append(Night(tmp_path, target, options, env))
        return nights[-1]

    yield start
    for night in nights:
        if night.process.returncode is None:
            os.killpg(night.process.pid, signal.SIGKILL)
            night.process.communicate()


def test_each_run_is_new_under_ci_too(sessionspec):
    runs = [sessionspec("fuzz", "--time", "0.01s", "--json", env={"CI": "true"}) for _ in range(2)]
    first, second = (json.loads(run.stdout) for run in runs)
    assert first["seed"] != second["seed"]
    assert runs[0].stderr.startswith(f"seed {first['seed']}\n")


def test_a_run_whose_time_is_up_before_it_begins_is_not_green(in_process):
    done = in_process("fuzz", "--time", "0.000001s", "--json")
    assert (done.code, done.json["steps"]) == (2, 0)


def test_what_two_workers_find_is_saved_shrunk_and_once(fuzz, tmp_path):
    night = fuzz("--seed", "1", "--workers", "2")
    night.wait_for("waiting.*")
    assert night.saved()
    (tmp_path / "go").touch()
    night.wait_for("findings/*.py")
    [found] = night.stop()["violations"]
    seed = tmp_path / found["file"]
    assert {*(tmp_path / "findings").iterdir()} == {seed, seed.with_suffix(".py")}
    assert [op["op"] for op in found["trace"]] == ["create", "append"]
    assert night.process.returncode == 1


def assert_nothing_lost(night, summary, unshrunk):
    assert night.process.returncode == 1
    assert summary["steps"] > 0
    # Shrinking may put the failure under a plainer invariant.
    [kept] = night.saved()
    assert summary["invariants"][kept.invariant] == "broken"
    assert len(kept.operations) <= len(unshrunk.operations)
    assert not (night.folder / "findings/unshrunk").exists()
    assert ElementTree.parse(night.folder / "junit.xml").find(".//failure") is not None
    assert summary["violations"][0]["file"] in (night.folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("number", "send"), [(signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill)], ids=["^C", "kill"]
)
def test_a_signal_before_shrinking_loses_nothing(fuzz, number, send):
    night = fuzz("--seed", "1", "--report", "report.html")
    night.wait_for("waiting.*")
    unshrunk = night.saved()[0]
    assert_nothing_lost(night, night.stop(number, send), unshrunk)


def test_a_killed_worker_is_replaced_and_loses_nothing(fuzz, tmp_path):
    night = fuzz("--seed", "1", "--report", "report.html", "--workers", "2")
    [mark] = night.wait_for("waiting.*")
    unshrunk = night.saved()[0]
    with_a_store = night.wait_for("worker.*", 3)  # The command itself, and two workers.
    os.kill(int(mark.suffix[1:]), signal.SIGKILL)
    night.wait_for("worker.*", len(with_a_store) + 1)
    summary = night.stop()
    assert_nothing_lost(night, summary, unshrunk)
    assert summary["problems"] == ["a worker died, with exit code -9", "the search was interrupted"]


def test_a_signal_to_every_process_is_no_fault_of_the_store(fuzz):
    night = fuzz("--seed", "1", target="store")
    night.wait_for("tmp/**/*.db")
    summary = night.stop(signal.SIGTERM, os.killpg)
    assert summary["violations"] == night.saved() == []
    assert night.process.returncode == 2
    assert summary["problems"] == ["the search was interrupted"]
    assert night.errors.endswith("sessionspec: the search was interrupted\n")


def test_the_next_night_begins_with_the_seeds_that_earlier_ones_saved(fuzz, tmp_path):
    message = {"text": "no search would draw this"}
    append = {"op": "append", "chat": "a", "messages": [message]}
    operations = [{"op": "create", "chat": "a"}, append]
    seed = {"format": 1, "target": "toy:Store", "invariant": "matches-model"}
    (tmp_path / "findings").mkdir()
    (tmp_path / "findings/old.json").write_text(json.dumps(seed | {"operations": operations}))
    (tmp_path / "findings/damaged.json").write_text("{")
    night = fuzz("--seed", "2")
    night.wait_for("waiting.*")
    summary = night.stop()
    assert summary["sources"] == {"earlier failures": 1}
    assert [found["trace"] for found in summary["violations"]] == [operations]


@pytest.mark.parametrize(
    ("steps", "missed", "exit_code"), [(LONG_RUN, 1, 2), (LONG_RUN, 0, 0), (LONG_RUN - 1, 1, 0)]
)
def test_a_long_run_that_misses_a_situation_is_vacuous(steps, missed, exit_code):
    result = Result(STORE, 0, tally=Tally(operations=Counter(create=steps)))
    names = list(result.situations)
    result.tally.situations.update(names[missed:])
    result.note_if_vacuous()
    assert result.exit_code == exit_code
    assert (
        ("vacuous" in str(result.problems)) == (names[0] in str(result.problems)) == exit_code // 2
    )
