"""The OpenAI Agents SDK's SQLiteSession and AdvancedSQLiteSession. A session object is a handle."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar

from agents import SQLiteSession, set_tracing_disabled
from agents.usage import Usage

Data = dict[str, Any]

set_tracing_disabled(True)


class Basic:
    database = "sessions.db"
    sources: tuple[str, ...] = ("agents.memory.sqlite_session",)
    policy: ClassVar = {
        # There is no create: add_items inserts the session's row if it is missing.
        "late_write": "afresh",
        # An item is stored whole, as JSON.
        "message_data": "kept",
        # Sessions on one file share a lock: see SQLiteSession._acquire_file_lock.
        "sharing": "connections",
    }

    def __init__(self, folder: Path) -> None:
        self.path = folder / self.database
        self.sessions: list[Any] = []

    def session(self, chat_id: str) -> Any:
        return SQLiteSession(chat_id, self.path)

    def create(self, chat_id: str) -> Any:
        self.sessions.append(self.session(chat_id))
        return self.sessions[-1]

    def attach(self, chat: Any) -> Any:
        return self.create(chat.session_id)

    def close(self) -> None:
        for session in self.sessions:
            session.close()

    async def append(self, chat: Any, messages: list[Data]) -> None:
        await chat.add_items([_renamed(message, "text", "content") for message in messages])

    async def read(self, chat: Any) -> list[Data]:
        return await self.tail(chat, None)

    async def tail(self, chat: Any, count: int | None) -> list[Data]:
        return [_renamed(item, "content", "text") for item in await chat.get_items(count)]

    async def rewind(self, chat: Any, count: int) -> None:
        for _ in range(count):
            await chat.pop_item()

    async def delete(self, chat: Any) -> None:
        await chat.clear_session()


class Advanced(Basic):
    sources = (*Basic.sources, "agents.extensions.memory.advanced_sqlite_session")
    # clear_session's docstring: "branch IDs remain reserved so a stale session instance cannot
    # write into a later branch". The count of clears is how such an instance learns of one.
    kept_tables = ("branch_reservations", "session_clear_generations")
    policy: ClassVar = Basic.policy | {
        # _update_turn_usage_internal's docstring: with no turn, "the write is skipped".
        "late_usage": "ignored",
        # pop_item's docstring: when a turn is emptied, "its turn_usage row is removed as well".
        "usage_on_rewind": "refunded",
        # store_run_usage is an INSERT OR REPLACE of the current turn's row.
        "usage_in_turn": "replaced",
        # find_turns_by_content's docstring: "Text to search for in user messages".
        "searched": "own-user-messages",
    }

    def session(self, chat_id: str) -> Any:
        from agents.extensions.memory.advanced_sqlite_session import AdvancedSQLiteSession

        return AdvancedSQLiteSession(session_id=chat_id, db_path=self.path, create_tables=True)

    async def search(self, chat: Any, query: str) -> list[Data]:
        turns = await chat.find_turns_by_content(query)
        return [{"id": chat.session_id, "text": turn["full_content"]} for turn in turns]

    async def record_usage(self, chat: Any, request: Data) -> None:
        sent, received = request["input"], request["output"]
        usage = Usage(
            requests=1, input_tokens=sent, output_tokens=received, total_tokens=sent + received
        )
        await chat.store_run_usage(SimpleNamespace(context_wrapper=SimpleNamespace(usage=usage)))

    async def usage(self, chat: Any) -> Data:
        total = await chat.get_session_usage()
        return _sum([total] if total else [])

    async def usage_from_events(self, chat: Any) -> Data:
        return _sum(await chat.get_turn_usage())


def _renamed(item: Data, old: str, new: str) -> Data:
    return {new if key == old else key: value for key, value in item.items()}


def _sum(rows: list[Data]) -> Data:
    return {count: sum(row[f"{count}_tokens"] for row in rows) for count in ("input", "output")}
