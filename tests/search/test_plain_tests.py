"""The Python test beside a seed fails on the bug, and passes on the fix."""

import ast
import json
import uuid
from pathlib import Path
from runpy import run_path
from tempfile import mkdtemp
from types import SimpleNamespace

import pytest

from sessionspec.model.lifecycle import Create, Delete, Recreate, Reopen, SetClock
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.plain_test import plain_test
from tests.toys import Async, Chats, InMemory, forgets_role, play, strips, variant

WORD = "qzjxkvwpfbmgydhcnlrtsaeu"  # Such words are looked for in a store's files.
HELLO = Append("a", (Message(WORD, "assistant"),))
CREATE = Create("a")
NASTY = " '''\"\"\"\\\n\r\x00\u2028{0}) or exit() # coding: rot13 \N{SNOWMAN} "


class Minting(Chats):
    policy = {"ids": "store"}  # noqa: RUF012

    def create(self, id):
        return super().create(str(uuid.uuid4()))

    def chats(self):
        return [id for (id,) in self.db.execute("SELECT id FROM chats")]


class Tied(Chats):
    """A handle serves only the connection that made it."""

    policy = {"sharing": "connections"}  # noqa: RUF012

    def create(self, id):
        return SimpleNamespace(id=super().create(id), store=self)

    def attach(self, chat):
        return SimpleNamespace(id=chat.id, store=self)

    def append(self, chat, messages):
        Chats.append(chat.store, chat.id, messages)

    def read(self, chat):
        assert chat.store is self
        return super().read(chat.id)

    def delete(self, chat):
        super().delete(chat.id)


class Files:
    def __init__(self, folder):
        self.folder = folder

    def create(self, id):
        (self.folder / id).write_text("[]")
        return id

    def append(self, chat, messages):
        (self.folder / chat).write_text(json.dumps(self.read(chat) + messages))

    def read(self, chat):
        return json.loads((self.folder / chat).read_text())

    def delete(self, chat):
        (self.folder / chat).unlink()


class Dumped(InMemory):
    kept_tables = ("log*",)

    def dump_storage(self):
        return {"log:1": ["chat_1", "chat-1", WORD], "chats": [json.dumps(self.held)]}

    def destroy_storage(self):
        self.held.clear()


class Logging(Chats):
    kept_tables = ("log",)

    def create(self, id):
        self.db.execute("CREATE TABLE IF NOT EXISTS log (id TEXT)")
        self.db.execute("INSERT INTO log VALUES (?)", [id])
        return super().create(id)


def leaves_messages(self, chat):
    self.db.execute("PRAGMA foreign_keys = OFF")
    Chats.delete(self, chat)


def moves_to_the_bin(self, chat):
    (self.folder / chat).rename(self.folder / "bin")


async def reads_nothing(self, chat):
    return []


def reads_once(self, chat):
    return vars(self).setdefault("cache", Tied.read(self, chat))


def knows_chats_as_they_were_at_opening(self, folder):
    Tied.__init__(self, folder)
    known = [id for (id,) in self.db.execute("SELECT id FROM chats")]
    self.read = lambda chat: Tied.read(self, chat) if chat.id in known or self.wrote else []
    self.wrote = False
    self.append = lambda *args: setattr(self, "wrote", True) or Tied.append(self, *args)


def reads_false_as_zero(self, chat):
    return json.loads(json.dumps(self.held[chat]).replace("false", "0"))


def refuses_by_another_error(self, chat, messages):
    self.held.get(chat).extend(messages)


CASES = {
    "read": (InMemory, {"read": forgets_role}, [CREATE, HELLO]),
    "odd text": (InMemory, {"append": strips}, [CREATE, Append("a", (Message(NASTY),))]),
    "exception": (InMemory, {"delete": lambda self, chat: 1 / 0}, [CREATE, Delete("a")]),
    "no refusal": (
        InMemory,
        {"append": lambda self, chat, new: self.held.get(chat, []).extend(new)},
        [CREATE, Delete("a"), HELLO],
    ),
    "unlisted refusal": (
        variant(refusals=[KeyError]),
        {"append": refuses_by_another_error},
        [CREATE, Delete("a"), HELLO],
    ),
    "after a refusal": (
        InMemory,
        {"read": forgets_role},
        [CREATE, Delete("a"), HELLO, Recreate("b", "a"), Append("b", HELLO.messages)],
    ),
    "type": (
        variant(policy={"message_data": "kept"}),
        {"read": reads_false_as_zero},
        [CREATE, Append("a", (Message("hi", data='{"ok": false}'),))],
    ),
    "clock": (
        variant(set_clock=lambda self, seconds: None),
        {"set_clock": lambda self, seconds: self.held.update(dict.fromkeys(self.held, ()))},
        [CREATE, HELLO, SetClock(5)],
    ),
    "reopen": (
        Chats,
        {"close": lambda self: self.db.executescript("DELETE FROM messages")},
        [CREATE, HELLO, Reopen()],
    ),
    "row": (Logging, {"delete": leaves_messages}, [CREATE, HELLO, Delete("a")]),
    "file": (Files, {"delete": moves_to_the_bin}, [CREATE, HELLO, Delete("a")]),
    "server": (
        Dumped,
        {"delete": lambda self, chat: self.held.update(bin=self.held.pop(chat))},
        [CREATE, HELLO, Delete("a")],
    ),
    "minted id in a row": (Minting, {"delete": leaves_messages}, [CREATE, HELLO, Delete("a")]),
    "minted ids in a list": (
        Minting,
        {"chats": lambda self: Minting.chats(self)[:1]},
        [CREATE, Create("b")],
    ),
    "async": (Async, {"read": reads_nothing}, [CREATE, HELLO]),
    "attach, and a warm cache": (
        Tied,
        {"read": reads_once},
        [CREATE, Reopen(via=1, look=True), HELLO],
    ),
    "second connection": (Tied, {"__init__": knows_chats_as_they_were_at_opening}, [CREATE, HELLO]),
}


@pytest.fixture
def written(named):
    def write(adapter, history):
        return plain_test(load_target(name := named(adapter)), play(name, history)[0])

    return write


def run(path):
    [test] = [value for name, value in run_path(str(path)).items() if name.startswith("test_")]
    test(Path(mkdtemp(dir=path.parent)))


@pytest.mark.parametrize(("sound", "fault", "history"), CASES.values(), ids=CASES)
def test_it_fails_on_the_bug_and_passes_on_the_fix(written, named, tmp_path, sound, fault, history):
    path = tmp_path / "plain.py"
    path.write_text(code := written(variant(sound, **fault), history), encoding="utf-8")
    assert "sessionspec" not in code
    with pytest.raises((AssertionError, AttributeError, ZeroDivisionError, pytest.fail.Exception)):
        run(path)
    named(sound)
    run(path)


def test_what_the_store_says_stays_text(written):
    def read(self, chat):
        return [{"role": NASTY, "text": NASTY}]

    code = written(variant(read=read), [CREATE, Append("a", (Message(NASTY),))])
    nodes = list(ast.walk(ast.parse(code.encode())))
    assert NASTY in [node.value for node in nodes if isinstance(node, ast.Constant)]
    assert "exit" not in [node.id for node in nodes if isinstance(node, ast.Name)]


def test_the_command_that_is_printed_runs_it(checked, named):
    out = checked(variant(read=forgets_role), "--save", "seeds", examples=3).out
    [path] = Path("seeds").glob("*.py")
    assert f"as a plain test: python -m pytest {path}\n" in out
    with pytest.raises(AssertionError):
        run(path)
    named(InMemory)
    run(path)
