"""Strands Agents' session managers, each under a real Agent. The session id is the handle.

An Agent lives from one turn to the next, and every read restores a new one from storage. To check
a SessionManager of your own, subclass `Managers` and define `manager`.
"""

import inspect
from abc import abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, NoReturn

from strands import Agent, tool
from strands.agent import conversation_manager
from strands.hooks import AfterInvocationEvent, MessageAddedEvent
from strands.models import Model

from .strands_items import Items
from .turns import INSTRUCTIONS, WINDOW, Data, History, Runtime, configs, fetch

HAS_OPENAI = bool(find_spec("openai"))
if HAS_OPENAI:
    from .strands_model import model

FETCH = tool(fetch)
REDACTED = "[User input redacted.]"
_OPTIONS = inspect.signature(conversation_manager.SummarizingConversationManager).parameters
# Without proactive compression, a summary is made only when the provider refuses a long request.
COMPACTED: list[History] = ["compacted"] if "proactive_compression" in _OPTIONS else []
PINNED: list[History] = ["pinned"] if "pin_first" in _OPTIONS else []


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


class Managers(Items, Runtime):
    """Any SessionManager that persists. Keep its files in `self.folder`.

    No sharing is declared: a manager takes no lock, and expects to be its session's only writer.
    """

    field_scopes: ClassVar = {"topic": "chat"}
    policy: ClassVar[Data] = {
        # A manager's docstring: a session "will be created if it does not exist".
        "late_write": "afresh",
        "late_metadata": "afresh",
        # Agent.state takes any value that is JSON.
        "field_values": "json",
    }

    @staticmethod
    def extensions() -> list[Any]:
        from .strands_features import redaction

        return [redaction]

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.conversations: dict[str, Conversation] = {}
        self.deleted: set[str] = set()  # Their Agents remember them, so take no further turn.

    @abstractmethod
    def manager(self, chat_id: str) -> Any:
        """A new SessionManager for that session id."""

    def create(self, chat_id: str) -> str:
        self.conversations[chat_id] = self._restore(chat_id)
        self.deleted.discard(chat_id)
        return chat_id

    async def append(self, chat: str, messages: list[Data]) -> None:
        blocks = [{"role": m["role"], "content": [{"text": m["text"]}]} for m in messages]
        await self._add_messages(chat, blocks)

    async def _add_messages(self, chat: str, messages: list[Data]) -> None:
        async with self._turn(chat) as (_, agent):
            for message in messages:
                await _add(agent, message)

    async def append_and_redact(self, chat: str, text: str) -> None:
        """The Agent changes the message in place, and calls the manager with no hook between."""
        async with self._turn(chat) as (manager, agent):
            message = {"role": "user", "content": [{"text": text}]}
            await _add(agent, message)
            message["content"] = [{"text": REDACTED}]
            manager.redact_latest_message(message, agent)

    async def send(self, chat: str, text: str) -> None:
        if chat in self.deleted or chat not in self.conversations:
            self.create(chat)
        agent = self.conversations[chat].agent
        agent.model = model(self.turn_config.streamed)
        if self.turn_config.streamed:
            async for _ in agent.stream_async(text):
                pass
        else:
            await agent.invoke_async(text)

    if HAS_OPENAI:
        configs = configs("window", *COMPACTED)
        tool = "fetch"
    else:
        send = None  # type: ignore[assignment]

    def read(self, chat: str) -> list[Data]:
        messages = self._restore(chat).agent.messages
        return [{"role": m["role"], "text": _text(m["content"])} for m in messages]

    async def set_field(self, chat: str, name: str, value: Any) -> None:
        async with self._turn(chat) as (_, agent):
            agent.state.set(name, value)

    def get_field(self, chat: str, name: str) -> Any:
        return self._restore(chat).agent.state.get(name)

    async def delete(self, chat: str) -> None:
        """By a manager of its own, so the chat's Agent is left as it is during a turn."""
        self.deleted.add(chat)
        manager = self.manager(chat)
        store = getattr(manager, "session_repository", manager)
        if inspect.iscoroutinefunction(store.delete_session):
            await store.delete_session()
        else:
            store.delete_session(chat)

    def close(self) -> None:
        self.conversations.clear()

    def _restore(self, chat: str) -> Conversation:
        manager = self.manager(chat)
        agent = Agent(
            model=NoModel(),
            session_manager=manager,
            conversation_manager=_conversation_manager(self.turn_config.history),
            system_prompt=INSTRUCTIONS,
            tools=[FETCH],
            callback_handler=None,
        )
        return Conversation(manager, agent)

    @asynccontextmanager
    async def _turn(self, chat: str) -> AsyncIterator[Conversation]:
        """Ends as an invocation does. An Agent whose turn fails is not used again."""
        conversation = self.conversations.pop(chat, None) or self._restore(chat)
        yield conversation
        await _fire(AfterInvocationEvent(agent=conversation.agent))
        self.conversations[chat] = conversation


class Files(Managers):
    sources = ("strands.session.file_session_manager", "strands.session.repository_session_manager")
    if HAS_OPENAI:
        configs = configs("window", *PINNED, *COMPACTED)

    def manager(self, chat_id: str) -> Any:
        from strands.session.file_session_manager import FileSessionManager

        return FileSessionManager(chat_id, storage_dir=str(self.folder / "sessions"))


class Snapshots(Managers):
    sources = ("strands.session.snapshot_session_manager", "strands.storage.local_file_storage")
    configs = getattr(Files, "configs", {"plain": {}}) | {"every-message": {"saves_often": True}}

    def __init__(self, folder: Path, saves_often: bool = False) -> None:
        """`saves_often` saves after each message, and keeps a snapshot of each invocation."""
        super().__init__(folder)
        often = {"save_latest_on": "message", "snapshot_trigger": lambda **_: True}
        self._options = often if saves_often else {}

    def manager(self, chat_id: str) -> Any:
        from strands.session.snapshot_session_manager import SnapshotSessionManager
        from strands.storage import LocalFileStorage

        storage = LocalFileStorage(str(self.folder))
        return SnapshotSessionManager(chat_id, storage=storage, **self._options)


async def _add(agent: Any, message: Data) -> None:
    agent.messages.append(message)
    await _fire(MessageAddedEvent(agent=agent, message=message))


async def _fire(event: Any) -> None:
    """A manager saves in the hooks that it has registered. In early releases none is async."""
    hooks = event.agent.hooks
    if hasattr(hooks, "invoke_callbacks_async"):
        await hooks.invoke_callbacks_async(event)
    else:
        hooks.invoke_callbacks(event)


def _conversation_manager(history: History) -> Any:
    match history:
        case "whole":
            return conversation_manager.NullConversationManager()
        case "window":
            return conversation_manager.SlidingWindowConversationManager(WINDOW)
        case "pinned":
            return conversation_manager.SlidingWindowConversationManager(WINDOW, pin_first=2)
        case "compacted":
            return conversation_manager.SummarizingConversationManager(
                summary_ratio=0.8,
                preserve_recent_messages=WINDOW,
                # Any request is over this share of the context window.
                proactive_compression={"compression_threshold": 1e-9},
            )


def _text(blocks: list[Data]) -> str:
    """A tool's result has blocks of its own."""
    return "".join(
        _text(block["toolResult"]["content"]) if "toolResult" in block else block.get("text", "")
        for block in blocks
    )
