"""Upgrades from files that the releases wrote, and a schema-1 build on the upgraded file."""

import os
import runpy
import sqlite3
import subprocess
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import pytest

from sessionspec.store import Message, StorageError, Store

FIXTURES = Path(__file__).with_name("releases")
MAKER = runpy.run_path(FIXTURES / "make.py")
read_all, read_owned, SECRET = MAKER["read_all"], MAKER["read_owned"], MAKER["SECRET"]

SCHEMA_3 = ["3-rollback", "3-wal"]
only_schema_3 = pytest.mark.parametrize("unpack", SCHEMA_3, indirect=True)


@pytest.fixture(params=["2-rollback", "2-wal", *SCHEMA_3])
def unpack(request, tmp_path):
    def unpack(name="unpacked"):
        (tmp_path / name).mkdir()
        archive = FIXTURES / f"{request.param}.tar.xz"
        subprocess.run(["tar", "-xpf", archive, "-C", tmp_path / name], check=True)
        return tmp_path / name / "store"

    unpack.schema, unpack.journal = request.param.split("-")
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
        if unpack.schema == "2":
            assert store.chats_of(None) == store.chats()
        else:
            assert read_owned(store) == folder.with_name("owned.json").read_text()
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


@only_schema_3
def test_words_in_unspaced_scripts_are_found_after_the_upgrade(unpack):
    with Store(unpack()) as store:
        for word in ("東京", "北京", "กรุงเทพ"):
            assert len(store.search_all(word)) == 1, word


@only_schema_3
def test_a_backup_that_the_release_wrote_still_uses_the_files_beside_it(unpack):
    folder = unpack()
    for path in folder.glob("sessions.db*"):
        path.unlink()
    folder.with_name("backup.db").rename(folder / "sessions.db")
    with Store(folder) as store:
        assert read_all(store) == expected(folder)


def test_an_upgraded_store_is_backed_up_whole(unpack, tmp_path):
    folder = unpack()
    (tmp_path / "elsewhere").mkdir()
    with Store(folder) as store:
        store.backup(tmp_path / "elsewhere" / "sessions.db")
    with Store(tmp_path / "elsewhere") as restored:
        assert read_all(restored) == expected(folder)


@pytest.mark.parametrize("unpack", ["2-rollback", "3-wal"], indirect=True)
@pytest.mark.parametrize(
    ("before", "after"),
    [(0o644, 0o600), (0o664, 0o660), (0o600, 0o600), (0o640, 0o640), (0o666, 0o666)],
    ids=oct,
)
def test_an_upgrade_closes_the_files_to_those_whom_only_the_umask_let_in(unpack, before, after):
    folder = unpack()
    (folder / "sessions.db").chmod(before)
    (theirs := folder / "chats" / "notes.txt").write_text("not the store's")
    theirs.chmod(0o644)
    with Store(folder):
        assert (folder / "sessions.db").stat().st_mode & 0o777 == after
        files = {path for path in folder.rglob("*") if path.is_file()} - {theirs}
        assert {path.stat().st_mode & 0o777 & ~after for path in files} == {0}
    assert theirs.stat().st_mode & 0o777 == 0o644


@only_schema_3
def test_a_damaged_message_does_not_stop_the_upgrade(unpack):
    folder = unpack()
    sql(folder, "UPDATE messages SET text = CAST(x'ff' AS TEXT) WHERE text = 'a run'")
    with Store(folder) as store:
        assert len(store.search_all("東京")) == 1


def test_what_a_process_with_schema_3_still_appends_is_split_by_the_next_open(tmp_path):
    with Store(tmp_path) as store:
        chat = store.create()
    sql(
        tmp_path,
        f"INSERT INTO messages VALUES (1, '{chat.id}', 'user', '東京都庁', NULL, 1)",
        f"INSERT INTO recall (docid, body, chat_id) VALUES (1, '東京都庁', '{chat.id}')",
        "DELETE FROM chores WHERE name IN ('reindex', 'survey')",  # As its own purge would.
    )
    with Store(tmp_path) as store:
        assert len(store.search_all("東京")) == 1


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
        is_upgraded = sql(folder, "PRAGMA user_version") == [(4,)]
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
