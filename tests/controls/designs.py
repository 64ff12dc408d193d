"""Correct stores that pass only by declaring their design:  sessionspec check designs:Tombstones"""

import json
import sqlite3
import unicodedata
from typing import ClassVar


class Tombstones:
    """A delete only marks the chat's row, which keeps its id taken until a purge."""

    database = "chats.db"
    policy: ClassVar = {"deletion": "deferred", "batch": "atomic"}

    def __init__(self, folder):
        self.db = sqlite3.connect(folder / self.database)
        self.db.executescript("""
            PRAGMA synchronous = OFF;
            CREATE TABLE IF NOT EXISTS owners (name TEXT PRIMARY KEY, is_deleted INTEGER);
            CREATE TABLE IF NOT EXISTS chats (id TEXT PRIMARY KEY, owner TEXT, is_deleted INTEGER);
            CREATE TABLE IF NOT EXISTS batches (n INTEGER PRIMARY KEY, chat TEXT, json TEXT);
        """)

    def create(self, id):
        return self.create_for(None, id)

    def create_for(self, owner, id):
        with self.db:
            self.db.execute("INSERT INTO chats VALUES (?, ?, 0)", [id, owner])
            if owner is not None:
                self.db.execute("REPLACE INTO owners VALUES (?, 0)", [owner])
        return {"id": id, "owner": owner}

    def append(self, chat, messages):
        row = self.living(chat), json.dumps(messages)
        with self.db:
            self.db.execute("INSERT INTO batches VALUES (NULL, ?, ?)", row)

    def read(self, chat):
        query = "SELECT json FROM batches WHERE chat = ? ORDER BY n"
        batches = self.db.execute(query, [self.living(chat)])
        return [message for (batch,) in batches for message in json.loads(batch)]

    def delete(self, chat):
        with self.db:
            self.db.execute(
                "UPDATE chats SET is_deleted = 1 WHERE id=:id AND owner IS :owner", chat
            )

    def delete_owner(self, owner):
        with self.db:
            self.db.execute("UPDATE chats SET is_deleted = 1 WHERE owner = ?", [owner])
            self.db.execute("UPDATE owners SET is_deleted = 1 WHERE name = ?", [owner])

    purging: ClassVar = [
        "DELETE FROM batches WHERE chat IN (SELECT id FROM chats WHERE is_deleted)",
        "DELETE FROM owners WHERE is_deleted",
        "DELETE FROM chats WHERE is_deleted",
    ]

    def purge(self):
        with self.db:
            for statement in self.purging:
                self.db.execute(statement)
        self.db.execute("VACUUM")

    def close(self):
        self.db.close()

    def living(self, chat):
        query = "SELECT 1 FROM chats WHERE id = :id AND owner IS :owner AND NOT is_deleted"
        if not self.db.execute(query, chat).fetchone():
            raise KeyError(chat["id"])
        return chat["id"]


class InADict:
    """What the stores below have in common. Alone, it lives only in memory."""

    def __init__(self, folder):
        self.held = {}

    def create(self, id):
        self.held.setdefault(id, [])
        return id

    def append(self, chat, messages):
        self.held[chat].extend(map(dict, messages))

    def read(self, chat):
        return list(map(dict, self.held[chat]))

    def delete(self, chat):
        self.held.pop(chat, None)

    def chats(self):
        return list(self.held)


class Log(InADict):
    """Each change is a line, and none is ever removed. A failed write may have left part of a line,
    so the store then does nothing more, and the next open cuts that part off."""

    policy: ClassVar = {"deletion": "deferred", "after_disk_error": "reopen", "batch": "atomic"}

    def __init__(self, folder):
        super().__init__(folder)
        self.file = (folder / "log").open("a+b", buffering=0)
        self.file.seek(0)
        *lines, torn = self.file.read().split(b"\n")
        self.cut_off(torn)
        for method, *arguments in map(json.loads, lines):
            getattr(InADict, method)(self, *arguments)

    def cut_off(self, torn):
        if torn:
            self.file.truncate(self.file.tell() - len(torn))

    def create(self, id):
        return self.log("create", id)

    def append(self, chat, messages):
        if chat not in self.held:
            raise KeyError(chat)
        self.log("append", chat, messages)

    def delete(self, chat):
        self.log("delete", chat)

    def close(self):
        self.file.close()

    def log(self, method, *arguments):
        line = json.dumps([method, *arguments]).encode() + b"\n"
        try:
            while line:
                line = line[self.file.write(line) :]
        except OSError:
            self.file.close()
            del self.held
            raise
        return getattr(InADict, method)(self, *arguments)


class SavedByClose(InADict):
    """It works in memory, and a close replaces its one file."""

    policy: ClassVar = {"durability": "close"}

    def __init__(self, folder):
        self.path = folder / "chats.json"
        self.draft = folder / "chats.draft"
        self.draft.unlink(missing_ok=True)
        self.held = json.loads(self.path.read_text())["chats"] if self.path.exists() else {}

    def purge(self):
        """The next close writes only what lives."""

    def close(self):
        self.draft.write_text(self.saved())
        self.draft.replace(self.path)

    def saved(self):
        return json.dumps({"chats": self.held})


class TwoRoles(InADict):
    """A message is the user's, or it is not."""

    policy: ClassVar = {"roles": ["user", "assistant"]}

    def append(self, chat, messages):
        self.held[chat].extend((each["role"] == "user", each["text"]) for each in messages)

    def read(self, chat):
        return [
            {"role": "user" if is_users else "assistant", "text": text}
            for is_users, text in self.held[chat]
        ]


class TidiesIds(InADict):
    """Each call takes an id in any form, and the listing gives the store's own."""

    policy: ClassVar = {"id_form": "normalised"}

    def key(self, id):
        return unicodedata.normalize("NFC", id).strip().lower()

    def create(self, id):
        super().create(self.key(id))
        return id

    def append(self, chat, messages):
        super().append(self.key(chat), messages)

    def read(self, chat):
        return super().read(self.key(chat))

    def delete(self, chat):
        super().delete(self.key(chat))


class Upserts(InADict):
    """Any write makes its chat, if that is not there."""

    policy: ClassVar = {"late_write": "afresh", "late_metadata": "afresh"}

    def __init__(self, folder):
        super().__init__(folder)
        self.titles = {}

    def append(self, chat, messages):
        super().append(self.create(chat), messages)

    def select(self, chat, value):
        self.titles[self.create(chat)] = value

    def selection(self, chat):
        return self.titles.get(chat)

    def delete(self, chat):
        super().delete(chat)
        self.titles.pop(chat, None)
