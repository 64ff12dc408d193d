"""A backup is one file, from which everything comes back."""

import errno
import os
import random
import shutil
import sqlite3
import threading
import tracemalloc
from contextlib import closing, suppress
from itertools import count

import pytest

from sessionspec.store import CheckpointMissing, InvalidInput, Message, StorageError, Store
from sessionspec.store.backups import PART_BYTES

SECRET = "qzjvkxwbfmgphydnlctrsuoa"
FILES = {
    "empty": b"",
    "notes/é 日本.txt": b"\0\xff",
    "one part": bytes(PART_BYTES),
    "three parts": random.Random(0).randbytes(2 * PART_BYTES + 1),
}


@pytest.fixture(params=[False, True], ids=["rollback", "wal"])
def store(request, tmp_path):
    with Store(tmp_path / "store", wal=request.param, timeout=0.02) as store:
        for selection in ("small", "", None):
            chat = store.create(owner=selection)
            store.append(chat, Message("user", "kept"))
            store.set_field(chat, "note", [selection])
            store.checkpoint(chat, {"first": chat.id.encode()})
            if selection is not None:
                store.select(chat, selection)
        store.checkpoint(chat, FILES)
        store.checkpoint(chat, {})
        yield store


@pytest.fixture
def backup(tmp_path):
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups" / "backup"


def everything(store):
    return {
        chat: (
            store.snapshot(chat),
            store.search(chat, "kept"),
            store.get_field(chat, "note"),
            store.selection(chat),
            {key: store.read_checkpoint(chat, key) for key in store.checkpoints(chat)},
        )
        for chat in store.chats()
    }


def restore(backup, folder):
    folder.mkdir(exist_ok=True)
    for path in folder.glob("sessions.db*"):
        path.unlink()
    shutil.copyfile(backup, folder / "sessions.db")
    return folder


