"""The Claude Agent SDK's SessionStore. A project key is an owner, as the SDK advises for tenants.

To check a store of your own, subclass `Store` and set `self.store`. The methods that the protocol
leaves optional are used only if the store has them.
"""

import inspect
import re
from pathlib import Path
from typing import Any, ClassVar, NamedTuple
from uuid import uuid4

from claude_agent_sdk import InMemorySessionStore, SessionStore, fold_session_summary

from .claude_sdk_items import Items

Data = dict[str, Any]
DEFAULT_PROJECT = "project"
# One is a prefix of another, and a workflow's agents lie a level deeper.
SUBPATHS = ["subagents/agent-1", "subagents/agent-10", "subagents/workflows/run-1/agent-1"]


class Chat(NamedTuple):
    id: str
    project: str

    @property
    def key(self) -> Data:
        return {"project_key": self.project, "session_id": self.id}


class _StoreProtocol(Items):
    """The calls of the SessionStore protocol, which says nothing of closing."""

    store: Any
    compound = ("resend_last", "subagents_of")
    policy: ClassVar[Data] = {
        # The protocol has no create: append starts a transcript.
        "late_write": "afresh",
        "late_metadata": "afresh",
        # load's docstring: entries "must be deep-equal to what was appended".
        "message_data": "kept",
        # list_session_summaries' docstring: "concurrency control is the store's responsibility".
        "sharing": "tasks",
    }

    @staticmethod
    def extensions() -> list[Any]:
        from .claude_sdk_features import retries, subagents

        return [retries, subagents]

    async def open(self) -> None:
        needs = {"delete": ["delete", "delete_subagent"], "list_sessions": ["chats", "chats_of"]}
        for optional, methods in needs.items():
            if not self._has(optional):
                vars(self).update(dict.fromkeys(methods))

    async def create(self, chat_id: str) -> Chat:
        return await self.create_for(DEFAULT_PROJECT, chat_id)

    async def create_for(self, owner: str, chat_id: str) -> Chat:
        """A transcript starts with an entry that is no message."""
        # The SDK's ids are UUIDs, and those of its conformance suite are plain words.
        if not re.fullmatch(r"[A-Za-z0-9_-]+", chat_id):
            raise ValueError(f"the SDK never gives a store such a session id: {chat_id!r}")
        chat = Chat(chat_id, owner)
        await self.store.append(chat.key, [{"type": "mode", "mode": "normal"}])
        return chat

    async def append(self, chat: Chat, messages: list[Data]) -> None:
        await self.store.append(chat.key, _entries(messages))

    async def read(self, chat: Chat) -> list[Data]:
        return _messages(await self.store.load(chat.key))

    async def delete(self, chat: Chat) -> None:
        await self.store.delete(chat.key)

    async def chats(self) -> list[str]:
        return await self.chats_of(DEFAULT_PROJECT)

    async def chats_of(self, owner: str) -> list[str]:
        return [session["session_id"] for session in await self.store.list_sessions(owner)]

    async def select(self, chat: Chat, value: str) -> None:
        """The entry that rename_session_via_store appends."""
        entry = {"type": "custom-title", "customTitle": value, "uuid": str(uuid4())}
        await self.store.append(chat.key, [entry])

    async def selection(self, chat: Chat) -> Any:
        """From the store's summaries if it keeps them, as list_sessions_from_store reads it."""
        if self._has("list_session_summaries"):
            summaries = await self.store.list_session_summaries(chat.project)
        else:
            summaries = [
                fold_session_summary(None, chat.key, await self.store.load(chat.key) or [])
            ]
        titles = {
            summary["session_id"]: summary["data"].get("custom_title") for summary in summaries
        }
        return titles.get(chat.id)

    async def resend_last(self, chat: Chat) -> None:
        entries = await self.store.load(chat.key) or []
        await self.store.append(chat.key, [entry for entry in entries[-1:] if "uuid" in entry])

    async def append_to_subagent(self, chat: Chat, subpath: str, text: str) -> None:
        entries = _entries([{"role": "user", "text": text}])
        await self.store.append(chat.key | {"subpath": subpath}, entries)

    async def delete_subagent(self, chat: Chat, subpath: str) -> None:
        await self.store.delete(chat.key | {"subpath": subpath})

    async def subagents_of(self, chat: Chat) -> dict[str, list[str]]:
        is_listed = self._has("list_subkeys")
        transcripts = {}
        for subpath in await self.store.list_subkeys(chat.key) if is_listed else SUBPATHS:
            entries = await self.store.load(chat.key | {"subpath": subpath})
            if entries or is_listed:
                transcripts[subpath] = [message["text"] for message in _messages(entries)]
        return transcripts

    def _has(self, method: str) -> bool:
        """The protocol's own version of an optional method only raises."""
        inherited = getattr(type(self.store), method, None) is getattr(SessionStore, method)
        return hasattr(self.store, method) and not inherited


class Store(_StoreProtocol):
    """Any SessionStore that persists."""

    # append's docstring orders the writes of "concurrent processes".
    policy: ClassVar = _StoreProtocol.policy | {"sharing": ["tasks", "processes"]}

    async def close(self) -> None:
        close = getattr(self.store, "aclose", None) or getattr(self.store, "close", None)
        if close and inspect.isawaitable(closing := close()):
            await closing


class InMemory(_StoreProtocol):
    """The one store that the SDK ships."""

    sources = ("claude_agent_sdk._internal.session_store",)

    def __init__(self, folder: Path) -> None:
        self.store = InMemorySessionStore()


def _entries(messages: list[Data]) -> list[Data]:
    return [{"type": m["role"], "uuid": str(uuid4()), "message": dict(m)} for m in messages]


def _messages(entries: list[Data] | None) -> list[Data]:
    return [entry["message"] for entry in entries or [] if "message" in entry]
