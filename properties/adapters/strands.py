"""Strands Agents' session managers, each under a real Agent. The session id is the handle.

An Agent lives from one turn to the next, and every read restores a new one from storage. To check
a SessionManager of your own, subclass `Managers` and define `manager`.
"""

import asyncio
import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, NoReturn

from strands import Agent
from strands.agent.conversation_manager import NullConversationManager
from strands.models import Model

Data = dict[str, Any]


class NoModel(Model):  # type: ignore[misc]
    """In place of the default model, which looks for AWS credentials as soon as it is made."""

    def get_config(self) -> Data:
        return {}

    def stream(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError("the adapter calls no model")

    structured_output = update_config = stream


class Conversation(NamedTuple):
    manager: Any
    agent: Any


class Managers(ABC):
    """Any SessionManager that persists. Keep its files in `self.folder`.

    No sharing is declared: a manager takes no lock, and expects to be its session's only writer.
    """

    field_scopes: ClassVar = {"topic": "chat"}
    policy: ClassVar[Data] = {
        # A manager's docstring: a session "will be created if it does not exist".
        "late_write": "afresh",
        # Agent.state takes any value that is JSON.
        "field_values": "json",
    }

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.conversations: dict[str, Conversation] = {}

    @abstractmethod
    def manager(self, chat_id: str) -> Any:
        """A new SessionManager for that session id."""

    def create(self, chat_id: str) -> str:
        self.conversations[chat_id] = self._restore(chat_id)
        return chat_id

    def append(self, chat: str, messages: list[Data]) -> None:
        with self._turn(chat) as (manager, agent):
            for message in messages:
                agent.messages.append(
                    {"role": message["role"], "content": [{"text": message["text"]}]}
                )
                manager.append_message(agent.messages[-1], agent)

    def read(self, chat: str) -> list[Data]:
        messages = self._restore(chat).agent.messages
        return [{"role": m["role"], "text": m["content"][0]["text"]} for m in messages]

    def set_field(self, chat: str, name: str, value: Any) -> None:
        with self._turn(chat) as (_, agent):
            agent.state.set(name, value)

    def get_field(self, chat: str, name: str) -> Any:
        return self._restore(chat).agent.state.get(name)

    def delete(self, chat: str) -> None:
        """By a manager of its own, so the chat's Agent is left as it is during a turn."""
        manager = self.manager(chat)
        store = getattr(manager, "session_repository", manager)
        if inspect.iscoroutinefunction(store.delete_session):
            asyncio.run(store.delete_session())
        else:
            store.delete_session(chat)

    def close(self) -> None:
        self.conversations.clear()

    def _restore(self, chat: str) -> Conversation:
        manager = self.manager(chat)
        agent = Agent(
            model=NoModel(),
            session_manager=manager,
            conversation_manager=NullConversationManager(),  # The default drops old messages.
            callback_handler=None,
        )
        return Conversation(manager, agent)

    @contextmanager
    def _turn(self, chat: str) -> Iterator[Conversation]:
        """Ends with a sync, as an invocation does. An Agent whose turn fails is not used again."""
        conversation = self.conversations.pop(chat, None) or self._restore(chat)
        yield conversation
        conversation.manager.sync_agent(conversation.agent)
        self.conversations[chat] = conversation


class Files(Managers):
    sources = ("strands.session.file_session_manager", "strands.session.repository_session_manager")

    def manager(self, chat_id: str) -> Any:
        from strands.session.file_session_manager import FileSessionManager

        return FileSessionManager(chat_id, storage_dir=str(self.folder / "sessions"))


class Snapshots(Managers):
    sources = ("strands.session.snapshot_session_manager", "strands.storage.local_file_storage")

    def manager(self, chat_id: str) -> Any:
        from strands.session.snapshot_session_manager import SnapshotSessionManager
        from strands.storage import LocalFileStorage

        return SnapshotSessionManager(chat_id, storage=LocalFileStorage(str(self.folder)))
