"""A store behind an HTTP server, which its adapter says how to start."""

import asyncio
import json
import os
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path
from runpy import run_path

import pytest
from attrs import evolve

from sessionspec.model.faults import AFTERWARDS, Crash, IoError
from sessionspec.model.features.held_turns import Interrupt
from sessionspec.model.features.turns import Send
from sessionspec.model.lifecycle import Create, Delete, Reopen
from sessionspec.model.races import Race
from sessionspec.model.state import Message
from sessionspec.model.text import planted_word
from sessionspec.model.transcript import Append
from sessionspec.properties.errors import CannotRun
from sessionspec.properties.faults import syscalls
from sessionspec.properties.machines.cases import cases_of
from sessionspec.properties.machines.opening import opening_pass
from sessionspec.properties.run.options import RunOptions
from sessionspec.properties.run.replay import play
from sessionspec.properties.run.tally import Tally
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.plain_test import plain_test
from sessionspec.properties.targets.supervisor import Supervisor
from tests import toys
from tests.targets import served

needs_seccomp = pytest.mark.skipif(bool(syscalls.unavailable()), reason="it needs seccomp")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux adopts a daemon")


def say(text, **options):
    return Append("a", (Message(planted_word(text)),), **options)


A_CHAT = [Create("a"), say("first")]
A_FULL_DISK = [*A_CHAT, IoError(say("second"), "full-disk"), Reopen(look=True)]


def server(variant, **members):
    return toys.variant(served.Sound, variant=variant, **members)


def supervisor_of(adapter, reuse=False, **loading):
    target = load_target(adapter, **loading)
    capabilities = target.capabilities - {"reuse"} | ({"reuse"} if reuse else set())
    return Supervisor(evolve(target, capabilities=capabilities))


def played(adapter, history, **loading):
    with supervisor_of(adapter, **loading) as supervisor:
        return play(supervisor, history, RunOptions())


def controls_of(run):
    tally = Tally()
    tally.count(run)
    return set(tally.controls)


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.fixture(autouse=True)
def starts(tmp_path, monkeypatch):
    """Gives the processes that have been started so far. None may outlive a test."""
    (file := tmp_path / "starts").touch()
    monkeypatch.setenv("STARTS", str(file))

    def started():
        return [int(pid) for pid in file.read_text().split()]

    yield started
    assert [*filter(is_running, started())] == []


@needs_seccomp
def test_a_cache_that_is_updated_before_the_commit_is_found_with_the_servers_log():
    [violation, *_] = played(served.CachesFirst, A_FULL_DISK).violations
    assert violation.invariant == "reopen-changes-nothing"
    assert "cannot save: No space left on device" in violation.log


@needs_seccomp
def test_its_twin_passes_and_each_fault_is_seen_to_stop_a_write():
    run = played(served.Sound, [*A_FULL_DISK, Crash(say("third"), "kill", 0)])
    assert run.violations == []
    assert controls_of(run) >= {("all-or-nothing", "crash"), ("all-or-nothing", "disk error")}


def test_the_example_passes_and_is_the_one_in_the_manual():
    example = toys.ROOT / "examples" / "http_adapter.py"
    run = played(run_path(str(example))["Chats"], [*A_CHAT, Reopen(look=True), Delete("a")])
    assert (run.violations, len(run.steps)) == ([], 4)
    assert example.read_text() in (toys.ROOT / "docs" / "http.md").read_text()


def test_a_reopen_restarts_the_server_however_many_clients_it_has(starts):
    with supervisor_of(server("Sound", policy={"sharing": "threads"})) as supervisor:
        before = len(starts())
        run = play(supervisor, [*A_CHAT, Reopen(via=1, look=True)], RunOptions())
    assert (run.violations, len(starts()) - before) == ([], 2)
    assert run.steps[-1].is_new_process


