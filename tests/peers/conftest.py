"""Each test installs the releases that it needs, so .ci/peers alone runs them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "benchmarks"))

import environments


@pytest.fixture
def install():
    """Gives an environment with sessionspec and these requirements."""
    if not os.environ.get("SESSIONSPEC_PEERS"):
        pytest.skip("it installs other projects' releases: run .ci/peers")
    return environments.environment


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A store that is checked must leave nothing in the user's home or temporary folder."""
    for name in ("HOME", "TMPDIR"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv(
        "XDG_CACHE_HOME", os.environ.get("XDG_CACHE_HOME") or f"{Path.home()}/.cache"
    )
    monkeypatch.delenv("HERMES_HOME", raising=False)

    def run(command):
        env = os.environ | {name: str(tmp_path / name) for name in ("HOME", "TMPDIR")}
        done = subprocess.run(command, env=env, cwd=env["HOME"], capture_output=True, text=True)
        assert list(tmp_path.glob("*/*")) == []
        return done

    return run
