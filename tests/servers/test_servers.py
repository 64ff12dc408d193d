"""The helpers and the two example stores, against the servers that .ci/servers starts."""

import importlib
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from sessionspec.properties import verify
from sessionspec.properties.adapters import servers
from sessionspec.properties.adapters.servers import PostgresSchema, RedisPrefix
from tests.toys import first_violation, search

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"
SETTINGS = {"postgres": "SESSIONSPEC_POSTGRES_URL", "redis": "SESSIONSPEC_REDIS_URL"}
DRIVERS = {"postgres": "psycopg", "redis": "redis"}
HELPERS = {"postgres": PostgresSchema, "redis": RedisPrefix}

each_server = pytest.mark.parametrize("server", SETTINGS)


def driver(server):
    if not os.environ.get(SETTINGS[server]):
        pytest.skip(f"{SETTINGS[server]} is not set: see docs/servers.md")
    return pytest.importorskip(DRIVERS[server], reason=f"{DRIVERS[server]} is not installed")


@pytest.fixture
def psycopg():
    return driver("postgres")


@pytest.fixture
def schema(psycopg, tmp_path):
    schema = PostgresSchema(tmp_path)
    yield schema
    schema.drop()


@pytest.fixture
def sql(psycopg):
    def run(url, query, *parameters):
        with psycopg.connect(url) as db:
            cursor = db.execute(query, parameters or None)
            return cursor.fetchall() if cursor.description else None

    return run


@pytest.fixture
def schema_exists(sql):
    url = os.environ[SETTINGS["postgres"]]
    return lambda name: bool(sql(url, "SELECT 1 FROM pg_namespace WHERE nspname = %s", name))


@pytest.fixture
def keys(tmp_path):
    driver("redis")
    keys = RedisPrefix(tmp_path)
    yield keys
    keys.drop()


@pytest.fixture
def client(keys):
    with driver("redis").Redis.from_url(keys.url) as client:
        yield client


@pytest.fixture
def load(server, monkeypatch):
    """Imports one of this server's modules, such as postgres_adapter, given "adapter"."""
    driver(server)
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.syspath_prepend(HERE)
    return lambda kind: importlib.import_module(f"{server}_{kind}")


# Addresses


@each_server
def test_there_is_no_default_address(server, tmp_path, monkeypatch):
    monkeypatch.delenv(SETTINGS[server], raising=False)
    with pytest.raises(ValueError, match=f"no server address: set {SETTINGS[server]}"):
        HELPERS[server](tmp_path)


@each_server
def test_a_malformed_address_is_refused_and_not_repeated(server, tmp_path):
    with pytest.raises(ValueError, match=f"url must start with {server}") as error:
        HELPERS[server](tmp_path, "password=secret")
    assert "secret" not in str(error.value)


@each_server
def test_the_name_follows_the_folder_and_the_argument_wins(server, tmp_path, monkeypatch):
    driver(server)
    url = os.environ[SETTINGS[server]]
    monkeypatch.setenv(SETTINGS[server], "not an address")
    monkeypatch.chdir(tmp_path)
    helpers = [HELPERS[server](folder, url) for folder in (tmp_path / "a", "a", "b")]
    for helper in helpers:
        helper.drop()
    absolute, relative, other = (h.prefix if server == "redis" else h.name for h in helpers)
    assert absolute == relative != other


@pytest.mark.parametrize(
    ("written", "meant"),
    [(each, each) for each in ("se%zzcret", "se?cret", "se/c#ret", "se@cr:et", "sec%00ret ü")]
    + [("se%40cret", "se@cret")],
)
def test_a_password_may_have_any_character(written, meant, psycopg, tmp_path):
    real = psycopg.conninfo.conninfo_to_dict(os.environ[SETTINGS["postgres"]])
    if "password" in real:
        pytest.skip("the server must take any password, as that of .ci/servers does")
    user, place = real["user"], f"{real['host']}:{real['port']}/{real['dbname']}"
    for url in (f"{user}:{written}@{place}", f"{place}?user={user}&password={written}"):
        schema = PostgresSchema(tmp_path, f"postgresql://{url}")
        schema.drop()
        given = psycopg.conninfo.conninfo_to_dict(schema.url)
        assert given.items() >= (real | {"password": meant}).items()
    redis_url = urlsplit(RedisPrefix(tmp_path, f"redis://:{written}@localhost:1/0").url)
    assert (unquote(redis_url.password), redis_url.port) == (meant, 1)


@pytest.mark.parametrize("place", ["[::1]:1/0", "one:1,other:2/0", "me@localhost:1"])
def test_an_address_with_no_password_is_left_alone(place, tmp_path):
    url = f"redis://{place}?client_name=me@work"
    assert RedisPrefix(tmp_path, url).url == url


