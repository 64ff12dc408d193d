"""A runtime with only `create` and `send`: inspection, search, shrinking, seeds and plain tests."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from sessionspec.model.features.held_turns import Hold, Interrupt
from sessionspec.model.lifecycle import Create, Reopen
from sessionspec.model.llm import Round
from sessionspec.properties.errors import CannotRun
from sessionspec.properties.history.text import call
from sessionspec.properties.nightly import templates
from sessionspec.properties.reports.timeline import timeline
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.plain_test import plain_test
from tests import toys
from tests.triage import the_seed, triaged
from tests.turns import runtimes as r
from tests.turns.runtimes import CALLS, FAILS, Sound, turn, turns, variant

A = Create("a")


def test_the_first_page_of_the_manual_passes_with_no_key(sessionspec):
    example = toys.ROOT / "examples" / "minimal_runtime.py"
    assert example.read_text().partition("\n\n")[2] in (toys.ROOT / "docs/turns.md").read_text()
    arguments = "minimal_runtime:Chats", "--examples", 2, "--seed", 0
    done = sessionspec("check", *arguments, cwd=example.parent)
    assert done.returncode == 0, done.stdout + done.stderr
    assert ["prompt-matches-history", "held"] in [x.split()[:2] for x in done.stdout.splitlines()]


def test_a_default_check_finds_a_call_left_by_a_cancel_in_three_steps():
    violation = toys.first_violation(variant(r.CancelLeavesACall, close=None, flush=lambda _: 0))
    assert violation.invariant == "tool-calls-are-paired"
    assert [*map(call, violation.trace)] == [
        "a = create()",
        'interrupt(send(a, "turn 1", round(tools=["works"])), "cancel", within="tool")',
        'send(a, "turn 2")',
    ]


def test_a_script_shrinks_and_its_seed_replays(tmp_path, in_process):
    rounds = Round(("works", "works"), True, input=7), Round(("works", "fails"), cached=3)
    history = [A, turn("a", 7, CALLS), turn("a", 8, *rounds), turn("a", 9, CALLS)]
    [finding] = triaged(r.SavesCallsAtOnce, history, save=tmp_path).findings
    assert finding.violation.trace == (A, turn("a", 1, FAILS), turn("a", 2))
    assert any("the result of a call in turn 1" in line for line in finding.violation.diff)
    for adapter, code in (("SavesCallsAtOnce", 1), ("Sound", 0)):
        target = f"tests.turns.runtimes:{adapter}"
        assert in_process("replay", the_seed(tmp_path), "--target", target)[0] == code


@pytest.mark.parametrize(
    ("adapter", "history", "mended"),
    [
        (r.Forgetful, [A, *turns("a", 2)], "Sound"),
        (r.SavesCallsAtOnce, [A, turn("a", 1, FAILS), turn("a", 2)], "Sound"),
        (r.BillsTwice, [A, turn("a", 1)], "Sound"),
        (r.ForgetsItsWindow, [A, *turns("a", 2), Reopen(), turn("a", 3)], "Sound"),
        (
            r.CancelLeavesACall,
            [A, Interrupt(turn("a", 1, CALLS), "cancel", "tool"), turn("a", 2)],
            "Threaded",
        ),
    ],
)
def test_a_plain_test_fails_until_the_runtime_is_mended(adapter, history, mended, tmp_path):
    [violation] = toys.play(adapter, history)
    text = plain_test(load_target(adapter), violation)

    def run(code, folder):
        (file := tmp_path / "plain.py").write_text(code)
        [test] = [f for name, f in runpy.run_path(file).items() if name.startswith("test_")]
        (tmp_path / folder).mkdir()
        test(tmp_path / folder)

    with pytest.raises(AssertionError):
        run(text, "faulty")
    run(text.replace(adapter.__name__, mended), "mended")


def test_the_timeline_says_where_a_turn_was_held():
    def writes_back(self, chat, held, earlier, new):
        held["messages"] = earlier + new

    hold = Hold(((turn("a", 1, CALLS),), (turn("a", 2),)), "tasks", within="tool")
    [violation] = toys.play(variant(r.Threaded, save=writes_back), [A, hold, turn("a", 3)])
    _, (_, held, last) = timeline(violation)
    assert held.text == "race by tasks, the turn held within the tool of round 0"
    assert held.racers == [['send(a, "turn 1", round(tools=["works"]))'], ['send(a, "turn 2")']]
    assert last.lane.chat == "a"


def asks_for_embeddings(self, chat, text):
    r.http(os.environ["SESSIONSPEC_LLM_URL"] + "/embeddings", {"input": text})


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"send": asks_for_embeddings}, "cannot answer POST /v1/embeddings: .* speaks only"),
        ({"send": lambda self, chat, text: None}, "returned, and made no request"),
        ({"send": lambda self, chat, text: 1 / 0}, "raised ZeroDivisionError: .* no request"),
        ({"send": lambda self, text: None}, r"send must be a method of \(chat, text\)"),
        ({"ask": lambda s, held, m, _: Sound.ask(s, held, m)}, "no request offered its `tool`"),
        ({"tool": 3}, "`tool` must be the name of a tool"),
        ({"policy": {"context": "all"}}, "policy context is one of"),
        ({"append": lambda self, chat, messages: None}, r"no method read\(chat\)"),
    ],
)
def test_a_mistake_in_the_adapter_is_named(members, cause):
    with pytest.raises(CannotRun, match=cause):
        load_target(variant(**members))


def test_a_later_request_that_is_not_understood_ends_the_check():
    def history(self, chat):
        return [{"role": "narrator"}] if chat == "chat_1" else []

    with pytest.raises(CannotRun, match="the role 'narrator'"):
        toys.play(variant(history=history), [A, turn("a", 1)])


def test_only_a_runtime_with_send_loses_its_keys(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "mine")

    def with_key(base, key):
        def __init__(self, folder):
            assert os.environ["OPENAI_API_KEY"] == key
            base.__init__(self, folder)

        return variant(base, __init__=__init__)

    assert toys.play(with_key(Sound, "sessionspec-dummy-key"), [A, turn("a", 1)]) == []
    assert toys.play(with_key(toys.InMemory, "mine"), [A]) == []
    assert os.environ["OPENAI_API_KEY"] == "mine"


def test_a_send_that_only_the_instance_has_is_found():
    def __init__(self, folder):
        Sound.__init__(self, folder)
        self.send = lambda chat, text: Sound.send(self, chat, text)

    assert load_target(variant(send=None, __init__=__init__)).seconds_per_turn > 0


def test_a_target_with_no_send_never_loads_the_llm():
    code = "from tests import toys; import sys; toys.play(toys.InMemory, [])"
    code += "; assert 'sessionspec.properties.llm' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=toys.ROOT, check=True)


def test_init_writes_an_adapter_with_send(in_process, sessionspec):
    subprocess.run(["git", "init", "-q"], check=True)
    assert in_process("init", "my_runtime:Chats", "--turns")[0] == 0
    assert Path("my_runtime.py").read_text() == templates.render("runtime.py", name="Chats")
    done = sessionspec("check", "my_runtime:Chats")
    assert done.returncode == 2 and "fill in" in done.stderr


MADE_AT_IMPORT = """
import json, os, urllib.request

URL, KEY = os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"]


class Chats:
    def __init__(self, folder):
        self.said = {}

    def create(self, id):
        self.said.setdefault(id, [])
        return id

    def send(self, chat, text):
        assert KEY != "the user's own"
        messages = [*self.said[chat], {"role": "user", "content": text}]
        body = json.dumps({"model": "any", "messages": messages}).encode()
        with urllib.request.urlopen(URL + "/chat/completions", body) as response:
            self.said[chat] = [*messages, json.load(response)["choices"][0]["message"]]
"""


def test_a_client_that_is_made_at_import_gets_neither_the_users_key_nor_address(
    sessionspec, tmp_path
):
    (tmp_path / "early.py").write_text(MADE_AT_IMPORT)
    theirs = {"OPENAI_BASE_URL": "nowhere", "OPENAI_API_KEY": "the user's own"}
    done = sessionspec("check", "early:Chats", "--examples", 1, "--seed", 0, env=theirs)
    assert done.returncode == 0, done.stdout + done.stderr
