"""The Hypothesis profile, and shared fixtures."""

import os
import subprocess
import sys

import hypothesis
import pytest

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