def test_an_address_that_libpq_refuses_is_not_repeated(tmp_path):
    pytest.importorskip("psycopg")
    with pytest.raises(ValueError, match="not a URL that libpq accepts") as error:
        PostgresSchema(tmp_path, "postgresql://me:secret@[unclosed/db")
    assert error.value.__suppress_context__


def test_the_module_needs_only_the_standard_library():
    subprocess.run([sys.executable, "-I", "-S", servers.__file__], check=True)


# PostgreSQL


def test_the_url_keeps_its_own_options(psycopg, sql, tmp_path):
    url = os.environ[SETTINGS["postgres"]]
    url += "&" if "?" in url else "?"
    schema = PostgresSchema(tmp_path, url + "options=-c%20work_mem%3D7MB%20-csearch_path%3Dpublic")
    found = sql(schema.url, "SELECT current_setting('work_mem'), current_schema()")
    schema.drop()
    assert found == [("7MB", schema.name)]


TRIGRAMS = """CREATE EXTENSION IF NOT EXISTS pg_trgm; CREATE TABLE said (text text);
    CREATE INDEX ON said USING gin (text gin_trgm_ops)"""


@pytest.fixture
def empty_database(psycopg):
    """An extension belongs to a whole database, so a test of one has a database to itself."""
    url, name = os.environ[SETTINGS["postgres"]], f"sessionspec_test_{os.getpid()}"
    with psycopg.connect(url, autocommit=True) as db:
        db.execute(f"CREATE DATABASE {name}")
        yield urlsplit(url)._replace(path=f"/{name}").geturl()
        db.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.mark.parametrize("home", [None, "public", '"Our extensions"'])
def test_histories_share_an_extension(home, empty_database, sql, tmp_path):
    if home:
        sql(empty_database, f"CREATE SCHEMA IF NOT EXISTS {home}")
        sql(empty_database, f"CREATE EXTENSION pg_trgm SCHEMA {home}")
    first = PostgresSchema(tmp_path / "first", empty_database)
    sql(first.url, TRIGRAMS)
    first.drop()
    one, other = (PostgresSchema(tmp_path / name, empty_database) for name in "ab")
    sql(one.url, TRIGRAMS)
    sql(other.url, TRIGRAMS)
    one.drop()
    assert sql(other.url, "SELECT similarity('word', 'word'), count(*) FROM said") == [(1, 0)]


def test_an_extension_does_not_bring_a_strangers_tables_into_view(empty_database, sql, tmp_path):
    sql(empty_database, TRIGRAMS)
    with pytest.warns(UserWarning, match="cannot use pg_trgm, since the schema public has tables"):
        schema = PostgresSchema(tmp_path, empty_database)
    assert sql(schema.url, "SELECT to_regclass('said')") == [(None,)]


def test_many_can_create_one_schema_at_once(schema_exists, tmp_path):
    barrier = threading.Barrier(4)

    def create(folder):
        barrier.wait()
        return PostgresSchema(folder)

    with ThreadPoolExecutor(barrier.parties) as pool:
        for n in range(10):
            schema, *_ = pool.map(create, [tmp_path / str(n)] * barrier.parties)
            assert schema_exists(schema.name)
            schema.drop()


def test_a_dump_has_every_column_type_as_text(schema, sql):
    sql(
        schema.url,
        r"""
        CREATE TYPE mood AS ENUM ('calm');
        CREATE DOMAIN blob AS bytea;
        CREATE TABLE empty (n int);
        CREATE TABLE "Odd ""name"" %s" AS SELECT
            'grüß' AS "a%", 7 AS b, NULL AS c, '{"k": false}'::jsonb AS d, ARRAY['x', 'y'] AS e,
            'calm'::mood AS f, 'infinity'::date AS g, 'word'::tsvector AS h,
            '\x00ff41'::bytea AS i, ARRAY['one'::bytea, NULL] AS j, 'two'::blob AS k;
        CREATE MATERIALIZED VIEW cached AS SELECT 'kept' AS a;
        CREATE MATERIALIZED VIEW unfilled AS SELECT 1 AS a WITH NO DATA;
        CREATE TABLE whole (n int) PARTITION BY RANGE (n);
        CREATE TABLE part PARTITION OF whole DEFAULT;
        INSERT INTO whole VALUES (3);
        """,
    )
    texts = ["grüß", "7", '{"k": false}', "{x,y}", "calm", "infinity", "'word'"]
    assert schema.dump() == {
        'Odd "name" %s': [*texts, "\x00\xffA", "one", "two"],
        "cached": ["kept"],
        "empty": [],
        "part": ["3"],
    }


