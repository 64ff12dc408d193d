"""A PostgreSQL schema or a Redis key prefix for each history, to dump and to drop.

Every call makes a connection of its own, so nothing that befalls the store's connection matters.
The drivers, psycopg 3 and redis, are imported only when they are used.
"""

from __future__ import annotations

import hashlib
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

if TYPE_CHECKING:
    import psycopg
    import redis

__all__ = ["PostgresSchema", "RedisPrefix"]

TIMEOUT_SECONDS = 5
"""How long to wait for a connection, a PostgreSQL lock or a Redis reply."""

TABLES = """
SELECT relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE nspname = %s AND relkind IN ('r', 'm') AND relispopulated ORDER BY relname
"""
END_OPEN_TRANSACTIONS = """
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE application_name = %s AND datname = current_database() AND state <> 'idle'
"""
EXTENSIONS = """
SELECT extname FROM pg_extension JOIN pg_namespace ON pg_namespace.oid = extnamespace
WHERE nspname = %s ORDER BY pg_extension.oid
"""
# Each schema that has extensions and is no history's, and whether it has anybody's tables too.
SCHEMAS_WITH_EXTENSIONS = """
SELECT quote_ident(nspname), string_agg(extname, ', '), EXISTS (
    SELECT FROM pg_class
    WHERE relnamespace = pg_namespace.oid AND relkind IN ('r', 'p', 'm', 'v', 'f') AND NOT EXISTS (
        SELECT FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND objid = pg_class.oid AND deptype = 'e'))
FROM pg_extension JOIN pg_namespace ON pg_namespace.oid = extnamespace
WHERE nspname <> 'pg_catalog' AND nspname !~ '^sessionspec_[0-9a-f]{24}$'
GROUP BY pg_namespace.oid, nspname ORDER BY nspname
"""
SHARED_SCHEMA = "sessionspec_extensions"

HOST = r"(?:\[[^\]@/]*\]|[^:@/?,]*)(?::\d*)?"
HOSTS = rf"{HOST}(?:,{HOST})*"
NO_PASSWORD = rf"{HOSTS}(?:/|\Z)|[^:@/]*@{HOSTS}(?:[/?]|\Z)"
# A password may have any character. It ends at the first @ that a list of hosts follows.
CREDENTIALS = re.compile(rf"(?s)^(\w+://(?!{NO_PASSWORD})[^:/]*:)(.*?)(?=@{HOSTS}(?:[/?]|\Z))")
PASSWORD_PARAMETER = re.compile(r"([?&]password=)([^&]*)")
NOT_AN_ESCAPE = re.compile("%(?![0-9A-Fa-f]{2})|%00")

# For each Redis type, the command that reads a whole value, and its arguments after the key.
READ_COMMANDS = {
    "string": ["GET"],
    "list": ["LRANGE", "0", "-1"],
    "set": ["SMEMBERS"],
    "zset": ["ZRANGE", "0", "-1", "WITHSCORES"],
    "hash": ["HGETALL"],
    "stream": ["XRANGE", "-", "+"],
    "ReJSON-RL": ["JSON.GET"],
}


class PostgresSchema:
    """The schema of the history in `folder`, which is created if it is missing.

    The server is at `url`, or else at SESSIONSPEC_POSTGRES_URL. Give the store `.url`: that address
    with the schema's `.name` as its application name, and at the head of its search path.
    """

    def __init__(self, folder: str | os.PathLike[str], url: str | None = None) -> None:
        self._server = _address(url, "SESSIONSPEC_POSTGRES_URL", ("postgresql://", "postgres://"))
        self.name = f"sessionspec_{_digest(folder)}"
        with self._connect() as db:
            _create(db, f"SCHEMA IF NOT EXISTS {self.name}")
            self.url = _within_schemas(self._server, self.name, _schemas_of_extensions(db))

    def dump(self) -> dict[str, list[str]]:
        """Each table and materialized view, with every value in it that is not NULL, as text."""
        with self._connect() as db:
            tables = [table for (table,) in db.execute(TABLES, [self.name])]
            return {table: self._values(db, table) for table in tables}

    def drop(self) -> None:
        """Drops the schema, after ending any connection to `.url` that is still in a transaction.

        If another connection keeps a lock on it, this raises psycopg's LockNotAvailable.

        A database can have an extension only once, so histories cannot each have their own. One
        that the store has put in this schema is made again in a schema that they all share.
        """
        from psycopg.sql import Identifier

        with self._connect() as db:
            db.execute(END_OPEN_TRANSACTIONS, [self.name])
            extensions = [Identifier(name) for (name,) in db.execute(EXTENSIONS, [self.name])]
            db.execute(f"DROP SCHEMA IF EXISTS {self.name} CASCADE")
            for name in (each.as_string(db) for each in extensions):
                _create(db, f"SCHEMA IF NOT EXISTS {SHARED_SCHEMA}")
                _create(db, f"EXTENSION IF NOT EXISTS {name} SCHEMA {SHARED_SCHEMA} CASCADE")

    @contextmanager
    def _connect(self) -> Iterator[psycopg.Connection[Any]]:
        import psycopg

        try:
            psycopg.conninfo.conninfo_to_dict(self._server)
        except psycopg.ProgrammingError:  # Its message may repeat the address, password and all.
            raise ValueError("the PostgreSQL address is not a URL that libpq accepts") from None
        with psycopg.connect(self._server, autocommit=True, connect_timeout=TIMEOUT_SECONDS) as db:
            db.execute(f"SET lock_timeout = '{TIMEOUT_SECONDS}s'")
            yield db

    def _values(self, db: psycopg.Connection[Any], table: str) -> list[str]:
        from psycopg.sql import SQL, Identifier

        # As text, bytea would be hexadecimal, in which no word can be found.
        bytea = db.adapters.types["bytea"]
        select = SQL("SELECT {} FROM ONLY {}")
        source = Identifier(self.name, table)
        header = db.execute(select.format(SQL("*"), source) + SQL(" LIMIT 0")).description
        columns = [
            Identifier(column.name)
            if column.type_code in (bytea.oid, bytea.array_oid)
            else SQL("{}::text").format(Identifier(column.name))
            for column in header or []
        ]
        rows = db.execute(select.format(SQL(", ").join(columns), source)).fetchall()
        return [v.decode("latin-1") if isinstance(v, bytes) else v for v in _leaves(rows)]


