"""The Hypothesis profile, and shared fixtures."""

import os
import subprocess
import sys

import hypothesis
import pytest

from sessionspec.properties import cli

# With CI=true a profile would inherit derandomize and no database, so both are always spelled out.
hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def sessionspec(tmp_path):
    """Runs the command in an empty folder, as a user would."""

    def run(*arguments, cwd=tmp_path, env=None):
        command = [sys.executable, "-m", "sessionspec.properties.cli", *map(str, arguments)]
        environment = os.environ | (env or {})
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
        return stop.value.code or 0, *capsys.readouterr()

    return run
