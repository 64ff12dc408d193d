"""Faults that are known to be in a release, the releases that fixed them, and upgrades."""

import json
from functools import partial
from pathlib import Path

import pytest
import track_record
from environments import current
from known_faults import faults

FIXED = Path(__file__).resolve().parent / "fixed"
SAMPLE = [
    "adk-state-value-merged",
    "agent-framework-summary-dropped",
    "agno-bulk-save-takes-session",
    "openai-cancel-keeps-write-lock",
]


@pytest.mark.parametrize("name", SAMPLE)
def test_a_search_finds_a_fault_of_the_record_with_no_hint(install, name, tmp_path):
    asked = [faults()[name]]
    is_found = partial(track_record.are_all_found, asked)
    done = track_record.search(asked[0].pair, tmp_path, ["--seed=0", "--workers=1"], is_found)
    assert is_found(done.findings)


@pytest.mark.parametrize("name", ["openai-usage-outlives-clear", "adk-events-outlive-delete"])
def test_a_seed_that_the_first_release_saved_fails_until_the_fix(install, name):
    pair = faults()[name].pair
    [seed] = (FIXED / pair.target).glob("*.json")
    assert install(pair.faulty).verdicts(pair.target, [seed]) == {seed: "still there"}
    assert install(pair.fixed).verdicts(pair.target, [seed]) == {seed: "fixed"}


@pytest.mark.parametrize(
    ("target", "old"),
    [
        ("openai-agents", faults()["openai-usage-outlives-clear"].pair.fixed),
        ("langchain-sql", ["langchain-community==0.3.0", "greenlet"]),
    ],
)
def test_the_current_release_opens_what_an_old_one_wrote(install, target, old):
    options = "--from-python", install(old).python, "--seed", 0, "--examples", 10, "--json"
    result = json.loads(install(current(target)).run("check", target, *options).stdout)
    assert result["verdicts"]["upgrade-keeps-everything"] == "held"
