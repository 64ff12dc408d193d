"""Stores in another process: the Node example, and children that misbehave."""

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from sessionspec.model.lifecycle import Create, Delete
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append
from sessionspec.properties.errors import CannotRun
from sessionspec.properties.faults import syscalls
from sessionspec.properties.host import program
from sessionspec.properties.search.loading import EXEC_TIMEOUT
from tests import toys
from tests.toys import histories

NODE = Path(__file__).parents[2] / "examples" / "node"
COMMAND = [sys.executable, "-m", "sessionspec.properties.cli"]
CHILD = """
import json, os, socket, subprocess, sys, time

hello = {"protocol": 1, "methods": ["create", "append", "read", "delete"]}
stores = {}

def start_a_helper():
    # The test sees this socket close once both processes are gone.
    global witness
    witness = socket.create_connection(("127.0.0.1", int(os.environ["WITNESS"])))
    subprocess.Popen(["sleep", "60"], pass_fds=[witness.fileno()])

def perform(method, chats, id=None, chat=None, messages=None, **_):
    if method == "hello":
        return {"result": hello}
    if method == "create":
        chats.setdefault(id, [])
        return {"result": id}
    if chat is not None and chat not in chats:
        return {"refused": "no such chat"}
    if method == "append":
        chats[chat] += messages
    if method == "delete":
        del chats[chat]
    return {"result": chats[chat]} if method == "read" else {}

for line in sys.stdin:
    request = json.loads(line)
    method, chats = request["method"], stores.setdefault(request.get("connection"), {})
    reply = {"id": request["id"], **perform(method, chats, **request["params"])}
    if method == %r:
        %s
    print(json.dumps(reply), flush=True)
"""
ONE_HELPER = "'witness' in globals() or start_a_helper()"


@pytest.fixture
def script(tmp_path):
    """The target of a correct child that also runs `code` before it answers `method`."""

    def write(method="", code="pass"):
        (tmp_path / "child.py").write_text(CHILD % (method, code))
        return "exec:" + shlex.join([sys.executable, "-S", str(tmp_path / "child.py")])

    return write