def test_a_reopen_waits_for_a_server_to_save_and_a_crash_does_not():
    def command(self, folder, port):  # The shell ends at once on SIGTERM, before the server has.
        return ["sh", "-c", '"$@"; exit', "sh", *served.Sound.command(self, folder, port)]

    with supervisor_of(server("SavesOnStop", command=command, preload=())) as supervisor:
        assert play(supervisor, [*A_CHAT, Reopen(look=True)], RunOptions()).violations == []
        crash = [Create("a"), Crash(say("first"), "kill", AFTERWARDS)]
        assert play(supervisor, crash, RunOptions()).violations


@needs_seccomp
def test_a_server_that_saves_as_it_stops_reports_a_failure_by_its_exit_status():
    run = played(server("SavesOnStop", policy={"durability": "close"}), A_FULL_DISK)
    assert run.violations == []
    assert "exited with status 1 as it stopped" in run.steps[2].fault.gave_up_with.message


def test_a_server_that_dies_is_a_finding_with_its_last_words():
    [violation] = played(server("DiesOnDelete"), [*A_CHAT, Delete("a")]).violations
    assert violation.is_fatal
    assert "the server exited with status 3" in violation.message
    assert violation.log == ("out of luck",)
    assert plain_test(load_target(served.Sound), violation) is None  # It would have no server.


def test_an_async_adapter_races_its_clients_and_cancels_none():
    async def append(self, chat, messages):
        await asyncio.to_thread(served.Sound.append, self, chat, messages)

    race = Race(((say("one"),), (say("two"),)), "tasks")
    adapter = server("Sound", append=append, policy={"sharing": "tasks"})
    run = played(adapter, [*A_CHAT, race, Reopen(look=True)])
    assert (run.violations, len(run.steps)) == ([], 4)
    assert not run.target.can("cancel")


def test_a_race_of_processes_is_one_of_servers(starts):
    race = Race(((say("one"),), (say("two"),)), "processes")
    with supervisor_of(server("Sound", policy={"sharing": "processes"})) as supervisor:
        before = len(starts())
        run = play(supervisor, [*A_CHAT, race], RunOptions())
    assert run.steps[-1].race
    assert len(starts()) - before == 4  # One before the race, one for each lane, and one after.


def test_turns_outlive_a_restart_and_a_kill_within_one():
    turns = [Send("a", "1"), Reopen(), Interrupt(Send("a", "2"), "kill"), Send("a", "3")]
    run = played(served.Turns, [Create("a"), *turns])
    assert (run.violations, len(run.steps)) == ([], 5)
    assert run.steps[3].is_struck


@pytest.mark.parametrize(
    ("adapter", "problem"),
    [
        (server("WillNotStart"), "status 1 before it was ready; its log ends: no licence file$"),
        (server("NeverListens", start_timeout=0.5), "not ready in 0.5 seconds: GET / got no"),
        (server("Sound", ready_path="/up", start_timeout=1), "GET /up answered 501"),
        (server("", preload=(), command=lambda *_: ["no-such-server"]), "cannot run no-such-serv"),
        (server("", preload=(), command=lambda *_: ["true"]), "must stay in the foreground"),
        (server("", command=lambda *_: "npm start"), "must return a list of arguments"),
        (server("", command=lambda *_: ["npm", "start"]), "with `preload`, command must"),
    ],
)
def test_a_server_that_will_not_start_is_one_clear_error(adapter, problem):
    with pytest.raises(CannotRun, match=problem) as raised:
        load_target(adapter)
    assert "\n" not in str(raised.value)


@needs_linux
def test_a_hang_leaves_no_process_even_of_a_daemon(starts):
    history = [*A_CHAT, Crash(say("second"), "kill", 0), Delete("a")]
    [violation] = played(served.HangsOnDelete, history, call_timeout=1).violations
    assert violation.is_hang
    assert starts()


