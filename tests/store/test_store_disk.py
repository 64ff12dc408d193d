"""Opening, erasing and backing up, and files that other hands have changed."""

import os
import random
import shutil
import sqlite3
import string
from contextlib import closing

import pytest

from sessionspec.store import (
    CheckpointMissing,
    Message,
    NewerSchema,
    NotASessionStore,
    PurgeBlocked,
    StorageError,
    Store,
)

SECRET = "".join(random.Random(0).choices(string.ascii_lowercase, k=24))

both_journals = pytest.mark.parametrize("wal", [False, True], ids=["rollback", "wal"])


def connect(folder):
    return closing(sqlite3.connect(folder / "sessions.db", isolation_level=None))


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def holds_secret(folder):
    # Only its end, since the index leaves out a prefix shared with the word before.
    return any(SECRET[-16:].encode() in content for content in files(folder).values())


def secret_chat(store):
    chat = store.create()
    store.append(chat, Message("user", SECRET), Message("user", f"{SECRET} " * 1000))
    store.checkpoint(chat, {"notes": SECRET.encode()})
    store.select(chat, SECRET)
    return chat


def assert_refused_untouched(folder, error, cause, wal):
    before = files(folder)
    with pytest.raises(error, match=cause):
        Store(folder, wal=wal)
    assert files(folder) == before


@both_journals
def test_a_file_that_is_not_sqlite(tmp_path, wal):
    (tmp_path / "sessions.db").write_text("a shopping list\n")
    assert_refused_untouched(tmp_path, NotASessionStore, "not a SQLite database", wal)


def test_a_file_of_one_byte(tmp_path):
    (tmp_path / "sessions.db").write_text("\n")
    assert_refused_untouched(tmp_path, NotASessionStore, "not a SQLite database", wal=False)


@both_journals
@pytest.mark.parametrize(
    "pragma",
    ["user_version = 0", "user_version = 1", "user_version = 9", "journal_mode = WAL"],
)
def test_another_programs_database(tmp_path, pragma, wal):
    with connect(tmp_path) as db:
        db.executescript(f"PRAGMA {pragma}; CREATE TABLE chats (a); INSERT INTO chats VALUES (1)")
    assert_refused_untouched(tmp_path, NotASessionStore, "another program's", wal)


@both_journals
def test_a_newer_schema(tmp_path, wal):
    Store(tmp_path).close()
    with connect(tmp_path) as db:
        db.execute("PRAGMA user_version = 5")
    assert_refused_untouched(tmp_path, NewerSchema, "schema 5", wal)


def test_a_folder_name_is_not_read_as_a_uri(tmp_path):
    folder = tmp_path / "a b?mode=ro#%41é"
    Store(folder).close()
    assert list(tmp_path.iterdir()) == [folder]
    assert (folder / "sessions.db").stat().st_size > 0


def test_wal_is_for_good(tmp_path):
    for wal, expected in [(False, False), (True, True), (False, True)]:
        Store(tmp_path, wal=wal).close()
        with connect(tmp_path) as db:
            assert (db.execute("PRAGMA journal_mode").fetchone() == ("wal",)) == expected


@both_journals
@pytest.mark.parametrize("finish", ["purge", "reset", "close"])
def test_deleted_text_is_erased(tmp_path, finish, wal):
    with Store(tmp_path, wal=wal) as store:
        store.delete(secret_chat(store))
        assert holds_secret(tmp_path)
        getattr(store, finish)()
        assert not holds_secret(tmp_path)


@both_journals
@pytest.mark.parametrize("attempt", ["purge", "close"])
def test_a_blocked_purge_says_so_and_stays_due(tmp_path, attempt, wal):
    with Store(tmp_path, wal=wal, timeout=0.02) as store, connect(tmp_path) as reader:
        store.delete(secret_chat(store))
        reader.executescript("BEGIN; SELECT * FROM chats")
        with pytest.raises(PurgeBlocked):
            getattr(store, attempt)()
        reader.execute("COMMIT")
        assert holds_secret(tmp_path)
        with Store(tmp_path) as later:
            later.purge()
            assert not holds_secret(tmp_path)


