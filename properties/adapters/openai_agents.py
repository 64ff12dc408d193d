"""The OpenAI Agents SDK's sessions. A session object is a handle, and a turn is a Runner's run.

To check a Session of your own, subclass `Sessions` and define `session`.
"""

import inspect
import sqlite3
from abc import abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import cached_property
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar

import agents
from agents import SQLiteSession, set_tracing_disabled
from agents.usage import Usage

from .openai_agents_items import Items
from .openai_agents_runner import CONFIGS, Runner
from .servers import RedisPrefix
from .turns import WINDOW, Runtime

Data = dict[str, Any]

# The SDK's own sessions: release 0.20.0 has "make session mutations atomic".
ATOMIC: Data = {"batch": "atomic"}
TABLES = {"sessions_table": "chats", "messages_table": "chat_items"}
EVERY_ITEM = 10**9  # As a limit.

set_tracing_disabled(True)


RELEASE = tuple(map(int, version("openai-agents").split(".")[:2]))
KEYS = {"encrypted": {"key": "not-a-secret"}, "other-key": {"key": "nor-is-this"}}
ENCRYPTED: dict[str, Data] = KEYS if RELEASE >= (0, 18) and find_spec("cryptography") else {}


def _configs(**options: Any) -> dict[str, Data]:
    """Those of turns, and one whose sessions have a limit in their settings, and these options."""
    if RELEASE < (0, 18):  # Not every session took them.
        return CONFIGS
    return CONFIGS | {"customised": {"limit": WINDOW, **options}}


class _SessionProtocol(Items, Runtime):
    """The four calls of the Session protocol, which says nothing of closing."""

    compound: tuple[str, ...] = ("rewind",)
    configs = CONFIGS
    tool = "fetch"
    policy: ClassVar[Data] = {
        # The protocol has no create: a session is its id, and add_items starts it.
        "late_write": "afresh",
        # get_items returns the items that add_items was given, and the Runner sends them on.
        "message_data": "kept",
        # The manual has several sessions on one database, and several agents on one session.
        "sharing": ["connections", "tasks"],
    }

    _limit: int | None = None

    @staticmethod
    def extensions() -> list[Any]:
        from .openai_agents_features import popping, settings

        return [popping, settings]

    def __init__(self, folder: Path, limit: int | None = None, **options: Any) -> None:
        self.folder = folder
        self.sessions: list[Any] = []
        self._options = options  # For the constructor of one of the SDK's sessions.
        if limit is not None:
            self._limit = limit
            self._options["session_settings"] = agents.SessionSettings(limit=limit)
            self.policy = {**self.policy, "context": "recent"}  # type: ignore[misc]

    @abstractmethod
    def session(self, chat_id: str) -> Any:
        """A new Session object for that id."""

    def create(self, chat_id: str) -> Any:
        session = self.session(chat_id)
        self.sessions.append(session)
        return session

    def attach(self, chat: Any) -> Any:
        return self.create(chat.session_id)

    async def append(self, chat: Any, messages: list[Data]) -> None:
        await chat.add_items([_renamed(message, "text", "content") for message in messages])

    async def send(self, chat: Any, text: str) -> None:
        await self._runner.run(chat, text)

    async def read(self, chat: Any) -> list[Data]:
        return await self.tail(chat, self._all)

    async def recent_items(self, chat: Any) -> list[Data]:
        return await self.tail(chat, None if self._limit == WINDOW else WINDOW)

    async def tail(self, chat: Any, count: int | None) -> list[Data]:
        return [_message(item) for item in await chat.get_items(count)]

    async def rewind(self, chat: Any, count: int) -> None:
        for _ in range(count):
            await chat.pop_item()

    async def pop_item(self, chat: Any) -> list[Data]:
        item = await chat.pop_item()
        return [] if item is None else [_message(item)]

    async def delete(self, chat: Any) -> None:
        await chat.clear_session()

    @property
    def _all(self) -> int | None:
        """The limit that gives every item. None stands for the session's own, if it has one."""
        return None if self._limit is None else EVERY_ITEM

    @cached_property
    def _runner(self) -> Runner:
        return Runner(self.turn_config)


class Sessions(_SessionProtocol):
    """Any Session that persists. Keep its files in `self.folder`."""

    async def close(self) -> None:
        for session in self.sessions:
            if hasattr(session, "close") and inspect.isawaitable(closed := session.close()):
                await closed