class RedisPrefix:
    """The key prefix of the history in `folder`.

    The server is at `url`, or else at SESSIONSPEC_REDIS_URL. Give the store `.url`, which is that
    address, and have it start every key with `.prefix`.
    """

    def __init__(self, folder: str | os.PathLike[str], url: str | None = None) -> None:
        self.url = _address(url, "SESSIONSPEC_REDIS_URL", ("redis://", "rediss://", "unix://"))
        self.prefix = f"sessionspec:{_digest(folder)}:"

    def dump(self) -> dict[str, list[str]]:
        """Each key without the prefix, with all its values, members, fields and scores as text."""
        places: dict[str, list[str]] = {}
        with self._connect() as db:
            for key in self._keys(db):
                kind = _text(db.type(key))
                if kind == "none":  # It has expired since the scan.
                    continue
                command, *arguments = READ_COMMANDS.get(kind, ["DUMP"])
                reply = db.execute_command(command, key, *arguments)
                place = _text(key).removeprefix(self.prefix)
                places.setdefault(place, []).extend(map(_text, _leaves(reply)))
        return places

    def drop(self) -> None:
        """Deletes every key that starts with the prefix."""
        with self._connect() as db:
            if keys := self._keys(db):
                db.delete(*keys)

    def _connect(self) -> Any:
        import redis

        return redis.Redis.from_url(
            self.url, socket_timeout=TIMEOUT_SECONDS, socket_connect_timeout=TIMEOUT_SECONDS
        )

    def _keys(self, db: redis.Redis) -> list[bytes]:
        # A scan may give a key twice.
        return sorted(set(db.scan_iter(match=f"{self.prefix}*", count=1000)))


def _address(url: str | None, variable: str, schemes: tuple[str, ...]) -> str:
    address = os.environ.get(variable) if url is None else url
    if not address:
        raise ValueError(f"no server address: set {variable}, or pass url, as {schemes[0]}HOST")
    if not address.startswith(schemes):
        # The address may hold a password, so it is not repeated.
        source = variable if url is None else "url"
        raise ValueError(f"{source} must start with {' or '.join(schemes)}")
    return PASSWORD_PARAMETER.sub(_escaped, CREDENTIALS.sub(_escaped, address))


def _escaped(match: re.Match[str]) -> str:
    """A driver that trips on a password prints it. One that cannot be escaped text is literal."""
    before, password = match.groups()
    return before + quote(password, safe="" if NOT_AN_ESCAPE.search(password) else "%")


def _digest(folder: str | os.PathLike[str]) -> str:
    return hashlib.sha256(os.fsencode(Path(folder).resolve())).hexdigest()[:24]


def _create(db: psycopg.Connection[Any], what: str) -> None:
    """Of two who create a thing at once, one gets an error in spite of IF NOT EXISTS."""
    from psycopg.errors import DuplicateObject, DuplicateSchema, UniqueViolation

    with suppress(DuplicateObject, DuplicateSchema, UniqueViolation):
        db.execute(f"CREATE {what}")


def _schemas_of_extensions(db: psycopg.Connection[Any]) -> list[str]:
    """But for any that has tables too: the store could take those for its own, and empty them."""
    schemas = []
    for schema, extensions, has_tables in db.execute(SCHEMAS_WITH_EXTENSIONS):
        if has_tables:
            problem = f"the store cannot use {extensions}, since the schema {schema} has tables too"
            warnings.warn(f"{problem}: use a database that has none", stacklevel=1)
        else:
            schemas.append(schema)
    return schemas


def _within_schemas(url: str, schema: str, others: list[str]) -> str:
    # Not parse_qsl and urlencode: they take "+" for a space, and libpq does not.
    base, _, query = url.partition("?")
    pairs = (pair.partition("=") for pair in query.split("&") if pair)
    settings = {name: value for name, _, value in pairs}
    path = re.sub(r"[\\\s]", r"\\\g<0>", ",".join([schema, *others]))
    options = f"{unquote(settings.get('options', ''))} -csearch_path={path}".lstrip()
    settings |= {"options": quote(options, safe=""), "application_name": schema}
    return base + "?" + "&".join(f"{name}={value}" for name, value in settings.items())


def _leaves(value: object) -> Iterator[Any]:
    """All that is within nested containers, but for None."""
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple | set):
        for item in value:
            yield from _leaves(item)
    elif value is not None:
        yield value


def _text(value: object) -> str:
    if not isinstance(value, bytes):
        return str(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("latin-1")
