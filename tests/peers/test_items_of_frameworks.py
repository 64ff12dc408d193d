"""The opening pass of a check tries what its framework really stores."""

import json
import subprocess

import pytest
from test_back_ends import BACK_ENDS
from test_current_releases import project


@pytest.mark.parametrize(
    ("framework", "adapter", "invariant", "subject"),
    [
        ("openai", "DropsToolCalls", "matches-model", "read_items"),
        ("openai", "HandsOutItsList", "values-are-copied", "read_items"),
        ("langchain", "LosesToolCalls", "matches-model", "read_items tool_calls"),
    ],
)
def test_a_loss_is_found_and_named(install, framework, adapter, invariant, subject):
    options = "--seed", 0, "--examples", 1, "--workers", 1, "--json"
    command = install(project(framework)).command("check", f"lossy_{framework}:{adapter}", *options)
    done = subprocess.run(command, cwd=BACK_ENDS, capture_output=True, text=True)
    found = {(each["invariant"], each["subject"]) for each in json.loads(done.stdout)["violations"]}
    assert (invariant, subject) in found
    assert done.returncode == 1
