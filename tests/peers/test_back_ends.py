"""A back end of one's own is checked by saying only how to construct it."""

import json
import subprocess
from pathlib import Path

import pytest
from test_current_releases import project

BACK_ENDS = Path(__file__).with_name("back_ends")
WITH_TURNS = ["openai", "langgraph", "adk", "agno"]


@pytest.mark.parametrize("framework", [*WITH_TURNS, "langchain", "claude"])
@pytest.mark.parametrize(("adapter", "code"), [("Sound", 0), ("Faulty", 1)])
def test_only_the_faulty_one_fails(install, framework, adapter, code):
    options = "--seed", 0, "--examples", 10, "--workers", 1, "--json"
    command = install(project(framework)).command("check", f"own_{framework}:{adapter}", *options)
    done = subprocess.run(command, cwd=BACK_ENDS, capture_output=True, text=True)
    exercised = json.loads(done.stdout)["exercised"]
    assert exercised["matches-model"]
    assert bool(exercised["prompt-matches-history"]) == (framework in WITH_TURNS)
    assert done.returncode == code
