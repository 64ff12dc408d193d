"""What a search of a store's folder finds, and what it admits that it cannot judge."""

import base64
import bz2
import dbm.dumb
import gzip
import io
import lzma
import os
import pickle
import sqlite3
import sys
import zipfile
import zlib
from contextlib import closing
from subprocess import PIPE, Popen

import pytest

from sessionspec.model.text import planted_word
from sessionspec.properties.observe import storage
from sessionspec.properties.observe.storage import Storage

WORD, ABSENT = planted_word("left"), planted_word("gone")
TEXT = f"{WORD} {'and so on ' * 50}".encode()


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("chat", content)
    return buffer.getvalue()


def database(path, table, value):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(f"CREATE TABLE IF NOT EXISTS {table} (value)")
        db.execute(f"INSERT INTO {table} VALUES (?)", [value])
    return path


@pytest.mark.parametrize(
    "content",
    [
        pickle.dumps({"chat": [WORD]}),
        pickle.dumps("first") + pickle.dumps([WORD], 2),
        WORD.encode("utf-16"),
        gzip.compress(b"first") + gzip.compress(TEXT),
        zlib.compress(TEXT),
        bz2.compress(TEXT),
        lzma.compress(TEXT),
        zipped(TEXT),
        b"x^ only looks like zlib " + TEXT,
    ],
    ids=["pickle", "pickles", "utf-16", "gzip", "zlib", "bzip2", "xz", "zip", "text"],
)
def test_text_is_found_in_a_file_that_has_no_free_space(tmp_path, content):
    (tmp_path / "chats-wal").write_bytes(content)  # It is named as a journal, of no database.
    search = Storage(tmp_path).search([], [WORD])
    assert (search.traces, search.unjudged) == ([("files", "the file chats-wal", WORD)], {})
    assert Storage(tmp_path).search([], [ABSENT]) == storage.Search()


def test_text_in_a_file_of_pages_is_neither_a_trace_nor_a_pass(tmp_path):
    (tmp_path / "data.mdb").write_bytes(TEXT.center(8192, b"\0"))
    search = Storage(tmp_path).search([], [WORD])
    assert (search.traces, search.unjudged) == ([], {"data.mdb": storage.MAY_BE_FREE})
    assert Storage(tmp_path).search([], [ABSENT]) == storage.Search()


def test_a_dump_answers_for_a_file_of_pages(tmp_path):
    (tmp_path / "data.mdb").write_bytes(TEXT.center(8192, b"\0"))
    assert Storage(tmp_path, dump=lambda: {"chats": []}).search([], [WORD]) == storage.Search()
    assert Storage(tmp_path, dump=lambda: {"chats": [WORD]}).traces([], [WORD])


def test_a_value_that_a_shelf_has_freed_is_no_trace(tmp_path):
    with dbm.dumb.open(str(tmp_path / "shelf")) as shelf:
        shelf["chat"] = pickle.dumps(WORD)
        del shelf["chat"]
    search = Storage(tmp_path).search([], [WORD])
    assert (search.traces, list(search.unjudged)) == ([], ["shelf.dat"])


def test_what_cannot_be_read_is_named(tmp_path):
    (folder := tmp_path / "store").mkdir()
    (folder / "sealed").write_bytes(os.urandom(500))
    (folder / "key").write_bytes(os.urandom(32))
    (folder / "link").symlink_to(tmp_path)
    (folder / "damaged.db").write_bytes(storage.SQLITE_HEADER + TEXT)
    search = Storage(folder).search([], [WORD])
    assert (search.traces, sorted(search.unjudged)) == ([], ["damaged.db", "link", "sealed"])


def test_a_short_text_that_does_not_shrink_is_judged(tmp_path):
    (tmp_path / "chat").write_bytes(bytes(range(0x20, 0x7F)) + "éñüßø".encode())
    assert Storage(tmp_path).search([], [WORD]) == storage.Search()


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_database_that_its_store_keeps_locked_is_searched(tmp_path, journal):
    path = database(tmp_path / "chats.db", "docs", ABSENT)
    holding = f"""import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = {journal}")
db.execute("UPDATE docs SET value = '{WORD}'")
input("locked\\n")"""
    with Popen([sys.executable, "-c", holding, path], stdin=PIPE, stdout=PIPE) as holder:
        assert holder.stdout.readline() == b"locked\n"
        found, absent = (Storage(tmp_path, path).search([], [word]) for word in (WORD, ABSENT))
        holder.communicate(b"\n")
    assert ([trace.place for trace in found.traces], absent) == (["table docs"], storage.Search())


@pytest.mark.parametrize(
    "content",
    [
        *(base64.b64encode(b"?" * shift + TEXT) for shift in range(3)),
        b"v1_" + base64.urlsafe_b64encode(b"\xff\xfe" + TEXT).rstrip(b"="),
        base64.encodebytes(b"." * 45 + TEXT),
        b'{"chat": "' + base64.b64encode(gzip.compress(TEXT)) + b'"}',
        b"a" + TEXT.hex().encode(),
    ],
    ids=["base64", "shifted", "shifted twice", "url-safe", "wrapped", "of gzip", "hex"],
)
def test_encoded_text_is_found_in_a_file_and_in_a_table(tmp_path, content):
    (tmp_path / "outbox").write_bytes(content)
    database(tmp_path / "chats.db", "outbox", content.decode())
    places = [trace.place for trace in Storage(tmp_path).traces([], [WORD])]
    assert places == ["table outbox", "files"]
    assert Storage(tmp_path).search([], [ABSENT]) == storage.Search()


def test_an_id_is_found_in_a_file_unless_a_fault_may_have_left_it(tmp_path):
    declared = database(tmp_path / "chats.db", "chats", "hello")
    (tmp_path / "recent").write_text('["chat_12"]')
    [trace] = Storage(tmp_path, declared).traces(["chat_12"], [])
    assert trace == ("files", "the file recent", "chat_12")
    assert not Storage(tmp_path, declared).traces(["chat_1"], [])
    assert not Storage(tmp_path, declared, is_after_a_fault=True).traces(["chat_12"], [])


@pytest.mark.parametrize("value", [WORD, zlib.compress(TEXT)], ids=["text", "compressed"])
def test_every_database_is_searched_by_its_rows(tmp_path, value):
    declared = database(tmp_path / "chats.db", "chats", "hello")
    index = database(tmp_path / "index", "docs", value)
    [trace] = Storage(tmp_path, declared).traces([], [WORD])
    assert trace == ("table docs", "index, table docs, column value, row 1 of 1", WORD)
    with closing(sqlite3.connect(index)) as db, db:
        db.execute("PRAGMA secure_delete = OFF")
        db.execute("DELETE FROM docs")
    assert Storage(tmp_path, declared).search([], [WORD]) == storage.Search()


def test_the_places_that_are_kept_by_design_are_named(tmp_path):
    database(tmp_path / "chats.db", "audit", WORD)
    database(tmp_path / "old.db", "docs", WORD)
    (tmp_path / "old.json").write_text(WORD)
    kept = frozenset(["audit", "old.*", "ledger:*", "absent"])
    search = Storage(tmp_path, kept=kept, dump=lambda: {"ledger:1": [WORD]}).search([], [WORD])
    assert search.traces == []
    places = [trace.place for trace in search.kept]
    assert places == ["place ledger:1", "table audit", "table docs", "files"]
