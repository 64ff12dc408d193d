"""An invariant is `held` only if its detector was seen to work on the store in hand."""

import asyncio
import base64
import json
import mmap
import os
import sqlite3
import threading
import time
from types import SimpleNamespace
from typing import ClassVar
from xml.etree import ElementTree

import pytest

from sessionspec.model.lifecycle import Create, Restart
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append
from sessionspec.properties import verify
from sessionspec.properties.faults import syscalls
from sessionspec.properties.machines.opening import opening_pass
from sessionspec.properties.search.check import check
from sessionspec.properties.search.loading import load_target
from tests import toys

needs_seccomp = pytest.mark.skipif(syscalls.unavailable() is not None, reason="no seccomp")


class Ledger:
    """Correct: a JSON file that is replaced whole."""

    def __init__(self, folder):
        self.file = folder / "ledger"

    def _load(self):
        return self._parse(self.file.read_bytes()) if self.file.exists() else {}

    def _parse(self, content):
        return json.loads(content)

    def _render(self, chats):
        return json.dumps(chats).encode()

    def _store(self, chats):
        (draft := self.file.with_name("next")).write_bytes(self._render(chats))
        draft.replace(self.file)

    def create(self, id):
        self._store({id: []} | self._load())
        return id

    def append(self, chat, messages):
        chats = self._load()
        chats[chat] += messages
        self._store(chats)

    def read(self, chat):
        return self._load().get(chat, [])

    def delete(self, chat):
        chats = self._load()
        chats.pop(chat, None)
        self._store(chats)

    def close(self):
        pass


class OnlyInMemory(Ledger):
    by_file: ClassVar = {}

    def _load(self):
        return json.loads(self.by_file.get(self.file, "{}"))

    def _store(self, chats):
        self.by_file[self.file] = json.dumps(chats)


class Encoded(Ledger):
    def _parse(self, content):
        return json.loads(base64.b85decode(content))

    def _render(self, chats):
        return base64.b85encode(json.dumps(chats).encode())


class Mapped(Ledger):
    """Its text reaches the disk by no system call."""

    def _parse(self, content):
        return json.loads(content.rstrip(b"\0") or "{}")

    def _store(self, chats):
        content = self._render(chats)
        with self.file.open("a+b") as file:
            file.truncate(size := max(len(content), self.file.stat().st_size))
            with mmap.mmap(file.fileno(), size) as memory:
                memory[:] = content.ljust(size, b"\0")


def opening_alone(adapter):
    return check(load_target(adapter), seed=0, examples=0)


@needs_seccomp
def test_the_opening_pass_alone_earns_a_correct_store_its_green():
    result = opening_alone(Ledger)
    assert (result.exit_code, result.tally.examples, result.unchecked) == (0, 0, {})
    for name in ("no-inheritance", "nothing-left-behind", "reopen-changes-nothing"):
        assert result.verdicts[name] == "held"
    assert result.verdicts["all-or-nothing"] == "held"
    assert (result.faults["crash"], result.faults["disk error"]) == ("held", "held")
    assert set(result.tally.opening) == {
        each.title for part in opening_pass(result.target) for each in part
    }


def test_the_opening_pass_tests_every_invariant_of_the_built_in_store():
    result = opening_alone("store")
    assert not result.counterexamples
    applying = [each.name for each in result.target.applying]
    assert [name for name in applying if not result.tally.exercised[name]] == []


def test_the_opening_pass_has_an_extensions_operations(monkeypatch):
    monkeypatch.syspath_prepend(toys.ROOT / "examples" / "extensions")
    target = load_target("labels:Sound")
    result = check(target, seed=0, examples=0)
    [extension] = [feature for feature in target.features if feature.is_extension]
    assert all(result.tally.operations[each.name] for each in extension.operations)
    assert all(result.verdicts[each.name] == "held" for each in extension.invariants)


