"""A correct store with one JSON file for each chat:  sessionspec check json_files:Chats

Every call holds a lock on the folder. A file is replaced by a synced temporary file and a rename.
Several files are deleted by first writing down their names, for the next call to finish the job.

Where the contract leaves a choice, this one is strict:

- ids are global, and the whole-store reads cover all owners;
- a living id, an odd id, an empty batch and the role "tool" are refused;
- an append to a deleted chat starts it afresh, and any other write or read of one raises;
- a clear drops all that the chat owns, and a fork copies no fields;
- a snapshot is the messages themselves, and search is by words.
"""

import fcntl
import functools
import json
import os
import re
import uuid
from contextlib import contextmanager
from typing import ClassVar

PLAIN_ID = re.compile(r"[a-z0-9][a-z0-9_-]{0,99}")
ROLES = ("user", "assistant", "system")


class Refused(Exception):
    pass


@contextmanager
def opened(folder):
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def locked(method):
    """Runs a method alone, after tidying up behind any call that was cut short."""

    @functools.wraps(method)
    def call(self, *arguments):
        # A lock belongs to an open descriptor, so a new one keeps out threads as well as processes.
        with opened(self._folder) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            self._recover()
            return method(self, *arguments)

    return call


def blank(owner, id):
    return {
        "id": id,
        "owner": owner,
        "incarnation": uuid.uuid4().hex,
        "messages": [],
        "fields": {},
        "selection": None,
        "checkpoints": [],
    }


def checked(messages):
    if any(message["role"] not in ROLES for message in messages):
        raise Refused("unknown role")
    return messages


def words(text):
    """Runs of letters and digits, and whatever stands between spaces and has neither."""
    chunks = text.casefold().split()
    return {word for chunk in chunks for word in re.findall(r"[^\W_]+", chunk) or [chunk]}


def snapshot_of(record):
    # As JSON, false differs from 0.
    return json.dumps([record["incarnation"], record["messages"]], sort_keys=True)


