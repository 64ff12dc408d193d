"""The PostgreSQL example, each time with one thing changed."""

import os
from pathlib import Path

import psycopg
from postgres_adapter import Chats


class LogsItsName(Chats):
    def __init__(self, folder):
        super().__init__(folder)
        with Path(os.environ["NAMES_LOG"]).open("a") as log:
            log.write(f"{self.schema.name}\n")


class KeepsTrash(Chats):
    def __init__(self, folder):
        super().__init__(folder)
        with self.transaction() as db:
            db.execute("SELECT pg_advisory_xact_lock(hashtext(current_schema()))")
            db.execute("CREATE TABLE IF NOT EXISTS trash (LIKE messages)")

    def delete(self, chat):
        with self.transaction() as db:
            db.execute("INSERT INTO trash SELECT * FROM messages WHERE chat = %s", [chat])
            db.execute("DELETE FROM chats WHERE id = %s", [chat])


class RetriesBlindly(Chats):
    def append(self, chat, messages):
        try:
            super().append(chat, messages)
        except psycopg.OperationalError:
            super().append(chat, messages)