@both_journals
def test_a_write_that_times_out_leaves_no_trace(tmp_path, wal):
    with Store(tmp_path, wal=wal, timeout=0.02) as store, connect(tmp_path) as writer:
        writer.execute("BEGIN IMMEDIATE")
        with pytest.raises(StorageError, match="locked"):
            store.create(prefix="a")
        writer.execute("COMMIT")
        assert store.create(prefix="a").id == "a_1"


@both_journals
def test_a_purge_that_is_blocked_fails_only_the_close_of_whoever_deleted(tmp_path, wal, caplog):
    deleter, other = (Store(tmp_path, wal=wal, timeout=0.02) for _ in range(2))
    other.delete(other.create())
    other.purge()
    deleter.delete(secret_chat(deleter))
    other.set_field(chat := other.create(), "new", 1)
    other.rewind(chat, 1)  # There is nothing to drop.
    with connect(tmp_path) as reader:
        reader.executescript("BEGIN; SELECT * FROM chats")
        other.close()
        assert "was not purged" in caplog.text
        with pytest.raises(PurgeBlocked):
            deleter.close()
        assert holds_secret(tmp_path)
    Store(tmp_path).close()
    assert not holds_secret(tmp_path)


class Cramped(Store):
    """Its disk has no room for a second copy of the database."""

    def _run(self, sql, *args):
        if sql == "VACUUM":
            raise sqlite3.OperationalError("database or disk is full")
        return super()._run(sql, *args)


@both_journals
@pytest.mark.parametrize(
    "delete",
    [
        lambda store, chat: store.set_field(chat, "note", "replaced"),
        lambda store, chat: store.rewind(chat, 1),
        lambda store, chat: store.delete(chat),
    ],
    ids=["set_field", "rewind", "delete"],
)
def test_a_purge_with_no_room_stays_due_and_fails_no_other_use(tmp_path, wal, delete):
    folder = tmp_path / "store"
    with pytest.raises(StorageError, match="full"), Cramped(folder, wal=wal) as store:
        store.append(chat := store.create(), Message("user", "text"))
        store.set_field(chat, "note", "first")
        delete(store, chat)
    with Cramped(folder) as store:
        store.append(store.create(), Message("user", "more"))
        store.backup(tmp_path / "backup")
        with pytest.raises(StorageError, match="full"):
            store.purge()
        assert not wal or (folder / "sessions.db-wal").stat().st_size == 0
    for expected in ([("purge",)], []):
        with connect(folder) as db:
            assert db.execute("SELECT name FROM chores").fetchall() == expected
        Store(folder).close()


def modes(root):
    return {(path.is_dir(), path.stat().st_mode & 0o777) for path in root.rglob("*")}


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@both_journals
@pytest.mark.usefixtures("usual_umask")
def test_every_file_is_private(tmp_path, wal):
    with Store(tmp_path / "store", wal=wal) as store:
        chat = secret_chat(store)
        store.checkpoint(chat, {"deep/in/folders": b""})
        store.rewind(chat, 1)
        store.backup(tmp_path / "backup")
        assert modes(tmp_path) == {(True, 0o700), (False, 0o600)}
    (tmp_path / "restored").mkdir(0o700)
    shutil.copyfile(tmp_path / "backup", tmp_path / "restored" / "sessions.db")
    with Store(tmp_path / "restored", wal=wal):
        assert modes(tmp_path) == {(True, 0o700), (False, 0o600)}


@pytest.mark.usefixtures("usual_umask")
def test_a_folder_that_was_there_keeps_its_mode(tmp_path):
    (folder := tmp_path / "project").mkdir(0o755)
    Store(folder).close()
    assert modes(tmp_path) == {(True, 0o755), (False, 0o600)}


