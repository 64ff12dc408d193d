"""A store that dies, hangs, leaks or talks still gets the right verdict, and so does a bad day."""

import json
import os
import re
import shutil
import subprocess
from itertools import count
from pathlib import Path

import pytest
from attrs import frozen

from sessionspec.properties import scratch
from sessionspec.properties.extend import Feature, OnChat
from tests import toys
from tests.toys import Async, Chats, InMemory, Remembers, steps, variant

IMPATIENT = "--call-timeout", 1


@pytest.mark.parametrize(
    ("base", "delete", "seen"),
    [
        (Chats, toys.exits, "the store's process exited with status 0"),
        (Chats, toys.segfaults, "the store's process was killed by SIGSEGV"),
        (InMemory, toys.deadlocks, "the call hung"),
        (Async, toys.awaits_for_ever, "the call hung"),
    ],
    ids=["exit", "segfault", "deadlock", "await"],
)
def test_a_death_or_a_hang_has_a_history_a_stack_and_a_seed(checked, base, delete, seen):
    done = checked(variant(base, delete=delete), "--json", "--save", "seeds", *IMPATIENT)
    [found] = done.json["violations"]
    assert (done.code, steps(found)) == (1, ["create", "delete"])
    assert found["message"].endswith(f"expected success, got {seen}")
    assert re.match(rf'File ".*toys.py", line \d+, in {delete.__name__}$', found["stack"][0])
    assert Path(found["file"]).exists()
    assert done.json["examples"] == 10  # The search went on.


def test_a_bug_and_an_abort_are_both_printed_and_saved(checked):
    both = variant(read=toys.forgets_role, delete=lambda self, chat: os.abort())
    code, out, _ = checked(both, "--save", "seeds")
    assert (code, "2 violations" in out) == (1, True)
    assert "killed by SIGABRT" in out and "got [user: " in out
    assert len(list(Path("seeds").glob("*.json"))) == 2


class LosesEmptyMessages(InMemory):
    def append(self, chat, messages):
        super().append(chat, [each for each in messages if self.keeps(each)])

    def keeps(self, message):
        return message["text"] != ""


EMPTY_MESSAGE = """{
  "format": 1, "target": "tests.toys:Mine", "invariant": "matches-model",
  "subject": "read after append", "question": "read(a)",
  "expected": "[[\\"user\\", \\"\\", null]]", "seen": "[]",
  "operations": [
    {"op": "create", "chat": "a"},
    {"op": "append", "chat": "a", "messages": [{"text": ""}]}
  ]
}"""  # As the first release saved it.


@pytest.mark.parametrize(
    ("keeps", "code"),
    [
        (LosesEmptyMessages.keeps, 0),
        (lambda self, message: False, 1),
        (lambda self, message: message["text"] != "" and message["role"] != "assistant", 1),
    ],
    ids=["that bug alone", "stores nothing", "drops the assistant too"],
)
def test_a_known_seed_excuses_no_other_bug_in_the_same_read(checked, keeps, code):
    Path("known.json").write_text(EMPTY_MESSAGE)
    done = checked(variant(LosesEmptyMessages, keeps=keeps), "--known", "known.json", "--json")
    assert (done.code, done.json["fixed"]) == (code, [])


def test_a_seed_whose_own_bug_is_fixed_fails_in_another_way(named, in_process):
    Path("seed.json").write_text(EMPTY_MESSAGE)
    doubles = variant(read=lambda self, chat: self.held[chat] * 2)
    verdicts = {LosesEmptyMessages: "still there", doubles: "fails in another way"}
    for adapter, verdict in verdicts.items():
        done = in_process("replay", "seed.json", "--target", named(adapter), "--json")
        assert (done.code, done.json["replays"][0]["verdict"]) == (1, verdict)


