"""Each claim about turns, both ways: a runtime, a given history, and what is found in it."""

import threading

import pytest

from sessionspec.model.faults import AFTERWARDS, Crash
from sessionspec.model.features.held_turns import Hold, Interrupt
from sessionspec.model.lifecycle import Create, Delete, Fork, Recreate, Reopen
from sessionspec.model.llm import Round
from sessionspec.model.transcript import ClearChat
from sessionspec.properties.run.options import RunOptions
from sessionspec.properties.run.replay import play
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.targets.supervisor import Supervisor
from tests.turns import runtimes as r
from tests.turns.runtimes import CALLS, DOWN, FAILS, Sound, turn, turns, variant, with_prompt

A, B = Create("a"), Create("b")
MISSING, EXTRA = "prompt-matches-history: missing", "prompt-matches-history: extra"
INHERITS, RESIDUE = "no-inheritance: extra", "nothing-left-behind: extra"
BILL = "usage-is-conserved"


def found(adapter, history):
    with Supervisor(load_target(adapter)) as supervisor:
        run = play(supervisor, history, RunOptions())
    assert run.trace == tuple(history)[: len(run.steps)] and not run.is_undecided
    assert len(run.steps) == len(history) or run.violations
    return {
        each.invariant if each.read else f"{each.invariant}: {each.signature.difference}"
        for each in run.violations
    }


def table(rows):
    @pytest.mark.parametrize(("adapter", "history", "broken"), rows.values(), ids=rows)
    def test(adapter, history, broken):
        assert found(adapter, history) == set(broken)

    return test


def last_reply(earlier, new):
    return earlier[-1:] + new


def without_tools(earlier, new):
    return [m for m in earlier if m["role"] != "tool" and "tool_calls" not in m] + new


def merged(earlier, new):
    return [{"role": "user", "content": "\n".join(f"<{m['content']}>" for m in earlier + new)}]


def hides_results(earlier, new):
    return earlier + [m | {"content": ""} if m["role"] == "tool" else m for m in new]


THREE, WITH_A_CALL = [A, *turns("a", 3)], [A, turn("a", 1, CALLS), turn("a", 2)]
test_prompts = table(
    {
        "merged and wrapped": (with_prompt(merged, context="whole"), THREE, []),
        "a window": (with_prompt(last_reply), THREE, []),
        "a window under whole": (with_prompt(last_reply, context="whole"), THREE, [MISSING]),
        "a window is no summary": (with_prompt(last_reply, context="summarised"), THREE, [MISSING]),
        "no history": (r.Forgetful, THREE, [MISSING]),
        "no history after a failure": (r.Forgetful, [A, turn("a", 1, DOWN), turn("a", 2)], []),
        "twice": (with_prompt(lambda earlier, new: earlier * 2 + new), THREE, [EXTRA]),
        "backwards": (
            with_prompt(lambda earlier, new: earlier[::-1] + new),
            THREE,
            ["prompt-matches-history: reordered"],
        ),
        "no new text": (
            with_prompt(lambda earlier, new: earlier or new),
            THREE,
            [MISSING],
        ),
        "old tools left out": (with_prompt(without_tools), WITH_A_CALL, []),
        "old tools under whole": (
            with_prompt(without_tools, context="whole"),
            WITH_A_CALL,
            [MISSING],
        ),
        "an empty result": (with_prompt(hides_results), WITH_A_CALL, [MISSING]),
        "summaries of summaries": (r.Summarises, [A, *turns("a", 4)], []),
        "a summary by default": (variant(r.Summarises, policy={}), THREE, []),
        "a summary under whole": (
            variant(r.Summarises, policy={"context": "whole"}),
            THREE,
            [MISSING],
        ),
        "a summary of a part": (variant(r.Summarises, given=lambda _, m: m[1:]), THREE, [MISSING]),
        "a fork": (Sound, [A, turn("a", 1), Fork("b", "a"), turn("a", 2), turn("b", 3)], []),
        "a clear": (Sound, [A, turn("a", 1), ClearChat("a"), turn("a", 2)], []),
        "a cache outlives a clear": (
            r.CachesById,
            [A, turn("a", 1), ClearChat("a"), turn("a", 2)],
            [EXTRA],
        ),
        "a turn raises for no reason": (
            variant(save=lambda *_: 1 / 0),
            [A, turn("a", 1)],
            ["matches-model: raises ZeroDivisionError in <lambda>"],
        ),
    }
)


