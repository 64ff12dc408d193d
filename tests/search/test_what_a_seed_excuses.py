"""One bug shows in many histories. Its seed excuses those, and not a neighbour's."""

from pathlib import Path

import pytest

from sessionspec.model.builtin.backups import Backup, Restore
from sessionspec.model.builtin.callers import InFork
from sessionspec.model.builtin.older_build import OldCreate, OldDelete
from sessionspec.model.faults import Crash
from sessionspec.model.features.compaction import Snapshot
from sessionspec.model.features.grants import Grant
from sessionspec.model.features.search import Search
from sessionspec.model.features.selection import Select
from sessionspec.model.features.usage import RecordUsage
from sessionspec.model.lifecycle import Create, Delete, Purge, Reopen, Reset
from sessionspec.model.races import Race
from sessionspec.model.state import Message
from sessionspec.model.text import planted_word
from sessionspec.model.transcript import Append, ClearChat, Read, Rewind
from sessionspec.properties.history import seeds
from sessionspec.properties.run.replay import at_other_points, play, replay
from sessionspec.properties.run.tally import Tally
from sessionspec.properties.search.digest import evidence_of
from sessionspec.properties.search.findings import Findings
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.targets.supervisor import Supervisor
from tests.model.story import rewrite, say

REGRESSIONS = Path(__file__).parents[1] / "regressions"
A, SECRET = Create("a"), say("a", planted_word("secret"))
SELECT, GRANT = Select("a", planted_word("file")), Grant("a", "db", "clinic")
COMPACTION = RecordUsage("a", "r1", input=10, purpose="compaction")
ID_RETURNS = [Backup(), A, SELECT, Restore(), Create("b")]


def with_seeds_of(mutant):
    findings, target = Findings(), load_target(f"mutant:{mutant}")
    with Supervisor(target) as supervisor:
        for path in seeds.find([REGRESSIONS]):
            if seeds.target_of(path) == target.name:
                seed = seeds.load(path, target.kinds, target.invariants)
                findings.add_known(
                    evidence_of(supervisor, replay(seed, supervisor, Tally()).same), path
                )
    return findings


def failure(mutant, history, journal="wal"):
    """A fault in the last step strikes at the first point where it does harm."""
    histories = [history, *at_other_points(history, len(history) - 1, 60, 60)]
    with Supervisor(load_target(f"mutant:{mutant}")) as supervisor:
        found = next(filter(None, (play(supervisor, each, journal) for each in histories)))
        assert len(found[-1].trace) == len(history)
        return evidence_of(supervisor, found[-1])


def are_excused(findings, *failures):
    for each in failures:
        findings.add(each)
    return all(finding.known for finding in findings.all)


KILLED_REWRITE = [A, SECRET, Snapshot("a"), Crash(rewrite("a"), "kill", 0)]
ANOTHER_WAY = {
    "text-in-free-pages": [A, SECRET, Reset()],
    "text-in-the-log": [A, SECRET, Delete("a"), Purge()],
    "query-is-syntax": [Search("(0")],
    "backup-path-unchecked": [Backup(file="\0")],
    "connection-crosses-fork": [A, InFork(GRANT, parent_closes=True)],
    "usage-drops-auxiliary": [A, COMPACTION, Delete("a")],
    "files-keyed-by-id": [*ID_RETURNS, Delete("b"), Reopen()],
    "sweep-unknown-folders": ID_RETURNS[:-1],
    "rewrite-in-two-commits": KILLED_REWRITE,
    "batch-half-applied": [A, Append("a", (Message("hello"), Message("\ud83d")))],
    "runs-adopted": [A, OldCreate("b", source="a"), Delete("a")],
    "sweep-before-marks": [A, OldCreate("b"), OldDelete("b"), Reopen(), Create("c")],
}


@pytest.mark.parametrize("mutant", ANOTHER_WAY)
def test_it_excuses_its_bug_by_another_way(mutant):
    assert are_excused(with_seeds_of(mutant), failure(mutant, ANOTHER_WAY[mutant]))


def test_a_stale_cache_is_one_bug_whoever_wrote_and_whatever():
    cleared = Race(((ClearChat("a"),), (ClearChat("a"),)), by="processes")
    stale = failure("cache-by-id", [A, say("a", "hello"), Read("a"), cleared])
    assert are_excused(with_seeds_of("cache-by-id"), stale)


@pytest.mark.parametrize("history", [[A, say("a", "hello"), Search("hello🦭")], [Search("NOT")]])
def test_an_odd_query_counts_as_odd_text(history):
    missed = failure("query-is-syntax", history)
    assert are_excused(with_seeds_of("query-is-syntax"), missed)


@pytest.mark.parametrize(
    ("known", "other", "history"),
    [
        ("text-in-the-log", "text-in-free-pages", [A, SECRET, Rewind("a"), Purge()]),
        ("damage-raises-raw", "query-is-syntax", [Search("(0")]),
        ("commits-not-synced", "rewrite-in-two-commits", KILLED_REWRITE),
        ("cache-by-id", "connection-crosses-fork", [A, InFork(SECRET, parent_closes=True)]),
        ("sweep-before-marks", "reset-restarts-ids", [A, Reset(), Create("b")]),
        ("usage-drops-auxiliary", "grant-survives-delete", [A, COMPACTION, GRANT, Delete("a")]),
    ],
)
def test_it_does_not_excuse_a_neighbour(known, other, history):
    assert not are_excused(with_seeds_of(known), failure(other, history))


@pytest.mark.parametrize("order", [1, -1])
def test_a_history_that_shows_a_second_bug_too_does_not_come_to_excuse_that(order):
    both = failure("recall-survives-delete", [A, SECRET, Delete("a"), Purge()])
    second = failure("recall-survives-delete", [A, SECRET, Delete("a")])
    assert are_excused(with_seeds_of("text-in-free-pages"), both)
    assert not are_excused(with_seeds_of("text-in-free-pages"), *[both, second][::order])
