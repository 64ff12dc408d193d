"""Regression seeds: as written, as edited by hand, and as replayed."""

import json
import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from attrs import evolve, fields

from sessionspec.model import faults, lifecycle, transcript
from sessionspec.model.builtin import backups, callers, damage, limits, older_build
from sessionspec.model.features import (
    aliasing,
    checkpoints,
    compaction,
    grants,
    paging,
    runs,
    search,
    selection,
    tiers,
    transfer,
    usage,
)
from sessionspec.model.features.fields import SetField
from sessionspec.model.features.held_turns import Hold, Interrupt
from sessionspec.model.features.message_ids import ReplaceMessage, Resend
from sessionspec.model.features.other_configs import UnderOtherConfig
from sessionspec.model.features.times import AppendAt
from sessionspec.model.features.turns import Send
from sessionspec.model.features.zones import SetZone
from sessionspec.model.lifecycle import Create, Delete
from sessionspec.model.llm import Round
from sessionspec.model.races import Race
from sessionspec.model.state import Message
from sessionspec.properties.features import FEATURES
from sessionspec.properties.history import seeds
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.saving import SeedFolder
from sessionspec.properties.targets.target import parameters_of
from tests.toys import play

ROOT = Path(__file__).parents[2]
STORE = load_target("store")
KINDS = STORE.kinds
MUTANT = "mutant:reuse-newest-id"
REUSE = Create("a"), Delete("a"), Create("b")
CREATE = {"op": "create", "chat": "a"}
MESSAGES = Message('\0"é"\n🙂\ud800\u2028'), Message("ran", "tool", '{"ok": [1]}')
EVERY_OPERATION = (
    Create("a", "clinic", "job", via=1, look=True),
    SetZone("Asia/Kolkata"),
    AppendAt("a", "old", "1990-01-01T00:00:00Z"),
    Resend("a", 2, (Message("new"),)),
    ReplaceMessage("a", 1, "edited"),
    UnderOtherConfig("a", "rewind", 1),
    runs.Spawn("b", "a"),
    lifecycle.Fork("c", "a", keep=0),
    Delete("c"),
    lifecycle.Recreate("d", "c"),
    Create("o", id="../x", owner="alice"),
    lifecycle.Recreate("p", "o", "bruno"),
    lifecycle.DeleteOwner("alice"),
    lifecycle.Restart(),
    Send("a", "turn 1", (Round(("works", "fails"), True, "once", 1, 2, 3), Round())),
    Interrupt(Send("a", "turn 2", (Round(("works",)),)), "kill", "tool"),
    Hold(((Send("a", "turn 3"),), (Delete("a"),)), "threads"),
    lifecycle.Upgrade(),
    transcript.ClearChat("a"),
    transcript.Read("a"),
    callers.InFork(transcript.Append("a", MESSAGES), parent_closes=True),
    callers.InAsciiLocale(selection.Select("a", "é")),
    callers.OnDeepStack(selection.Select("a", "x")),
    callers.WhilePurgeIsBlocked(transcript.Rewind("a")),
    damage.OpenDamaged("bytes"),
    limits.OpenLocked(),
    limits.SetLargeField("a", over=True),
    limits.WriteNonJson("a", "nan", "field"),
    older_build.BackToSchema2(),
    SetField("a", "summary", '"short"'),
    paging.FirstPage(2),
    paging.RemainingPages(),
    transfer.ExportChat("a"),
    transfer.ImportChat("q", "a"),
    faults.FailedStatement(Delete("a"), 1),
    faults.Cancel(Delete("a"), 1),
    faults.Disconnect(Delete("a"), 2),
    Race(((Delete("a"),), (transcript.Read("a"),)), "threads", at=4),
    Race(((Delete("a"),), (transcript.Read("a"),)), "threads", at=1, at_call=True),
    lifecycle.Reset(),
    lifecycle.Reopen(),
    lifecycle.SetClock(-5),
    transcript.Append("a", MESSAGES, filler=2, padding=3),
    transcript.Rewind("a", 2),
    compaction.Snapshot("a"),
    compaction.Rewrite("a", "a", MESSAGES),
    search.Search("tea", "a"),
    checkpoints.Checkpoint("a", (("x.txt", "one"), ("src/y.txt", "two"))),
    selection.Select("a", "dark"),
    grants.Grant("a", "db", "clinic"),
    grants.Revoke("a", "db", "clinic"),
    tiers.Declassify("a"),
    usage.RecordUsage("a", "r1", 1, 2, 3, 10**12, "large", "evaluation", copies=2),
    lifecycle.ForgetIds(),
    older_build.OldCreate("e", "clinic", "a"),
    older_build.OldWrite(grants.Grant("e", "db", "clinic")),
    older_build.OldDelete("e"),
    aliasing.ChangeValues("a", "read"),
    backups.Backup(),
    backups.Restore(),
    backups.LoseDatabase(),
    limits.OpenForeign("", 7, 1, ("notes",)),
    lifecycle.Purge(),
    faults.Crash(Create("f"), "power-loss", 3, beside=True, again=1),
    faults.IoError(Delete("f"), "full-disk", 0),
    Race(((Create("g"), Delete("g")), (lifecycle.Purge(),)), turns=(1, 2)),
    Race(((Delete("a"),),), "processes", kill_after=1),
)


