"""The Hypothesis profile, and shared fixtures."""

import gc
import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import NamedTuple

import hypothesis
import pytest
from hypothesis.internal.conjecture import providers

from sessionspec.properties import cli, scratch
from tests import toys

ROOT = Path(__file__).parent
COVERING = "model", "store", "history", "builtin", "invariants", "turns"

# With CI=true a profile would inherit derandomize and no database, so both are always spelled out.
hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis.settings.load_profile("seeded")

# Hypothesis also draws the literals of every local module that is loaded, and has no setting to
# stop it. A test's histories would then depend on which tests ran before it.
providers._get_local_constants = lambda: providers._local_constants


def stop_tracing():
    """A fork leaves without saving its coverage, so to trace it would only slow it."""
    sys.settrace(None)
    threading.settrace(None)


os.register_at_fork(after_in_child=stop_tracing)


def pytest_collection_modifyitems(items):
    """Tracing slows a search, so the model and the store get their coverage from these alone."""
    for item in items:
        if item.path.parent.name not in COVERING:
            item.add_marker(pytest.mark.no_cover)


def pytest_collection_finish():
    """As in the command. After a fork, a collection would copy each page that it looked through."""
    gc.set_threshold(cli.GC_THRESHOLD)
    gc.freeze()


class Outcome(NamedTuple):
    code: int
    out: str
    errors: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def sessionspec(tmp_path):
    """Runs the command in an empty folder, as a user would. It can import `tests.toys`."""

    def run(*arguments, cwd=tmp_path, env=None):
        command = [sys.executable, "-m", "sessionspec.properties.cli", *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(ROOT)} | (env or {})
        return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)

    return run


@pytest.fixture
def in_process(monkeypatch, capsys, tmp_path):
    """The command, without the cost of a new process. Gives its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setenv("HYPOTHESIS_STORAGE_DIRECTORY", str(tmp_path))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["sessionspec", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    yield run
    scratch.interrupted.clear()


@pytest.fixture
def named(monkeypatch):
    """Gives an adapter class a name that the command can import."""

    def name(adapter, attribute="Mine"):
        monkeypatch.setattr(toys, attribute, adapter, raising=False)
        return f"tests.toys:{attribute}"

    return name


@pytest.fixture
def checked(named, in_process):
    """A short `sessionspec check` of an adapter class."""

    def run(adapter, *options, examples=10):
        search = "--seed", 0, "--examples", examples, "--workers", 1
        return in_process("check", named(adapter), *search, *options)

    return run
