"""google-adk: DatabaseSessionService reads events of equal timestamps in the order of their ids.

The ids are random. Exits 1 if the fault is there, and 0 if not.
"""

import asyncio
import sys
import tempfile

from google.adk.events import Event
from google.adk.platform.time import set_time_provider
from google.adk.sessions import DatabaseSessionService

KEY = {"app_name": "app", "user_id": "user", "session_id": "chat_1"}
AUTHORS = list("abcdefghijkl")


async def main(folder: str) -> bool:
    set_time_provider(lambda: 1_800_000_000.0)
    service = DatabaseSessionService(f"sqlite+aiosqlite:///{folder}/sessions.db")
    session = await service.create_session(**KEY)
    for author in AUTHORS:
        await service.append_event(session, Event(author=author))

    stored = [event.author for event in (await service.get_session(**KEY)).events]
    print("appended: ", *AUTHORS)
    print("read back:", *stored)
    await service.close()
    return stored != AUTHORS


with tempfile.TemporaryDirectory() as folder:
    sys.exit(asyncio.run(main(folder)))