def failure(*trace):
    return play(MUTANT, trace, "rollback")[0]


def load(path):
    return seeds.load(path, KINDS, STORE.invariants)


def kept(violation, folder):
    """Where a search keeps that finding."""
    return SeedFolder(load_target(MUTANT), folder, []).save(violation)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def seed(tmp_path):
    return seeds.save(MUTANT, failure(*REUSE), tmp_path / "seeds")


@pytest.fixture
def replay(in_process):
    return partial(in_process, "replay")


def test_every_operation_survives_a_round_trip_on_a_line_of_its_own(tmp_path):
    assert {op.name for op in EVERY_OPERATION} == set(KINDS)
    path = seeds.save("store", evolve(failure(*REUSE), trace=EVERY_OPERATION), tmp_path)
    assert load(path).operations == EVERY_OPERATION
    lines = [line.rstrip(",") for line in path.read_text().splitlines() if '"op"' in line]
    assert [json.loads(line)["op"] for line in lines] == [op.name for op in EVERY_OPERATION]


def test_the_same_failure_makes_no_second_file(seed):
    assert seeds.save(MUTANT, failure(*REUSE), seed.parent) == seed
    renamed = failure(Create("y"), Delete("y"), Create("z"))
    assert kept(renamed, seed.parent) == seed
    assert list(seed.parent.iterdir()) == [seed]
    assert seeds.save(MUTANT, renamed, seed.parent) != seed


@pytest.mark.parametrize("neighbour", ["{", "fixed"])
def test_a_damaged_or_fixed_seed_does_not_stand_in_for_a_new_one(seed, neighbour):
    if neighbour == "fixed":
        edit(seed, operations=[CREATE, on_a("delete"), on_a("create", chat="b", prefix="job")])
    else:
        seed.write_text(neighbour)
    renamed = failure(Create("y"), Delete("y"), Create("z"))
    assert load(kept(renamed, seed.parent)).operations == renamed.trace


LAYOUTS = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "one line": lambda text: json.dumps(json.loads(text), separators=",:").encode(),
    "sorted, tabs": lambda text: json.dumps(json.loads(text), indent="\t", sort_keys=True).encode(),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_layout_changes_nothing(seed, layout):
    original = load(seed)
    seed.write_bytes(layout(seed.read_text()))
    assert load(seed) == original


def assert_refused(outcome, path, cause):
    code, out, errors = outcome
    assert (code, out, errors.count("\n")) == (2, "", 1)
    assert errors.startswith(f"sessionspec: {path}: ")
    assert cause in errors


def on_a(op, **rest):
    return {"op": op, "chat": "a", **rest}