@pytest.fixture
def witness(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        monkeypatch.setenv("WITNESS", str(server.getsockname()[1]))
        yield server


@pytest.fixture
def node():
    if not (shutil.which("node") and (NODE / "node_modules").is_dir()):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("needs node, and `npm install` in examples/node")


def search(target, examples=5):
    return toys.search(target, examples)


def complaint(target):
    with pytest.raises(CannotRun) as raised:
        search(target)
    assert "\n" not in str(raised.value)
    return str(raised.value)


def is_closed(connection):
    with connection:
        connection.settimeout(30)
        return connection.recv(1) == b""


def test_the_node_example_passes_under_crashes_and_disk_errors(node):
    result = search("exec:" + shlex.join(["node", str(NODE / "adapter.js")]), examples=10)
    assert (result.findings, result.problems) == ([], [])
    held = {name for name, status in result.invariants.items() if status == "held"}
    assert held >= {
        "no-inheritance",
        "nothing-left-behind",
        "grants-stay-in-scope",
        "usage-is-conserved",
        "reopen-changes-nothing",
        "all-or-nothing",
    }
    if syscalls.unavailable() is None:
        assert result.tally.operations["crash"] and result.tally.operations["io_error"]


def test_the_node_example_fails_with_its_delete_broken(node, tmp_path):
    for name in ("adapter.js", "package.json"):
        shutil.copy(NODE / name, tmp_path)
    (tmp_path / "node_modules").symlink_to(NODE / "node_modules")
    source, line = (NODE / "store.js").read_text(), "DELETE FROM grants WHERE chat = ?"
    assert line in source
    (tmp_path / "store.js").write_text(source.replace(line, f"{line} AND 0"))
    result = search("exec:" + shlex.join(["node", str(tmp_path / "adapter.js")]), examples=2)
    assert [names for _, names in histories(result)] == [
        ["create", "grant", "delete"],
        ["create", "grant", "delete", "recreate"],
    ]
    assert {"nothing-left-behind", "no-inheritance"} <= {e.violation.invariant for e in result.new}


def test_a_child_serves_many_histories(script, tmp_path):
    """One is asked what it offers, one has the histories that may restart it, and one the rest.
    A change of time zone takes one more for the new zone, and one for the way back."""
    log = tmp_path / "starts"
    result = search(script("hello", f"print('started', file=open({str(log)!r}, 'a'))"))
    assert (result.exit_code, result.tally.examples) == (0, 5)
    assert result.invariants["reopen-changes-nothing"] == "not-applicable"
    assert 3 <= log.read_text().count("started") <= 3 + 2 * result.tally.operations["set_zone"]


def test_a_child_may_say_much_on_stderr(script):
    assert search(script("open", "sys.stderr.write('x' * 300_000)"), examples=2).exit_code == 0


def test_a_finding_has_what_the_child_said_on_stderr(script, capfd):
    code = "print('cannot delete', file=sys.stderr); reply = {'id': reply['id'], 'error': 'no'}"
    assert toys.first_violation(script("delete", code)).log == ("cannot delete",)
    assert capfd.readouterr().err == ""


def test_each_config_is_opened_and_may_have_its_own_policy(script, tmp_path):
    strict = "{'policy': {'batch': 'atomic'}} if request['params']['config'] == 'strict' else None"
    target = script("open", f"reply['result'] = {strict}")
    code = (tmp_path / "child.py").read_text()
    code = code.replace('"protocol": 1', '"protocol": 1, "configs": ["plain", "strict"]')
    (tmp_path / "child.py").write_text(code)
    loaded = toys.load_target(target)
    assert {name: each.batch for name, each in loaded.policies.items()} == {
        "plain": "prefix",
        "strict": "atomic",
    }


def test_an_error_is_a_violation_with_its_history(script):
    result = search(
        script("append", "reply.setdefault('refused', None) or reply.update(error='oh')")
    )
    # It stores what it then fails, so an odd batch is also a refusal that changed something.
    [found] = [each.violation for each in result.new if each.violation.subject == "append"]
    assert [op.name for op in found.trace] == ["create", "append"]
    assert found.seen == "StoreError: oh"


def test_an_error_does_not_pass_for_a_refusal(script):
    result = search(script("append", "reply['error'] = reply.pop('refused', None)"), examples=15)
    assert [finding.violation.invariant for finding in result.findings] == ["stale-handles-refused"]


@pytest.mark.parametrize(
    ("method", "code", "words"),
    [
        ("hello", "sys.exit('no config')", ["status 1", "first opened", "no config"]),
        ("read", "print('debug: reading')", ['printed "debug: reading', '"read"']),
        ("read", "os.write(1, b'\\xff\\x1b\\n')", ["printed", '"read"']),
        ("read", "print('[' * 100_000)", ["printed", '"read"']),
        ("create", "print(json.dumps(reply))", ["printed", "not one line of JSON"]),
        ("create", "reply['id'] = 0", ["printed", '"create"']),
        ("create", "reply['eror'] = 'oh'", ["printed", "eror"]),
        ("read", "while True: os.write(1, b'x' * 65536)", ["a line of over 1 MiB"]),
        ("read", "reply['result'] = 'text'", ["read must return a list"]),
        ("open", "reply['error'] = 'no disk'", ["no disk"]),
        ("hello", "hello['protocol'] = 2", ["protocol 2", "protocol 1"]),
        ("hello", "reply['error'] = 'too new'", ["protocol 1", "too new"]),
        ("hello", "del hello['methods']", ['no list of "methods"']),
        ("hello", "hello['methods'].pop(2)", ["no method read(chat)"]),
        ("hello", "hello['methods'].append('isGranted')", ["unknown method 'isGranted'"]),
        ("hello", "hello['keptTables'] = []", ["unknown field 'keptTables'"]),
        ("hello", "hello['policy'] = {'ids': 'mine'}", ["policy ids", "'mine'"]),
        ("hello", "hello['policy'] = {'sharing': 'threads'}", ['raced by "processes"']),
    ],
)
def test_a_child_that_misbehaves_is_named(script, monkeypatch, method, code, words):
    monkeypatch.setattr(program, "MAX_LINE", 2**20)
    message = complaint(script(method, code))
    assert [word for word in words if word not in message] == []


@pytest.mark.parametrize(
    ("code", "seen", "said"),
    [
        ("1 / 0", "exited with status 1", "ZeroDivisionError"),
        ("sys.exit('TypeError: x\\n  at y\\nNode.js')", "exited with status 1", "TypeError: x"),
        ("os.kill(os.getpid(), 9)", "killed by signal 9", ""),
        ("os._exit(0)", "exited with status 0", ""),
        ("os.close(1); time.sleep(60)", "closed its output", ""),
    ],
)
def test_a_child_that_dies_is_a_violation_with_its_last_words(script, code, seen, said):
    result = search(script("delete", code), examples=3)
    assert [names for _, names in histories(result)] == [["create", "delete"]]
    violation = result.findings[0].violation
    assert seen in violation.seen
    assert said in "\n".join(violation.stack)


@pytest.mark.parametrize("then", [[], [Create("c")], [Append("b", (Message("hello"),))]])
def test_a_child_that_closes_its_input_is_a_violation(script, then):
    """Whichever call comes next finds it."""
    code = "os.close(0); print(json.dumps(reply), flush=True); time.sleep(60)"
    found = toys.play(script("delete", code), [Create("a"), Create("b"), Delete("a"), *then])
    assert found and all("closed its input" in each.seen for each in found)


@pytest.mark.parametrize(
    ("code", "seen", "said"),
    [
        ("time.sleep(60)", "hung", ""),
        ("while True: print('retrying', file=sys.stderr); time.sleep(0.01)", "hung", "retrying"),
        ("while True: os.write(1, b'.'); time.sleep(0.01)", "hung", ""),
        ("os._exit(3)", "exited with status 3", ""),
    ],
)
def test_a_stuck_child_is_killed_with_its_children(script, witness, monkeypatch, code, seen, said):
    monkeypatch.setenv(EXEC_TIMEOUT, "1")
    result = search(script("create", f"start_a_helper()\n        {code}"), examples=1)
    assert [names for _, names in histories(result)] == [["create"]]
    assert seen in result.findings[0].violation.seen
    assert said in "\n".join(result.findings[0].violation.stack)
    assert is_closed(witness.accept()[0])


def test_a_child_that_stops_reading_cannot_block_a_long_request(script, in_process, tmp_path):
    target = script("create", "print(json.dumps(reply), flush=True); time.sleep(60)")
    long = {"op": "append", "chat": "a", "messages": [{"text": "x"}], "padding": 2**22}
    operations = [{"op": "create", "chat": "a"}, long]
    seed = {"format": 1, "target": target, "invariant": "matches-model", "operations": operations}
    (tmp_path / "seed.json").write_text(json.dumps(seed))
    code, out, _ = in_process("replay", "seed.json", "--target", target, "--call-timeout", 1)
    assert (code, "the call hung" in out) == (1, True)


@pytest.mark.parametrize("command", ["", "./no-such-program", "'unclosed"])
def test_a_command_that_cannot_start(command):
    assert "cannot start" in complaint(f"exec:{command}")


@pytest.mark.parametrize("setting", ["soon", "0", "nan"])
def test_a_bad_time_limit_is_named(script, monkeypatch, setting):
    monkeypatch.setenv(EXEC_TIMEOUT, setting)
    assert EXEC_TIMEOUT in complaint(script())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_nothing_running(script, witness, tmp_path, number):
    target = script("create", ONE_HELPER)
    with subprocess.Popen(
        [*COMMAND, "check", target, "--examples", "1000000"],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
    ) as suite:
        try:
            witness.accept()[0].close()  # That of the child which is asked what it offers.
            connection, _ = witness.accept()
        finally:
            os.killpg(suite.pid, number)  # As a terminal does.
        said = suite.communicate(timeout=30)[1]
    assert is_closed(connection)
    if number != signal.SIGKILL:
        assert (suite.returncode, said) == (2, "sessionspec: the search was interrupted\n")


def test_each_fuzz_worker_has_a_child_of_its_own(script, witness, tmp_path):
    target = script("create", ONE_HELPER)
    arguments = ["fuzz", target, "--workers", "2", "--json"]
    with subprocess.Popen([*COMMAND, *arguments], cwd=tmp_path, stdout=subprocess.PIPE) as suite:
        try:
            connections = [witness.accept()[0] for _ in range(3)]  # One is asked what it offers.
        finally:
            suite.terminate()
        report = json.loads(suite.communicate(timeout=30)[0])
    assert report["violations"] == []
    assert all(map(is_closed, connections))