@pytest.mark.usefixtures("usual_umask")
def test_files_are_shared_as_the_database_is_but_a_backup_is_not(tmp_path):
    os.umask(0o002)
    folder = tmp_path / "store"
    Store(folder).close()
    for path in folder.iterdir():
        path.chmod(0o660)
    with Store(folder) as store:
        secret_chat(store)
        store.backup(tmp_path / "backup")
    assert modes(folder) == {(True, 0o770), (False, 0o660)}
    assert (tmp_path / "backup").stat().st_mode & 0o777 == 0o600


def test_only_a_reset_removes_the_files_of_a_lost_databases_chats(tmp_path):
    with Store(tmp_path) as store:
        secret_chat(store)
    (tmp_path / "sessions.db").unlink()
    (theirs := tmp_path / "chats" / "notes").mkdir()
    with Store(tmp_path) as store:
        store.delete(store.create())
        store.purge()
        assert holds_secret(tmp_path)
        store.reset()
        assert not holds_secret(tmp_path)
    assert theirs.exists()


def test_a_checkpoint_is_read_only_through_its_own_chat(tmp_path):
    content = {"a": b"", "b/c/é 😀": bytes(range(256))}
    with Store(tmp_path) as store:
        chat = store.create()
        key = store.checkpoint(chat, content)
        assert store.read_checkpoint(chat, key) == content
        with pytest.raises(CheckpointMissing, match="no checkpoint"):
            store.read_checkpoint(store.fork(chat), key)


def test_missing_checkpoint_files(tmp_path):
    with Store(tmp_path) as store:
        chat = store.create()
        key = store.checkpoint(chat, {"a": b"1", "b": b"2"})
        (tmp_path / key / "b").unlink()
        with pytest.raises(CheckpointMissing, match="/b is gone"):
            store.read_checkpoint(chat, key)
        shutil.rmtree(tmp_path / "chats")
        with pytest.raises(CheckpointMissing, match="/a is gone"):
            store.read_checkpoint(chat, key)
        assert store.checkpoints(chat) == [key]
        store.delete(chat)
        assert store.chats() == []


@pytest.mark.parametrize("path", ["../outside", "{outside}", "link", "link/inner", "..", ".", ""])
def test_trash_outside_the_folder_is_not_removed(tmp_path, path):
    folder, outside = tmp_path / "store", tmp_path / "outside"
    (outside / "inner").mkdir(parents=True)
    (outside / "inner" / "file").write_text(SECRET)
    Store(folder).close()
    (folder / "link").symlink_to(outside)
    (folder / "inside").mkdir()
    with connect(folder) as db:
        db.execute("INSERT INTO trash VALUES (?), ('inside')", [path.format(outside=outside)])
    Store(folder).close()
    assert holds_secret(outside)
    assert (folder / "sessions.db").exists()
    assert not (folder / "inside").exists()


def test_the_chats_folder_may_be_a_link_to_another_disk(tmp_path):
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    with Store(tmp_path / "store") as store:
        (tmp_path / "store" / "chats").symlink_to(elsewhere)
        chat = secret_chat(store)
        assert holds_secret(elsewhere)
        store.delete(chat)
    assert not holds_secret(elsewhere)


def test_a_folder_that_cannot_be_removed_fails_the_purge_but_not_the_open(tmp_path, monkeypatch):
    def refuse(path):
        raise PermissionError(f"cannot remove {path}")

    with Store(tmp_path) as store, monkeypatch.context() as patch:
        living, doomed = store.create(), secret_chat(store)
        patch.setattr(shutil, "rmtree", refuse)
        with pytest.raises(StorageError, match="cannot remove"):
            store.delete(doomed)
        later = Store(tmp_path)
        assert later.chats() == [living]
        with pytest.raises(StorageError, match="cannot remove"):
            later.purge()
        later.close()
    assert not holds_secret(tmp_path)
