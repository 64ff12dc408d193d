"""Agno's databases, called in the order in which an Agent calls them. A user is an owner.

A turn is a real Agent's run. To check a BaseDb of your own, subclass `Db` and set `self.db`.
"""

import inspect
import time
import zlib
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, NamedTuple
from uuid import uuid4

from agno.db.base import BaseDb, SessionType
from agno.models.message import Message
from agno.run.agent import RunOutput
from agno.run.base import RunStatus
from agno.session import AgentSession

from .agno_items import Items
from .turns import Data, Runtime, preload

if find_spec("sqlalchemy") and find_spec("greenlet"):
    preload("agno.db.sqlite")

HAS_OPENAI = bool(find_spec("openai"))
if HAS_OPENAI:
    from . import agno_agent

AGENT = "agent"
DEFAULT_USER = "user"
NEWEST_FIRST: Data = {"sort_by": "created_at", "sort_order": "desc", "deserialize": False}


class Chat(NamedTuple):
    id: str
    user: str


class Refused(Exception):
    """The database refused a write by returning nothing."""


class Db(Items, Runtime):
    """Any synchronous BaseDb that persists."""

    db: Any
    seconds: float | None = None
    compound = ("delete_old_runs", "delete_owner", "replace_message")
    field_scopes: ClassVar = {"topic": "chat"}
    policy: ClassVar[Data] = {
        # An Agent starts a run by reading its session, and makes a new one if there is none.
        "late_write": "afresh",
        # Message.provider_data and session_state are for any JSON.
        "message_data": "kept",
        "field_values": "json",
        # SessionRunObjectCache's docstring: the runs that are read "are immutable by contract".
        "values": "shared",
        # AgentOS serves concurrent requests, from any number of workers, on one database.
        "sharing": "threads",
        # Each listing asks for it, by sort_by and sort_order.
        "chat_order": "created-desc",
    }

    @staticmethod
    def extensions() -> list[Any]:
        from .agno_runs import old_runs

        return [old_runs] if hasattr(BaseDb, "delete_runs") else []  # It came with 3.0.

    def set_clock(self, seconds: float) -> None:
        """The caller gives a new session its time. The database reads the system's clock."""
        self.seconds = seconds

    def create(self, chat_id: str) -> Chat:
        return self.create_for(DEFAULT_USER, chat_id)

    def create_for(self, owner: str, chat_id: str) -> Chat:
        """Saves by the bulk call, as an import does. Every other write uses the single one."""
        chat = Chat(chat_id, owner)
        if self._stored(chat):
            return chat
        if hasattr(self.db, "upsert_sessions"):
            _accepted(self.db.upsert_sessions([self._new_session(chat)]))
        else:
            _accepted(self.db.upsert_session(self._new_session(chat)))
        return chat

    def append(self, chat: Chat, messages: list[Data]) -> None:
        self._add_run(chat, _run_id(messages), [_to_agno(message) for message in messages])

    def append_at(self, chat: Chat, text: str, seconds: int) -> None:
        message = Message(role="user", content=text, created_at=seconds)
        self._add_run(chat, _run_id([{"text": text, "seconds": seconds}]), [message])

    def replace_message(self, chat: Chat, position: int, text: str) -> None:
        """Its run is saved again under the same id, as when a paused run is continued."""
        session = self._stored(chat)
        runs = enumerate(session.runs)
        index, message = [(n, each) for n, run in runs for each in run.messages or []][position]
        message.content = text
        self._save_run(chat, session, index)

    def _add_run(self, chat: Chat, run_id: str, messages: list[Any]) -> None:
        """The session is read, saved with the run in it, and then the run is saved."""
        session = self._stored(chat) or self._new_session(chat)
        run = RunOutput(
            run_id=run_id,
            agent_id=AGENT,
            session_id=chat.id,
            user_id=chat.user,
            status=RunStatus.completed,
            messages=messages,
        )
        session.upsert_run(run)
        self._save_run(chat, session, len(session.runs) - 1)

    def _save_run(self, chat: Chat, session: Any, index: int) -> None:
        _accepted(self.db.upsert_session(session))
        # Before 3.0, and in a database that was not ported to it, runs are saved with the session.
        if hasattr(self.db, "upsert_run"):
            with suppress(NotImplementedError):
                self.db.upsert_run(session.runs[index], chat.id, chat.user, run_index=index)

    if HAS_OPENAI:
        configs = agno_agent.CONFIGS
        tool = "fetch"

        def send(self, chat: Chat, text: str) -> None:
            agno_agent.run(self._agent, text, chat.id, chat.user, self.turn_config.streamed)

        def usage(self, chat: Chat) -> Data:
            """From the session's metrics, which the Agent adds to at the end of each run."""
            totals = self._session_data(chat).get("session_metrics") or {}
            return {count: totals.get(f"{count}_tokens", 0) for count in ("input", "output")}

        @cached_property
        def _agent(self) -> Any:
            """One for all sessions, as AgentOS has."""
            return agno_agent.agent(AGENT, self.db, self.turn_config.history)

    def read(self, chat: Chat) -> list[Data]:
        return [_from_agno(message) for message in self._messages(chat)]

    def message_times(self, chat: Chat) -> list[int]:
        return [message.created_at for message in self._messages(chat)]

    def chat_times(self, chat: Chat) -> Data:
        session = self._stored(chat)
        return {"created": session.created_at, "updated": session.updated_at} if session else {}

    def delete(self, chat: Chat) -> None:
        self.db.delete_session(chat.id, **_as_user(self.db.delete_session, chat))

    def delete_owner(self, owner: str) -> None:
        """By the bulk call, as AgentOS deletes the sessions that a user has picked."""
        as_user = _as_user(self.db.delete_sessions, Chat("", owner))
        self.db.delete_sessions(self.chats_of(owner), **as_user)

    def chats(self) -> list[str]:
        rows, _ = self.db.get_sessions(SessionType.AGENT, **NEWEST_FIRST)
        return [row["session_id"] for row in rows]

    def chats_of(self, owner: str) -> list[str]:
        rows, _ = self.db.get_sessions(SessionType.AGENT, user_id=owner, **NEWEST_FIRST)
        return [row["session_id"] for row in rows]

    def page_chats(self, cursor: int | None, size: int) -> tuple[list[str], int | None]:
        """In the default order of AgentOS's list of sessions."""
        page = cursor or 1
        rows, total = self.db.get_sessions(SessionType.AGENT, limit=size, page=page, **NEWEST_FIRST)
        return [row["session_id"] for row in rows], page + 1 if page * size < total else None

    def select(self, chat: Chat, value: str) -> None:
        rename = self.db.rename_session
        _accepted(rename(chat.id, SessionType.AGENT, value, **_as_user(rename, chat)))

    def selection(self, chat: Chat) -> Any:
        return self._session_data(chat).get("session_name")

    def set_field(self, chat: Chat, name: str, value: Any) -> None:
        """As Agent.update_session_state does."""
        session = _accepted(self._stored(chat))
        session.session_data = session.session_data or {}
        session.session_data.setdefault("session_state", {})[name] = value
        _accepted(self.db.upsert_session(session))

    def get_field(self, chat: Chat, name: str) -> Any:
        return self._session_data(chat).get("session_state", {}).get(name)

    def delete_old_runs(self, chat: Chat) -> None:
        session = self._stored(chat)
        runs = session.runs if session and session.runs else []
        old = [run.run_id for run in runs[:-1]]
        if len(old) == 1:
            self.db.delete_run(*old)
        else:
            self.db.delete_runs(old)

    def close(self) -> None:
        if hasattr(self.db, "close"):
            self.db.close()
        elif hasattr(self.db, "db_engine"):
            self.db.db_engine.dispose()

    def _new_session(self, chat: Chat) -> Any:
        return AgentSession(
            session_id=chat.id,
            agent_id=AGENT,
            user_id=chat.user,
            session_data={},
            created_at=int(time.time() if self.seconds is None else self.seconds),
        )

    def _stored(self, chat: Chat) -> Any:
        return self.db.get_session(chat.id, SessionType.AGENT, user_id=chat.user)

    def _messages(self, chat: Chat) -> list[Any]:
        session = self._stored(chat)
        runs = session.runs if session and session.runs else []
        messages = [message for run in runs for message in run.messages or []]
        return [message for message in messages if not message.from_history]

    def _session_data(self, chat: Chat) -> Data:
        session = self._stored(chat)
        return session.session_data if session and session.session_data else {}


