"""Hermes Agent's SessionDB. A session's id is a handle."""

import os
import sqlite3
from pathlib import Path
from typing import Any, ClassVar

Data = dict[str, Any]
COUNTS = ("input", "output", "cache_read", "cache_write")
ALL = 10**6  # As a limit on rows.


class Hermes:
    database = "state.db"
    sources = ("hermes_state",)
    refusals = (sqlite3.IntegrityError,)
    policy: ClassVar = {
        # messages.session_id is a foreign key, and SessionDB turns foreign keys on.
        "late_write": "refused",
        # record_auxiliary_usage's docstring: accounting is "best-effort", so it need not raise.
        "late_usage": "ignored",
        # rewind_to_message only marks messages inactive.
        "usage_on_rewind": "kept",
        # update_token_counts' docstring: "values are incremented".
        "usage_in_turn": "added",
        # A message's tool_calls are stored as JSON.
        "message_data": "kept",
        # The gateway and the command line share one file, in WAL mode.
        "sharing": "connections",
    }

    def __init__(self, folder: Path) -> None:
        os.environ["HERMES_HOME"] = str(folder)  # Before the import, which reads it.
        from hermes_state import SessionDB

        self.db = SessionDB(folder / self.database)
        self.has_model_usage = hasattr(self.db, "record_auxiliary_usage")
        if self.has_model_usage:
            self.usage_from_events = self.model_usage

    def close(self) -> None:
        self.db.close()

    def create(self, chat_id: str) -> Any:
        return self.db.create_session(chat_id, "cli")

    def spawn(self, parent: str, chat_id: str) -> Any:
        return self.db.create_session(chat_id, "cli", parent_session_id=parent)

    def parent(self, chat: str) -> Any:
        return self.db.get_session(chat)["parent_session_id"]

    def delete(self, chat: str) -> None:
        self.db.delete_session(chat)

    def chats(self) -> list[str]:
        return [session["id"] for session in self.db.search_sessions(limit=ALL)]

    def append(self, chat: str, messages: list[Data]) -> None:
        for message in messages:
            calls = [{"data": message["data"]}] if "data" in message else None
            self.db.append_message(chat, message["role"], message["text"], tool_calls=calls)

    def read(self, chat: str) -> list[Data]:
        return [
            {"role": row["role"], "text": row["content"], **(row["tool_calls"] or [{}])[0]}
            for row in self.db.get_messages(chat)
        ]

    def rewind(self, chat: str, count: int) -> None:
        """rewind_to_message goes back only to a user's message. Any other cut is a replacement."""
        rows = self.db.get_messages(chat)
        keep = max(len(rows) - count, 0)
        if keep == len(rows):
            return
        if rows[keep]["role"] == "user" and hasattr(self.db, "rewind_to_message"):
            self.db.rewind_to_message(chat, rows[keep]["id"])
        else:
            self.db.replace_messages(chat, rows[:keep])

    def search(self, chat: str | None, query: str) -> list[Data]:
        """A hit has only a snippet. One whose message cannot be read is passed on with that."""
        hits = self.db.search_messages(query, limit=ALL)
        hits = [hit for hit in hits if chat in (None, hit["session_id"])]
        owners = {hit["session_id"] for hit in hits}
        texts = {row["id"]: row["content"] for each in owners for row in self.db.get_messages(each)}
        return [{"id": h["session_id"], "text": texts.get(h["id"], h["snippet"])} for h in hits]

    def select(self, chat: str, value: str) -> None:
        self.db.update_system_prompt(chat, value)

    def selection(self, chat: str) -> Any:
        return self.db.get_session(chat)["system_prompt"]

    def record_usage(self, chat: str, request: Data) -> None:
        tokens = {f"{count}_tokens": request[count] for count in COUNTS}
        if request["purpose"] != "turn" and self.has_model_usage:
            self.db.record_auxiliary_usage(
                chat, request["purpose"], model=request["model"], **tokens
            )
        else:
            self.db.update_token_counts(chat, model=request["model"], **tokens)

    def usage(self, chat: str) -> Data:
        """The session's own totals leave out auxiliary calls, by design."""
        auxiliary = [row for row in self.model_rows(chat) if row["task"]]
        return _sum([self.db.get_session(chat), *auxiliary])

    def model_usage(self, chat: str) -> Data:
        return _sum(self.model_rows(chat))

    def model_rows(self, chat: str) -> list[Any]:
        """SessionDB has no reader for these. Hermes's own reports query its connection too."""
        query = "SELECT * FROM session_model_usage WHERE session_id = ?"
        return list(self.db._conn.execute(query, [chat])) if self.has_model_usage else []


def _sum(rows: list[Any]) -> Data:
    return {count: sum(row[f"{count}_tokens"] for row in rows) for count in COUNTS}