def test_a_seed_passes_once_its_odd_id_is_refused(named, in_process):
    class CutsAtSlash(InMemory):
        def read(self, chat):
            return self.held[chat.partition("/")[0]]

    class RefusesSlash(CutsAtSlash):
        def create(self, id):
            if "/" in id:
                raise ValueError(id)
            return super().create(id)

    operations = [
        {"op": "create", "chat": "a", "id": "one"},
        {"op": "create", "chat": "b", "id": "one/two"},
        {"op": "append", "chat": "b", "messages": [{"text": "hello"}]},
    ]
    seed = {"format": 1, "target": "mine:Chats", "invariant": "matches-model"}
    Path("seed.json").write_text(json.dumps(seed | {"operations": operations}))
    for adapter, verdict in {CutsAtSlash: "still there", RefusesSlash: "passes"}.items():
        done = in_process("replay", "seed.json", "--target", named(adapter), "--json")
        assert done.json["replays"][0]["verdict"] == verdict


def test_a_typo_that_passes_for_a_refusal_is_warned_of_by_its_line(checked):
    def append(self, chat, messages):
        if chat not in self.held:
            raise NoSuchChat(chat)  # noqa: F821
        InMemory.append(self, chat, messages)

    done = checked(variant(append=append), "--json")
    [warning] = done.json["warnings"]
    assert "append was taken as refused, but it raised NameError" in warning
    assert f'"{__file__}", line {append.__code__.co_firstlineno + 2}, in append' in warning


class RaisesNowAndThen(InMemory):
    reads = count(1)

    def read(self, chat):
        if next(self.reads) % 500 == 0:
            raise TimeoutError("busy")
        return super().read(chat)


@pytest.mark.parametrize(("adapter", "examples"), [(RaisesNowAndThen, 60), (Remembers, 5)])
def test_what_does_not_reproduce_is_marked(checked, adapter, examples):
    code, out, _ = checked(adapter, examples=examples)
    assert code == 1
    assert re.search(r"does not always reproduce: it recurred in \d of 10 replays", out)
    assert "Likely causes: state outside the store's folder, such as a module global" in out


UNRULY = """
import atexit, os, threading, time
from tests.toys import InMemory

os.write(1, b"on import")
atexit.register(print, "at exit")
threading.Thread(target=time.sleep, args=[600]).start()

class Store(InMemory):
    def create(self, id):
        os.write(1, b"at work")
        atexit.register(os.write, 1, b"at exit")
        threading.Thread(target=time.sleep, args=[600]).start()
        return super().create(id)
"""


def test_descriptor_1_and_leaked_threads_spoil_neither_the_json_nor_the_exit(sessionspec, tmp_path):
    (tmp_path / "unruly.py").write_text(UNRULY)
    done = sessionspec("check", "unruly:Store", "--seed", 0, "--examples", 10, "--json")
    assert (done.returncode, done.stdout[0], done.stdout[-2:]) == (0, "{", "}\n")
    assert "on import" in done.stderr and "at work" not in done.stderr
    assert "the store leaks threads" in done.stdout


def test_leaked_descriptors_are_named(checked):
    def create(self, id):
        for _ in range(10):
            os.open(toys.EXAMPLE, os.O_RDONLY)
        return InMemory.create(self, id)

    done = checked(variant(create=create), "--json")
    [warning] = done.json["warnings"]
    assert (done.code, "leaks file descriptors" in warning) == (0, True)
    assert toys.EXAMPLE.name in warning


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize("delete", [InMemory.delete, toys.exits], ids=["sound", "dying"])
def test_no_process_remains_running_or_unreaped(checked, tmp_path, delete):
    class Spawns(InMemory):
        helper = None

        def create(self, id):
            if Spawns.helper is None:
                Spawns.helper = subprocess.Popen(["sleep", "600"])
                with (tmp_path / "pids").open("a") as log:
                    print(Spawns.helper.pid, os.getpid(), os.getpgid(0), file=log)
            return super().create(id)

    def children():
        listing = subprocess.Popen(["ps", "-A", "-o", "ppid=,pid="], stdout=subprocess.PIPE)
        pairs = [map(int, line.split()) for line in listing.communicate()[0].splitlines()]
        return {pid for parent, pid in pairs if parent == os.getpid()} - {listing.pid}

    before = children()
    checked(variant(Spawns, delete=delete), "--workers", 2)
    assert children() <= before
    pids = (tmp_path / "pids").read_text().split()
    assert len(pids) >= 9
    assert list(filter(is_running, pids)) == []


