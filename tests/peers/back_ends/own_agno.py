from agno.db.base import SessionType
from agno.db.sqlite import SqliteDb

from sessionspec.properties.adapters.agno import Db


class ChecksARunsOwner(SqliteDb):
    def upsert_run(self, run, session_id, user_id=None, run_index=None):
        session = self.get_session(session_id, SessionType.AGENT, deserialize=False)
        if not session or session["user_id"] == user_id:
            super().upsert_run(run, session_id, user_id, run_index)


class Sound(Db):
    policy = Db.policy | {"sharing": "none"}
    extensions = ()
    page_chats = None
    ignored_fields = (*Db.ignored_fields, "*citations", "*_output")  # Agno itself drops these.
    kind = ChecksARunsOwner

    def __init__(self, folder):
        self.db = self.kind(db_file=str(folder / "own.db"))


class NeverDeletes(ChecksARunsOwner):
    def delete_session(self, session_id, user_id=None):
        return True


class Faulty(Sound):
    kind = NeverDeletes
