"""Small stores, and small faults to give them, for the tests of the suite itself."""

import asyncio
import ctypes
import os
import threading
from copy import deepcopy
from pathlib import Path
from runpy import run_path

from sessionspec.properties.history.seeds import Seed
from sessionspec.properties.run import replay
from sessionspec.properties.run.options import RunOptions
from sessionspec.properties.run.tally import Tally
from sessionspec.properties.search.check import check
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.search import Options
from sessionspec.properties.targets.supervisor import Supervisor

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "minimal_adapter.py"


class Chats(run_path(str(EXAMPLE))["Chats"]):
    """The minimal adapter."""


class InMemory:
    def __init__(self, folder):
        self.held = {}

    def create(self, id):
        self.held.setdefault(id, [])
        return id

    def append(self, chat, messages):
        self.held[chat] += deepcopy(messages)

    def read(self, chat):
        return deepcopy(self.held[chat])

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


def strips(self, chat, messages):
    InMemory.append(self, chat, [{**m, "text": m["text"].strip()} for m in messages])


def forgets_role(self, chat):
    return [{**message, "role": "user"} for message in self.held[chat]]


def rewinds_all_at_zero(self, chat, count):
    self.held[chat] = self.held[chat][:-count]


def exits(self, chat):
    os._exit(0)


def segfaults(self, chat):
    ctypes.string_at(0)


def deadlocks(self, chat):
    lock = threading.Lock()
    with lock, lock:
        pass


async def awaits_for_ever(self, chat):
    await asyncio.Event().wait()


class Remembers(InMemory):
    """Its chats live in a global, so each history meets those of the one before."""

    everything = {}  # noqa: RUF012

    def __init__(self, folder):
        self.held = self.everything


def search(adapter, examples=20, seed=0, **loading):
    return check(load_target(adapter, **loading), seed=seed, examples=examples)


def first_found(adapter):
    """By a default check, which stops there."""
    options = Options(is_enough=lambda result: bool(result.findings))
    return check(load_target(adapter), seed=0, options=options).findings[0].lead


def first_violation(adapter):
    return first_found(adapter).violation


def play(adapter, history, config=None):
    """The violations of one given history."""
    with Supervisor(load_target(adapter)) as supervisor:
        return replay.play(supervisor, history, RunOptions(config=config)).violations


def histories(result):
    """For each finding, its invariant and the names of its operations."""
    found = [finding.violation for finding in result.findings]
    return [(each.invariant, [op.name for op in each.trace]) for each in found]


def steps(violation):
    """The names of the operations of a violation in JSON."""
    return [op["op"] for op in violation["trace"]]


def replayed(adapter, invariant, history):
    """What comes of a seed that has this history."""
    with Supervisor(target := load_target(adapter)) as supervisor:
        return replay.replay(Seed(target.name, invariant, tuple(history)), supervisor, Tally())
