"""The benchmarks must count fairly. tests/peers runs them on real releases."""

import json
import sys
from pathlib import Path

import pytest

from sessionspec.properties.adapters import SHIPPED
from sessionspec.properties.search.loading import load_target
from tests.triage import DropsReplies, Sound

BENCHMARKS = Path(__file__).resolve().parents[1] / "benchmarks"
sys.path.insert(0, str(BENCHMARKS))

import known_bugs  # noqa: E402
import known_faults  # noqa: E402
import search_speed  # noqa: E402
import track_record  # noqa: E402
from environments import Environment, NotRun  # noqa: E402

FAULTS = known_faults.faults()
HERE = Environment(Path(sys.executable))
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="CPU time is read from /proc")


def test_each_fault_has_a_report_a_target_and_two_releases_of_one_package():
    for fault in FAULTS.values():
        faulty, fixed = (each[0].split("==") for each in (fault.pair.faulty, fault.pair.fixed))
        assert faulty[0] == fixed[0] and faulty[1] != fixed[1], fault.name
        assert fault.report.startswith("https://"), fault.name
        assert fault.pair.target in SHIPPED or fault.pair.target.startswith("sessionspec.")


def test_each_seed_of_the_record_is_a_faults():
    files = {path for path in (known_faults.RECORD / "seeds").rglob("*") if path.is_file()}
    assert files == {fault.seed for fault in FAULTS.values() if fault.seed}


def seed(subject, *names):
    return {"invariant": "x", "subject": subject, "operations": [{"op": name} for name in names]}


def finding(subject, *names, consequences=()):
    trace = [{"op": name} for name in names]
    return {"invariant": "x", "subject": subject, "trace": trace, "consequences": consequences}


def test_one_finding_counts_for_one_fault():
    seeds = {"pop": seed("usage", "create", "rewind"), "clear": seed("usage", "create", "delete")}
    found = finding("usage after delete", "create", "append", "delete")
    assert track_record.credit([found], seeds) == {"clear": found}


def test_a_finding_of_another_fault_counts_for_none():
    seeds = {"search": seed("search", "create", "append")}
    other = finding("read", "create", "append")
    assert track_record.credit([other], seeds) == {}
    cause = finding("read", "create", consequences=[finding("search", "create", "append")])
    assert track_record.credit([other, cause], seeds) == {"search": cause}


class Release:
    """A target of this environment, which stands for one release of a store."""

    def __init__(self, target):
        self.target = target

    def command(self, name, _, *options):
        return HERE.command(name, self.target, *options)

    def verdicts(self, _, seeds):
        return HERE.verdicts(self.target, seeds)


@pytest.mark.parametrize(("fixed", "is_found"), [("store", True), ("the same", False)])
def test_a_find_needs_a_release_on_which_its_seed_passes(fixed, is_found, monkeypatch, tmp_path):
    faulty = "mutant:grant-survives-delete"
    monkeypatch.setattr("environments.HOME", tmp_path)
    monkeypatch.setattr(track_record, "environment", lambda names: Release(names[0]))
    pair = known_faults.Pair("", (faulty,), (fixed if is_found else faulty,))
    options = "--seed=0", "--examples=10", "--workers=1"
    done = track_record.search(pair, tmp_path, options, is_enough=bool)
    assert bool(done.findings) == is_found
    assert list(tmp_path.glob("*.json"))


def test_the_table_keeps_what_was_missed_and_what_was_not_run(monkeypatch, tmp_path):
    missed, broken = FAULTS["adk-events-outlive-delete"], FAULTS["strands-id-is-a-path"]

    def search(pair, *_):
        if pair == broken.pair:
            raise NotRun("no such release")
        return track_record.Searched([], 10)

    monkeypatch.setattr(track_record, "search", search)
    rows = list(track_record.rows([missed, broken], tmp_path, []))
    assert [row.outcome for row in rows] == ["missed", "not run"]
    assert track_record.summary(rows).startswith("Found 0 of 2;")


@on_linux
@pytest.mark.parametrize("machine", ["plain", "everything"])
def test_both_searches_pause_at_a_failure_that_replays(machine, monkeypatch, tmp_path):
    monkeypatch.setattr("environments.HOME", tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    minimal = (BENCHMARKS.parent / "examples" / "minimal_adapter.py").read_text()
    forgetful = "\n\nclass Forgetful(Chats):\n    def delete(self, chat):\n        pass\n"
    (tmp_path / "forgetful.py").write_text(minimal + forgetful)
    seen = []

    def the_second(paths):
        seen.extend(paths)
        return seen[1:2]

    command = [sys.executable, BENCHMARKS / "failures.py", "forgetful:Forgetful", 0, tmp_path]
    assert 0 < search_speed.cpu_until([*command, machine], 600, the_second) < 600
    assert "delete" in [op["op"] for op in json.loads(seen[1].read_text())["operations"]]
    assert {*HERE.verdicts("forgetful:Forgetful", seen).values()} == {"still there"}
    assert {*HERE.verdicts("forgetful:Chats", seen).values()} == {"fixed"}


@on_linux
def test_the_cpu_of_a_living_child_counts_towards_the_cap():
    program = (
        "import os, time\nprint('ready', flush=True)\ninput()\nparent = os.getpid()\n"
        "if os.fork(): time.sleep(600)\nwhile os.getppid() == parent: pass"
    )
    assert search_speed.cpu_until([sys.executable, "-c", program], 0.2, list) == 0.2


@on_linux
def test_a_search_that_stops_is_not_timed():
    with pytest.raises(NotRun, match="no store"):
        search_speed.cpu_until([sys.executable, "-c", "exit('no store')"], 1, list)


@pytest.mark.parametrize(
    ("theirs", "ours", "ratio"),
    [(6, 2, "3.0"), (10, 2, "≥ 5.0"), (2, 10, "≤ 0.2"), (10, 10, "neither")],
)
def test_a_time_at_the_cap_gives_only_a_bound(theirs, ours, ratio):
    assert search_speed.cells(search_speed.Times(theirs, ours), cap=10)[2] == ratio


def test_a_check_that_never_met_the_bug_does_not_end_the_count_of_seeds():
    assert known_bugs.seeds_needed(load_target(Sound), [0], 1) == (0, 0, False)
    assert known_bugs.seeds_needed(load_target(DropsReplies), [0, 1, 2], 5) == (1, 1, True)
