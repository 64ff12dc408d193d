"""The chat stores that LlamaIndex publishes as packages of their own.

Each needs llama-index-storage-chat-store-NAME, and is checked by its import path:

    sessionspec check sessionspec.properties.adapters.llamaindex_stores:Sqlite
"""

from pathlib import Path
from typing import Any, ClassVar

from .llamaindex import Data, Store
from .servers import RedisPrefix


class Sqlite(Store):
    database = "chats.db"
    sources = ("llama_index.storage.chat_store.sqlite.base",)
    # It keeps nothing in memory.
    policy: ClassVar[Data] = {**Store.policy, "sharing": "connections"}

    def connect(self, folder: Path) -> Any:
        from llama_index.storage.chat_store.sqlite import SQLiteChatStore

        return SQLiteChatStore.from_params(database=str(folder / self.database))

    def close(self) -> None:
        """The store has no close, and would keep its connection until it is collected."""
        self.store._session.kw["bind"].dispose()


class Redis(Store):
    """RedisChatStore, on the server at SESSIONSPEC_REDIS_URL, with a prefix for each history."""

    sources = ("llama_index.storage.chat_store.redis.base",)
    # It keeps nothing in memory.
    policy: ClassVar[Data] = {**Store.policy, "sharing": "connections"}

    def connect(self, folder: Path) -> Any:
        import redis
        from llama_index.storage.chat_store.redis import RedisChatStore

        self.keys = RedisPrefix(folder)
        self.client = redis.Redis.from_url(self.keys.url)
        return RedisChatStore(redis_url=self.keys.url, redis_client=self.client)

    def key(self, chat: str) -> str:
        return self.keys.prefix + chat

    def close(self) -> None:
        self.client.close()

    def dump_storage(self) -> dict[str, list[str]]:
        return self.keys.dump()

    def destroy_storage(self) -> None:
        self.keys.drop()