class Chats:
    refusals: ClassVar = [Refused]
    field_scopes: ClassVar = {"title": "chat", "state": "chat"}
    policy: ClassVar = {
        "sharing": ["threads", "processes"],
        "late_write": "afresh",
        "batch": "atomic",
        "durability": "power-loss",
        "field_values": "json",
        "message_data": "kept",
        "erased_by": "purge-reset-close",
    }

    def __init__(self, folder):
        self._folder = folder
        self._temporary = folder / "next.tmp"
        self._doomed = folder / "doomed.list"

    @locked
    def open(self):
        # A process may have been killed between a rename and its sync.
        self._sync()

    @locked
    def close(self):
        """Nothing stays open between calls."""

    @locked
    def purge(self):
        """Taking the lock has removed all that a delete can leave."""

    # Lifecycle

    @locked
    def create(self, id):
        return self._add(blank(None, id))

    @locked
    def create_for(self, owner, id):
        return self._add(blank(owner, id))

    @locked
    def fork(self, chat, keep, id):
        messages = self._load(chat)["messages"][:keep]
        return self._add(blank(chat["owner"], id) | {"messages": messages})

    @locked
    def export_chat(self, chat):
        record = self._load(chat)
        return json.dumps({key: record[key] for key in ("owner", "messages", "fields")})

    @locked
    def import_chat(self, dump, id):
        return self._add(blank(None, id) | json.loads(dump))

    @locked
    def delete(self, chat):
        if self._find(chat):
            self._path(chat["id"]).unlink()
        self._sync()

    @locked
    def delete_owner(self, owner):
        self._delete_all([record["id"] for record in self._records() if record["owner"] == owner])

    @locked
    def reset(self):
        self._delete_all(self._ids())

    @locked
    def chats(self):
        return self._ids()

    @locked
    def chats_of(self, owner):
        return [record["id"] for record in self._records() if record["owner"] == owner]

    @locked
    def page_chats(self, cursor, size):
        """Descending, and a full page always has a cursor, so the last page may be empty."""
        page = [id for id in reversed(self._ids()) if cursor is None or id < cursor][:size]
        return page, page[-1] if len(page) == size else None

    # Messages

    @locked
    def append(self, chat, messages):
        if not messages:
            raise Refused("an empty batch")
        if record := self._find(chat):
            record["messages"] += checked(messages)
            self._save(record)
        else:
            self._add(blank(chat["owner"], chat["id"]) | {"messages": checked(messages)})

    @locked
    def read(self, chat):
        return self._load(chat)["messages"]

    @locked
    def count_messages(self, chat):
        return len(self._load(chat)["messages"])

    @locked
    def tail(self, chat, count):
        messages = self._load(chat)["messages"]
        return messages[-count:] if count else []

    @locked
    def rewind(self, chat, count):
        with self._editing(chat) as record:
            if count:
                del record["messages"][-count:]

    @locked
    def clear_chat(self, chat):
        with self._editing(chat) as record:
            record.update(messages=[], fields={}, selection=None, checkpoints=[])

    @locked
    def snapshot(self, chat):
        return snapshot_of(self._load(chat))

    @locked
    def rewrite(self, chat, snapshot, messages):
        with self._editing(chat) as record:
            if snapshot != snapshot_of(record):
                raise Refused("the snapshot is stale")
            record["messages"] = checked(messages)

    @locked
    def search(self, chat, query):
        wanted = words(query)
        return [
            {"id": record["id"], "text": message["text"]}
            for record in (self._records() if chat is None else [self._load(chat)])
            for message in record["messages"]
            if wanted <= words(message["text"])
        ]

    # What else a chat owns

    @locked
    def set_field(self, chat, name, value):
        with self._editing(chat) as record:
            record["fields"][name] = value

    @locked
    def get_field(self, chat, name):
        return self._load(chat)["fields"].get(name)

    @locked
    def select(self, chat, value):
        with self._editing(chat) as record:
            record["selection"] = value

    @locked
    def selection(self, chat):
        return self._load(chat)["selection"]

    @locked
    def checkpoint(self, chat, files):
        with self._editing(chat) as record:
            record["checkpoints"].append(files)

    @locked
    def checkpoints(self, chat):
        return self._load(chat)["checkpoints"]

    # Files

    def _path(self, id):
        if not PLAIN_ID.fullmatch(id):
            raise Refused("not a plain id")
        return self._folder / f"{id}.json"

    def _ids(self):
        return sorted(path.stem for path in self._folder.glob("*.json"))

    def _records(self):
        return [json.loads(self._path(id).read_bytes()) for id in self._ids()]

    def _find(self, chat):
        path = self._path(chat["id"])
        if not path.exists():
            return None
        record = json.loads(path.read_bytes())
        return record if record["owner"] == chat["owner"] else None

    def _load(self, chat):
        if record := self._find(chat):
            return record
        raise Refused("no such chat")

    @contextmanager
    def _editing(self, chat):
        record = self._load(chat)
        yield record
        self._save(record)

    def _add(self, record):
        if self._path(record["id"]).exists():
            raise Refused("the id is taken")
        self._save(record)
        return {"id": record["id"], "owner": record["owner"]}

    def _save(self, record):
        self._replace(self._path(record["id"]), record)

    def _replace(self, path, value):
        content = json.dumps(value, ensure_ascii=False).encode()
        with self._temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        self._temporary.replace(path)
        self._sync()

    def _delete_all(self, ids):
        self._replace(self._doomed, ids)
        self._recover()

    def _recover(self):
        if self._temporary.exists():
            self._temporary.unlink()
        if self._doomed.exists():
            for id in json.loads(self._doomed.read_bytes()):
                self._path(id).unlink(missing_ok=True)
            self._sync()
            self._doomed.unlink()
            self._sync()

    def _sync(self):
        with opened(self._folder) as descriptor:
            os.fsync(descriptor)
