"""A back end of one's own is checked by saying only how to construct it."""

import json
import subprocess
from pathlib import Path

import pytest
from test_current_releases import project

BACK_ENDS = Path(__file__).with_name("back_ends")
WITH_TURNS = ["openai", "langgraph", "adk", "agno"]
FRAMEWORKS = [*WITH_TURNS, "langchain", "claude"]


def checked(install, framework, adapter):
    options = "--seed", 0, "--examples", 7, "--workers", 1, "--exitfirst", "--json"
    command = install(project(framework)).command("check", f"own_{framework}:{adapter}", *options)
    done = subprocess.run(command, cwd=BACK_ENDS, capture_output=True, text=True)
    return done.returncode, json.loads(done.stdout)


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_sound_one_passes(install, framework):
    code, result = checked(install, framework, "Sound")
    assert (code, result["violations"]) == (0, [])
    assert result["exercised"]["matches-model"]
    assert bool(result["exercised"]["prompt-matches-history"]) == (framework in WITH_TURNS)


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_faulty_one_fails(install, framework):
    code, result = checked(install, framework, "Faulty")
    assert code == 1 and result["violations"]