@needs_linux
def test_nor_does_the_death_of_the_adapters_process(starts):
    [violation] = played(
        server("HangsOnDelete", delete=toys.exits), [*A_CHAT, Delete("a")]
    ).violations
    assert violation.is_fatal
    assert starts()


@needs_linux
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_nor_does_a_signal_to_the_suite(number, tmp_path, starts):
    operations = [{"op": "create", "chat": "a"}, {"op": "delete", "chat": "a"}]
    seed = {"format": 2, "target": "any", "invariant": "matches-model", "operations": operations}
    (tmp_path / "seed.json").write_text(json.dumps(seed))
    replay = "replay", "--target", f"{served.__name__}:HangsOnDelete", "seed.json"
    with subprocess.Popen(
        [sys.executable, "-m", "sessionspec.properties.cli", *replay],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(toys.ROOT), "TMPDIR": str(tmp_path)},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # Even under nohup.
    ) as suite:
        while not Path(tmp_path, "hanging").exists():
            assert suite.poll() is None
            time.sleep(0.01)
        os.killpg(suite.pid, number)
    deadline = time.monotonic() + 10  # Nothing can wait for the guard of a suite that is killed.
    while number == signal.SIGKILL and any(map(is_running, starts())):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_reused_server_starts_once_and_gives_each_history_ids_of_its_own(starts, tmp_path):
    def create(self, id):
        with (tmp_path / "ids").open("a") as ids:
            print(id, file=ids)
        return served.Sound.create(self, id)

    with supervisor_of(server("Sound", create=create), reuse=True) as supervisor:
        before = len(starts())
        runs = [play(supervisor, [*A_CHAT, Create("b")], RunOptions()) for _ in range(3)]
        assert len(starts()) - before == 1
        play(supervisor, A_CHAT, RunOptions(needs_a_fresh_store=True))
        assert len(starts()) - before == 2
    assert [(run.violations, run.is_undecided) for run in runs] == [([], False)] * 3
    assert len(set((tmp_path / "ids").read_text().split()[-7:-1])) == 6
    assert any(name == "nothing-left-behind" for name, _ in controls_of(runs[-1]))


def test_chats_that_cannot_be_deleted_stay_on_a_reused_server_unless_they_can_be_listed():
    for chats, is_reused in [(None, True), (served.Sound.chats, False)]:
        with supervisor_of(server("Sound", delete=None, chats=chats), reuse=True) as supervisor:
            _, second = (play(supervisor, A_CHAT, RunOptions()) for _ in range(2))
        assert (second.violations, second.is_undecided) == ([], False)
        assert bool(second.driver.reused) == is_reused


def test_residue_on_a_reused_server_is_found_by_the_stored_id_and_confirmed_on_a_fresh_one():
    adapter = server("KeepsADeletedId", dump_storage=lambda self: {})
    with supervisor_of(adapter, reuse=True) as supervisor:
        play(supervisor, A_CHAT, RunOptions())
        run = play(supervisor, [*A_CHAT, Delete("a")], RunOptions())
    assert run.driver.reused
    assert [each.invariant for each in run.violations] == ["nothing-left-behind"]
    assert run.violations[0].found == "chat_1"


def test_what_only_a_reused_server_shows_is_a_warning_and_in_time_ends_the_reuse():
    with supervisor_of(server("WearsOut"), reuse=True) as supervisor:
        runs = [play(supervisor, A_CHAT, RunOptions()) for _ in range(5)]
    assert [run.violations for run in runs] == [[]] * 5
    assert [run.is_undecided for run in runs] == [False, True, True, True, False]
    assert "not on a fresh one" in supervisor.warnings["reuse"]


def test_each_history_of_a_runtime_can_be_sent_to_a_worker():
    target = load_target(served.Turns)
    opening = [each for group in opening_pass(target) for each in group]
    scenarios = [*opening, *(case.scenario for case in cases_of(target))]
    titles = [each.title for each in pickle.loads(pickle.dumps(scenarios))]
    assert "a turn with a kill" in titles
