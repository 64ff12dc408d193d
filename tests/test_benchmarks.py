"""The benchmarks must count fairly. tests/peers runs them on real releases."""

import argparse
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
from environments import ADAPTERS, Environment, NotRun  # noqa: E402
from watching import Check, Saved  # noqa: E402

FAULTS = known_faults.faults()
HERE = Environment(Path(sys.executable))
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="CPU time is read from /proc")


def test_each_fault_has_a_report_a_target_and_any_fix_is_of_the_same_package():
    for fault in FAULTS.values():
        assert fault.pair.fixed or fault.blind, fault.name
        if fault.pair.fixed:
            faulty, fixed = (each[0].split("==") for each in (fault.pair.faulty, fault.pair.fixed))
            assert faulty[0] == fixed[0] and faulty[1] != fixed[1], fault.name
        assert fault.report.startswith("https://"), fault.name
        module = fault.pair.target.partition(":")[0]
        is_ours = module in SHIPPED or module.startswith("sessionspec.")
        assert is_ours or (ADAPTERS / f"{module}.py").exists(), fault.name


def test_each_seed_of_the_record_is_a_faults():
    files = {path for path in (known_faults.RECORD / "seeds").rglob("*") if path.is_file()}
    assert files == {fault.seed for fault in FAULTS.values() if fault.seed}


def seed(subject, *names):
    return {"invariant": "x", "subject": subject, "operations": [{"op": name} for name in names]}


def find(subject, *names):
    return Saved("x.json", seed("", *names) | {"signature": {"subject": subject}}, cpu=1)


def test_one_find_counts_for_one_fault():
    seeds = {
        "pop": seed("usage after rewind", "create", "rewind"),
        "clear": seed("usage after delete", "create", "delete"),
    }
    found = find("usage", "create", "append", "delete")
    assert track_record.credit([found], seeds) == {"clear": found}


def test_a_find_of_another_fault_counts_for_none():
    seeds = {"search": seed("search", "create", "append")}
    assert track_record.credit([find("read", "create", "append")], seeds) == {}


def test_a_find_with_none_of_a_faults_less_common_operations_does_not_count():
    seeds = {"pop": seed("usage", "create", "append", "record_usage", "rewind")}
    assert track_record.credit([find("usage", "create", "send", "delete", "append")], seeds) == {}
    assert track_record.credit([find("usage", "create", "send", "rewind")], seeds).keys() == {"pop"}


class Release:
    """Its check saves one seed at once, and each replay gives the same verdict."""

    CHECK = """
import json, pathlib, sys
pathlib.Path("draft").write_text(sys.argv[1])
pathlib.Path("draft").rename("x.json")
again = {"times": int(sys.argv[2]), "replays": 2}
finding = {"file": "x.json", "reproduced": again, "consequences": []}
print(json.dumps({"problems": [], "violations": [finding]}), flush=True)
"""

    def __init__(self, verdict, saves=None, recurs=2):
        self.verdict, self.saves, self.recurs = verdict, saves, recurs

    def command(self, *_):
        program = "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)" + self.CHECK
        return [sys.executable, "-Sc", program, json.dumps(self.saves), str(self.recurs)]

    def verdicts(self, _, seeds):
        return dict.fromkeys(seeds, self.verdict)


FAULT = FAULTS["adk-state-value-merged"]
ITS_SEED = json.loads(FAULT.seed.read_text())


@on_linux
@pytest.mark.parametrize(
    ("faulty", "fixed", "outcome"),
    [
        (Release("still there", ITS_SEED), Release("fixed"), "found"),
        (Release("still there", ITS_SEED), Release("still there"), "missed"),
        (Release("still there", ITS_SEED), Release("fails in another way"), "missed"),
        (Release("still there", seed("read", "create")), Release("fixed"), "unmatched"),
        (Release("still there", ITS_SEED, recurs=1), Release("fixed"), "found"),
        (Release("fixed", ITS_SEED, recurs=1), Release("fixed"), "missed"),
    ],
)
def test_a_find_fails_before_the_fix_and_passes_after(
    faulty, fixed, outcome, monkeypatch, tmp_path
):
    releases = {FAULT.pair.faulty: faulty, FAULT.pair.fixed: fixed}
    monkeypatch.setattr(track_record, "environment", lambda names, _: releases[names])
    assert [row.outcome for row in track_record.search([FAULT], tmp_path, [])] == [outcome]


