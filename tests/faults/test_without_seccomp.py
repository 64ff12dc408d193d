"""What a machine without seccomp, such as a Mac, does and says."""

import json
import os
import platform
import sys

import pytest

from sessionspec.model.faults import AFTERWARDS
from tests import toys
from tests.faults import logs

APPEND = {"op": "append", "chat": "a", "messages": [{"text": "hello"}]}


@pytest.fixture
def seed(tmp_path, monkeypatch):
    monkeypatch.setenv("SESSIONSPEC_NO_SECCOMP", "1")

    def write(fault):
        operations = [{"op": "create", "chat": "a"}, fault | {"inner": APPEND}]
        content = {"format": 1, "target": "mine:Log", "invariant": "all-or-nothing"}
        content |= {"subject": "read", "expected": "[]", "seen": "ValueError"}
        (path := tmp_path / "seed.json").write_text(
            json.dumps(content | {"operations": operations})
        )
        return path

    return write


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        ({"op": "crash", "kind": "kill", "at": 1}, "cannot be run"),
        ({"op": "crash", "kind": "kill", "at": 13}, "cannot be run"),
        ({"op": "crash", "kind": "power-loss", "at": AFTERWARDS}, "cannot be run"),
        ({"op": "io_error", "kind": "full-disk", "at": 1}, "cannot be run"),
        ({"op": "crash", "kind": "kill", "at": AFTERWARDS}, "fixed"),
    ],
)
def test_a_seed_is_fixed_only_if_its_fault_was_injected(fault, verdict, seed, named, in_process):
    outcome = in_process("replay", "--json", "--target", named(logs.Log), seed(fault))
    assert outcome.json["replays"][0]["verdict"] == verdict


def test_a_known_seed_that_cannot_be_run_is_warned_of_and_kept(seed, checked):
    path = seed({"op": "io_error", "kind": "full-disk", "at": 1})
    outcome = checked(logs.Log, "--known", path, "--json", examples=1)
    assert (outcome.code, outcome.json["fixed"]) == (0, [])
    assert [each for each in outcome.json["warnings"] if f"{path} cannot be run" in each]
    assert outcome.json["verdicts"]["all-or-nothing"] == "unchecked"


class AsksForProxies(toys.InMemory):
    def __init__(self, folder):
        assert os.environ["no_proxy"] == "*"
        super().__init__(folder)


@pytest.fixture
def macos(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")


@pytest.mark.usefixtures("macos")
def test_on_macos_a_named_store_is_imported_by_its_own_process(tmp_path, monkeypatch):
    (tmp_path / "unforkable.py").write_text(
        "import os\n"
        "from tests.toys import InMemory\n"
        "IMPORTED_BY = os.getpid()\n"
        "class Store(InMemory):\n"
        "    def read(self, chat):\n"
        "        return super().read(chat) if os.getpid() == IMPORTED_BY else os.abort()\n"
    )
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    assert toys.search("unforkable:Store", examples=1).findings == []


@pytest.mark.usefixtures("macos")
def test_on_macos_a_forked_store_does_not_ask_the_system_for_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    assert toys.search(AsksForProxies, examples=1).findings == []
    assert "no_proxy" not in os.environ
