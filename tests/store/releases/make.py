"""Write the fixtures beside this file: stores as the release in this interpreter leaves them.

    PYTHON tests/store/releases/make.py    # Commit 6e6691a for schema 2, and faee5ac for schema 3.

Each archive holds a store's folder, and `expected.json`: what that release read from it. The
store is copied while open, so a purge and a sweep are due, and the WAL holds commits. From
schema 3 on there is `backup.db` too, as that release's `backup` wrote it.
"""

import json
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from attrs import asdict

from sessionspec.store import Message, Request, Store, Tokens

NOW = 1_772_323_200
SECRET = "qzjvkxwbfmgphydnlctrsuoa"
SCOPES = ("chat", "owner", "app")


def read_all(store):
    """Everything that every release can read, as JSON text so that types count."""
    chats = {}
    for chat in store.chats():
        info = store.info(chat)
        saved = {key: store.read_checkpoint(chat, key) for key in store.checkpoints(chat)}
        chats[chat.id] = {
            "info": [info.affiliation, info.private, info.parent],
            "snapshot": store.snapshot(chat),
            "granted": [store.is_granted(chat, name, "local") for name in ("shell", "db")],
            "checkpoints": saved,
            "selection": store.selection(chat),
            "usage": [store.usage(chat), store.usage_events(chat)],
        }
    spend = store.spend()
    whole = [chats, store.audit(), spend.live, sorted(spend.deleted.items())]
    return json.dumps(whole, default=lambda x: x.hex() if isinstance(x, bytes) else asdict(x))


def read_owned(store):
    """What schema 3 added."""
    chats = {
        chat.id: [store.info(chat).owner, *(store.get_field(chat, "f", scope=s) for s in SCOPES)]
        for chat in store.chats()
    }
    return json.dumps(chats)


def fill(store, depth):
    chat = store.create(prefix="main", affiliation="local")
    deep = json.loads("[" * depth + "]" * depth)
    store.append(
        chat,
        Message("user", "tea🥲 at the Café\0after"),
        Message("assistant", "pad " * 5000 + "large🫠needle"),
        *(Message("tool", "", data) for data in (0, False, 0.0, "", {"a": [None]}, deep)),
        Message("user", SECRET),
    )
    store.rewind(chat, 1)
    store.grant(chat, "shell", "local")
    store.checkpoint(chat, {"notes/é.txt": b"\0\xff", "empty": b""})
    store.select(chat, "small")
    store.record_usage(chat, Request("r1", "small", Tokens(1, 2, 3, 4)), ["call"])
    store.record_usage(chat, Request("r2", "large", Tokens(5), "compaction"))
    store.append(store.spawn(chat), Message("user", "a run"))
    fork = store.fork(chat, 0)
    store.rewrite(fork, store.snapshot(fork), Message("system", "summary"))
    store.declassify(fork)

    dead = store.create(prefix="main", affiliation="local")
    store.spawn(dead)
    store.append(dead, Message("user", SECRET))
    store.record_usage(dead, Request("r1", "small", Tokens(7)))
    store.declassify(dead)
    store.delete(dead)


def finish_schema_2(store, folder):
    # That release's own modules. The tests import this file for its reads alone.
    from sessionspec.model import operations as ops
    from sessionspec.properties.builtin.older_build import OlderBuild

    older = OlderBuild(folder / "sessions.db")
    ids = {name: older.perform(ops.OldCreate(name), {}, NOW).id for name in "ab"}
    for name, text in (("a", "older🥲build"), ("b", SECRET)):
        older.perform(ops.OldWrite(ops.Append(name, (ops.Message(text),))), ids, NOW)
        older.perform(ops.OldWrite(ops.Grant(name, "db", "local")), ids, NOW)
        older.perform(ops.OldWrite(ops.Checkpoint(name, (("file", text),))), ids, NOW)
    older.perform(ops.OldDelete("b"), ids, NOW)


def finish_schema_3(store, folder):
    from sessionspec.properties.builtin.older_build import OlderBuild

    for owner in ("ann", "", None):
        chat = store.create(prefix="owned", owner=owner)
        for scope in SCOPES:
            store.set_field(chat, "f", [scope, owner], scope=scope)
    texts = "明日は東京に行きます", "pad " * 5000 + "我住在北京市", "ฉันอยู่ที่กรุง\u200bเทพมานาน"
    store.append(chat, *(Message("user", text) for text in texts))

    older = OlderBuild(folder / "sessions.db")
    ids = [older.create(NOW, None, None).id for _ in "ab"]
    for chat_id, text in zip(ids, ("older🥲build", SECRET), strict=True):
        older.append(NOW, chat_id, [{"role": "user", "text": text}])
        older.grant(NOW, chat_id, "db", "local")
        older.checkpoint(NOW, chat_id, {"file": text})
    older.delete(NOW, ids[1])


def main():
    os.umask(0o022)
    for journal in ("rollback", "wal"):
        with tempfile.TemporaryDirectory() as scratch:
            folder, copy = Path(scratch, "store"), Path(scratch, "copy")
            with Store(folder, clock=lambda: NOW, wal=journal == "wal") as store:
                with closing(sqlite3.connect(folder / "sessions.db")) as db:
                    [(schema,)] = db.execute("PRAGMA user_version")
                fill(store, depth=300 if schema == 2 else 100)  # Schema 3 brought the limit.
                {2: finish_schema_2, 3: finish_schema_3}[schema](store, folder)
                expected = read_all(store)
                shutil.copytree(folder, copy / "store", ignore=shutil.ignore_patterns("*-shm"))
                (copy / "expected.json").write_text(expected)
                if schema >= 3:
                    (copy / "owned.json").write_text(read_owned(store))
                    store.backup(copy / "backup.db")
            shutil.make_archive(str(Path(__file__).with_name(f"{schema}-{journal}")), "xztar", copy)


if __name__ == "__main__":
    main()
