"""Google ADK's SqliteSessionService and DatabaseSessionService. A Session object is a handle.

Both connections use the one object, as ADK refuses a copy that has missed a write.
"""

from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

from google.adk.events import Event, EventActions
from google.adk.sessions.base_session_service import GetSessionConfig
from google.genai.types import Content, Part

Data = dict[str, Any]
OWNER = {"app_name": "app", "user_id": "user"}


class Service:
    service: Any
    database = "sessions.db"
    # SessionNotFoundError and StaleSessionError are ValueErrors. Releases from before the first
    # name no error for a missing session, so there any exception is a refusal.
    refusals = (ValueError,) if find_spec("google.adk.errors.session_not_found_error") else ()
    policy: ClassVar = {
        # append_event raises SessionNotFoundError.
        "late_write": "refused",
        # append_event refuses a Session older than the stored one. The other calls take an id.
        "handles": "writes",
        # Event.custom_metadata is for any JSON.
        "message_data": "kept",
        # A service keeps nothing of a session in memory.
        "sharing": "connections",
    }

    async def create(self, chat_id: str) -> Any:
        return await self.service.create_session(**OWNER, session_id=chat_id)

    async def delete(self, chat: Any) -> None:
        await self.service.delete_session(**OWNER, session_id=chat.id)

    async def chats(self) -> list[str]:
        return [session.id for session in (await self.service.list_sessions(**OWNER)).sessions]

    async def append(self, chat: Any, messages: list[Data]) -> None:
        for message in messages:
            event = Event(
                author=message["role"],
                content=Content(parts=[Part(text=message["text"])]),
                custom_metadata={"data": message["data"]} if "data" in message else None,
            )
            await self.service.append_event(chat, event)

    async def read(self, chat: Any) -> list[Data]:
        session = await self.get(chat)
        return _messages(session.events) if session else []

    async def tail(self, chat: Any, count: int) -> list[Data]:
        """An event that only changes state is no message, so the window widens by those in it."""
        window = count
        while True:
            events = (await self.get(chat, GetSessionConfig(num_recent_events=window))).events
            messages = _messages(events)
            if len(messages) >= count or len(events) < window:
                return messages
            window += count - len(messages)

    async def select(self, chat: Any, value: str) -> None:
        actions = EventActions(state_delta={"selection": value})
        await self.service.append_event(chat, Event(author="user", actions=actions))

    async def selection(self, chat: Any) -> Any:
        return (await self.get(chat)).state.get("selection")

    async def get(self, chat: Any, config: Any = None) -> Any:
        return await self.service.get_session(**OWNER, session_id=chat.id, config=config)

    async def close(self) -> None:
        if hasattr(self.service, "close"):
            await self.service.close()
        elif hasattr(self.service, "db_engine") and (closing := self.service.db_engine.dispose()):
            await closing


class Sqlite(Service):
    sources = ("google.adk.sessions.sqlite_session_service",)

    def __init__(self, folder: Path) -> None:
        from google.adk.sessions.sqlite_session_service import SqliteSessionService

        self.service = SqliteSessionService(str(folder / self.database))


class Database(Service):
    sources = ("google.adk.sessions.database_session_service",)

    def __init__(self, folder: Path) -> None:
        import sqlalchemy  # noqa: F401  Without it, ADK fails later and less clearly.
        from google.adk.sessions import database_session_service as module

        driver = "sqlite" if hasattr(module, "create_engine") else "sqlite+aiosqlite"
        self.service = module.DatabaseSessionService(f"{driver}:///{folder / self.database}")


def _messages(events: list[Any]) -> list[Data]:
    return [
        {"role": event.author, "text": event.content.parts[0].text, **(event.custom_metadata or {})}
        for event in events
        if event.content
    ]
