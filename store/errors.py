"""Everything the store raises."""


class StoreError(Exception):
    """The base of the errors below. All but `StorageError` and `PurgeBlocked` change nothing."""


class ChatGone(StoreError):
    """The handle's chat is deleted, though another chat may hold its id."""


class InvalidInput(StoreError, ValueError):
    """An argument is malformed or past a limit."""


class StaleSnapshot(StoreError):
    """The chat has changed since the snapshot, or the snapshot is of another chat."""


class RequestConflict(StoreError):
    """The chat has already recorded a different request under this id."""


class RunHoldsNoGrants(StoreError):
    """A sub-agent run uses its ancestors' grants and cannot be given its own."""


class CheckpointMissing(StoreError):
    """The chat has no such checkpoint, or the checkpoint's files are gone."""


class NotASessionStore(StoreError):
    """The database file belongs to some other program."""


class NewerSchema(StoreError):
    """A later release wrote the database file."""


class PurgeBlocked(StoreError):
    """Another connection kept the purge from finishing. The purge is still due."""


class StorageError(StoreError):
    """SQLite or the disk failed, or a file is damaged. The call happened wholly or not at all."""
