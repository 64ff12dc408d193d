"""Faults that are known to be in a release, the releases that fixed them, and upgrades."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import track_record
from environments import ROOT, current
from known_faults import faults
from test_current_releases import skip_without_its_server

FIXED = Path(__file__).resolve().parent / "fixed"
BACK_ENDS = FIXED.with_name("back_ends")
SAMPLE = [
    "adk-state-value-merged",
    "agent-framework-summary-dropped",
    "agno-bulk-save-takes-session",
    "langchain-postgres-read-unordered",
    "openai-cancel-keeps-write-lock",
]


@pytest.mark.parametrize("name", SAMPLE)
def test_a_search_finds_a_fault_of_the_record_with_no_hint(install, name, tmp_path):
    skip_without_its_server(faults()[name].pair.target)
    [row] = track_record.search([faults()[name]], tmp_path, ["--seed=0", "--workers=1"])
    assert row.outcome == "found"


def test_a_search_finds_the_embeddings_that_voltagent_kept_after_a_clear(install, tmp_path):
    """https://github.com/VoltAgent/voltagent/pull/1152. The record has only releases on PyPI."""
    example = shutil.copytree(ROOT / "examples" / "typescript", tmp_path / "example")
    (example / "voltagent.ts").rename(example / "plain.ts")
    shutil.copy(BACK_ENDS / "voltagent_with_embeddings.ts", example / "voltagent.ts")
    target = f"exec:{example}/node_modules/.bin/tsx {example}/adapter.ts"
    npm = "npm", "install", "--omit=dev", "--no-audit", "--no-fund"
    subprocess.run([*npm, "@voltagent/core@2.6.8"], cwd=example, check=True)
    result = install([]).check(target, "--seed=0", "--examples=1", "--save", tmp_path / "found")
    [seed] = [
        Path(each["file"])
        for finding in result["violations"]
        for each in (finding, *finding["consequences"])
        if each["subject"] == "table voltagent_vectors" and each["signature"]["under"] == "nothing"
    ]
    subprocess.run([*npm, "@voltagent/core@2.7.3"], cwd=example, check=True)
    assert install([]).verdicts(target, [seed]) == {seed: "fixed"}


@pytest.mark.parametrize(
    "name",
    [
        "agent-framework-replay-doubles",
        "adk-update-time-off-by-zone",
        "openai-wrong-key-pop-drains",
    ],
)
def test_a_broken_promise_shows_in_its_seed_until_the_fix(install, name):
    seed, pair = faults()[name].seed, faults()[name].pair
    skip_without_its_server(pair.target)
    assert install(pair.faulty).verdicts(pair.target, [seed]) == {seed: "still there"}
    assert install(pair.fixed).verdicts(pair.target, [seed]) == {seed: "fixed"}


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
