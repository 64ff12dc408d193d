"""What holds with none of the stores installed."""

import sys
import tomllib
from pathlib import Path

import pytest

from sessionspec.properties.adapters import SHIPPED, shipped_target
from sessionspec.properties.errors import CannotRun

PEERS = ("agents", "google.adk", "langgraph", "hermes_state")


def test_each_adapter_has_an_extra_of_what_it_requires():
    project = tomllib.loads((Path(__file__).resolve().parents[2] / "pyproject.toml").read_text())
    extras = project["project"]["optional-dependencies"]
    assert {name: tuple(extras[name]) for name in SHIPPED} == {
        name: shipped.requires for name, shipped in SHIPPED.items()
    }


def test_listing_the_adapters_imports_no_store(python):
    done = python("-c", "import sys, sessionspec.properties.adapters; print(*sys.modules)")
    assert "sessionspec.properties.adapters" in done.stdout.split()
    assert {*PEERS}.isdisjoint(done.stdout.split())


@pytest.mark.parametrize("name", SHIPPED)
def test_a_missing_package_gives_the_install_command(name, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", "")  # So that it is put back.
    for peer in PEERS:
        monkeypatch.setitem(sys.modules, peer, None)
    with pytest.raises(CannotRun) as raised:
        shipped_target(name)
    [line] = str(raised.value).splitlines()
    assert f"run: pip install '{SHIPPED[name].requires[0]}'" in line
