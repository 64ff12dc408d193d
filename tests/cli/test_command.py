"""The command, as a user or a script meets it."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sessionspec.properties import commands
from sessionspec.properties.invariants import INVARIANTS
from sessionspec.properties.search.loading import load_target
from tests.toys import forgets_role, variant

ROOT = Path(__file__).parents[2]
# The example store, made to talk on standard output.
NOISY = f"""
import sys
sys.path.append({str(ROOT / "examples")!r})
from minimal_adapter import Chats
print("noise on import")

class Store(Chats):
    def delete(self, chat):
        print("noise at work", flush=True)
        super().delete(chat)
"""


@pytest.fixture
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch")


def test_one_seed_gives_one_run_and_leaves_nothing_behind(sessionspec, tmp_path, scratch):
    def run(hash_seed):
        env = {"TMPDIR": str(scratch), "PYTHONHASHSEED": hash_seed}
        done = sessionspec("check", "--seed", 7, "--examples", 4, "--json", env=env)
        assert (done.returncode, done.stderr) == (0, "")
        # What a real race or kill exercises depends on timing. The histories must not.
        return json.loads(done.stdout) | dict.fromkeys(("seconds", "exercised", "situations"))

    assert run("1") == run("2")
    assert list(scratch.iterdir()) == list(tmp_path.iterdir()) == []


def test_without_a_seed_each_run_is_new(named, in_process):
    search = "check", named(variant()), "--examples", 10, "--json"
    first, second = in_process(*search).json, in_process(*search).json
    assert first["seed"] != second["seed"]
    assert first["operations"] != second["operations"]


def test_json_is_one_object_whatever_the_store_prints(sessionspec, tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY)
    done = sessionspec("check", "noisy:Store", "--seed", 3, "--examples", 5, "--json")
    run = json.loads(done.stdout)
    assert (done.returncode, run["violations"]) == (0, [])
    assert (run["target"], run["seed"], run["examples"]) == ("noisy:Store", 3, 5)
    assert run["steps"] == sum(run["operations"].values()) > 0
    assert isinstance(run["seconds"], float)
    assert list(run["invariants"]) == list(INVARIANTS)
    assert run["invariants"]["matches-model"] == "held"
    assert run["invariants"]["usage-sums-agree"] == "not-applicable"
    assert "noise on import" in done.stderr and "noise at work" not in done.stderr


def test_one_example_is_enough_for_each_invariant_to_be_exercised(in_process):
    run = in_process("check", "--seed", 1, "--examples", 1, "--json").json
    applying = [each.name for each in load_target("store").applying]
    assert {run["invariants"][name] for name in applying} == {"held"}
    assert all(run["exercised"][name] for name in applying)


def test_what_no_example_exercised_has_not_held(in_process):
    seed = ROOT / "tests/history/releases/6e6691a/usage-sums-agree-86f87993.json"
    run = in_process("replay", seed, "--target", "store", "--json").json
    assert run["invariants"]["usage-sums-agree"] == "held"
    untested = [name for name, times in run["exercised"].items() if not times]
    assert {run["invariants"][name] for name in untested} == {"unexercised", "not-applicable"}


def test_a_violation_is_printed_saved_and_can_be_marked_as_known(in_process):
    search = "check", "mutant:reuse-newest-id", "--seed", 1, "--examples", 2
    code, out, _ = in_process(*search, "--save", "my seeds")
    assert code == 1
    assert re.search("^monotone-ids +broken", out, re.M)
    assert (
        "monotone-ids is broken: under one prefix, each new number exceeds every earlier one.\n"
        "\n"
        "  1  a = create()   20260301_1\n"
        "  2  delete(a)\n"
        "  3  b = create()   20260301_1\n"
        "\n"
        '  the id of b   expected "20260301_2 or later", got "20260301_1"\n'
    ) in out
    assert out.endswith("(seed 1)\n")
    path = re.search("^replay: sessionspec replay '(my seeds/monotone-ids-.*)'$", out, re.M)[1]

    code, out, _ = in_process("replay", path, "--json")
    [found] = json.loads(out)["violations"]
    assert (code, found["invariant"]) == (1, "monotone-ids")
    assert found["message"].startswith("the id of b: expected")
    assert [op["op"] for op in found["trace"]] == ["create", "delete", "create"]

    code, out, _ = in_process(*search, "--known", "my seeds")
    assert code == 0
    assert "known: monotone-ids" in out and "no new violation" in out

    code, out, _ = in_process("check", "--seed", 1, "--examples", 1, "--known", path)
    assert code == 0
    assert f"fixed: the known violation in {path} is gone" in out


def test_mutants_says_what_caught_each(in_process):
    code, out, _ = in_process("mutants", "usage-skips-totals", "--json")
    [caught] = json.loads(out)["mutants"]
    assert code == 0
    assert (caught["name"], caught["caught_by"]) == ("usage-skips-totals", "usage-sums-agree")
    assert caught["trace"][-1]["op"] in ("record_usage", "send")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("check stor", "no target is called 'stor'"),
        ("check mutant:none", "no mutant is called 'none'"),
        ("check no_such_module:Store", "cannot import no_such_module:Store"),
        ("check json:Store", "cannot import json:Store"),
        ("check os:sep", "must be an adapter class"),
        ("check exec:", "no command follows the colon"),
        ("check exec:./missing", "cannot start it"),
        ("check --examples 0", "--examples"),
        ("check --seed x", "--seed"),
        ("check --quick", "--quick"),
        ("check --known missing", "missing: No such file"),
        ("check --save file", "file"),
        ("check --report file/report.html", "file"),
        ("fuzz --time soon", "--time takes a duration"),
        ("fuzz --time 0s", "--time takes a duration"),
        ("fuzz --workers 0", "--workers"),
        ("check --time 5x", "--time takes a duration"),
        ("check --call-timeout 0", "--call-timeout"),
        ("check --from-python ./no-python", "there is no interpreter ./no-python"),
        ("check mutant:reuse-newest-id --from-python sh", "does not apply to"),
        ("exhaust --depth 0", "--depth"),
        ("exhaust --only crate", "has no operation 'crate'"),
        ("mutants none", "no mutant is called 'none'"),
        ("replay", "Missing argument"),
        ("replay .", "there is no seed in ."),
        ("replay missing.json --json", "missing.json: No such file"),
        ("verify", "No such command"),
    ],
)
def test_what_cannot_run_exits_2_with_one_line(in_process, tmp_path, arguments, cause):
    (tmp_path / "file").touch()
    code, out, errors = in_process(*arguments.split())
    assert (code, out, errors.count("\n")) == (2, "", 1)
    assert errors.startswith("sessionspec: ") and cause in errors


def test_a_bug_in_the_suite_is_not_a_violation(in_process, monkeypatch):
    monkeypatch.setattr(commands, "spec_page", lambda _: 1 / 0)
    code, _, errors = in_process("spec")
    assert code == 2
    assert "ZeroDivisionError" in errors


def test_with_no_arguments_the_commands_are_listed(in_process):
    listed = re.findall(r"^  (\w+)  ", in_process()[1], re.M)
    assert set(listed) >= {"check", "fuzz", "exhaust", "replay", "mutants", "spec"}


def test_ctrl_c_gives_a_summary_and_leaves_no_scratch(tmp_path, scratch):
    (tmp_path / "noisy.py").write_text(NOISY)
    command = [sys.executable, "-m", "sessionspec.properties.cli", "check", "noisy:Store"]
    with subprocess.Popen(
        [*command, "--seed", "1", "--examples", "5000", "--json"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(scratch), "SESSIONSPEC_DEBUG": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert "noise at work\n" in process.stderr  # Reads up to the first such line.
        process.send_signal(signal.SIGINT)
        out, errors = process.communicate()
    assert process.returncode == 2
    assert json.loads(out)["problems"] == ["the search was interrupted"]
    assert "Traceback" not in errors
    assert list(scratch.iterdir()) == []


def test_the_page_on_commands_has_every_option_and_json_key(checked, in_process):
    page = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    run = checked(variant(read=forgets_role), "--json").json
    keys = {*run, *run["violations"][0], *in_process("exhaust", "--depth", 1, "--json").json}
    helps = [in_process(name, "--help").out for name in ("check", "fuzz", "exhaust", "replay")]
    options = set(re.findall(r"^  (--[\w-]+)", "".join(helps), re.M)) - {"--help"}
    assert [key for key in keys if f"`{key}`" not in page] == []
    assert [option for option in options if not re.search(f"`{option}[ `]", page)] == []


def test_the_json_has_the_keys_that_programs_rely_on(checked):
    run = checked(variant(read=forgets_role), "--json").json
    keys = """target seed examples steps seconds invariants operations exercised situations
        violations fixed problems undecided kills crowded"""
    assert run.keys() >= set(keys.split())
    keys = "invariant subject message known file trace config signature"
    assert run["violations"][0].keys() >= set(keys.split())


def test_the_committed_spec_is_current(in_process):
    assert in_process("spec") == (0, (ROOT / "docs/spec.md").read_text(encoding="utf-8"), "")