@pytest.fixture
def free_space(monkeypatch, tmp_path):
    """The scratch disk seems to hold 2 MB once the file that this gives exists."""
    real, mark = shutil.disk_usage, tmp_path / "full"

    def disk_usage(path):
        return real(path)._replace(free=2 * scratch.MB) if mark.exists() else real(path)

    monkeypatch.setattr(shutil, "disk_usage", disk_usage)
    return mark


def test_a_small_scratch_disk_is_exit_2(checked, free_space):
    free_space.touch()
    code, out, errors = checked(Chats, "--save", "seeds")
    assert (code, out, list(Path().glob("seeds/*"))) == (2, "", [])
    assert "has 2 MB free" in errors and "set TMPDIR" in errors


def test_a_scratch_disk_that_fills_is_not_blamed_on_the_store(checked, free_space):
    def delete(self, chat):
        free_space.touch()
        raise OSError(28, "No space left on device")

    code, _, errors = checked(variant(delete=delete), "--save", "seeds")
    assert (code, list(Path("seeds").iterdir())) == (2, [])
    assert "has 2 MB free" in errors


def complaints(errors):
    return [line for line in errors.splitlines() if not line.startswith("found: ")]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("option", ["--report", "--junit"])
@pytest.mark.parametrize(("read", "code"), [(InMemory.read, 2), (lambda self, chat: [], 1)])
def test_a_report_that_cannot_be_written_loses_no_result(checked, option, read, code):
    done = checked(variant(read=read), option, "/dev/full", examples=2)
    assert (done.code, "violation in 2 examples" in done.out) == (code, True)
    assert complaints(done.errors) == [
        "sessionspec: cannot write /dev/full: No space left on device"
    ]


def test_a_seed_that_cannot_be_saved_loses_no_result(checked, monkeypatch):
    def write_text(path, *_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_text", write_text)
    code, out, errors = checked(variant(read=lambda self, chat: []), "--save", "seeds", examples=2)
    assert (code, "matches-model is broken" in out) == (1, True)
    assert complaints(errors) == [
        "sessionspec: cannot save a seed in seeds: No space left on device"
    ]


def test_text_that_the_terminal_cannot_encode_is_escaped(sessionspec, tmp_path):
    (tmp_path / "wide.py").write_text(
        "from tests.toys import InMemory\n"
        "class Store(InMemory):\n"
        "    def read(self, chat): raise ValueError('\\u4e16')\n"
    )
    done = sessionspec("check", "wide:Store", "--examples", 1, env={"PYTHONIOENCODING": "latin-1"})
    assert (done.returncode, complaints(done.stderr)) == (1, [])
    assert "got ValueError: \\u4e16" in done.stdout


@pytest.mark.parametrize("signal", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("module", ["typer", "slow"], ids=["our imports", "the adapter's"])
def test_a_signal_at_the_very_start_leaves_one_line(sessionspec, tmp_path, module, signal):
    source = f"import signal, time\nsignal.raise_signal(signal.{signal})\ntime.sleep(60)"
    (tmp_path / f"{module}.py").write_text(source)
    done = sessionspec("check", "slow:Store")
    assert (done.returncode, done.stdout, done.stderr) == (2, "", "sessionspec: interrupted\n")


def test_a_bug_in_an_extension_is_exit_2_and_is_named_by_its_line(checked):
    @frozen
    class Touch(OnChat):
        def apply(self, state):
            return {}["oh"]

    touches = Feature("touches")
    touches.operation(Touch)
    code, out, errors = checked(variant(extensions=[touches], touch=lambda self, chat: None))
    assert (code, out, errors.count("\n")) == (2, "", 1)
    assert "not in the store: KeyError('oh')" in errors
    line = Touch.apply.__code__.co_firstlineno + 1
    assert f'(File "{__file__}", line {line}, in apply' in errors
