"""What someone who writes an adapter sees."""

import asyncio
import json
import sys
import uuid
from pathlib import Path
from runpy import run_path

import pytest

from sessionspec.model.policy import Policy
from sessionspec.properties import regressions, verify
from sessionspec.properties.check import check
from sessionspec.properties.loading import load_target
from sessionspec.properties.notation import name_of
from sessionspec.properties.target import METHODS

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "minimal_adapter.py"
Chats = run_path(str(EXAMPLE))["Chats"]


class InMemory:
    def __init__(self, folder):
        self.held = {}

    def create(self, id):
        self.held[id] = []
        return id

    def append(self, chat, messages):
        self.held[chat] += messages

    def read(self, chat):
        return self.held[chat]

    def delete(self, chat):
        del self.held[chat]


class Async:
    def __init__(self, folder):
        self.store, self.loop = InMemory(folder), asyncio.get_running_loop()

    async def _run(self, method, *args):
        return await self.loop.run_in_executor(None, method, *args)

    async def create(self, id):
        return await self._run(self.store.create, id)

    async def append(self, chat, messages):
        await self._run(self.store.append, chat, messages)

    async def read(self, chat):
        return await self._run(self.store.read, chat)

    async def delete(self, chat):
        await self._run(self.store.delete, chat)


def variant(base=InMemory, **members):
    return type("Variant", (base,), members)


def search(adapter, examples=20):
    return check(load_target(adapter), seed=0, examples=examples)


def histories(result):
    return {f.violation.key: [*map(name_of, f.violation.trace)] for f in result.findings}


def strips(self, chat, messages):
    InMemory.append(self, chat, [{**m, "text": m["text"].strip()} for m in messages])


def forgets_role(self, chat):
    return [{**message, "role": "user"} for message in self.held[chat]]


def rewinds_all_at_zero(self, chat, count):
    self.held[chat] = self.held[chat][:-count]


def counts_from_zero(self, _):
    self.minted += 1
    return InMemory.create(self, self.minted - 1)


@pytest.fixture
def command(monkeypatch, in_process):
    """Runs `sessionspec check` on an adapter, and gives its exit code, output and errors."""

    def run(adapter, *options):
        monkeypatch.setattr(sys.modules[__name__], "Mine", adapter, raising=False)
        return in_process("check", f"{__name__}:Mine", "--seed", 0, "--examples", 20, *options)

    return run


def test_the_example_is_short_and_is_the_one_in_the_docs():
    source = EXAMPLE.read_text()
    assert len(source.splitlines()) <= 40
    assert source in (ROOT / "docs" / "adapters.md").read_text()


def test_the_docs_name_every_method_and_policy():
    page = (ROOT / "docs" / "adapters.md").read_text()
    names = [f"`{name}({arguments})`" for name, arguments in METHODS.items()]
    names += [f"| `{name}` |" for name in Policy.__annotations__]
    assert [name for name in names if name not in page] == []


def test_the_example_passes(command):
    code, out, _ = command(Chats, "--json")
    assert (code, json.loads(out)["invariants"]["nothing-left-behind"]) == (0, "held")


@pytest.mark.parametrize("adapter", [InMemory, Async])
def test_four_methods_pass_and_the_rest_is_not_applicable(command, adapter):
    code, out, _ = command(adapter, "--json")
    statuses = json.loads(out)["invariants"]
    assert code == 0
    assert statuses["no-inheritance"] == statuses["matches-model"] == "held"
    assert {name for name, status in statuses.items() if status != "not-applicable"} == {
        "no-inheritance",
        "matches-model",
        "stale-handles-refused",
        "refusals-change-nothing",
    }


@pytest.mark.parametrize(
    "members",
    [
        {"policy": {"ids": "store"}, "create": lambda self, _: InMemory.create(self, uuid.uuid4())},
        {
            "policy": {"ids": "monotone", "handles": "incarnation"},
            "minted": 0,
            "create": counts_from_zero,
            "lookup": lambda self, id: int(id) if int(id) in self.held else None,
        },
        {
            "policy": {"late_write": "afresh"},
            "append": lambda self, chat, new: self.held.setdefault(chat, []).extend(new),
        },
        {
            "policy": {"late_write": "ignored"},
            "append": lambda self, chat, new: self.held.get(chat, []).extend(new),
        },
    ],
    ids=["uuids", "integers from zero", "afresh", "ignored"],
)
def test_stores_may_rightly_differ(members):
    result = search(variant(**members))
    assert (histories(result), result.invariants["stale-handles-refused"]) == ({}, "held")