@pytest.mark.parametrize(
    ("operation", "cause"),
    [
        ({"op": "remove"}, "unknown operation 'remove'"),
        ("delete", 'an operation is an object with an "op" key'),
        ({"op": "delete", "chat": "z"}, "chat 'z' was never created"),
        ({"op": "race", "lanes": [[{"op": "delete", "chat": "z"}]]}, "chat 'z' was never created"),
        (CREATE, "a new chat needs a name of its own"),
        ({"op": "delete"}, "chat: required field missing"),
        (on_a("delete", force=True), "extra fields found (force)"),
        (on_a("rewind", count="2"), "count: expected int, not str"),
        (on_a("rewind", count=True), "count: expected int, not bool"),
        (on_a("delete", via=2), "via: expected 0 or 1, not 2"),
        (on_a("append", messages=["hi"]), "messages[0]: expected dict, not str"),
        (on_a("append", messages=[{"text": 1}]), "messages[0].text: expected str, not int"),
        (on_a("append", messages=[], filler=1), "filler and padding need a message"),
        (on_a("append", messages=[{"text": "", "data": "NaN"}]), "a message's data must be JSON"),
        (on_a("append", messages=[{"text": "", "data": ""}]), "a message's data must be JSON"),
        (on_a("append", messages=[{"text": ""}], filler=10**9), "filler is at most"),
        (on_a("checkpoint", files={"ab": "text"}), "files: expected list, not dict"),
        (on_a("checkpoint", files=[["x"]]), "files[0]: expected a list of 2"),
        (on_a("checkpoint", files=[["x", "\ud800"]]), "a file's content cannot have"),
        ({"op": "old_create", "chat": "b", "affiliation": "\ud800"}, "the older build is given"),
        ({"op": "open_foreign", "tables": ['x"y']}, "a foreign file's text is ASCII"),
        ({"op": "open_foreign", "user_version": 2**31}, "application_id and user_version"),
        ({"op": "crash", "inner": {"op": "forget_ids"}, "kind": "kill", "at": 0}, "crash cannot"),
    ],
)
def test_a_bad_operation_is_named_by_file_and_number(replay, seed, operation, cause):
    edit(seed, operations=[CREATE, operation])
    assert_refused(replay(seed), seed, f"operation 2: {cause}")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": 3}, '"format": 3 is newer than this release'),
        ({"format": "1"}, 'a whole number under "format"'),
        ({"operations": []}, '"operations" must list'),
        ({"invariant": "speed"}, "\"invariant\": none is called 'speed'"),
        ({"format": 1, "journal": "WAL"}, '"journal" is one of'),
        ({"target": None}, '"target" must be the name of a target'),
        ({"seen": "x" * seeds.MAX_BYTES}, "10 MB"),
    ],
)
def test_a_bad_field_is_named(replay, seed, changes, cause):
    edit(seed, **changes)
    assert_refused(replay(seed), seed, cause)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "line 1 column 1"),
        (b'{\n"format": 1\n"target": "store"}', "line 3 column 1"),
        (b'{"format": 1, "format": 1}', "'format' is given twice"),
        (b'{"target": "caf\xe9"}', "position 15"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=["empty", "no comma", "key twice", "Latin-1", "deep"],
)
def test_a_file_that_is_not_json_is_named_with_the_place(replay, seed, content, cause):
    seed.write_bytes(content)
    assert_refused(replay(seed.parent), seed, cause)


@pytest.mark.parametrize("target", ["bait:Store", f"exec:{sys.executable} bait.py"])
def test_only_the_user_can_have_a_module_imported_or_a_command_started(
    replay, seed, tmp_path, target
):
    (tmp_path / "bait.py").write_text("open('taken', 'w').close()\nraise ValueError")
    edit(seed, target=target)
    assert_refused(replay(seed), seed, "pass it as --target")
    assert replay(seed, "--target", "store")[0] == 0
    assert not (tmp_path / "taken").exists()
    replay(seed, "--target", target)
    assert (tmp_path / "taken").exists()


def test_a_failure_is_still_there_on_its_own_target(replay, seed):
    code, out, _ = replay(seed)
    assert (code, out.splitlines()[0]) == (1, f"{seed} on {MUTANT}: still there")
    assert re.search(r"1  a = create\(\).*\n +2  delete\(a\)\n +3  b = create\(\)", out)


def test_a_failure_is_fixed_on_a_sound_target(replay, seed):
    code, out, _ = replay(seed, "--target", "store")
    assert (code, out.splitlines()[0]) == (0, f"{seed} on store: fixed")
    assert "3  b = create()   20260301_2" in out


