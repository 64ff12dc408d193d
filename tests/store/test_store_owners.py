"""Owners, named fields, and clearing, counting and paging."""

import sqlite3
from contextlib import closing

import pytest

from sessionspec.store import (
    ChatInfo,
    InvalidInput,
    Message,
    Request,
    StaleSnapshot,
    StorageError,
    Store,
    Tokens,
)
from sessionspec.store.seam import forget_minted_ids_for_test

OWNERS = ["ann", "Ann", "ann ", " ann", "anna", "ann\0", "ann\0a", "", "%", "a_n", "1", "01", "é"]
SCOPES = ("chat", "owner", "app")
SECRET = "qzjvkxwbfmgphydnlctrsuoa"


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as store:
        yield store


def on_disk(folder, text):
    return any(text.encode() in path.read_bytes() for path in folder.rglob("*") if path.is_file())


def fields(store, chat):
    return [store.get_field(chat, "name", scope=scope) for scope in SCOPES]


def set_fields(store, chat, value):
    for scope in SCOPES:
        store.set_field(chat, "name", value, scope=scope)


def test_owners_are_compared_exactly(store):
    chats = {owner: store.create(owner=owner) for owner in [*OWNERS, None]}
    for owner, chat in chats.items():
        store.append(chat, Message("user", "hello"))
        store.set_field(chat, "name", [owner], scope="owner")
    for owner in OWNERS:
        chat = chats.pop(owner)
        assert store.info(chat) == ChatInfo(None, False, None, owner)
        assert store.chats_of(owner) == [chat]
        assert [hit.chat for hit in store.search_all("hello", 1, owner=owner)] == [chat]
        store.delete_owner(owner)
        assert store.chats() == [*chats.values()]
        for other, chat in chats.items():
            assert store.get_field(chat, "name", scope="owner") == [other]


def test_no_owner_is_not_everyone(store):
    guest, *owned = chats = [store.create(owner=owner) for owner in (None, "ann", "", "all")]
    for chat in chats:
        store.append(chat, Message("user", "hello"))
    nobody = store.info(guest).owner
    assert [hit.chat for hit in store.search_all("hello", owner=nobody)] == [guest]
    assert store.chats_of(nobody) == [guest]
    assert [hit.chat for hit in store.search_all("hello", owner="all")] == owned[-1:]
    assert len(store.search_all("hello")) == 4
    with pytest.raises(InvalidInput, match="the owner must be a string"):
        store.delete_owner(nobody)


def test_forks_runs_and_the_seam_give_the_owner(store):
    chat = store.create(prefix="0", owner="ann")
    family = [chat, store.fork(chat), run := store.spawn(chat), store.spawn(run)]
    family.append(forget_minted_ids_for_test(store, create="z_1", owner="ann"))
    assert store.chats_of("ann") == family


def test_a_deleted_owner_is_named_nowhere(store, tmp_path):
    chat = store.create(owner=SECRET, affiliation="local")
    set_fields(store, chat, 1)
    store.record_usage(store.spawn(chat), Request("r", "m", Tokens(3)))
    store.checkpoint(chat, {"a": SECRET.encode()})
    store.declassify(chat)
    store.delete_owner(SECRET)
    with closing(sqlite3.connect(tmp_path / "sessions.db")) as db:
        tables = db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        assert SECRET not in repr([db.execute(f"SELECT * FROM {t}").fetchall() for (t,) in tables])
    assert not on_disk(tmp_path / "chats", SECRET)
    assert [*store.spend().deleted.values()] == [Tokens(3)]
    store.purge()
    assert not on_disk(tmp_path, SECRET)
    assert fields(store, store.create(owner=SECRET)) == [None, None, 1]


@pytest.mark.parametrize("how", ["delete_owner", "reset", "replace", "unset"])
def test_a_dropped_field_is_erased_by_the_purge(store, tmp_path, how):
    chat = store.create(owner="ann")
    store.set_field(chat, "name", f"{SECRET} " * 1000, scope="owner")
    if how in ("replace", "unset"):
        store.set_field(chat, "name", 1 if how == "replace" else None, scope="owner")
    else:
        store.delete(chat)
        store.purge()
        assert on_disk(tmp_path, SECRET)
        store.reset() if how == "reset" else store.delete_owner("ann")
    store.purge()
    assert not on_disk(tmp_path, SECRET)


