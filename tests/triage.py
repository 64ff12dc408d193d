"""A sound store in memory, bugs to give it, and a search of given histories alone."""

import json

from sessionspec.model.lifecycle import Create
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append
from sessionspec.properties.search.check import check
from sessionspec.properties.search.loading import load_target
from sessionspec.properties.search.playing import play_given
from sessionspec.properties.search.search import Options, Search
from sessionspec.properties.search.workers import Job
from tests.toys import InMemory

A, B = Create("a"), Create("b")


class Sound(InMemory):
    def rewind(self, chat, count):
        del self.held[chat][max(len(self.held[chat]) - count, 0) :]

    def fork(self, chat, keep, id):
        self.held[id] = self.held[chat][:keep]
        return id


class SharedByThreads(Sound):
    """The instances that are opened on one folder hold the same chats."""

    policy = {"sharing": "threads"}  # noqa: RUF012
    everything = {}  # noqa: RUF012

    def __init__(self, folder):
        self.held = self.everything.setdefault(folder, {})


class Strips(Sound):
    def append(self, chat, messages):
        super().append(chat, [{**each, "text": each["text"].strip()} for each in messages])


class DropsReplies(Sound):
    def append(self, chat, messages):
        super().append(chat, [each for each in messages if each["role"] != "assistant"])


class RewindsTooFar(Sound):
    def rewind(self, chat, count):
        super().rewind(chat, count + 1)


def with_bugs(*bugs):
    return type("Chats", bugs, {})


def say(chat, *texts, role="user", **fields):
    return Append(chat, tuple(Message(text, role) for text in texts), **fields)


def triaged(adapter, *histories, config=None, **options):
    """The result of a search that plays just these, and shrinks, excuses and saves as any does."""
    search = Search(load_target(adapter), 0, Options(**options))

    def jobs():
        for history in histories:
            yield Job(play_given, (search.terms, "given", [(history, config)]))

    return search.run(jobs())


def searched(adapter, seed=0, examples=15, **options):
    return check(load_target(adapter), seed, examples, Options(**options))


def kinds(counterexample):
    return [op.name for op in counterexample.violation.trace]


def the_seed(folder):
    [path] = folder.glob("*.json")
    return path


def edit(path, change):
    seed = json.loads(path.read_text())
    change(seed)
    path.write_text(json.dumps(seed))