def everyones(self, chat):
    return [m for held in self.chats.values() for m in held["messages"]]


ID_RETURNS = [A, turn("a", 1), Delete("a"), Recreate("b", "a"), turn("b", 2)]
NEIGHBOURS = [A, B, turn("a", 1), turn("b", 2)]
OWNERS = [Create("a", owner="alice"), turn("a", 1), Recreate("b", "a", "bruno"), turn("b", 2)]
Remembers = variant(history=everyones, policy={"memory": "owner"})
test_leaks = table(
    {
        "an id returns": (Sound, ID_RETURNS, []),
        "a cache outlives its chat": (r.CachesById, ID_RETURNS, [INHERITS, RESIDUE]),
        "one history for all": (variant(history=everyones), NEIGHBOURS, [INHERITS]),
        "a shared memory": (Remembers, NEIGHBOURS, []),
        "a memory across owners": (Remembers, OWNERS, ["owners-kept-apart: extra"]),
        "a cache across owners": (r.CachesById, OWNERS, ["owners-kept-apart: extra"]),
        "a delete leaves the text": (
            variant(delete=lambda self, chat: None),
            [A, turn("a", 1), Delete("a")],
            [RESIDUE],
        ),
    }
)

NO_RESULT, NO_CALL = "tool-calls-are-paired: missing", "tool-calls-are-paired: extra"
FAILED = [A, turn("a", 1, FAILS), turn("a", 2)]


def interrupted(by, within="tool"):
    return [A, Interrupt(turn("a", 1, CALLS), by, within), turn("a", 2)]


test_calls = table(
    {
        "nothing kept of a failure": (Sound, FAILED, []),
        "a tool fails": (r.SavesCallsAtOnce, FAILED, [NO_RESULT]),
        "killed, with nothing kept": (Sound, interrupted("kill"), []),
        "killed in a tool": (r.SavesCallsAtOnce, interrupted("kill"), [NO_RESULT]),
        "killed in the reply": (r.SavesCallsAtOnce, interrupted("kill", "reply"), []),
        "an error as a result": (r.CancelLeavesACall, FAILED, []),
        "cancelled in a tool": (r.CancelLeavesACall, interrupted("cancel"), [NO_RESULT]),
        "a window cuts a call off": (
            with_prompt(lambda earlier, new: earlier[-2:] + new),
            WITH_A_CALL,
            [NO_CALL],
        ),
    }
)


def books(count):
    def book(self, held, usage, is_a_step):
        held["input"] += count(usage["prompt_tokens"], *usage["prompt_tokens_details"].values())

    return variant(book=book)


def books_steps(self, held, usage, is_a_step):
    held["input"] += usage["prompt_tokens"] * is_a_step


def books_at_the_end(self, chat, held, earlier, new):
    Sound.save(self, chat, held, earlier, new)
    held["input"] += 100 * sum(message["role"] == "assistant" for message in new)


CACHED = [A, turn("a", 1, Round(cached=7))]
BooksAtTheEnd = variant(book=lambda *_, **__: None, save=books_at_the_end)
test_bills = table(
    {
        "twice": (r.BillsTwice, THREE, [BILL]),
        "cached within input": (Sound, CACHED, []),
        "cached apart": (books(lambda prompt, cached: prompt - cached), CACHED, []),
        "cached twice": (books(lambda prompt, cached: prompt + cached), CACHED, [BILL]),
        "a summary is free": (variant(r.Summarises, book=books_steps), THREE, [BILL]),
        "booked at the end": (BooksAtTheEnd, WITH_A_CALL, []),
        "a failed turn is free": (BooksAtTheEnd, FAILED, [BILL]),
        "a killed turn may be": (BooksAtTheEnd, interrupted("kill"), []),
    }
)