class _InSqlite(_SessionProtocol):
    """The SDK's sessions that keep each item as a row of JSON, in one table of a file."""

    database = "sessions.db"
    compound: tuple[str, ...] = (*_SessionProtocol.compound, "append_corrupt_item")

    @staticmethod
    def extensions() -> list[Any]:
        from .openai_agents_features import corrupt_items

        return [*_SessionProtocol.extensions(), corrupt_items]

    def append_corrupt_item(self, chat: Any) -> None:
        table = self._options.get("messages_table", "agent_messages")
        insert = f"INSERT INTO {table} (session_id, message_data) VALUES (?, 'not JSON')"
        with closing(sqlite3.connect(self.folder / self.database)) as db, db:
            db.execute(insert, [chat.session_id])


class Basic(_InSqlite):
    sources: tuple[str, ...] = ("agents.memory.sqlite_session",)
    # The SDK's tests share a file between threads and between processes.
    policy: ClassVar = Sessions.policy | ATOMIC | {"sharing": ["tasks", "threads", "processes"]}
    configs = _configs(**TABLES) | ENCRYPTED
    # EncryptedSession.pop_item's docstring: on a SQLiteSession, a pop under the wrong key "leaves
    # the unauthenticated item's ciphertext and position unchanged".
    same_storage: tuple[str, ...] = tuple(ENCRYPTED)

    def __init__(self, folder: Path, key: str | None = None, **options: Any) -> None:
        super().__init__(folder, **options)
        self.path, self._key = folder / self.database, key

    def session(self, chat_id: str) -> Any:
        session = SQLiteSession(chat_id, self.path, **self._options)
        if self._key is None:
            return session
        from agents.extensions.memory.encrypt_session import EncryptedSession

        return EncryptedSession(chat_id, session, self._key, ttl=24 * 3600)

    def close(self) -> None:
        for session in self.sessions:
            session.close()


class Advanced(Basic):
    sources = (*Basic.sources, "agents.extensions.memory.advanced_sqlite_session")
    configs = _configs(**TABLES)
    same_storage = ()
    compound = (*Basic.compound, "append_to_branch", "pop_from_branch", "branches_of")
    # clear_session's docstring: "branch IDs remain reserved so a stale session instance cannot
    # write into a later branch". The count of clears is how such an instance learns of one.
    kept_tables = ("branch_reservations", "session_clear_generations")
    policy: ClassVar = Basic.policy | {
        # _update_turn_usage_internal's docstring: with no turn, "the write is skipped".
        "late_usage": "ignored",
        # pop_item's docstring: when a turn is emptied, "its turn_usage row is removed as well".
        "usage_on_rewind": "refunded",
        # find_turns_by_content's docstring: "Text to search for in user messages".
        "searched": "own-user-messages",
    }

    @staticmethod
    def extensions() -> list[Any]:
        """A row is no item of this session until other tables say so, so none is made corrupt."""
        from .openai_agents_branches import branches

        return [*Sessions.extensions(), branches]

    def session(self, chat_id: str) -> Any:
        from agents.extensions.memory.advanced_sqlite_session import AdvancedSQLiteSession

        return AdvancedSQLiteSession(
            session_id=chat_id, db_path=self.path, create_tables=True, **self._options
        )

    async def send(self, chat: Any, text: str) -> None:
        """The manual stores a run's usage from its result."""
        await chat.store_run_usage(await self._runner.run(chat, text))

    async def search(self, chat: Any, query: str) -> list[Data]:
        turns = await chat.find_turns_by_content(query)
        return [{"id": chat.session_id, "text": turn["full_content"]} for turn in turns]

    async def record_usage(self, chat: Any, request: Data) -> None:
        sent, received = request["input"], request["output"]
        usage = Usage(
            requests=1, input_tokens=sent, output_tokens=received, total_tokens=sent + received
        )
        await chat.store_run_usage(SimpleNamespace(context_wrapper=SimpleNamespace(usage=usage)))

    async def usage(self, chat: Any) -> Data:
        total = await chat.get_session_usage()
        return _sum([total] if total else [])

    async def usage_from_events(self, chat: Any) -> Data:
        return _sum(await chat.get_turn_usage())

    async def create_branch(self, chat: Any, branch: str, turn: int) -> None:
        async with self._on_branch(chat, None) as session:
            await session.create_branch_from_turn(turn, branch)

    async def append_to_branch(self, chat: Any, branch: str, text: str) -> None:
        async with self._on_branch(chat, branch) as session:
            await session.add_items([{"role": "user", "content": text}])

    async def pop_from_branch(self, chat: Any, branch: str) -> None:
        async with self._on_branch(chat, branch) as session:
            await session.pop_item()

    async def delete_branch(self, chat: Any, branch: str) -> None:
        await chat.delete_branch(branch)

    async def branches_of(self, chat: Any) -> dict[str, list[str]]:
        names = [branch["branch_id"] for branch in await chat.list_branches()]
        return {
            name: [item["content"] for item in await chat.get_items(self._all, branch_id=name)]
            for name in names
            if name != "main"
        }

    @asynccontextmanager
    async def _on_branch(self, chat: Any, branch: str | None) -> AsyncIterator[Any]:
        """The current branch belongs to a session object. With a new one, `chat` stays on main."""
        with closing(self.session(chat.session_id)) as session:
            if branch is not None:
                await session.switch_to_branch(branch)
            yield session


