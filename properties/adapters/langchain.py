"""Any of LangChain's chat message histories. A session's id is a handle.

The calls are those of RunnableWithMessageHistory: it asks a factory for the session's history anew
in each turn, reads its messages, and adds the turn's as one batch. To check your own:

    class Mine(History):
        def history(self, session_id):
            return MyChatMessageHistory(session_id, self.folder / "chats.db")
"""

import hashlib
import inspect
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from .langchain_items import AsyncItems, Items
from .langchain_messages import Data, from_langchain, to_langchain


class _Histories:
    policy: ClassVar[Data] = {
        # The interface has no create, and calls clear() removing "all messages from the store".
        "late_write": "afresh",
        # additional_kwargs is "reserved for additional payload data associated with the message".
        "message_data": "kept",
        # RunnableWithMessageHistory makes a new history object for every turn.
        "sharing": "connections",
    }

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def history(self, session_id: str) -> Any:
        """The BaseChatMessageHistory of this session, kept in `self.folder` or named after it."""
        raise NotImplementedError(f"{type(self).__name__} must define history(session_id)")

    def create(self, chat_id: str) -> str:
        self.history(chat_id)
        return chat_id


class History(Items, _Histories):
    """Drives the history that `history` gives through its plain methods."""

    def append(self, chat: str, messages: list[Data]) -> None:
        history = self.history(chat)
        if hasattr(history, "add_messages"):
            history.add_messages(to_langchain(messages))
        else:  # Early releases have no batches.
            for message in to_langchain(messages):
                history.add_message(message)

    def read(self, chat: str) -> list[Data]:
        return from_langchain(self.history(chat).messages)

    def delete(self, chat: str) -> None:
        self.history(chat).clear()

    def close(self) -> None:
        """A history has no close. Set this to None for one that is only in memory."""


class AsyncHistory(AsyncItems, _Histories):
    """Drives the history that `history` gives through its async methods."""

    async def append(self, chat: str, messages: list[Data]) -> None:
        await self.history(chat).aadd_messages(to_langchain(messages))

    async def read(self, chat: str) -> list[Data]:
        return from_langchain(await self.history(chat).aget_messages())

    async def delete(self, chat: str) -> None:
        await self.history(chat).aclear()

    async def close(self) -> None:
        """A history has no close. Set this to None for one that is only in memory."""


def _file_configs() -> dict[str, Data]:
    """Early releases take no options. The base classes need no langchain-community at all."""
    with suppress(ImportError):
        from langchain_community.chat_message_histories.file import FileChatMessageHistory

        if "ensure_ascii" in inspect.signature(FileChatMessageHistory).parameters:
            return {"default": {}, "unescaped": {"encoding": "utf-8", "ensure_ascii": False}}
    return {"default": {}}


class File(History):
    """FileChatMessageHistory. The caller names the file, so any id is safe here."""

    sources = ("langchain_community.chat_message_histories.file",)
    configs: ClassVar = _file_configs()

    def __init__(self, folder: Path, **options: Any) -> None:
        from langchain_community.chat_message_histories.file import FileChatMessageHistory

        super().__init__(folder)
        self.history_class = partial(FileChatMessageHistory, **options)

    def history(self, session_id: str) -> Any:
        name = hashlib.sha256(session_id.encode()).hexdigest()[:32]
        return self.history_class(str(self.folder / f"{name}.json"))


class Sql(History):
    """SQLChatMessageHistory on SQLite. All sessions share one engine."""

    database = "history.db"
    sources = ("langchain_community.chat_message_histories.sql",)
    policy: ClassVar[Data] = {
        **History.policy,
        # add_messages: "Add all messages in one transaction".
        "batch": "atomic",
        # Runnable.batch runs turns in threads, and an Engine is made to be shared among them.
        "sharing": "threads",
    }

    def __init__(self, folder: Path) -> None:
        from langchain_community.chat_message_histories.sql import SQLChatMessageHistory
        from sqlalchemy import create_engine

        super().__init__(folder)
        self.history_class = SQLChatMessageHistory
        self.engine = create_engine(f"sqlite:///{folder / self.database}")

    def history(self, session_id: str) -> Any:
        return self.history_class(session_id, connection=self.engine)

    def close(self) -> None:
        self.engine.dispose()