class Sqlite(Db):
    database = "sessions.db"
    sources = ("agno.db.sqlite.sqlite",)
    # The table of runs takes its name from this one, and refers to it.
    configs = getattr(Db, "configs", {"plain": {}}) | {"own-table": {"session_table": "chats"}}

    def __init__(self, folder: Path, **options: Any) -> None:
        from agno.db.sqlite import SqliteDb

        self.db = SqliteDb(db_file=str(folder / self.database), **options)


def _run_id(messages: list[Data]) -> str:
    """A UUID like Agno's own, but which sorts the same way in every replay of a history."""
    return f"{zlib.crc32(ascii(messages).encode()):08x}{str(uuid4())[8:]}"


def _accepted(result: Any) -> Any:
    if not result:
        raise Refused("there is no such session, or it is another user's")
    return result


def _as_user(method: Any, chat: Chat) -> Data:
    """Before 2.5, a session was deleted and renamed by its id alone."""
    return {"user_id": chat.user} if "user_id" in inspect.signature(method).parameters else {}


def _to_agno(message: Data) -> Any:
    extra = {"data": message["data"]} if "data" in message else None
    return Message(role=message["role"], content=message["text"], provider_data=extra)


def _from_agno(message: Any) -> Data:
    data = {key: value for key, value in (message.provider_data or {}).items() if key == "data"}
    text = "" if message.content is None and message.tool_calls else message.content
    return {"role": message.role, "text": text, **data}
