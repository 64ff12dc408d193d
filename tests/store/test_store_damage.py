"""Damage, failed writes, rows edited by hand and odd locales: each works, or is a StoreError."""

import errno
import fcntl
import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing, suppress
from functools import partial

import pytest

from sessionspec.store import Message, Request, StorageError, Store, StoreError, Tokens

SEEDS = int(os.environ.get("DAMAGE_SEEDS", "60"))


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    with Store(folder, clock=lambda: 0) as store:
        for owner in ("ann", "bob", None):
            chat = store.create(owner=owner, affiliation="local")
            store.append(chat, *(Message("user", f"café {n}", {"n": [n]}) for n in range(40)))
            store.append(chat, Message("tool", "café " * 4000, ["large"]))
            store.set_field(chat, "name", {"a": 1})
            store.grant(chat, "shell", "local")
            store.checkpoint(chat, {"a": b"1"})
            store.select(chat, "small")
            store.record_usage(chat, Request("r", "m", Tokens(1)), ["call"])
            store.declassify(store.spawn(chat))
        store.delete(chat)
        chat = store.chats()[0]
    return folder, chat


@pytest.fixture
def folder(sound, tmp_path):
    return shutil.copytree(sound[0], tmp_path / "store")


@pytest.fixture
def chat(sound):
    return sound[1]


def edit(folder, statement, *args):
    with closing(sqlite3.connect(folder / "sessions.db")) as db, db:
        db.execute(statement, args)


def use_everything(folder, chat):
    """How many calls raised a StoreError. Any other error goes through."""
    try:
        store = Store(folder, timeout=0)
    except StoreError:
        return 1
    store._db.execute("PRAGMA synchronous = OFF")
    reads = store.info, store.read, store.count, store.usage, store.usage_events, store.selection
    calls = [
        *(store.chats, store.audit, store.spend, store.create),
        *(partial(call, chat) for call in (*reads, store.spawn, store.fork, store.declassify)),
        lambda: store.page("19700101_1", 2),
        lambda: store.search_all("cafe", 200),
        lambda: store.search_all("cafe 1", owner="ann"),
        lambda: store.search(chat, "cafe"),
        lambda: store.get_field(chat, "name"),
        lambda: store.set_field(chat, "name", 1, scope="owner"),
        lambda: store.is_granted(chat, "other", "local"),
        lambda: [store.read_checkpoint(chat, key) for key in store.checkpoints(chat)],
        lambda: store.checkpoint(chat, {"b": b""}),
        lambda: store.record_usage(chat, Request("r", "m", Tokens(1))),
        lambda: store.rewrite(chat, store.snapshot(chat), Message("user", "short")),
        lambda: store.delete_owner("bob"),
        lambda: store.backup(folder / "backup.db"),
        store.reset,
        store.close,
    ]
    errors = len(calls)
    for call in calls:
        with suppress(StoreError):
            call()
            errors -= 1
    return errors


def test_a_sound_store_raises_nothing(folder, chat):
    assert use_everything(folder, chat) == 0


def damage(data, rng):
    used = [at for at in rng.sample(range(len(data)), 2000) if data[at]]
    match rng.choice(["bytes", "bytes", "bits", "run", "page", "cut"]):
        case "bytes":
            for at in used[: rng.choice([1, 10, 50])]:
                data[at] = rng.randrange(256)
        case "bits":
            for at in used[:30]:
                data[at] ^= 1 << rng.randrange(8)
        case "run":
            data[used[0] : used[0] + 64] = rng.randbytes(64)
        case "page":
            start = used[0] // 4096 * 4096
            data[start : start + 4096] = bytes(4096)
        case "cut":
            del data[used[0] :]
    return data


def test_seeded_damage(sound, tmp_path):
    outcomes = Counter()
    for seed in range(SEEDS):
        folder = shutil.copytree(sound[0], tmp_path / f"seed-{seed}")
        path = folder / "sessions.db"
        path.write_bytes(damage(bytearray(path.read_bytes()), random.Random(seed)))
        outcomes[use_everything(folder, sound[1]) > 0] += 1
        shutil.rmtree(folder)
    assert outcomes[True] > SEEDS / 2, "the damage was too slight to test anything"


def test_damaged_values(folder, chat):
    edit(folder, "UPDATE messages SET data = '{'")
    edit(folder, "UPDATE fields SET value = ''")
    edit(folder, "UPDATE checkpoints SET names = '7'")
    edit(folder, "UPDATE usage_events SET model = CAST(x'ff' AS TEXT)")
    (folder / "chats" / chat.incarnation / "selection").write_bytes(b"\xff")
    with Store(folder) as store:
        for call in (
            *(partial(read, chat) for read in (store.read, store.selection, store.usage_events)),
            lambda: store.search_all("cafe 1"),
            lambda: store.get_field(chat, "name"),
            lambda: store.read_checkpoint(chat, *store.checkpoints(chat)),
        ):
            with pytest.raises(StorageError, match=r"damaged|decode"):
                call()
        store.delete(chat)