def test_deleting_an_owner_is_all_or_nothing(store, tmp_path):
    chats = [store.create(owner="ann") for _ in range(3)]
    set_fields(store, chats[0], 1)
    with closing(sqlite3.connect(tmp_path / "sessions.db")) as db:
        db.execute(
            """CREATE TRIGGER fail BEFORE DELETE ON fields WHEN OLD.scope = 'owner'
            BEGIN SELECT RAISE(ABORT, 'planted'); END"""
        )
    with pytest.raises(StorageError, match="planted"):
        store.delete_owner("ann")
    assert (store.chats_of("ann"), fields(store, chats[0])) == (chats, [1, 1, 1])


@pytest.mark.parametrize("owner", ["ann", None])
def test_who_shares_a_field(store, owner):
    chat = store.create(owner=owner)
    set_fields(store, chat, 1)
    assert fields(store, chat) == [1, 1, 1]
    for sibling in (store.create(owner=owner), store.fork(chat), store.spawn(chat)):
        assert fields(store, sibling) == [None, 1, 1]
    assert fields(store, store.create(owner="")) == [None, None, 1]
    store.delete(chat)
    heir = forget_minted_ids_for_test(store, create=chat.id, owner=owner)
    assert fields(store, heir) == [None, 1, 1]
    store.reset()
    assert fields(store, store.create(owner=owner)) == [None, None, 1]


@pytest.mark.parametrize("scope", SCOPES)
def test_a_value_is_replaced_whole_and_keeps_its_type(store, scope):
    chat = store.create()
    for value in ({"a": 1}, {"b": None}, {}, 0, False, 0.0, 0.0, "0", "\0", "null", None, 2**80):
        store.set_field(chat, "a\0b", value, scope=scope)
        assert repr(store.get_field(chat, "a\0b", scope=scope)) == repr(value)
    assert [store.get_field(chat, name, scope=scope) for name in ("a", "A\0b")] == [None, None]


def test_clear_drops_the_messages_alone(store):
    chat, other = store.create(), store.create()
    set_fields(store, chat, 1)
    store.grant(chat, "shell", "local")
    store.append(other, Message("user", "hello"))
    empty = store.snapshot(chat)
    store.clear(chat)
    store.rewrite(chat, empty)  # There was nothing to drop, so that was no edit.
    store.append(chat, Message("user", "hello"), Message("user", "again " * 10_000))
    assert store.count(chat) == 2
    full = store.snapshot(chat)
    store.clear(chat)
    assert (store.count(chat), store.read(chat), store.count(other)) == (0, [], 1)
    assert store.snapshot(chat).revision > full.revision
    assert [hit.chat for hit in store.search_all("hello")] == [other]
    assert fields(store, chat) == [1, 1, 1]
    assert store.is_granted(chat, "shell", "local")
    with pytest.raises(StaleSnapshot):
        store.rewrite(chat, empty)


@pytest.mark.parametrize("deleting", [False, True])
@pytest.mark.parametrize("size", [1, 2, 7, 18, 19])
def test_a_walk_gives_each_chat_once(store, size, deleting):
    assert store.page(None, size) == ([], None)
    for prefix in ["a"] * 11 + ["A", "a_1", "b"]:
        store.create(prefix=prefix)
    for odd in ("a_01", "a_", "7", "a_" + "9" * 30):  # Ties, and ids with no number or no prefix.
        forget_minted_ids_for_test(store, create=odd)
    everyone, seen, cursor = store.chats(), [], None
    for _ in range(0, len(everyone), size):
        chats, cursor = store.page(cursor, size)
        assert len(chats) == min(size, len(everyone) - len(seen))
        seen += chats
        for chat in chats if deleting else ():
            store.delete(chat)
    assert cursor is None
    assert [c for c in seen if c.id != "a_01"] == [c for c in everyone if c.id != "a_01"]
    assert set(seen) == set(everyone)
