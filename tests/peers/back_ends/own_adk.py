from google.adk.sessions.database_session_service import DatabaseSessionService

from sessionspec.properties.adapters.adk import SessionService


class Sound(SessionService):
    set_clock = None  # This service shuffles events of equal times.

    def __init__(self, folder):
        self.service = DatabaseSessionService(f"sqlite+aiosqlite:///{folder}/own.db")


class NeverDeletes(DatabaseSessionService):
    async def delete_session(self, **key):
        pass


class Faulty(SessionService):
    def __init__(self, folder):
        self.service = NeverDeletes(f"sqlite+aiosqlite:///{folder}/own.db")
