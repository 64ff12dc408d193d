from copy import deepcopy

from sessionspec.properties.adapters.claude_sdk import Store


class MyStore:
    """Only the two methods that the protocol requires."""

    def __init__(self):
        self.transcripts = {}

    async def append(self, key, entries):
        held = self.transcripts.setdefault(frozenset(key.items()), [])
        sent = {entry["uuid"] for entry in held if "uuid" in entry}
        held += [deepcopy(entry) for entry in entries if entry.get("uuid") not in sent]

    async def load(self, key):
        return deepcopy(self.transcripts.get(frozenset(key.items())))


class Sound(Store):
    close = None
    policy = Store.policy | {"sharing": "tasks"}

    def __init__(self, folder):
        self.store = MyStore()


class LoadsNewestFirst(MyStore):
    async def load(self, key):
        return (await super().load(key) or [])[::-1]


class Faulty(Sound):
    def __init__(self, folder):
        self.store = LoadsNewestFirst()
