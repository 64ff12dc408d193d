"""A correct store that is one log, with the ways in which such a store commonly goes wrong."""

import json
import os
from contextlib import suppress
from typing import ClassVar


class Log:
    """A last line that is not whole was never acknowledged: it is not read, and is written over."""

    policy: ClassVar = {"durability": "power-loss", "batch": "atomic"}

    def __init__(self, folder):
        self.path = folder / "events.jsonl"
        self.path.touch()
        self.sync(folder)

    def sync(self, path):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def whole_lines(self):
        content = self.path.read_bytes()
        return content[: content.rfind(b"\n") + 1]

    def put(self, line):
        os.truncate(self.path, len(self.whole_lines()))
        with self.path.open("ab") as file:
            file.write(line)

    def create(self, id):
        self.append(id, [])
        return id

    def append(self, chat, messages):
        self.put(json.dumps({"chat": chat, "said": messages}).encode() + b"\n")
        self.sync(self.path)

    def read(self, chat):
        events = map(json.loads, self.whole_lines().splitlines())
        return [message for event in events if event["chat"] == chat for message in event["said"]]

    def close(self):
        pass


class TrustsItsLastLine(Log):
    def whole_lines(self):
        return self.path.read_bytes()


class MendsOnlyAfterAnError(TrustsItsLastLine):
    def put(self, line):
        size = self.path.stat().st_size
        try:
            super().put(line)
        except OSError:
            os.truncate(self.path, size)
            raise


class IgnoresAShortCount(Log):
    def put(self, line):
        os.truncate(self.path, len(self.whole_lines()))
        with self.path.open("ab", buffering=0) as file:
            file.write(line)


class FailsAfterItsWrite(Log):
    """It is correct. An error in its tidying leaves a line that is whole, but not synced."""

    def put(self, line):
        super().put(line)
        os.truncate(self.path, self.path.stat().st_size)


class NeverSyncsItsFolder(Log):
    def sync(self, path):
        if path == self.path:
            super().sync(path)


class CreatesWithoutASync(Log):
    def __init__(self, folder):
        super().__init__(folder)
        self.names = folder / "names"

    def create(self, id):
        (self.names / id.encode().hex()).mkdir(parents=True)
        return id

    def read(self, chat):
        return super().read(chat) if (self.names / chat.encode().hex()).exists() else []


class HidesAFailedSync(Log):
    def append(self, chat, messages):
        self.put(json.dumps({"chat": chat, "said": messages}).encode() + b"\n")
        with suppress(OSError):
            self.sync(self.path)