def test_the_opening_pass_takes_messages_back_after_each_other_write():
    class ARewindDropsTheSelection(toys.InMemory):
        def __init__(self, folder):
            super().__init__(folder)
            self.selected = {}

        def select(self, chat, value):
            if chat not in self.held:
                raise KeyError(chat)
            self.selected[chat] = value

        def selection(self, chat):
            return self.selected.get(chat)

        def rewind(self, chat, count):
            del self.held[chat][max(len(self.held[chat]) - count, 0) :]
            if len(self.held[chat]) == 0:
                self.selected.pop(chat, None)

        def delete(self, chat):
            super().delete(chat)
            self.selected.pop(chat, None)

    result = opening_alone(ARewindDropsTheSelection)
    assert toys.histories(result) == [("matches-model", ["create", "select", "rewind"])]


def test_a_store_that_saves_nothing_is_caught_by_a_new_process():
    result = opening_alone(OnlyInMemory)
    assert toys.histories(result) == [("reopen-changes-nothing", ["create", "append", "restart"])]


def test_a_fair_share_of_later_histories_restart():
    result = check(load_target(Ledger), seed=0, examples=20, machine="plain")
    in_the_opening = opening_alone(Ledger).tally.operations["restart"]
    assert result.tally.operations["restart"] > in_the_opening
    assert result.tally.operations["reopen"]


def test_a_restart_closes_the_store_in_one_process_and_opens_it_in_another(tmp_path):
    class Logged(Ledger):
        def close(self):
            with (tmp_path / "closed by").open("a") as log:
                log.write(f"{os.getpid()}\n")

    target = load_target(Logged)
    (tmp_path / "closed by").write_text("")
    assert toys.play(Logged, [Create("a"), Append("a", (Message("hi"),)), Restart()]) == []
    *_, first, second = (tmp_path / "closed by").read_text().split()
    assert target.can("travel")
    assert first != second


class WithHandles(Ledger):
    def create(self, id):
        return self._handle(super().create(id))

    def append(self, chat, messages):
        super().append(chat.id, messages)

    def read(self, chat):
        return super().read(chat.id)

    def delete(self, chat):
        super().delete(chat.id)


def test_a_handle_that_cannot_travel_is_said_to():
    class Tied(WithHandles):
        def _handle(self, id):
            return SimpleNamespace(id=id, lock=threading.Lock())

    result = opening_alone(Tied)
    assert result.exit_code == 0
    assert result.unchecked["reopen-changes-nothing"] == [
        "it needs handles that can be pickled, or attach()"
    ]
    assert result.faults["crash"] == "unchecked"


def test_text_that_travels_in_a_handle_does_not_count_as_saved():
    class InItsHandles:
        policy: ClassVar = {"ids": "store"}

        def __init__(self, folder):
            pass

        def create(self, id):
            return SimpleNamespace(id=os.urandom(8).hex(), said=[])

        def append(self, chat, messages):
            chat.said += map(dict, messages)

        def read(self, chat):
            return list(map(dict, chat.said))

        def close(self):
            pass

    assert opening_alone(InItsHandles).verdicts["reopen-changes-nothing"] == "unchecked"


def test_a_scan_that_cannot_see_living_text_holds_nothing():
    result = opening_alone(Encoded)
    assert (result.exit_code, result.verdicts["nothing-left-behind"]) == (0, "unchecked")
    assert result.invariants["nothing-left-behind"] != "held"
    assert "dump_storage()" in result.unchecked["nothing-left-behind"][0]


@needs_seccomp
def test_a_dump_makes_an_encoded_store_checkable_and_costs_it_no_fault():
    def dump_storage(self):
        return {"ledger": [json.dumps(self._load())]}

    result = opening_alone(toys.variant(Encoded, dump_storage=dump_storage))
    assert (result.verdicts["nothing-left-behind"], result.unchecked) == ("held", {})
    assert (result.faults["crash"], result.faults["broken connection"]) == (
        "held",
        "not-applicable",
    )


def test_erasure_is_not_held_of_text_that_was_never_seen():
    purging = toys.variant(Encoded, purge=lambda self: None)
    assert opening_alone(purging).verdicts["text-is-erased"] == "unchecked"
    purging = toys.variant(Ledger, purge=lambda self: None)
    assert opening_alone(purging).verdicts["text-is-erased"] == "held"


def test_nothing_is_held_of_files_outside_the_folder(tmp_path):
    class Elsewhere(Ledger):
        def __init__(self, folder):
            if not (name := folder / "name").exists():
                name.write_text(os.urandom(8).hex())
            (home := tmp_path / name.read_text()).mkdir(exist_ok=True)
            super().__init__(home)

    result = opening_alone(Elsewhere)
    assert result.exit_code == 0
    assert {"nothing-left-behind", "all-or-nothing"} <= result.unchecked.keys()
    assert result.faults["disk error"] == "unchecked"


