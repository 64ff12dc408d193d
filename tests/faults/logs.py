"""A correct store that is one log, with the ways in which such a store commonly goes wrong."""

import json
import os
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
