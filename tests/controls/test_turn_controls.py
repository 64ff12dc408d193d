"""Correct runtimes of unlike design. Any violation on one of them is a false alarm."""

import shutil
from pathlib import Path

import pytest

from sessionspec.properties.search.check import check
from sessionspec.properties.search.loading import load_target

NODE = pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
PAIRED, BILLED = "tool-calls-are-paired", "usage-is-conserved"


@pytest.mark.parametrize(
    ("control", "claims"),
    [
        ("turns_whole:Chats", [PAIRED, BILLED, "linearizable", "owners-kept-apart"]),
        ("turns_window:Chats", [PAIRED, BILLED, "nothing-left-behind"]),
        ("turns_window:WithoutTools", [BILLED]),
        pytest.param("exec:node turns_node.js", [PAIRED], marks=NODE),
    ],
)
def test_a_control_raises_no_alarm(control, claims, monkeypatch):
    monkeypatch.chdir(Path(__file__).parent)
    monkeypatch.syspath_prepend(Path(__file__).parent)
    result = check(load_target(control), seed=0, examples=10)
    assert [finding.violation.message for finding in result.findings] == []
    of_all = "prompt-matches-history", "no-inheritance", "reopen-changes-nothing", "all-or-nothing"
    assert {result.invariants[claim] for claim in (*of_all, *claims)} == {"held"}
