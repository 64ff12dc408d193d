"""Correct stores of unlike design. Any violation on one of them is a false alarm."""

import shutil
from pathlib import Path

import pytest

from sessionspec.properties.faults import syscalls
from sessionspec.properties.search.check import check
from sessionspec.properties.search.loading import load_target

NODE = pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")


@pytest.mark.parametrize(
    ("control", "claims"),
    [
        ("in_memory:Chats", ["owners-kept-apart", "all-or-nothing", "linearizable"]),
        ("json_files:Chats", ["nothing-left-behind", "all-or-nothing", "linearizable"]),
        ("other_sqlite:Chats", ["owners-kept-apart", "all-or-nothing", "text-is-erased"]),
        pytest.param("exec:node node_files.js", ["no-inheritance", "all-or-nothing"], marks=NODE),
    ],
)
def test_a_control_raises_no_alarm(control, claims, monkeypatch):
    monkeypatch.chdir(Path(__file__).parent)
    monkeypatch.syspath_prepend(Path(__file__).parent)
    examples = 35
    if syscalls.unavailable():  # No disk error is tried, and each crash costs a process.
        examples, claims = 5, set(claims) - {"all-or-nothing"}
    result = check(load_target(control), seed=0, examples=examples)
    assert [finding.violation.message for finding in result.findings] == []
    assert {result.invariants[claim] for claim in claims} == {"held"}
