from agno.db.sqlite import SqliteDb

from sessionspec.properties.adapters.agno import Db


class Sound(Db):
    policy = Db.policy | {"sharing": "none"}
    extensions = ()
    page_chats = None
    ignored_fields = (*Db.ignored_fields, "*citations", "*_output")  # Agno itself drops these.
    kind = SqliteDb

    def __init__(self, folder):
        self.db = self.kind(db_file=str(folder / "own.db"))


class NeverDeletes(SqliteDb):
    def delete_session(self, session_id, user_id=None):
        return True


class Faulty(Sound):
    kind = NeverDeletes
