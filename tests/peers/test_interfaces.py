"""Each public method of a framework's interface is called by its adapter, or has a reason why not.

The histories, the reasons and the faulty stores are in interfaces/, with a module to a framework.
"""

import json
import subprocess
from pathlib import Path

import pytest
from test_current_releases import project

INTERFACES = Path(__file__).with_name("interfaces")
FRAMEWORKS = sorted(path.stem.removeprefix("of_") for path in INTERFACES.glob("of_*.py"))


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_the_whole_interface_is_driven_and_checked(install, framework):
    command = install(project(framework)).python, "watching.py", f"of_{framework}"
    done = subprocess.run(command, cwd=INTERFACES, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report.pop("driven")
    assert report == {
        "neither driven nor listed": [],
        "listed in vain": [],
        "false alarms": [],
        "missed": [],
    }
