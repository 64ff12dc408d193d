"""What holds with none of the stores installed."""

import os
import subprocess
import sys
import tomllib

import pytest
from environments import FINDINGS, ROOT, current_versions, package_of

from sessionspec.properties.adapters import SHIPPED
from sessionspec.properties.errors import CannotRun
from sessionspec.properties.search.loading import load_target

PEERS = """agent_framework agents agno anthropic claude_agent_sdk google hermes_state
    langchain_community langchain_core langgraph llama_index openai strands""".split()  # noqa: SIM905
OUR_EXTRAS = {"test", "bench", "lint"}


def test_each_adapter_has_an_extra_of_what_it_requires_and_there_is_no_other():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    extras = project["project"]["optional-dependencies"]
    assert {name: tuple(extras[name]) for name in extras.keys() - OUR_EXTRAS} == {
        name: shipped.requires for name, shipped in SHIPPED.items()
    }


def test_each_adapter_has_a_current_release_and_a_row_in_the_manual():
    page = FINDINGS.with_suffix(".md").read_text()
    assert {package_of(each.requires[0]) for each in SHIPPED.values()} <= {*current_versions()}
    assert [name for name in SHIPPED if f"`{name}`" not in page] == []


def test_the_manual_links_each_script():
    page = FINDINGS.with_suffix(".md").read_text()
    assert [each.name for each in FINDINGS.glob("*.py") if f"/{each.name})" not in page] == []


def test_listing_the_adapters_imports_no_store():
    program = "import sys, sessionspec.properties.adapters; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "sessionspec.properties.adapters" in modules
    assert {*PEERS}.isdisjoint(modules)


@pytest.mark.parametrize("name", SHIPPED)
def test_a_missing_package_gives_the_install_command(name, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())  # An adapter turns telemetry off there.
    for peer in PEERS:
        monkeypatch.setitem(sys.modules, peer, None)
    with pytest.raises(CannotRun) as raised:
        load_target(name)
    [line] = str(raised.value).splitlines()
    assert f"run: pip install '{SHIPPED[name].requires[0]}'" in line
