"""Hermes Agent's SessionDB. A session's id is a handle."""

import json
import os
import sqlite3
import time
import uuid
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar

from .hermes_items import Items

Data = dict[str, Any]
COUNTS = ("input", "output", "cache_read", "cache_write")
ALL = 10**6  # As a limit on rows.
# Our methods that need one which older releases of SessionDB lack.
NEEDS = {
    "reset": "delete_sessions",
    "export_chat": "import_sessions",
    "import_chat": "import_sessions",
}


class NoSession(LookupError):
    """SessionDB has said so by what it returned."""


class Hermes(Items):
    database = "state.db"
    sources = ("hermes_state",)
    refusals = (sqlite3.IntegrityError, NoSession)
    compound = ("rewind", "fork", "reset", "search", "expire", "dump_request", "usage")
    policy: ClassVar = {
        # The default: a message needs its session, and is refused by a foreign key without it.
        "late_write": "refused",
        # record_auxiliary_usage's docstring: accounting is "best-effort", so it need not raise.
        "late_usage": "ignored",
        # rewind_to_message's docstring: rewound rows "are kept on disk", for audit.
        "usage_on_rewind": "kept",
        # update_token_counts' docstring: "values are incremented".
        "usage_in_turn": "added",
        # A message's tool_calls are stored as JSON.
        "message_data": "kept",
        # delete_session's docstring: sub-agent children "are cascade-deleted with the parent".
        "runs_on_delete": "deleted",
        # SessionDB's docstring: "Thread-safe for the common gateway pattern".
        "sharing": "threads",
    }

    @staticmethod
    def extensions() -> list[Any]:
        from .hermes_features import FEATURES

        return FEATURES

    imports_only_in_its_host = True  # Anywhere else, Hermes would take the user's own home.

    def __init__(self, folder: Path) -> None:
        os.environ["HERMES_HOME"] = str(folder)  # Before the import, which reads it.
        from hermes_state import SessionDB

        self.db = SessionDB(folder / self.database)
        for ours, theirs in NEEDS.items():
            if not hasattr(self.db, theirs):
                setattr(self, ours, None)
        self.has_model_usage = hasattr(self.db, "record_auxiliary_usage")
        if self.has_model_usage:
            self.usage_from_events = self.model_usage

    def close(self) -> None:
        self.db.close()

    @property
    def sessions_dir(self) -> Path:
        return Path(self.db.db_path).parent / "sessions"

    def set_clock(self, seconds: float) -> None:
        import hermes_state

        hermes_state.time = SimpleNamespace(**{**vars(time), "time": lambda: float(seconds)})

    def create(self, chat_id: str) -> Any:
        return self.db.create_session(chat_id, "cli")

    def spawn(self, parent: str, chat_id: str) -> Any:
        """With the marker that the delegate tool gives a sub-agent."""
        marker = {"_delegate_from": parent}
        return self.db.create_session(chat_id, "cli", parent_session_id=parent, model_config=marker)

    def fork(self, chat: str, keep: int | None, chat_id: str) -> str:
        """As the /branch command does it."""
        messages = self.read(chat)[:keep]
        marker = {"_branched_from": chat}
        self.db.create_session(chat_id, "cli", parent_session_id=chat, model_config=marker)
        self.append(chat_id, messages)
        return chat_id

    def parent(self, chat: str) -> Any:
        """A branch names its source in the same column, but is no sub-agent."""
        session = self.db.get_session(chat)
        is_branch = "_branched_from" in json.loads(session["model_config"] or "{}")
        return None if is_branch else session["parent_session_id"]

    def delete(self, chat: str) -> None:
        self.db.delete_session(chat, sessions_dir=self.sessions_dir)

    def reset(self) -> None:
        self.db.delete_sessions(self.chats(), sessions_dir=self.sessions_dir)

    def expire(self, chat: str) -> None:
        """Only ended sessions are pruned. The age is negative, so that any clock will do."""
        self.db.end_session(chat, "cli_close")
        self.db.prune_sessions(older_than_days=-ALL, sessions_dir=self.sessions_dir)

    def chats(self) -> list[str]:
        return [session["id"] for session in self.db.search_sessions(limit=ALL)]

    def page_chats(self, cursor: int | None, size: int) -> tuple[list[str], int | None]:
        offset = cursor or 0
        page = [session["id"] for session in self.db.search_sessions(limit=size, offset=offset)]
        return page, offset + size if len(page) == size else None

    def export_chat(self, chat: str) -> Any:
        if (dump := self.db.export_session(chat)) is None:
            raise NoSession(chat)
        return dump

    def import_chat(self, dump: Data, chat_id: str) -> str:
        """The copy goes without the title, which only one session may have."""
        result = self.db.import_sessions([{**dump, "id": chat_id, "title": None}])
        if not result["imported"]:
            raise ValueError(f"not imported: {result}")
        return chat_id

    def append(self, chat: str, messages: list[Data]) -> None:
        for message in messages:
            calls = [{"data": message["data"]}] if "data" in message else None
            self.db.append_message(chat, message["role"], message["text"], tool_calls=calls)

    def read(self, chat: str) -> list[Data]:
        return [
            {"role": row["role"], "text": row["content"], **(row["tool_calls"] or [{}])[0]}
            for row in self.db.get_messages(chat)
        ]

    def resumed(self, chat: str) -> list[str]:
        return [message["content"] for message in self.db.get_messages_as_conversation(chat)]

    def count_messages(self, chat: str) -> Any:
        """The count that lists of sessions show."""
        return self.db.get_session(chat)["message_count"]

    def clear_chat(self, chat: str) -> None:
        self.db.clear_messages(chat)

    def compact(self, chat: str, summary: str) -> None:
        """Older releases can only replace the messages, and keep no archive."""
        compact = getattr(self.db, "archive_and_compact", self.db.replace_messages)
        compact(chat, [{"role": "user", "content": summary}])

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
        """A hit has only a snippet. One whose message cannot be read is passed on with that.

        Hits in compacted messages are left out: search_messages' docstring says that those "ARE
        included by default", though they are no longer in the transcript.
        """
        hits = self.db.search_messages(query, limit=ALL)
        hits = [hit for hit in hits if chat in (None, hit["session_id"])]
        owners = {hit["session_id"] for hit in hits}
        texts = {row["id"]: row["content"] for each in owners for row in self.db.get_messages(each)}
        compacted = {row for each in owners for row in self.compacted_rows(each)}
        return [
            {"id": hit["session_id"], "text": texts.get(hit["id"], hit["snippet"])}
            for hit in hits
            if hit["id"] not in compacted
        ]

    def compacted_rows(self, chat: str) -> list[int]:
        if not hasattr(self.db, "archive_and_compact"):
            return []
        rows = self.db.get_messages(chat, include_inactive=True)
        return [row["id"] for row in rows if row["compacted"]]

    def set_title(self, chat: str, title: str) -> None:
        if not self.db.set_session_title(chat, title):
            raise NoSession(chat)

    def title(self, chat: str) -> Any:
        return self.db.get_session_title(chat)

    def dump_request(self, chat: str) -> None:
        """Leaves a file as the agent does when a request fails, for delete_session to remove."""
        self.sessions_dir.mkdir(exist_ok=True)
        path = self.sessions_dir / f"request_dump_{chat}_{uuid.uuid4().hex}.json"
        path.write_text(json.dumps({"session_id": chat}))

    def request_dumps(self, chat: str) -> int:
        dumps = [json.loads(path.read_text()) for path in self.sessions_dir.glob("*.json")]
        return sum(dump["session_id"] == chat for dump in dumps)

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
