"""Upgrades from files that the last release wrote, and a schema-1 build on the upgraded file."""

import os
import runpy
import sqlite3
import subprocess
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import pytest

from sessionspec.store import Message, StorageError, Store

FIXTURES = Path(__file__).with_name("schema2")
MAKER = runpy.run_path(FIXTURES / "make.py")
read_all, SECRET = MAKER["read_all"], MAKER["SECRET"]


@pytest.fixture(params=["rollback", "wal"])
def unpack(request, tmp_path):
    def unpack(name="unpacked"):
        (tmp_path / name).mkdir()
        archive = FIXTURES / f"{request.param}.tar.xz"
        subprocess.run(["tar", "-xf", archive, "-C", tmp_path / name], check=True)
        return tmp_path / name / "store"

    unpack.journal = request.param
    return unpack


def expected(folder):
    return folder.with_name("expected.json").read_text()


def sql(folder, *statements):
    """Run statements as another program would, with none of the store's functions."""
    with closing(sqlite3.connect(folder / "sessions.db")) as db, db:
        return [db.execute(statement).fetchall() for statement in statements][-1]


def layout(folder):
    pragmas = sql(folder, "SELECT * FROM pragma_user_version, pragma_application_id")
    return pragmas, sql(folder, "SELECT type, name, sql FROM sqlite_schema ORDER BY name")


