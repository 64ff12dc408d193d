"""Write the fixtures beside this file: stores as the release with schema 2 left them.

    PYTHON tests/store/schema2/make.py    # An interpreter that has commit 6e6691a installed.

Each archive holds a store's folder, and `expected.json`: what that release read from it. The
store is copied while open, so a purge and a sweep are due, and the WAL holds commits.
"""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from attrs import asdict

from sessionspec.store import Message, Request, Store, Tokens

NOW = 1_772_323_200
SECRET = "qzjvkxwbfmgphydnlctrsuoa"


def read_all(store):
    """Everything that both releases can read, as JSON text so that types count."""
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


def fill(store, folder):
    # That release's own modules. The tests import this file for `read_all` alone.
    from sessionspec.model import operations as ops
    from sessionspec.properties.builtin.older_build import OlderBuild

    chat = store.create(prefix="main", affiliation="local")
    deep = json.loads("[" * 300 + "]" * 300)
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

    older = OlderBuild(folder / "sessions.db")
    ids = {name: older.perform(ops.OldCreate(name), {}, NOW).id for name in "ab"}
    for name, text in (("a", "older🥲build"), ("b", SECRET)):
        older.perform(ops.OldWrite(ops.Append(name, (ops.Message(text),))), ids, NOW)
        older.perform(ops.OldWrite(ops.Grant(name, "db", "local")), ids, NOW)
        older.perform(ops.OldWrite(ops.Checkpoint(name, (("file", text),))), ids, NOW)
    older.perform(ops.OldDelete("b"), ids, NOW)


def main():
    for journal in ("rollback", "wal"):
        with tempfile.TemporaryDirectory() as scratch:
            folder, copy = Path(scratch, "store"), Path(scratch, "copy")
            with Store(folder, clock=lambda: NOW, wal=journal == "wal") as store:
                with closing(sqlite3.connect(folder / "sessions.db")) as db:
                    assert db.execute("PRAGMA user_version").fetchone() == (2,), "not that release"
                fill(store, folder)
                expected = read_all(store)
                shutil.copytree(folder, copy / "store", ignore=shutil.ignore_patterns("*-shm"))
            (copy / "expected.json").write_text(expected)
            shutil.make_archive(str(Path(__file__).with_name(journal)), "xztar", copy)


if __name__ == "__main__":
    main()