class AsyncSqlite(_InSqlite, Sessions):
    sources = ("agents.extensions.memory.async_sqlite_session",)
    policy: ClassVar = Sessions.policy | ATOMIC
    configs = _configs(**TABLES)

    def session(self, chat_id: str) -> Any:
        from agents.extensions.memory.async_sqlite_session import AsyncSQLiteSession

        return AsyncSQLiteSession(chat_id, self.folder / self.database, **self._options)


class SqlAlchemy(_InSqlite):
    """On a SQLite file, with one engine for all of an instance's sessions."""

    sources = ("agents.extensions.memory.sqlalchemy_session",)
    policy: ClassVar = Sessions.policy | ATOMIC
    configs = _configs(**TABLES, ensure_ascii=False)

    def __init__(self, folder: Path, **options: Any) -> None:
        from sqlalchemy.ext.asyncio import create_async_engine

        super().__init__(folder, **options)
        self.engine = create_async_engine(f"sqlite+aiosqlite:///{folder / self.database}")

    def session(self, chat_id: str) -> Any:
        from agents.extensions.memory.sqlalchemy_session import SQLAlchemySession

        return SQLAlchemySession(chat_id, engine=self.engine, create_tables=True, **self._options)

    async def close(self) -> None:
        await self.engine.dispose()


class Redis(Sessions):
    """On the server at SESSIONSPEC_REDIS_URL, with one client for all of an instance's sessions."""

    sources = ("agents.extensions.memory.redis_session",)
    # The manual: "for shared session memory across multiple workers or services".
    policy: ClassVar = Sessions.policy | ATOMIC | {"sharing": ["tasks", "processes"]}
    configs = _configs(ttl=24 * 3600)

    def __init__(self, folder: Path, **options: Any) -> None:
        from redis.asyncio import from_url

        super().__init__(folder, **options)
        self.keys = RedisPrefix(folder)
        self.client = from_url(self.keys.url)

    def session(self, chat_id: str) -> Any:
        from agents.extensions.memory.redis_session import RedisSession

        prefix = f"{self.keys.prefix}s"
        return RedisSession(chat_id, redis_client=self.client, key_prefix=prefix, **self._options)

    def dump_storage(self) -> dict[str, list[str]]:
        return self.keys.dump()

    def destroy_storage(self) -> None:
        self.keys.drop()

    async def close(self) -> None:
        await self.client.aclose()


def _message(item: Data) -> Data:
    """A turn also stores replies in parts, tool calls, their outputs, and compactions."""
    if "role" in item and isinstance(item.get("content"), str):
        return _renamed(item, "content", "text")
    parts = item.get("content") or [
        {"text": item.get("output") or item.get("encrypted_content", "")}
    ]
    role = item.get("role", "tool" if "output" in item else "assistant")
    return {"role": role, "text": "".join(part.get("text", "") for part in parts)}


def _renamed(item: Data, old: str, new: str) -> Data:
    return {new if key == old else key: value for key, value in item.items()}


def _sum(rows: list[Data]) -> Data:
    return {count: sum(row[f"{count}_tokens"] for row in rows) for count in ("input", "output")}
