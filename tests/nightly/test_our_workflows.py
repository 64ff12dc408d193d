"""This repository's own workflows. To write the nightly one again, run this file with Python."""

import tomllib
from pathlib import Path

import pytest

from sessionspec.properties.nightly.templates import Search, workflow

ROOT = Path(__file__).parents[2]
NIGHTLY = ROOT / ".github/workflows/nightly.yml"
PEERS = "adk-sqlite", "hermes", "openai-agents-advanced"
STORE = [Search(f"search-{n}", "store", "tests/regressions", "tests/known") for n in (1, 2, 3)]
# A fault in another project's store is not ours to fix, so merging its seed makes it known.
REAL = [Search(name, name, f"docs/findings/{name}", f"docs/findings/{name}") for name in PEERS]


def ours(searches, python="3.11"):
    return workflow(searches, source=".", minutes=300, python=python, setup=[])


def test_the_nightly_workflow_is_what_init_writes_plus_real_targets(repository, in_process):
    assert NIGHTLY.read_text() == ours([*STORE, *REAL])
    in_process("init", "store", "--source", ".", "--jobs", "3", "--minutes", "300")
    written = Path(".github/workflows/sessionspec.yml").read_text()
    assert written == ours(STORE, python=written.split('python-version: "')[1].split('"')[0])


@pytest.mark.parametrize("search", REAL, ids=PEERS)
def test_each_real_target_has_its_extra_and_its_known_seeds(search):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert search.extra in project["optional-dependencies"]
    assert list((ROOT / search.known).glob("*.json"))


@pytest.mark.parametrize("name", ["nightly.yml", "checks.yml"])
def test_it_passes_actionlint(actionlint, name):
    actionlint(NIGHTLY.with_name(name))


if __name__ == "__main__":
    NIGHTLY.write_text(ours([*STORE, *REAL]))
