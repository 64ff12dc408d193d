import json
import os
import subprocess
import sys
from importlib import metadata

import pytest


@pytest.fixture
def need():
    """Skips without that very release. Where PEERS_REQUIRED is set, it fails."""

    def need(package, version):
        try:
            installed = metadata.version(package)
        except metadata.PackageNotFoundError:
            installed = None
        if installed != version:
            stop = pytest.fail if os.environ.get("PEERS_REQUIRED") else pytest.skip
            stop(f"needs {package} {version}, and found {installed}")

    return need


@pytest.fixture
def python(tmp_path):
    """Runs Python, which must print no warning and leave nothing in its home or its folders."""

    def python(*args):
        env = os.environ | {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
        env.pop("HERMES_HOME", None)
        command = [sys.executable, *map(str, args)]
        done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
        assert done.stderr == ""
        assert list(tmp_path.iterdir()) == []
        return done

    return python


@pytest.fixture
def sessionspec(python):
    def sessionspec(*args):
        done = python("-c", "from sessionspec.properties.cli import main; main()", *args, "--json")
        return done.returncode, json.loads(done.stdout)

    return sessionspec