def test_runs_that_are_each_others_parents(folder, chat):
    edit(folder, "UPDATE chats SET parent = incarnation, is_run = 1")
    with Store(folder) as store:
        store._db.set_progress_handler(lambda: True, 1_000_000)  # An endless query is cut short.
        assert not store.is_granted(chat, "shell", "local")


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("../outside", "a"),
        ("{outside}", "a"),
        ("link/.", "a"),
        ("{own}/link", "a"),
        ("{own}", "../../../../outside/a"),
        ("{own}", "{outside}/a"),
        ("{own}", "link/a"),
        ("{other}", "a"),
        ("chats", "{other}/a"),
        (".", "sessions.db"),
    ],
)
def test_a_checkpoint_row_reaches_nothing_but_its_chats_files(folder, chat, tmp_path, key, name):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "a").write_text("precious")
    with Store(folder) as store:
        other = store.chats_of("bob")[0]
        [own_key], [other_key] = store.checkpoints(chat), store.checkpoints(other)
        for link in (folder / "link", folder / own_key / "link"):
            link.symlink_to(outside)
        key, name = (x.format(outside=outside, own=own_key, other=other_key) for x in (key, name))
        change = "UPDATE checkpoints SET folder = ?, names = ? WHERE folder = ?"
        edit(folder, change, key, json.dumps([name]), own_key)
        with pytest.raises(StorageError, match="outside"):
            store.read_checkpoint(chat, key)
        store.delete(chat)
        assert store.read_checkpoint(other, other_key) == {"a": b"1"}
    assert (outside / "a").exists()


@pytest.mark.parametrize("incarnation", ["../../outside", "..", ""])
def test_an_incarnation_is_never_a_path(folder, chat, tmp_path, incarnation):
    edit(folder, "UPDATE chats SET incarnation = ? WHERE id = ?", incarnation, chat.id)
    before = set(tmp_path.rglob("*"))
    with Store(folder) as store:
        store.select(edited := store.lookup(chat.id), "large")
        store.delete(edited)
    assert set(tmp_path.rglob("*")) == before | {folder / "sessions.db-journal"}


def test_a_checkpoint_cut_at_any_sync_leaves_no_file(folder, chat, monkeypatch):
    def fsync(_):
        if next(syncs) == 0:
            raise OSError(errno.EIO, "planted")

    before = set(folder.rglob("*"))
    with Store(folder) as store:
        monkeypatch.setattr(os, "fsync", fsync)
        for point in range(11):
            syncs = iter(range(-point, 100))
            with pytest.raises(StorageError, match="planted"):
                store.checkpoint(chat, {"a": b"1", "b/c": b"2"})
            assert set(folder.rglob("*")) == before


@pytest.mark.parametrize("committed", [False, True])
def test_a_failed_commit_keeps_a_checkpoints_files_only_with_its_row(folder, chat, committed):
    class Failing(Store):
        def _commit(self):
            if committed:
                super()._commit()
            raise sqlite3.OperationalError("planted")

    with pytest.raises(StorageError, match="planted"):
        Failing(folder).checkpoint(chat, {"new": b"1"})
    with Store(folder) as store:
        assert len(store.checkpoints(chat)) - 1 == len([*folder.rglob("new")]) == committed


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are not UTF-8")
@pytest.mark.parametrize("name", ["a b?mode=ro#%41é", "file:a", ":memory:", os.fsdecode(b"\xff")])
def test_a_backup_goes_to_the_very_path(folder, chat, tmp_path, name, monkeypatch):
    (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / name)
    with Store(folder) as store:
        store.backup(name)
    [backup] = (tmp_path / name).iterdir()
    assert backup.name == name
    backup.rename("sessions.db")
    with Store(tmp_path / name) as restored:
        assert restored.count(chat) == 41


def test_an_ascii_locale(folder, chat):
    script = """if True:
        import sys
        from sessionspec.store import Store
        assert sys.getfilesystemencoding() == "ascii" or sys.platform == "darwin"
        with Store(sys.argv[1]) as store:
            chat = store.chats()[0]
            files = store.read_checkpoint(chat, store.checkpoints(chat)[-1])
            assert store.read_checkpoint(chat, store.checkpoint(chat, files)) == files
    """
    files = {"é/日本.txt": b"1"}
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with Store(folder) as store:
        store.checkpoint(chat, files)
        subprocess.run([sys.executable, "-c", script, folder], env=os.environ | locale, check=True)
        assert [store.read_checkpoint(chat, key) for key in store.checkpoints(chat)[1:]] == [
            files
        ] * 2


@pytest.mark.parametrize("code", [0, errno.ENOTSUP, errno.EIO])
def test_the_drive_is_flushed_where_fsync_does_not_do_it(folder, chat, monkeypatch, code):
    def control(_, command):
        commands.append(command)
        if code:
            raise OSError(code, "planted")

    commands = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    with Store(folder) as store:
        with suppress(StorageError):
            store.select(chat, "large")
        assert store.selection(chat) == ("small" if code == errno.EIO else "large")
    assert set(commands) == {51}
