"""ADK's services, held to the order of a list that they have documented since 2.7."""

from sessionspec.properties.adapters import adk

BY_UPDATE = {"chat_order": "updated-asc"}


class Sqlite(adk.Sqlite):
    policy = adk.Sqlite.policy | BY_UPDATE


class Database(adk.Database):
    policy = adk.Database.policy | BY_UPDATE