RESTARTED = [A, *turns("a", 2), Reopen(), turn("a", 3)]
CRASHED = [A, Crash(turn("a", 1), "kill", AFTERWARDS), turn("a", 2)]


class SavesLate(Sound):
    """The end of a turn reaches the file only with the next write."""

    def send(self, chat, text):
        super().send(chat, text)
        self.file.write_text(self.saved)

    def save(self, *arguments):
        self.saved = self.file.read_text()
        super().save(*arguments)


test_restarts = table(
    {
        "the same window": (with_prompt(last_reply), RESTARTED, []),
        "a smaller window": (r.ForgetsItsWindow, RESTARTED, ["reopen-changes-nothing: missing"]),
        "a crash after the turn": (Sound, CRASHED, []),
        "saved on close, and killed": (
            variant(flush=lambda _: None, close=Sound.flush, policy={"durability": "close"}),
            [A, turn("a", 1), Interrupt(turn("a", 2), "kill"), turn("a", 3)],
            [],
        ),
        "a crash takes the turn back": (SavesLate, CRASHED, [MISSING]),
    }
)


def held(*meanwhile, then=()):
    hold = Hold(((turn("a", 2, CALLS),), meanwhile), "tasks", within="tool")
    return [A, turn("a", 1), hold, *then]


def writes_back(self, chat, held, earlier, new):
    self.chats.get(chat, held)["messages"] = earlier + new


def appends_by_id(self, chat, held, earlier, new):
    self.chats.get(chat, held)["messages"] += new


def revives(self, chat, held, earlier, new):
    self.chats.setdefault(chat, {"messages": [], "input": 0})["messages"] += new


class TakesTurns(r.Threaded):
    lock = threading.Lock()

    def history(self, chat):
        self.lock.acquire()
        return super().history(chat)

    def save(self, *arguments):
        super().save(*arguments)
        self.lock.release()


class Reloads(r.Threaded):
    """Each request has whatever the id holds by then, and what the turn began with."""

    def history(self, chat):
        self.chat = chat
        return super().history(chat)

    def prompt(self, earlier, new):
        return earlier + [m for m in self.chats[self.chat]["messages"] if m not in earlier] + new

    save = appends_by_id


def threaded(save, **policy):
    return variant(r.Threaded, save=save, policy=r.Threaded.policy | policy)


OVERLAP = held(turn("a", 3), then=[turn("a", 4)])
TAKEN = held(Delete("a"), Recreate("b", "a"), then=[turn("b", 3)])
DELETED = held(Delete("a"))
test_held_turns = table(
    {
        "both turns are kept": (r.Threaded, OVERLAP, []),
        "one waits for the other": (TakesTurns, OVERLAP, []),
        "one overwrites the other": (threaded(writes_back), OVERLAP, [MISSING]),
        "the id is taken": (r.Threaded, TAKEN, []),
        "the turn follows its id": (threaded(appends_by_id), TAKEN, []),
        "and reads its next holder": (Reloads, held(*TAKEN[2].meanwhile, turn("b", 3)), []),
        "and may not": (
            threaded(appends_by_id, handles="writes"),
            TAKEN,
            [INHERITS, RESIDUE],
        ),
        "the history follows too": (
            threaded(writes_back),
            TAKEN,
            [INHERITS, RESIDUE],
        ),
        "the turn revives its chat": (threaded(revives), DELETED, [RESIDUE]),
        "as its policy allows": (threaded(revives, late_write="afresh"), DELETED, []),
    }
)
