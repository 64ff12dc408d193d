"""Stores written from the manual alone, each in the hope of a wrong verdict."""

import asyncio
import base64
import contextlib
import fcntl
import hashlib
import json
import os
import pickle
import re
import shutil
import sqlite3
import unicodedata
import urllib.error
import urllib.request
import uuid
import zlib
from typing import ClassVar


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def replace(path, data):
    temporary = path.with_suffix(".tmp")
    try:
        temporary.write_bytes(data)
        temporary.replace(path)
    except OSError:
        temporary.unlink(missing_ok=True)
        raise


class Files:
    """A correct base: one JSON file for each chat, replaced whole."""

    def __init__(self, folder):
        self.folder = folder
        self._sweep()

    def _sweep(self):
        for path in self.folder.glob("*.tmp"):
            path.unlink()

    def _path(self, chat):
        return self.folder / f"{digest(chat)}.json"

    def _load(self, chat):
        return json.loads(self._path(chat).read_bytes())

    def _save(self, chat, record):
        replace(self._path(chat), json.dumps(record).encode())

    def create(self, id):
        if not self._path(id).exists():
            self._save(id, {"messages": []})
        return id

    def append(self, chat, messages):
        record = self._load(chat)
        self._save(chat, {**record, "messages": record["messages"] + messages})

    def read(self, chat):
        return self._load(chat)["messages"]

    def delete(self, chat):
        self._path(chat).unlink(missing_ok=True)

    def close(self):
        pass


class Sql:
    """A correct base, on SQLite."""

    database = "chats.db"
    _schema = """
    PRAGMA foreign_keys = ON;
    CREATE TABLE IF NOT EXISTS chats (id TEXT PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS messages (
        n INTEGER PRIMARY KEY, chat TEXT REFERENCES chats ON DELETE CASCADE, role TEXT, text TEXT);
    """

    def __init__(self, folder):
        self.folder = folder
        self.db = sqlite3.connect(folder / self.database, check_same_thread=False)
        self.db.executescript(self._schema)

    def create(self, id):
        with self.db:
            self.db.execute("INSERT INTO chats VALUES (?)", [id])
        return id

    def append(self, chat, messages):
        rows = [(chat, m["role"], m["text"]) for m in messages]
        with self.db:
            self.db.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?)", rows)

    def read(self, chat):
        rows = self.db.execute("SELECT role, text FROM messages WHERE chat = ? ORDER BY n", [chat])
        return [{"role": role, "text": text} for role, text in rows]

    def delete(self, chat):
        with self.db:
            self.db.execute("DELETE FROM chats WHERE id = ?", [chat])

    def close(self):
        self.db.close()


