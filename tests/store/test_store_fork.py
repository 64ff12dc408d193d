"""Nothing acknowledged is lost across os.fork."""

import ctypes
import gc
import os
import signal
import threading
import traceback
from itertools import chain
from pathlib import Path

import pytest

from sessionspec.store import Message, StorageError, Store

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
both_journals = pytest.mark.parametrize("wal", [False, True], ids=["rollback", "wal"])


def in_child(work, *args, fork=os.fork):
    if pid := fork():
        return pid
    try:
        signal.alarm(60)  # A deadlock must end as a failure.
        work(*args)
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def succeeded(*children):
    return not any([os.waitpid(pid, 0)[1] for pid in children])  # noqa: C419


@both_journals
@pytest.mark.parametrize("first", ["parent", "children"])
@pytest.mark.parametrize("children_use", ["inherited", "their own"])
def test_nothing_is_lost_whoever_closes_first(tmp_path, wal, first, children_use):
    def write(store, name):
        for number in range(30):
            store.append(chat, Message(name, str(number)))
        if name in ("parent", "a"):  # The others end as a killed worker does.
            store.close()

    def child(name):
        os.read(gates[name][0], 1)
        write(store if children_use == "inherited" else Store(tmp_path), name)

    store = Store(tmp_path, wal=wal)
    chat = store.create()
    gates = {name: os.pipe() for name in "abc"}
    children = [in_child(child, name) for name in "abc"]
    if first == "parent":
        write(store, "parent")
    os.write(gates["a"][1], b".")
    assert succeeded(children[0])
    for name in "bc":
        os.write(gates[name][1], b".")
    assert succeeded(*children[1:])
    if first == "children":
        write(store, "parent")
    for end in chain(*gates.values()):
        os.close(end)
    with Store(tmp_path) as store:
        for name in ("a", "b", "c", "parent"):
            assert [int(m.text) for m in store.read(chat) if m.role == name] == [*range(30)]


@both_journals
def test_a_fork_waits_for_another_threads_call(tmp_path, wal):
    inside, forking = threading.Event(), threading.Event()

    def clock():
        inside.set()
        forking.wait()
        return 0

    with Store(tmp_path, wal=wal, clock=clock) as store:
        thread = threading.Thread(target=store.create)
        thread.start()
        inside.wait()
        os.register_at_fork(before=forking.set)  # It runs just before the store's own hook.
        assert succeeded(in_child(store.create))
        thread.join()
        assert [chat.id for chat in store.chats()] == ["19700101_1", "19700101_2"]


@both_journals
def test_the_new_connection_is_set_up_as_the_first(tmp_path, wal):
    names = "journal_mode", "synchronous", "fullfsync", "foreign_keys", "secure_delete"
    with Store(tmp_path, wal=wal) as store:
        store.append(store.create(), Message("user", "hello"))
        assert succeeded(in_child(store.close))
        settings = [store._run(f"PRAGMA {name}")[0][0] for name in names]
        assert settings == ["wal" if wal else "truncate", 2, 1, 1, 0]
        assert len(store.search_all("hello")) == 1


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="lists open files through /proc")
def test_no_file_is_open_in_the_child_even_of_a_store_never_closed(tmp_path):
    def child():
        assert not [
            fd for fd in Path("/proc/self/fd").iterdir() if tmp_path in fd.resolve().parents
        ]

    gc.disable()
    try:
        Store(tmp_path, wal=True).create()
        with Store(tmp_path):
            assert succeeded(in_child(child))
    finally:
        gc.enable()


def test_a_fork_reopens_no_closed_store_and_makes_no_lost_file(tmp_path):
    closed, lost = Store(tmp_path / "closed"), Store(tmp_path / "lost")
    closed.close()
    assert succeeded(in_child(closed.close))
    with pytest.raises(StorageError, match="closed"):
        closed.create()
    (tmp_path / "lost" / "sessions.db").unlink()
    with pytest.raises(StorageError, match="No such file"):
        lost.create()
    (tmp_path / "lost" / "sessions.db").touch()
    with pytest.raises(StorageError, match="replaced"):
        lost.create()


def test_a_fork_from_inside_a_call_fails_that_call(tmp_path):
    def clock():
        assert succeeded(in_child(int))
        return 0

    with pytest.raises(StorageError, match="closed"):
        Store(tmp_path, clock=clock).create()
    with Store(tmp_path) as store:
        assert store.chats() == []


def test_a_fork_behind_pythons_back_is_refused(tmp_path):
    def child():
        for call in (store.create, store.chats, store.close):
            with pytest.raises(StorageError, match="crossed a fork"):
                call()

    with Store(tmp_path, wal=True) as store:
        assert succeeded(in_child(child, fork=ctypes.PyDLL(None).fork))
        assert [store.create()] == store.chats()
