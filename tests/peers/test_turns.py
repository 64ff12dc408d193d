"""What a check with no hint finds in the frameworks' own loops."""

from pathlib import Path

from environments import current
from known_faults import faults

OPTIONS = "--seed", 0, "--examples", 5, "--workers", 1


def finding(result, invariant):
    found = [each for each in result["violations"] if each["invariant"] == invariant]
    return min(found, key=lambda each: len(each["trace"]))


def test_an_agent_on_a_saver_sends_a_call_that_was_left_open(install):
    result = install(current("langgraph")).check("langgraph", *OPTIONS)
    assert len(finding(result, "tool-calls-are-paired")["trace"]) <= 4


def test_an_older_strands_leaves_a_call_open_and_the_current_one_does_not(install, tmp_path):
    older = install(faults()["strands-orphaned-tool-use"].pair.faulty)
    found = finding(older.check("strands", *OPTIONS, "--save", tmp_path), "tool-calls-are-paired")
    assert len(found["trace"]) <= 4
    seed = Path(found["file"])
    assert install(current("strands")).verdicts("strands", [seed]) == {seed: "fixed"}


def test_strands_loses_its_pinned_messages_at_a_restart(install):
    result = install(current("strands")).check("strands", *OPTIONS)
    assert "pinned" in finding(result, "reopen-changes-nothing")["config"]