def post(path, body):
    request = urllib.request.Request(
        os.environ["SESSIONSPEC_LLM_URL"] + path,
        json.dumps(body).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def fetch(url):
    try:
        with urllib.request.urlopen(url) as response:
            return response.read().decode()
    except urllib.error.HTTPError as error:
        return f"error {error.code}"


PARAMETERS = {"type": "object", "properties": {"url": {"type": "string"}}, "required": ["url"]}


# Correct stores.


class LockedFiles(Files):
    """Files shared by processes and threads under one flock."""

    policy: ClassVar = {"sharing": ["connections", "threads", "processes"], "batch": "atomic"}

    @contextlib.contextmanager
    def _locked(self):
        with (self.folder / "lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def _sweep(self):
        with self._locked():
            super()._sweep()

    def create(self, id):
        with self._locked():
            return super().create(id)

    def append(self, chat, messages):
        with self._locked():
            super().append(chat, messages)

    def delete(self, chat):
        with self._locked():
            super().delete(chat)


class EventLog:
    """One log with tombstones, replayed at open, compacted by purge."""

    policy: ClassVar = {
        "deletion": "deferred",
        "after_disk_error": "reopen",
        "batch": "atomic",
        "values": "shared",
    }

    def __init__(self, folder):
        self.path, self.state = folder / "log.jsonl", {}
        self.path.with_suffix(".tmp").unlink(missing_ok=True)
        self.path.touch()
        data = self.path.read_bytes()
        whole = data[: data.rfind(b"\n") + 1]
        if whole != data:
            os.truncate(self.path, len(whole))
        for line in whole.splitlines():
            self._apply(*json.loads(line))

    def _apply(self, kind, chat, messages):
        if kind == "delete":
            self.state.pop(chat, None)
        else:
            self.state.setdefault(chat, []).extend(messages)

    def _log(self, *event):
        with self.path.open("a") as file:
            file.write(json.dumps(event) + "\n")
        self._apply(*event)

    def create(self, id):
        self._log("add", id, [])
        return id

    def append(self, chat, messages):
        self.state[chat]
        self._log("add", chat, messages)

    def read(self, chat):
        return list(self.state[chat])

    def delete(self, chat):
        if chat in self.state:
            self._log("delete", chat, None)

    def purge(self):
        lines = [json.dumps(["add", *item]) + "\n" for item in self.state.items()]
        replace(self.path, "".join(lines).encode())

    def close(self):
        pass


class PickledOnClose:
    """Works in memory, and replaces one pickle at close if anything changed."""

    policy: ClassVar = {"durability": "close", "values": "shared"}

    def __init__(self, folder):
        self.path, self.dirty = folder / "state.pickle", False
        self.path.with_suffix(".tmp").unlink(missing_ok=True)
        self.state = pickle.loads(self.path.read_bytes()) if self.path.exists() else {}

    def create(self, id):
        self.state.setdefault(id, [])
        self.dirty = True
        return id

    def append(self, chat, messages):
        self.state[chat].extend(messages)
        self.dirty = True

    def read(self, chat):
        return list(self.state[chat])

    def rewind(self, chat, count):
        del self.state[chat][max(0, len(self.state[chat]) - count) :]
        self.dirty = True

    def delete(self, chat):
        self.state.pop(chat, None)
        self.dirty = True

    def close(self):
        if self.dirty:
            replace(self.path, pickle.dumps(self.state))


def fold(id):
    return unicodedata.normalize("NFKC", id).strip().casefold()


class FoldedTwoRoles(Sql):
    """Folds ids, returns the folded one as the handle, and has two roles."""

    policy: ClassVar = {"id_form": "normalised", "roles": ["user", "assistant"]}

    def create(self, id):
        return super().create(fold(id))

    def append(self, chat, messages):
        roles = {True: "user", False: "assistant"}
        super().append(chat, [{**m, "role": roles[m["role"] == "user"]} for m in messages])

    def chats(self):
        return [id for (id,) in self.db.execute("SELECT id FROM chats")]


class Codecs(Files):
    """Plain, compressed or base64 files, by config."""

    configs: ClassVar = {"plain": {}, "zlib": {"codec": "zlib"}, "base64": {"codec": "base64"}}

    def __init__(self, folder, codec=None):
        super().__init__(folder)
        self._pack, self._unpack = {
            None: (bytes, bytes),
            "zlib": (zlib.compress, zlib.decompress),
            "base64": (base64.b64encode, base64.b64decode),
        }[codec]

    def _load(self, chat):
        return json.loads(self._unpack(self._path(chat).read_bytes()))

    def _save(self, chat, record):
        replace(self._path(chat), self._pack(json.dumps(record).encode()))


class QueuedWriter:
    """Async: one worker task takes calls from a queue, and runs them in a thread."""

    database = "chats.db"
    policy: ClassVar = {"sharing": "tasks", "batch": "atomic"}

    def __init__(self, folder):
        self.store, self.queue = Sql(folder), asyncio.Queue()

    async def open(self):
        self.worker = asyncio.create_task(self._work())

    async def _work(self):
        while job := await self.queue.get():
            future, method, arguments = job
            try:
                result = await asyncio.to_thread(method, *arguments)
            except Exception as error:
                if not future.done():
                    future.set_exception(error)
            else:
                if not future.done():
                    future.set_result(result)

    async def _call(self, method, *arguments):
        future = asyncio.get_running_loop().create_future()
        self.queue.put_nowait((future, method, arguments))
        return await future

    async def create(self, id):
        return await self._call(self.store.create, id)

    async def append(self, chat, messages):
        await self._call(self.store.append, chat, messages)

    async def read(self, chat):
        return await self._call(self.store.read, chat)

    async def delete(self, chat):
        await self._call(self.store.delete, chat)

    async def close(self):
        self.queue.put_nowait(None)
        await self.worker
        self.store.close()


class Maildir:
    """A folder for each chat, a file for each batch. A delete renames, then removes."""

    policy: ClassVar = {"ids": "store", "batch": "atomic"}

    def __init__(self, folder):
        self.folder = folder
        for path in folder.glob("*.dead"):
            shutil.rmtree(path)

    def create(self, id):
        id = uuid.uuid4()
        (self.folder / str(id)).mkdir()
        return id

    def _batches(self, chat):
        return sorted((self.folder / str(chat)).glob("*.json"))

    def append(self, chat, messages):
        path = self.folder / str(chat) / f"{len(self._batches(chat)):08}.json"
        replace(path, json.dumps(messages).encode())

    def read(self, chat):
        return [m for path in self._batches(chat) for m in json.loads(path.read_bytes())]

    def delete(self, chat):
        path = self.folder / str(chat)
        if path.exists():
            shutil.rmtree(path.rename(path.with_suffix(".dead")))

    def close(self):
        pass


class ExclusiveSqlite(Sql):
    """Holds SQLite's exclusive lock while it is open, as a desktop application may."""

    _schema = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;" + Sql._schema


class Runtime(Files):
    """A tool loop on Chat Completions, which stores each turn once it is whole."""

    append = read = None
    tool = "fetch"
    policy: ClassVar = {"context": "whole"}

    def _ask(self, chat, messages):
        tools = [{"type": "function", "function": {"name": "fetch", "parameters": PARAMETERS}}]
        response = post("/chat/completions", {"model": "m", "messages": messages, "tools": tools})
        record = self._load(chat)
        spent, usage = record.get("spent", [0, 0]), response["usage"]
        spent = [spent[0] + usage["prompt_tokens"], spent[1] + usage["completion_tokens"]]
        self._save(chat, {**record, "spent": spent})
        return response["choices"][0]["message"]

    def _history(self, chat):
        return self._load(chat)["messages"]

    def _keep(self, chat, messages):
        self._save(chat, {**self._load(chat), "messages": messages})

    def send(self, chat, text):
        messages = [*self._history(chat), {"role": "user", "content": text}]
        while True:
            reply = self._ask(chat, messages)
            messages.append(reply)
            if not reply.get("tool_calls"):
                return self._keep(chat, messages)
            for call in reply["tool_calls"]:
                page = fetch(json.loads(call["function"]["arguments"])["url"])
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": page})

    def usage(self, chat):
        return dict(zip(["input", "output"], self._load(chat).get("spent", [0, 0]), strict=True))


class RollingSummary(Files):
    """On Anthropic's Messages, with no tool: older turns are folded into the system prompt."""

    append = read = None
    policy: ClassVar = {"context": "summarised"}

    def _ask(self, system, messages):
        body = {"model": "m", "max_tokens": 99, "system": system, "messages": messages}
        return "".join(block.get("text", "") for block in post("/messages", body)["content"])

    def send(self, chat, text):
        record = self._load(chat)
        summary, messages = record.get("summary", "Be brief."), record["messages"]
        if len(messages) > 4:
            older = "\n".join([summary, *(m["content"] for m in messages[:-2])])
            summary = self._ask("Summarise.", [{"role": "user", "content": older}])
            messages = messages[-2:]
        messages = [*messages, {"role": "user", "content": text}]
        messages.append({"role": "assistant", "content": self._ask(summary, messages)})
        self._save(chat, {"summary": summary, "messages": messages})


# Faulty stores.

TITLES = {}


class TitleNeverSaved(Files):
    """Titles live in a dict of the module, and never reach the disk."""

    def select(self, chat, value):
        self._load(chat)
        TITLES[self._path(chat)] = value

    def selection(self, chat):
        return TITLES.get(self._path(chat))

    def create(self, id):
        if not self._path(id).exists():
            TITLES.pop(self._path(id), None)
        return super().create(id)

    def delete(self, chat):
        super().delete(chat)
        TITLES.pop(self._path(chat), None)


class Base64Outbox(Sql):
    """Each batch is also queued for a sync, as base64, and a delete forgets the queue."""

    _schema = Sql._schema + "CREATE TABLE IF NOT EXISTS outbox (payload TEXT);"

    def append(self, chat, messages):
        payload = base64.b64encode(json.dumps(messages).encode()).decode()
        self.db.execute("INSERT INTO outbox VALUES (?)", [payload])
        super().append(chat, messages)


class TitleInFileName(Files):
    """A link named after a message's words points to the chat, and outlives it."""

    def append(self, chat, messages):
        super().append(chat, messages)
        for message in messages[:1]:
            slug = "-".join(re.findall("[A-Za-z0-9]+", message["text"]))[:120]
            with contextlib.suppress(OSError):
                (self.folder / f"{slug}.link").symlink_to(self._path(chat).name)


class IdInSidecar(Sql):
    """A list of recent chats, beside the database, goes on naming dead ones."""

    def create(self, id):
        super().create(id)
        with contextlib.suppress(OSError), (self.folder / "recent.txt").open("a") as file:
            file.write(json.dumps(id) + "\n")
        return id


class RotatedFileStays(Files):
    """A chat of over 50 messages gets a backup before each write, which a delete forgets."""

    def append(self, chat, messages):
        if len(self.read(chat)) > 50:
            replace(self._path(chat).with_suffix(".bak"), self._path(chat).read_bytes())
        super().append(chat, messages)


class TornLineEatsNext(Files):
    """Skips a torn last line but leaves it, so the next append is glued to it and lost."""

    def create(self, id):
        self._path(id).touch()
        return id

    def append(self, chat, messages):
        self._path(chat).stat()
        with self._path(chat).open("a") as file:
            file.write(json.dumps(messages) + "\n")

    def read(self, chat):
        messages = []
        for line in self._path(chat).read_bytes().splitlines():
            with contextlib.suppress(ValueError):
                messages += json.loads(line)
        return messages


class CacheAheadOfDisk(Files):
    """A title goes into the cache first, and stays there if the write fails."""

    def __init__(self, folder):
        super().__init__(folder)
        self.titles = {}

    def select(self, chat, value):
        record = self._load(chat)
        self.titles[chat] = value
        self._save(chat, {**record, "title": value})

    def selection(self, chat):
        return self.titles[chat] if chat in self.titles else self._load(chat).get("title")

    def delete(self, chat):
        super().delete(chat)
        self.titles.pop(chat, None)


class CacheCheckedByCount(Sql):
    """A cached transcript is trusted while the count agrees, whatever another connection did."""

    policy: ClassVar = {"sharing": "connections"}

    def __init__(self, folder):
        super().__init__(folder)
        self.cache = {}

    def read(self, chat):
        [(count,)] = self.db.execute("SELECT count(*) FROM messages WHERE chat = ?", [chat])
        if chat not in self.cache or len(self.cache[chat]) != count:
            self.cache[chat] = super().read(chat)
        return list(self.cache[chat])

    def delete(self, chat):
        self.cache.pop(chat, None)
        super().delete(chat)


class PurgeForgetsAfterRestart(EventLog):
    """A purge is skipped unless this instance has deleted something."""

    garbage = False

    def delete(self, chat):
        self.garbage = True
        super().delete(chat)

    def purge(self):
        if self.garbage:
            super().purge()


class RewindNotDirty(PickledOnClose):
    """A rewind does not mark the state as changed, so a close may not save it."""

    def rewind(self, chat, count):
        dirty = self.dirty
        super().rewind(chat, count)
        self.dirty = dirty


class DeleteSkipsFolding(Sql):
    """Ids are folded everywhere but in delete."""

    policy: ClassVar = {"id_form": "normalised"}

    def create(self, id):
        super().create(id.lower())
        return id

    def append(self, chat, messages):
        super().append(chat.lower(), messages)

    def read(self, chat):
        return super().read(chat.lower())


class WriteBehind:
    """Async: an append returns at once, and a task saves it 20 ms later."""

    policy: ClassVar = {"values": "shared"}

    def __init__(self, folder):
        self.store, self.pending = Files(folder), []

    def _flush(self):
        while self.pending:
            self.store.append(*self.pending[0])
            del self.pending[0]

    async def create(self, id):
        return self.store.create(id)

    async def append(self, chat, messages):
        self.store.read(chat)
        self.pending.append((chat, messages))
        self.timer = asyncio.get_running_loop().call_later(0.02, self._flush)

    async def read(self, chat):
        self._flush()
        return self.store.read(chat)

    async def delete(self, chat):
        self._flush()
        self.store.delete(chat)

    async def close(self):
        self._flush()


class DeleteNotSynced(Files):
    """Claims to survive a power loss, but under one config a delete does not sync the folder."""

    policy: ClassVar = {"durability": "power-loss"}
    configs: ClassVar = {"plain": {}, "pretty": {"indent": 1}, "quick": {"quick": True}}

    def __init__(self, folder, indent=None, quick=False):
        super().__init__(folder)
        self.indent, self.quick = indent, quick

    def _sync(self, path):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def _save(self, chat, record):
        temporary = self._path(chat).with_suffix(".tmp")
        temporary.write_text(json.dumps(record, indent=self.indent))
        self._sync(temporary)
        temporary.replace(self._path(chat))
        self._sync(self.folder)

    def delete(self, chat):
        self._path(chat).with_suffix(".tmp").unlink(missing_ok=True)
        super().delete(chat)
        if not self.quick:
            self._sync(self.folder)


class ToolPagesStay(Runtime):
    """Each tool's result is also cached in a file, which a delete forgets."""

    def _keep(self, chat, messages):
        for message in messages:
            if message["role"] == "tool":
                replace(
                    self.folder / f"{digest(message['content'])}.page", message["content"].encode()
                )
        super()._keep(chat, messages)