def not_a_database(self, folder):
    InMemory.__init__(self, folder)
    (folder / "notes").write_text("plain text " * 50)


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"delete": None}, "no method delete(chat)"),
        ({"grant": lambda self, chat, extension, affiliation: None}, "no method is_granted"),
        ({"append": lambda self, chat: None}, "append must be a method of (chat, messages)"),
        ({"__init__": lambda self: None}, "calling it with a folder"),
        ({"read": lambda self, chat: "text"}, "read must return a list"),
        ({"read": lambda self, chat: ["text"]}, "read must return a list"),
        ({"create": lambda self, id: None}, "create must return a handle"),
        ({"create": lambda self, id: InMemory.create(self, 7)}, 'needs policy ids="store"'),
        ({"policy": {"colour": "red"}}, "no policy is called 'colour'"),
        ({"policy": {"ids": "mine"}}, "policy ids is one of"),
        ({"kept_tables": "audit"}, "`kept_tables` must be a list"),
        ({"database": "absent.db"}, "absent.db"),
        ({"database": "notes", "__init__": not_a_database}, "notes: file is not a database"),
    ],
)
def test_a_mistake_exits_2_and_is_named(command, members, words):
    code, out, err = command(variant(**members))
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert words in err


@pytest.mark.parametrize("error", [OSError("disk on fire"), SystemExit("disk on fire")])
def test_an_unexpected_exception_is_a_violation_with_its_history(command, error):
    def delete(self, chat):
        raise error

    code, out, _ = command(variant(delete=delete), "--json")
    [violation] = json.loads(out)["violations"]
    assert code == 1
    assert [op["op"] for op in violation["trace"]] == ["create", "delete"]
    assert f"{type(error).__name__}: disk on fire" in violation["message"]


def test_a_close_that_raises_is_a_violation():
    result = search(variant(Chats, close=lambda self: self.db.close() or 1 / 0))
    assert [*histories(result)] == [("reopen-changes-nothing", "reopen raises ZeroDivisionError")]


def test_only_a_listed_exception_is_a_refusal():
    assert search(variant(refusals=[KeyError])).exit_code == 0
    assert search(variant(refusals=[PermissionError])).exit_code == 1


def test_two_independent_bugs_are_both_reported():
    found = histories(search(variant(append=strips, rewind=rewinds_all_at_zero), examples=60))
    assert sorted(found.values()) == [["create", "append"], ["create", "append", "rewind"]]


def test_a_table_may_be_kept_by_design():
    def delete(self, chat):
        Chats.delete(self, chat)
        with self.db:
            self.db.execute("CREATE TABLE IF NOT EXISTS deletions (chat TEXT)")
            self.db.execute("INSERT INTO deletions VALUES (?)", [chat])

    logs = variant(Chats, delete=delete)
    assert [*histories(search(logs))] == [("nothing-left-behind", "table deletions")]
    assert search(variant(logs, kept_tables=["deletions"])).exit_code == 0


def test_a_known_violation_is_green_until_another_comes_or_it_is_fixed(command):
    assert command(variant(read=forgets_role), "--save", "known")[0] == 1
    [seed] = Path("known").iterdir()

    code, out, _ = command(variant(read=forgets_role), "--known", "known")
    assert (code, "known: matches-model" in out) == (0, True)

    worse = variant(read=forgets_role, delete=lambda self, chat: 1 / 0)
    code, out, _ = command(worse, "--known", "known", "--json")
    assert (code, [found["known"] for found in json.loads(out)["violations"]]) == (1, [True, False])

    code, out, _ = command(InMemory, "--known", "known")
    assert (code, f"fixed: the known violation in {seed}" in out) == (0, True)


def test_verify_saves_a_seed_that_serves_as_regression_or_as_known(tmp_path):
    broken = variant(read=forgets_role)
    with pytest.raises(AssertionError, match="matches-model is broken"):
        verify(broken, examples=20, save=tmp_path)
    [seed] = tmp_path.iterdir()

    with pytest.raises(pytest.fail.Exception, match="still there"):
        regressions(tmp_path, broken)(seed)
    regressions(tmp_path, InMemory)(seed)

    verify(broken, examples=20, save=None, known=tmp_path)
    with pytest.warns(UserWarning, match="is fixed"):
        verify(InMemory, examples=1, save=None, known=tmp_path)