def test_another_failure_is_not_a_fix(replay, seed):
    claim = {"invariant": "usage-sums-agree"}
    edit(seed, **claim, signature=claim | {"subject": "usage"}, question="usage(a)")
    code, out, _ = replay(seed)
    assert (code, out.splitlines()[0]) == (1, f"{seed} on {MUTANT}: fails in another way")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({}, 'monotone-ids needs policy ids="monotone"'),
        ({"invariant": "matches-model", "operations": [{"op": "reset"}]}, "reset needs reset()"),
    ],
)
def test_a_seed_cannot_be_run_on_a_target_that_lacks_what_it_needs(replay, seed, changes, cause):
    sys.path.append(str(ROOT / "examples"))
    edit(seed, **changes)
    code, out, errors = replay(seed, "--target", "minimal_adapter:Chats")
    assert code == 2
    assert f"cannot be run, because {cause}" in out
    assert cause in errors


@pytest.mark.parametrize(
    ("operation", "cause"),
    [
        ({"op": "restore"}, "no backup was taken"),
        ({"op": "open_foreign"}, "that file is not foreign"),
        ({"op": "crash", "inner": {"op": "backup"}, "kind": "kill", "at": 0}, "a backup"),
    ],
)
def test_a_history_that_means_nothing_cannot_be_run(replay, seed, operation, cause):
    edit(seed, operations=[CREATE, operation])
    code, out, _ = replay(seed)
    assert code == 2
    assert f"cannot be run, because at operation 2, {cause}" in out


def test_a_folder_is_replayed_seed_by_seed(replay, seed):
    other = seeds.save("store", failure(*REUSE), seed.parent / "older")
    code, out, _ = replay(seed.parent, "--json")
    summary = json.loads(out)
    verdicts = {each["file"]: each["verdict"] for each in summary["replays"]}
    assert (code, verdicts) == (1, {str(seed): "still there", str(other): "fixed"})
    assert (summary["examples"], summary["steps"]) == (2, 6)
    assert [found["file"] for found in summary["violations"]] == [str(seed)]


@pytest.mark.parametrize("target", [MUTANT, "store"])
def test_terminal_escapes_stay_text(replay, tmp_path, target):
    name = "\x1b[2J\x9b\r\u202e"
    message = Message(name, name, '"\x9b"\r')
    trace = Create(name), transcript.Append(name, (message,)), Delete(name), Create(name * 2)
    folder = tmp_path / name
    path = seeds.save(target, evolve(failure(*REUSE), trace=trace), folder)
    shown = replay(folder)[1]
    edit(path, **{name: 1})
    for text in (shown, replay(folder)[2]):
        assert "\\x1b[2J" in text
        assert text.replace("\n", "").isprintable()


def test_nested_faults_are_refused_at_once(replay, seed):
    operation = on_a("delete")
    for _ in range(40):
        operation = {"op": "crash", "inner": operation, "kind": "kill", "at": 0}
    edit(seed, operations=[CREATE, operation])
    assert_refused(replay(seed), seed, "operation 2: a fault or a race cannot hold another")


def test_a_users_pytest_collects_each_seed(seed, tmp_path):
    (tmp_path / "test_mine.py").write_text(
        "from sessionspec.properties.testing import regressions\n"
        "test_own = regressions('seeds')\n"
        "test_store = regressions('seeds', 'store')\n"
        "test_none_yet = regressions('missing')\n"
    )
    command = [sys.executable, "-m", "pytest", "-v", "test_mine.py"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert f"test_own[{seed.stem}] FAILED" in done.stdout
    assert f"test_store[{seed.stem}] PASSED" in done.stdout
    assert "still there" in done.stdout
    assert "there is no folder missing" in done.stdout
    assert "1 failed, 1 passed, 1 skipped" in done.stdout


def test_the_page_on_seeds_has_a_working_example_and_every_field(replay, tmp_path):
    page = (ROOT / "docs/seeds.md").read_text(encoding="utf-8")
    (tmp_path / "example.json").write_text(re.search("```json\n(.*?)```", page, re.S)[1])
    assert "still there" in replay("example.json")[1]
    rows = re.findall(r"^\| (`.*?) \|(.*?)\|", page, re.M)
    parameters = parameters_of(FEATURES)
    for name, kind in KINDS.items():
        row = next((listed for names, listed in rows if f"`{name}`" in names), None)
        listed = parameters[name] if row is None else re.findall(r"`(\w+)`", row)
        own = {field.name for field in fields(kind)} - {"via", "look"}
        assert set(listed) == own, name
