"""A fault that ends its operation early is still tried at the points that come after."""

import asyncio
import json
import sqlite3
from copy import deepcopy

import pytest

from examples.minimal_adapter import Chats
from sessionspec.properties.faults import syscalls
from tests.toys import Async, first_violation


class HidesALateError(Chats):
    """An append fails rightly in its first transaction, and silently in its second."""

    def append(self, chat, messages):
        with self.db:
            self.db.execute("CREATE TABLE IF NOT EXISTS appends (n)")
            self.db.execute("INSERT INTO appends VALUES (1)")
        try:
            super().append(chat, messages)
        except sqlite3.OperationalError:
            return


class LosesAllToALateCancel(Async):
    async def append(self, chat, messages):
        for _ in range(4):
            await asyncio.sleep(0)
        held, self.store.held[chat] = self.store.held[chat], []
        await asyncio.sleep(0)
        self.store.held[chat] = held + deepcopy(messages)


SECCOMP = pytest.mark.skipif(bool(syscalls.unavailable()), reason="it needs seccomp")
CASES = [
    pytest.param(HidesALateError, {"op": "io_error", "kind": "failed-write"}, marks=SECCOMP),
    (LosesAllToALateCancel, {"op": "cancel"}),
]


@pytest.mark.parametrize(("adapter", "fault"), CASES)
def test_a_search_goes_past_the_first_point(adapter, fault):
    found = first_violation(adapter)
    assert found.invariant == "all-or-nothing"
    assert any(op.name == fault["op"] and op.at > 0 for op in found.trace)


@pytest.mark.parametrize(("adapter", "fault"), CASES)
def test_a_replay_goes_past_the_seeds_own_point(adapter, fault, named, in_process, tmp_path):
    append = {"op": "append", "chat": "a", "messages": [{"text": "hello"}]}
    operations = [{"op": "create", "chat": "a"}, append, fault | {"inner": append, "at": 0}]
    seed = {"format": 1, "target": named(adapter), "invariant": "all-or-nothing"}
    (path := tmp_path / "seed.json").write_text(json.dumps(seed | {"operations": operations}))
    outcome = in_process("replay", "--target", named(adapter), "--json", path)
    assert outcome.json["replays"][0]["verdict"] == "still there"
