"""ADK's services, held to what later releases document: the order of a list, and their errors."""

from sessionspec.properties.adapters import adk

BY_UPDATE = {"chat_order": "updated-asc"}


def _already_exists():
    try:
        from google.adk.errors.already_exists_error import AlreadyExistsError
    except ImportError:
        return ()
    return (AlreadyExistsError,)


class Sqlite(adk.Sqlite):
    policy = adk.Sqlite.policy | BY_UPDATE


class Database(adk.Database):
    policy = adk.Database.policy | BY_UPDATE


class DatabaseWithRefusals(adk.Database):
    """The errors that later releases name. A taken id had no error of its own before 1.17."""

    refusals = ValueError, *_already_exists()
    policy = adk.Database.policy | {"taken_id": "refusal"}
