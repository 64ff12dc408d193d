"""Any of LlamaIndex's chat stores, under the memory class that uses it. A key is a handle.

There are two interfaces. Subclass AsyncStore for an AsyncDBChatStore, which Memory uses, and Store
for a BaseChatStore, which ChatMemoryBuffer uses:

    class Mine(Store):
        def connect(self, folder):
            return MyChatStore(folder / "chats.db")
"""

import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar

from llama_index.core import memory
from llama_index.core.llms import ChatMessage

from .llamaindex_items import AsyncItems, Items

Data = dict[str, Any]
TOKEN_LIMIT = 1000
"""Low, so that Memory archives old messages often. A word counts as a token."""


class _Stores:
    policy: ClassVar[Data] = {
        # Neither interface has a create: a key holds whatever has been added under it.
        "late_write": "afresh",
        "late_metadata": "afresh",
        # A ChatMessage's additional_kwargs hold its tool calls, which a store must give back.
        "message_data": "kept",
    }

    def __init__(self, folder: Path, token_limit: int = TOKEN_LIMIT) -> None:
        self._token_limit = token_limit
        self.store = self.connect(folder)

    def connect(self, folder: Path) -> Any:
        """The chat store, kept in this folder or named after it."""
        raise NotImplementedError(f"{type(self).__name__} must define connect(folder)")

    def key(self, chat: str) -> str:
        """The store's key for a chat. Override it to give each history a prefix on a server."""
        return chat

    def create(self, chat_id: str) -> str:
        return chat_id

    def _ids(self, keys: list[str]) -> list[str]:
        """On a server, the keys with another prefix are those of other histories."""
        prefix = self.key("")
        return [key.removeprefix(prefix) for key in keys if key.startswith(prefix)]


class Store(Items, _Stores):
    """Drives a BaseChatStore. For one that is only in memory, set `close` to None."""

    @staticmethod
    def extensions() -> list[Any]:
        from .llamaindex_edits import deletion, replacement
        from .llamaindex_reads import keys

        return [replacement, deletion, keys]

    def memory(self, chat: str) -> Any:
        return memory.ChatMemoryBuffer.from_defaults(
            chat_store=self.store, chat_store_key=self.key(chat), tokenizer_fn=str.split
        )

    def close(self) -> None:
        """The interface has no close."""

    def append(self, chat: str, messages: list[Data]) -> None:
        buffer = self.memory(chat)
        for message in _to_llamaindex(messages):
            buffer.put(message)

    def read(self, chat: str) -> list[Data]:
        return _from_llamaindex(self.memory(chat).get_all())

    def delete(self, chat: str) -> None:
        self.memory(chat).reset()

    def get_keys(self) -> list[str]:
        return self._ids(self.store.get_keys())

    def set_messages(self, chat: str, texts: list[str]) -> None:
        self.memory(chat).set(_said(texts))

    def delete_message(self, chat: str, index: int) -> None:
        self.store.delete_message(self.key(chat), index)

    def delete_last_message(self, chat: str) -> None:
        self.store.delete_last_message(self.key(chat))


class AsyncStore(AsyncItems, _Stores):
    """Drives an AsyncDBChatStore. For one that is only in memory, set `close` to None."""

    @staticmethod
    def extensions() -> list[Any]:
        from .llamaindex_edits import replacement
        from .llamaindex_reads import archiving, keys

        return [replacement, keys, archiving]

    def memory(self, chat: str) -> Any:
        return memory.Memory(
            session_id=self.key(chat),
            sql_store=self.store,
            token_limit=self._token_limit,
            tokenizer_fn=str.split,
        )

    async def close(self) -> None:
        """The interface has no close."""

    async def append(self, chat: str, messages: list[Data]) -> None:
        if len(messages) == 1:
            await self.memory(chat).aput(*_to_llamaindex(messages))
        else:
            await self.memory(chat).aput_messages(_to_llamaindex(messages))

    async def read(self, chat: str) -> list[Data]:
        return _from_llamaindex(await self.memory(chat).aget_all())

    async def active_messages(self, chat: str) -> list[Data]:
        return _from_llamaindex(await self.memory(chat).aget())

    async def get_keys(self) -> list[str]:
        return self._ids(await self.store.get_keys())

    async def count_messages(self, chat: str) -> Any:
        return await self.store.count_messages(self.key(chat), status=None)

    async def delete(self, chat: str) -> None:
        await self.memory(chat).areset()

    async def set_messages(self, chat: str, texts: list[str]) -> None:
        await self.memory(chat).aset(_said(texts))


class Sql(AsyncStore):
    """SQLAlchemyChatStore, which is Memory's default, on SQLite."""

    database = "memory.db"
    sources = ("llama_index.core.storage.chat_store.sql",)
    # Agents are async workflows, and their memories may share a store or a database.
    policy: ClassVar[Data] = {**AsyncStore.policy, "sharing": ["connections", "tasks"]}
    configs: ClassVar = {"default": {}, "small-memory": {"token_limit": 20}}

    def connect(self, folder: Path) -> Any:
        from llama_index.core.storage.chat_store.sql import SQLAlchemyChatStore
        from sqlalchemy.ext.asyncio import create_async_engine

        url = f"sqlite+aiosqlite:///{folder / self.database}"
        self.engine = create_async_engine(url)
        return SQLAlchemyChatStore("memory", async_database_uri=url, async_engine=self.engine)

    async def close(self) -> None:
        await self.engine.dispose()

    def set_clock(self, seconds: float) -> None:
        from llama_index.core.storage.chat_store import sql

        # No real clock gives the same nanosecond twice, so this one creeps, a millisecond a second.
        def time_ns() -> int:
            return int(seconds * 10**9) + time.monotonic_ns() // 1000

        sql.time = SimpleNamespace(time=lambda: seconds, time_ns=time_ns)


def _to_llamaindex(messages: list[Data]) -> list[Any]:
    return [
        ChatMessage(
            role=message["role"],
            content=message["text"],
            additional_kwargs={"data": message["data"]} if "data" in message else {},
        )
        for message in messages
    ]


def _from_llamaindex(messages: list[Any]) -> list[Data]:
    return [
        {"role": message.role.value, "text": message.content, **message.additional_kwargs}
        for message in messages
    ]


def _said(texts: list[str]) -> list[Any]:
    return _to_llamaindex([{"role": "user", "text": text} for text in texts])
