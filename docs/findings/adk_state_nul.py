"""google-adk: SqliteSessionService cuts a state value short at a NUL, on an older SQLite.

Exits 1 if the fault is there, and 0 if not.
"""

import asyncio
import sqlite3
import sys
import tempfile

from google.adk.events import Event, EventActions
from google.adk.sessions.sqlite_session_service import SqliteSessionService

VALUE = "before\0after"


async def main(folder: str) -> bool:
    service = SqliteSessionService(f"{folder}/sessions.db")
    key = {"app_name": "app", "user_id": "user", "session_id": "chat_1"}
    session = await service.create_session(**key)
    actions = EventActions(state_delta={"selection": VALUE})
    await service.append_event(session, Event(author="user", actions=actions))

    stored: str = (await service.get_session(**key)).state["selection"]
    print("SQLite", sqlite3.sqlite_version)
    print("in the live session:", repr(session.state["selection"]))
    print("read back:", repr(stored))
    return stored != VALUE


with tempfile.TemporaryDirectory() as folder:
    sys.exit(asyncio.run(main(folder)))