def holds_secret(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return any(SECRET[-16:].encode() in path.read_bytes() for path in paths)


def test_everything_reads_as_the_release_read_it(unpack, tmp_path):
    folder = unpack()
    assert holds_secret(folder)
    with Store(folder) as store:
        assert read_all(store) == expected(folder)
        assert {store.info(chat).owner for chat in store.chats()} == {None}
        assert store.create(prefix="main").id == "main_3"
    assert not holds_secret(folder)
    assert (sql(folder, "PRAGMA journal_mode") == [("wal",)]) == (unpack.journal == "wal")
    assert sql(folder, "PRAGMA integrity_check") == [("ok",)]
    sql(folder, "INSERT INTO recall (recall) VALUES ('integrity-check')")
    Store(tmp_path / "fresh").close()
    assert layout(folder) == layout(tmp_path / "fresh")


def test_the_index_is_split_anew(unpack):
    with Store(unpack()) as store:
        for word in ("tea", "cafe", "after", "large", "needle", "older", "build", "summary"):
            assert len(store.search_all(word)) == 1, word
        assert store.search_all(SECRET) == []


def test_data_past_todays_limit_can_be_forked_and_compacted(unpack):
    with Store(unpack()) as store:
        chat = store.lookup("main_1")
        assert store.read(store.fork(chat)) == store.read(chat)
        store.rewrite(chat, store.snapshot(chat), Message("system", "short"))
        assert store.count(chat) == 1


@pytest.mark.parametrize("cut", ["error", "kill"])
def test_an_upgrade_cut_at_any_statement_is_all_or_nothing(unpack, cut):
    class Cut(Store):
        def _run(self, statement, *args):
            if self._db.in_transaction and next(statements) == point:
                if cut == "kill":
                    os._exit(1)
                raise sqlite3.OperationalError("disk I/O error")
            return super()._run(statement, *args)

        def _configure(self, wal):
            super()._configure(wal)
            self._run("PRAGMA cache_size = 1")  # So that uncommitted pages reach the file.

    def dump(folder):
        with closing(sqlite3.connect(folder / "sessions.db")) as db:
            tables = db.execute("SELECT name, sql FROM sqlite_schema WHERE type = 'table'")
            rows = {table: [*db.execute(f"SELECT * FROM {table[0]}")] for table in [*tables]}
        return layout(folder), rows

    before = dump(unpack())
    for point in count():
        folder, statements = unpack(str(point)), count()
        if cut == "error":
            with suppress(StorageError):
                Cut(folder).close()
        elif child := os.fork():
            assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1
        else:
            try:
                Cut(folder)
            finally:
                os._exit(0)
        is_upgraded = sql(folder, "PRAGMA user_version") == [(3,)]
        if is_upgraded:  # This cut came after the commit.
            break
        assert dump(folder) == before
    assert point > 15
    for name in (point - 1, point):
        with Store(folder.parents[1] / str(name) / "store") as store:
            assert read_all(store) == expected(folder)


def older_append(folder, chat, text):
    sql(
        folder,
        f"INSERT INTO messages (chat_id, role, text) VALUES ('{chat}', 'user', '{text}')",
        f"""INSERT INTO recall (docid, body, chat_id)
        VALUES (last_insert_rowid(), '{text}', '{chat}')""",
    )


def make_schema_1(folder):
    sql(
        folder,
        """CREATE TABLE chats (id TEXT PRIMARY KEY, created_at, parent_id, affiliation, private,
            input, output, cache_read, cache_write)""",
        "CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, chat_id, role, text, data)",
        "CREATE VIRTUAL TABLE recall USING fts4 (body, chat_id, notindexed=chat_id)",
        "CREATE TABLE grants (id INTEGER PRIMARY KEY, chat_id, extension, affiliation, at)",
        "CREATE TABLE checkpoints (id INTEGER PRIMARY KEY, chat_id, folder, names, at)",
        """CREATE TABLE usage_events (id INTEGER PRIMARY KEY, chat_id, request_id, model, purpose,
            stamped_on, input, output, cache_read, cache_write, at)""",
        "PRAGMA user_version = 1",
        "INSERT INTO chats VALUES ('a_1', 0, NULL, NULL, 0, 0, 0, 0, 0)",
    )


def test_text_that_schema_1_removed_without_a_trace_is_erased(tmp_path):
    make_schema_1(tmp_path)
    sql(
        tmp_path,
        "PRAGMA secure_delete = OFF",
        f"INSERT INTO messages (chat_id, text) VALUES ('a_1', '{'forgotten ' * 50_000}')",
    )
    sql(tmp_path, "PRAGMA secure_delete = OFF", "DELETE FROM messages")
    assert b"forgotten" in (tmp_path / "sessions.db").read_bytes()
    Store(tmp_path).close()
    assert b"forgotten" not in (tmp_path / "sessions.db").read_bytes()


def test_schema_1_ends_in_a_fresh_files_schema(tmp_path):
    make_schema_1(tmp_path)
    older_append(tmp_path, "a_1", "tea🥲")
    with Store(tmp_path) as store, Store(tmp_path / "fresh"):
        assert [hit.chat.id for hit in store.search_all("tea")] == ["a_1"]
    assert layout(tmp_path) == layout(tmp_path / "fresh")


def test_what_an_older_build_appends_is_split_by_the_next_open(tmp_path):
    with Store(tmp_path) as store:
        chat = store.create()
        older_append(tmp_path, chat.id, "tea🥲first")
        store.append(chat, Message("user", "tea🥲second"))
        older_append(tmp_path, chat.id, "tea🥲third")
        with Store(tmp_path):
            assert len(store.search_all("tea")) == 3
        assert sql(tmp_path, "SELECT * FROM chores") == []


def test_an_older_builds_run_has_its_parents_owner(tmp_path):
    with Store(tmp_path) as store:
        chat = store.create(prefix="a", owner="ann")
        born = "INSERT INTO chats (id, created_at, parent_id) VALUES"
        sql(tmp_path, f"{born} ('b_1', 0, 'a_1'), ('b_2', 0, NULL)")
        assert store.chats_of("ann") == [chat, store.lookup("b_1")]


def test_an_older_builds_delete_takes_the_fields_and_hides_the_text(tmp_path):
    with Store(tmp_path) as store:
        living, dead = store.create(), store.create()
        store.append(living, Message("user", "fox in a long line"))
        store.append(dead, Message("user", "fox"))
        store.set_field(dead, "note", SECRET)
        sql(
            tmp_path,
            f"DELETE FROM messages WHERE chat_id = '{dead.id}'",
            f"DELETE FROM chats WHERE id = '{dead.id}'",
            f"INSERT INTO chats (id, created_at) VALUES ('{dead.id}', 0)",
        )
        assert sql(tmp_path, "SELECT * FROM fields") == []
        assert store.get_field(store.lookup(dead.id), "note") is None
        assert [hit.chat for hit in store.search_all("fox", 1)] == [living]
    assert not holds_secret(tmp_path)
