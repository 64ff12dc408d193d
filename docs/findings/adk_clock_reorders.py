"""google-adk: when the clock steps back, both services read a session's events out of order.

Exits 1 if the fault is there, and 0 if not.
"""

import asyncio
import sys
import tempfile

from google.adk.events import Event
from google.adk.platform.time import set_time_provider
from google.adk.sessions import BaseSessionService, DatabaseSessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService

NOW = 1_800_000_000.0
KEY = {"app_name": "app", "user_id": "user", "session_id": "chat_1"}


async def is_reordered(service: BaseSessionService) -> bool:
    set_time_provider(lambda: NOW)
    session = await service.create_session(**KEY)
    await service.append_event(session, Event(author="first"))
    set_time_provider(lambda: NOW - 1)
    await service.append_event(session, Event(author="second"))

    stored = [event.author for event in (await service.get_session(**KEY)).events]
    print(f"{type(service).__name__} read back:", stored)
    await service.close()
    return stored != ["first", "second"]


async def main(folder: str) -> bool:
    sqlite = await is_reordered(SqliteSessionService(f"{folder}/a.db"))
    database = await is_reordered(DatabaseSessionService(f"sqlite+aiosqlite:///{folder}/b.db"))
    return sqlite or database


with tempfile.TemporaryDirectory() as folder:
    sys.exit(asyncio.run(main(folder)))