@needs_seccomp
def test_faults_are_not_held_of_writes_by_mmap():
    result = opening_alone(Mapped)
    assert result.verdicts["all-or-nothing"] != "held"
    assert "held" not in (result.faults["crash"], result.faults["disk error"])


def test_each_kind_of_fault_that_was_not_tried_is_named(tmp_path):
    class OnAServer(Ledger):
        def __init__(self, folder):
            (home := tmp_path / "-".join(folder.parts[-8:])).mkdir(exist_ok=True)
            super().__init__(home)

        async def append(self, chat, messages):
            await asyncio.sleep(0)
            super().append(chat, messages)

    result = opening_alone(OnAServer)
    assert (result.faults["cancel"], result.verdicts["all-or-nothing"]) == ("held", "unchecked")
    untried = " ".join(result.to_json()["untried"])
    assert "crash" in untried
    assert "disk error" in untried


def test_calls_that_never_overlap_do_not_make_a_store_linearizable():
    class NeverWaits(toys.InMemory):
        policy: ClassVar = {"sharing": "tasks"}

        async def append(self, chat, messages):
            super().append(chat, messages)

    assert opening_alone(NeverWaits).verdicts["linearizable"] == "unchecked"
    with_a_waiver = toys.variant(NeverWaits, compound=["delete"])
    assert opening_alone(with_a_waiver).verdicts["linearizable"] == "unchecked"
    waits = toys.variant(toys.Async, policy={"sharing": "tasks"})
    assert opening_alone(waits).verdicts["linearizable"] == "held"


def test_what_kept_tables_leaves_out_is_waived():
    result = opening_alone(toys.variant(Ledger, kept_tables=["ledger"]))
    assert result.verdicts["nothing-left-behind"] == "waived"
    assert result.invariants["nothing-left-behind"] != "held"
    assert all("kept_tables" in each for each in result.waived["nothing-left-behind"])


def test_a_kept_table_that_has_nothing_of_a_chat_waives_nothing():
    class WithSettings(Ledger):
        kept_tables = ("settings",)

        def __init__(self, folder):
            super().__init__(folder)
            with sqlite3.connect(folder / "settings.db") as db:
                db.execute("CREATE TABLE IF NOT EXISTS settings (name)")

    assert opening_alone(WithSettings).verdicts["nothing-left-behind"] == "held"


@needs_seccomp
def test_a_compound_method_waives_its_faults():
    result = opening_alone(toys.variant(Ledger, compound=["delete"]))
    assert result.verdicts["all-or-nothing"] == "waived"
    assert result.waived["all-or-nothing"] == {"compound: no fault struck delete": 0}


def test_one_example_is_enough_to_fail_a_store_that_cannot_append(checked):
    def append(self, chat, messages):
        raise OSError("no")

    assert checked(toys.variant(append=append), examples=1).code == 1


def test_a_time_that_ends_within_the_opening_pass_is_no_green(checked):
    class Slow(toys.InMemory):
        def __init__(self, folder):
            time.sleep(0.2)
            super().__init__(folder)

    done = checked(Slow, "--time", "0.1s")
    assert done.code == 2
    assert "the time ended before the opening pass did" in done.errors
    assert "stale-handles-refused" in done.errors


def test_every_report_says_what_could_not_be_checked(checked, tmp_path):
    done = checked(Encoded, "--report", "page.html", "--junit", "junit.xml", examples=1)
    [reason] = checked(Encoded, "--json", examples=1).json["unchecked"]["nothing-left-behind"]
    assert f"nothing-left-behind could not be checked: {reason}." in done.out
    assert "could not be checked" in done.out.splitlines()[-1]
    assert 'class="status unchecked"' in (tmp_path / "page.html").read_text()
    case = ElementTree.parse("junit.xml").find(".//testcase[@name='nothing-left-behind']")
    assert case.find("skipped").get("message") == f"unchecked: {reason}"
    with pytest.warns(UserWarning, match="nothing-left-behind could not be checked"):
        verify(Encoded, examples=1, save=None)
