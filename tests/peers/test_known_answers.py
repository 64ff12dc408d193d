"""Faults that are known to be in a release, and the releases that fixed them."""

from pathlib import Path

import pytest

FIXED = Path(__file__).resolve().parent / "fixed"


@pytest.mark.parametrize(
    ("target", "package", "version", "history"),
    [
        ("openai-agents-advanced", "openai-agents", "0.18.2", "append record_usage delete"),
        ("adk-database", "google-adk", "1.13.0", "append delete"),
        ("hermes", "hermes-agent", "0.19.0", "delete record_usage"),
    ],
)
def test_the_search_finds_it(need, sessionspec, target, package, version, history):
    """The first histories of the default search are enough."""
    need(package, version)
    code, result = sessionspec("check", target, "--seed", 1, "--examples", 25)
    inherited = [v for v in result["violations"] if v["invariant"] == "no-inheritance"]
    histories = [" ".join(op["op"] for op in violation["trace"]) for violation in inherited]
    assert f"create {history} recreate" in histories
    assert code == 1


@pytest.mark.parametrize(
    ("target", "package", "version", "code"),
    [
        ("openai-agents-advanced", "openai-agents", "0.18.2", 1),
        ("openai-agents-advanced", "openai-agents", "0.18.3", 0),
        ("adk-database", "google-adk", "1.13.0", 1),
        ("adk-database", "google-adk", "1.14.0", 0),
    ],
)
def test_its_history_fails_until_the_fix(need, sessionspec, target, package, version, code):
    need(package, version)
    exited, result = sessionspec("replay", FIXED / target)
    assert [v["invariant"] for v in result["violations"]] == ["no-inheritance"] * code
    assert exited == code