@on_linux
@pytest.mark.parametrize(
    ("change", "outcome"), [({}, "found"), ({"difference": "raises KeyError"}, "missed")]
)
def test_with_no_fixed_release_a_find_has_the_faults_signature(
    change, outcome, monkeypatch, tmp_path
):
    fault = FAULTS["llamaindex-empty-batch-raises"]
    saved = json.loads(fault.seed.read_text())
    saved["signature"] |= change
    releases = {fault.pair.faulty: Release("still there", saved)}
    monkeypatch.setattr(track_record, "environment", lambda names, _: releases[names])
    [row] = track_record.search([fault], tmp_path, [])
    assert f"0.14.25, none | {outcome} |" in track_record.line(row)


def test_the_blind_score_is_counted_apart():
    parser = argparse.ArgumentParser()
    known_faults.add_choice(parser)

    def kinds(*arguments):
        return {each.blind for each in known_faults.chosen(parser, parser.parse_args(arguments))}

    assert kinds() == kinds("llamaindex") == {False}
    assert kinds("--blind") == kinds("llamaindex-empty-batch-raises") == {True}


def test_the_table_keeps_what_was_missed_and_what_was_not_run(monkeypatch, tmp_path):
    missed, broken = FAULTS["adk-events-outlive-delete"], FAULTS["strands-id-is-a-path"]

    def search(asked, *_):
        if asked == [broken]:
            raise NotRun("no such release")
        return list(track_record.judged(asked, []))

    monkeypatch.setattr(track_record, "search", search)
    rows = list(track_record.rows([FAULTS["hermes-needs-fts5"], missed, broken], tmp_path, []))
    assert [row.outcome for row in rows] == ["out of reach", "missed", "not run"]
    assert track_record.summary(rows).startswith("Found 0 of 3;")


@on_linux
def test_a_watched_check_gives_its_shrunk_seed_and_its_cost(tmp_path):
    options = "--seed=0", "--workers=1", "-x", "--save", tmp_path, "--json"
    check = Check(HERE.command("check", "mutant:grant-survives-delete", *options), tmp_path)
    [saved] = check.seeds()
    ended = check.stop()
    assert saved.seed["operations"] == ended.result["violations"][0]["trace"]
    assert 0 < saved.cpu <= ended.cpu and ended.megabytes > 10


@on_linux
def test_the_cpu_of_a_living_child_counts_towards_the_cap(tmp_path):
    program = (
        "import os, time\nparent = os.getpid()\n"
        "if os.fork(): time.sleep(60); open('late.json', 'w').write('{}')\n"
        "while os.getppid() == parent: pass"
    )
    assert list(Check([sys.executable, "-c", program], tmp_path, cap=0.2).seeds()) == []
    assert not (tmp_path / "late.json").exists()


@on_linux
def test_a_check_that_stops_is_not_timed(tmp_path):
    check = Check([sys.executable, "-c", "exit('no store')"], tmp_path)
    assert list(check.seeds()) == []
    with pytest.raises(NotRun, match="no store"):
        check.stop()


@pytest.mark.parametrize(
    ("theirs", "ours", "ratio"),
    [(6, 2, "3.0"), (60, 12, "≥ 5.0"), (12, 60, "≤ 0.2"), (60, 60, "neither")],
)
def test_a_time_at_the_cap_gives_only_a_bound(theirs, ours, ratio):
    assert search_speed.ratio(theirs, ours) == ratio


def test_a_check_that_never_met_the_bug_does_not_end_the_count_of_seeds():
    assert known_bugs.seeds_needed(load_target(Sound), [0], 1) == (0, 0, False)
    assert known_bugs.seeds_needed(load_target(DropsReplies), [0, 1, 2], 5) == (1, 1, True)