def test_a_schema_is_dumped_and_dropped_alone(schema, psycopg, sql, schema_exists, tmp_path):
    dropped = PostgresSchema(tmp_path / "other")
    sql(schema.url, "CREATE TABLE t AS SELECT 'stays' AS a")
    sql(dropped.url, "CREATE TABLE t AS SELECT 'goes' AS a")
    assert dropped.dump() == {"t": ["goes"]}
    with psycopg.connect(schema.url) as bystander:
        bystander.execute("INSERT INTO t VALUES ('in a transaction')")
        dropped.drop()
        dropped.drop()
    assert dropped.dump() == {}
    assert not schema_exists(dropped.name)
    assert schema.dump() == {"t": ["stays", "in a transaction"]}


def test_a_drop_ends_a_transaction_that_the_store_left_open(schema, psycopg, sql, schema_exists):
    sql(schema.url, "CREATE TABLE t (n int)")
    with psycopg.connect(schema.url) as stuck, psycopg.connect(schema.url) as idle:
        stuck.execute("LOCK TABLE t")
        schema.drop()
        assert not schema_exists(schema.name)
        assert idle.execute("SELECT 1").fetchone() == (1,)
        with pytest.raises(psycopg.OperationalError):
            stuck.execute("SELECT 1")


@pytest.mark.parametrize("call", ["dump", "drop"])
def test_a_strangers_lock_is_an_error_and_is_left_alone(call, schema, psycopg, sql, monkeypatch):
    sql(schema.url, "CREATE TABLE t (n int)")
    with psycopg.connect(schema.url, application_name="backup") as stranger:
        stranger.execute("LOCK TABLE t")
        with monkeypatch.context() as patch, pytest.raises(psycopg.errors.LockNotAvailable):
            patch.setattr(servers, "TIMEOUT_SECONDS", 1)
            getattr(schema, call)()
        assert stranger.execute("SELECT count(*) FROM t").fetchone() == (0,)


# Redis


def test_a_dump_has_every_redis_type_as_text(keys, client):
    client.set(keys.prefix + "string", "grüß")
    client.set(keys.prefix.encode() + b"\xff", b"\x80word")
    client.rpush(keys.prefix + "list", "b", "a", "b")
    client.sadd(keys.prefix + "set", "member")
    client.zadd(keys.prefix + "zset", {"member": 1.5})
    client.hset(keys.prefix + "hash", "field", "value")
    client.xadd(keys.prefix + "stream", {"field": "value"}, id="1-1")
    assert keys.dump() == {
        "string": ["grüß"],
        "\xff": ["\x80word"],
        "list": ["b", "a", "b"],
        "set": ["member"],
        "zset": ["member", "1.5"],
        "hash": ["field", "value"],
        "stream": ["1-1", "field", "value"],
    }


def test_a_prefix_is_dumped_and_dropped_alone(keys, client, tmp_path):
    dropped = RedisPrefix(tmp_path / "other")
    # More keys than one step of a scan gives.
    names = [f"{dropped.prefix}{n}" for n in range(1500)]
    client.mset(dict.fromkeys(names, "goes"))
    client.set(keys.prefix + dropped.prefix, "stays")
    assert dropped.dump() == {str(n): ["goes"] for n in range(1500)}
    dropped.drop()
    dropped.drop()
    assert client.exists(*names) == 0
    assert keys.dump() == {dropped.prefix: ["stays"]}


# The examples


@each_server
def test_the_example_passes(load):
    verify(load("adapter").Chats, examples=10, save=None)


@each_server
def test_a_check_leaves_nothing_on_the_server(server, load, tmp_path, monkeypatch, request):
    log = tmp_path / "names"
    monkeypatch.setenv("NAMES_LOG", str(log))
    verify(load("variants").LogsItsName, examples=5, save=None)
    names = set(log.read_text().split())
    assert len(names) >= 5
    if server == "postgres":
        assert not any(map(request.getfixturevalue("schema_exists"), names))
    else:
        client = request.getfixturevalue("client")
        assert not any(client.keys(f"{name}*") for name in names)


@each_server
def test_what_a_delete_leaves_is_found(load):
    assert first_violation(load("variants").KeepsTrash).invariant == "nothing-left-behind"


@each_server
def test_a_blind_retry_is_found(load):
    """By the opening pass alone, which loses the last reply of a write."""
    struck = search(load("variants").RetriesBlindly, examples=0).findings[0].violation.trace[-1]
    assert (struck.name, struck.inner.name) == ("disconnect", "append")