def holds_secret(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return any(SECRET[-16:].encode() in path.read_bytes() for path in paths)


def test_everything_comes_back_in_an_empty_folder_and_from_a_backup_of_that(store, backup):
    source = store
    for generation in ("first", "second"):
        source.backup(backup)
        assert list(backup.parent.iterdir()) == [backup]
        source = Store(restore(backup, backup.parents[1] / generation))
        assert everything(source) == everything(store)
        backup.unlink()


def test_a_restore_in_place_undoes_what_came_after(store, backup, tmp_path):
    store.backup(backup)
    then = everything(store)
    doomed, *others = store.chats()
    store.delete(doomed)
    for chat in others:
        store.select(chat, "later")
        store.checkpoint(chat, {"later": b""})
    store.close()
    with Store(restore(backup, tmp_path / "store")) as restored:
        assert everything(restored) == then
        restored.select(doomed, "since")
    with Store(tmp_path / "store") as reopened:
        assert reopened.selection(doomed) == "since"


def test_a_restored_database_keeps_no_copy_of_the_files(store, backup, tmp_path):
    store.select(chat := store.create(), SECRET)
    store.backup(backup)
    with Store(folder := restore(backup, tmp_path / "restored")) as restored:
        restored.select(chat, "replaced")
    assert not holds_secret(folder)
    assert (folder / "sessions.db").stat().st_size < PART_BYTES


@pytest.mark.parametrize("is_blocked", [False, True])
def test_it_holds_no_deleted_text_even_if_the_store_cannot_be_purged(
    store, backup, tmp_path, is_blocked
):
    store.append(chat := store.create(), Message("user", SECRET))
    store.checkpoint(chat, {"notes": SECRET.encode()})
    store.delete(chat)
    with closing(sqlite3.connect(tmp_path / "store" / "sessions.db")) as reader:
        if is_blocked:
            reader.executescript("BEGIN; SELECT * FROM chats")
        store.backup(backup)
    assert not holds_secret(backup.parent)
    assert holds_secret(tmp_path / "store") == is_blocked
    with Store(restore(backup, tmp_path / "restored")) as restored:
        assert everything(restored) == everything(store)


def test_a_file_that_was_missing_is_missing_still(store, backup, tmp_path):
    chat = store.chats()[0]
    [key] = store.checkpoints(chat)
    (tmp_path / "store" / key / "first").unlink()
    store.backup(backup)
    with Store(restore(backup, tmp_path / "restored")) as restored:
        assert restored.selection(chat) == "small"
        with pytest.raises(CheckpointMissing):
            restored.read_checkpoint(chat, key)


def test_chats_may_be_a_link_on_either_side(store, backup, tmp_path):
    (tmp_path / "store" / "chats").rename(tmp_path / "disk")
    (tmp_path / "store" / "chats").symlink_to(tmp_path / "disk")
    store.backup(backup)
    (tmp_path / "other disk").mkdir()
    (restore(backup, tmp_path / "restored") / "chats").symlink_to(tmp_path / "other disk")
    with Store(tmp_path / "restored") as restored:
        assert everything(restored) == everything(store)


def test_it_is_of_one_moment_though_another_connection_deletes(store, backup, tmp_path):
    class Overtaken(Store):
        def _pack(self, copy):
            deleting.start()
            deleting.join(0.1)
            super()._pack(copy)

    then = everything(store)
    with Overtaken(tmp_path / "store") as slow, Store(tmp_path / "store") as other:
        deleting = threading.Thread(target=other.delete, args=store.chats()[:1])
        slow.backup(backup)
        deleting.join()
    assert len(store.chats()) == len(then) - 1
    with Store(restore(backup, tmp_path / "restored")) as restored:
        assert everything(restored) == then


def fail_at(monkeypatch, point, watch=lambda: None):
    def fsync(_):
        watch()
        if next(syncs) == point:
            raise OSError(errno.EIO, "planted")

    syncs = count()
    monkeypatch.setattr(os, "fsync", fsync)


@pytest.mark.parametrize("point", [0, 1])
def test_it_has_its_name_only_once_it_is_synced_and_a_failure_leaves_nothing(
    store, backup, monkeypatch, point
):
    is_named = []
    fail_at(monkeypatch, point, lambda: is_named.append(backup.exists()))
    with pytest.raises(StorageError, match="planted"):
        store.backup(backup)
    assert is_named == [False, True][: point + 1]
    assert list(backup.parent.iterdir()) == []
    store.backup(backup)


def test_a_file_that_cannot_be_read_fails_the_backup_and_leaves_no_lock(store, backup, tmp_path):
    chat = store.chats()[-1]
    (tmp_path / "store" / "chats" / chat.incarnation / "selection").mkdir()
    with pytest.raises(StorageError, match="selection") as kept:
        store.backup(backup)
    assert list(backup.parent.iterdir()) == []
    with Store(tmp_path / "store", timeout=0) as other:
        other.delete(chat)
    assert kept.value.__cause__


@pytest.mark.parametrize("store", [False], indirect=True)
def test_the_open_after_a_restore_may_be_cut_anywhere(store, backup, tmp_path, monkeypatch):
    store.delete(store.chats()[-1])  # Its large files would only make this slow.
    store.backup(backup)
    for point in count():
        folder = restore(backup, tmp_path / f"cut at {point}")
        fail_at(monkeypatch, point)
        is_cut = True
        with suppress(StorageError):
            Store(folder).close()
            is_cut = False
        fail_at(monkeypatch, None)
        with Store(folder, timeout=0) as restored:
            assert everything(restored) == everything(store)
        shutil.rmtree(folder)
        if not is_cut:
            break
    assert point > 15


@pytest.mark.parametrize("key", ["../outside", "{outside}", "link/inner"])
def test_an_edited_backup_writes_nothing_outside_the_folder(store, backup, tmp_path, key):
    (outside := tmp_path / "outside").mkdir()
    store.backup(backup)
    own = store.checkpoints(store.chats()[0])[0]
    with closing(sqlite3.connect(backup)) as db, db:
        for table in ("checkpoints", "packed_files"):
            change = f"UPDATE {table} SET folder = ? WHERE folder = ?"
            db.execute(change, [key.format(outside=outside), own])
    (restore(backup, tmp_path / "restored") / "link").symlink_to(outside)
    Store(tmp_path / "restored").close()
    assert list(outside.iterdir()) == []


def test_no_file_has_to_fit_in_memory(tmp_path, backup):
    with Store(tmp_path / "store") as store:
        store.checkpoint(store.create(), {"large": bytes(40 * PART_BYTES)})
        tracemalloc.start()
        store.backup(backup)
        Store(restore(backup, tmp_path / "restored")).close()
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 8 * PART_BYTES


@pytest.mark.parametrize("name", ["empty", "precious", "sessions.db", "."])
def test_it_overwrites_nothing(tmp_path, name):
    def files():
        return {path: path.read_bytes() for path in tmp_path.iterdir()}

    (tmp_path / "empty").touch()
    (tmp_path / "precious").write_text("precious")
    with Store(tmp_path) as store:
        before = files()
        with pytest.raises(InvalidInput, match="overwrites nothing"):
            store.backup(tmp_path / name)
        assert files() == before
