"""A toy store on PostgreSQL. Set SESSIONSPEC_POSTGRES_URL, then:

sessionspec check postgres_adapter:Chats
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import psycopg

from sessionspec.properties.adapters.servers import PostgresSchema

TABLES = """
SELECT pg_advisory_xact_lock(hashtext(current_schema()));  -- Two may open at once.
CREATE TABLE IF NOT EXISTS chats (id text PRIMARY KEY);
CREATE TABLE IF NOT EXISTS messages (
    n bigserial PRIMARY KEY, chat text REFERENCES chats ON DELETE CASCADE, role text, text text);
"""


class Chats:
    policy: ClassVar = {"sharing": ["threads", "processes"], "batch": "atomic"}

    def __init__(self, folder: Path) -> None:
        self.schema = PostgresSchema(folder)
        self.db = psycopg.connect(self.schema.url)
        with self.transaction() as db:
            db.execute(TABLES)

    @contextmanager
    def transaction(self) -> Iterator[psycopg.Connection[Any]]:
        if self.db.closed:
            self.db = psycopg.connect(self.schema.url)
        try:
            yield self.db
            self.db.commit()
        except BaseException:
            # Closing rolls back. There is no retry: a commit whose reply was lost has happened.
            self.db.close()
            raise

    def create(self, id: str) -> str:
        with self.transaction() as db:
            db.execute("INSERT INTO chats VALUES (%s)", [id])
        return id

    def append(self, chat: str, messages: list[dict[str, str]]) -> None:
        rows = [(chat, message["role"], message["text"]) for message in messages]
        with self.transaction() as db:
            # The row's lock keeps two batches from interleaving.
            if not db.execute("SELECT 1 FROM chats WHERE id = %s FOR UPDATE", [chat]).fetchone():
                raise KeyError(chat)
            for row in rows:
                db.execute("INSERT INTO messages VALUES (DEFAULT, %s, %s, %s)", row)

    def read(self, chat: str) -> list[dict[str, str]]:
        with self.transaction() as db:
            rows = db.execute("SELECT role, text FROM messages WHERE chat = %s ORDER BY n", [chat])
            return [{"role": role, "text": text} for role, text in rows]

    def delete(self, chat: str) -> None:
        with self.transaction() as db:
            db.execute("DELETE FROM chats WHERE id = %s", [chat])

    def close(self) -> None:
        self.db.close()

    def dump_storage(self) -> dict[str, list[str]]:
        return self.schema.dump()

    def destroy_storage(self) -> None:
        self.schema.drop()
