"""The baseline of the search benchmark must be a fair one: sound, and able to find a fault."""

from pathlib import Path

import pytest

from sessionspec.properties.loading import load_target
from sessionspec.properties.search import Search


@pytest.mark.parametrize(
    ("target", "is_faulty"), [("store", False), ("mutant:grant-survives-delete", True)]
)
def test_the_textbook_machine_fails_only_a_faulty_store(target, is_faulty, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "benchmarks")
    from textbook import STEPS, Textbook

    search = Search(load_target(target), seed=0, rules=STEPS)
    search.run(Textbook, 15)
    assert search.tally.steps
    assert bool(search.first_failure) == is_faulty
