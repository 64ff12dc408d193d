"""Each adapter on the release that docs/findings.md describes."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from sessionspec.properties.adapters import SHIPPED

FINDINGS = Path(__file__).resolve().parents[2] / "docs" / "findings"
VERSIONS = dict(re.findall(r"(\S+)==(\S+)", (FINDINGS / "releases.txt").read_text()))
EVERY_STORE = {"no-inheritance", "matches-model", "stale-handles-refused", "nothing-left-behind"}
USAGE = {"usage-sums-agree", "usage-is-conserved"}


def sqlite_cuts_at_nul():
    with closing(sqlite3.connect(":memory:")) as db:
        return db.execute("SELECT value FROM json_each(?)", [r'["a\u0000b"]']).fetchone() == ("a",)


def is_there(target):
    return target != "adk-sqlite" or sqlite_cuts_at_nul()


@pytest.fixture
def installed(need, target):
    package = SHIPPED[target].requires[0].partition(">=")[0]
    need(package, VERSIONS[package])


@pytest.mark.parametrize(
    ("target", "examples", "also_tested"),
    [
        ("openai-agents", 15, set()),
        ("openai-agents-advanced", 15, USAGE),
        ("adk-sqlite", 8, set()),
        ("adk-database", 8, set()),
        ("langgraph", 30, set()),
        ("hermes", 30, {*USAGE, "runs-never-adopted"}),
    ],
)
def test_a_search_finds_only_what_is_known(installed, sessionspec, target, examples, also_tested):
    seeds = sorted(map(str, (FINDINGS / target).glob("*.json")))
    known = ["--known", FINDINGS / target] if seeds else []
    code, result = sessionspec("check", target, "--seed", 1, "--examples", examples, *known)
    assert sorted(v["file"] or v["message"] for v in result["violations"]) == (
        seeds if is_there(target) else []
    )
    assert code == 0
    assert {name for name, count in result["exercised"].items() if count} >= {
        *EVERY_STORE,
        *also_tested,
        "reopen-changes-nothing",
    }


@pytest.mark.parametrize(
    ("target", "script", "line"),
    [
        ("hermes", "hermes_late_usage.py", "input tokens of the new session: 1000"),
        ("adk-sqlite", "adk_state_nul.py", "read back: 'before'"),
        ("openai-agents-advanced", "openai_usage_dropped.py", "input tokens when stored once: 0"),
    ],
)
def test_the_store_alone_shows_the_fault(installed, python, target, script, line):
    done = python(FINDINGS / script)
    assert (line in done.stdout.splitlines()) == is_there(target)
    assert done.returncode == int(is_there(target))
