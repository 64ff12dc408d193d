"""Microsoft Agent Framework's history providers, under a real Agent. A session's id is a handle.

To check a HistoryProvider of your own, subclass `Histories` and set `self.provider`.
"""

import inspect
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar
from uuid import uuid4

import agent_framework as framework
from agent_framework.openai import OpenAIChatCompletionClient
from openai import AsyncOpenAI, DefaultAsyncHttpxClient

from .agent_framework_items import Items
from .turns import INSTRUCTIONS, MODEL, WINDOW, Data, Runtime, client_options, configs, fetch_async

FETCH = framework.tool(fetch_async, name="fetch")


class Histories(Items, Runtime):
    """Any HistoryProvider that keeps its messages outside the session's state, and persists.

    The interface has no delete. If yours has one, add `delete(chat)`. Nor does it promise to store
    a message once. If yours does, set `resend = Files.resend`.
    """

    provider: Any
    configs = configs("window", "compacted")
    tool = "fetch"
    compound = ("resend",)
    # There is no create: a history is whatever has been saved under its id.
    policy: ClassVar[Data] = {"late_write": "afresh"}

    @staticmethod
    def extensions() -> list[Any]:
        from .agent_framework_features import turns_without_ids

        return [turns_without_ids]

    def create(self, chat_id: str) -> str:
        return chat_id

    async def append(self, chat: str, messages: list[Data]) -> None:
        """Each has an id, by which it can be sent again. `save_turn` saves those with none."""
        await self.provider.save_messages(chat, _with_ids(messages))

    async def save_turn(self, chat: str, text: str, reply: str) -> None:
        turn = [framework.Message("user", [text]), framework.Message("assistant", [reply])]
        await self.provider.save_messages(chat, turn)

    async def read(self, chat: str) -> list[Data]:
        messages = await self.provider.get_messages(chat)
        return [{"role": message.role, "text": _text(message)} for message in messages]

    async def send(self, chat: str, text: str) -> None:
        session = self._agent.create_session(session_id=chat)
        if self.turn_config.streamed:
            async for _ in self._agent.run(text, session=session, stream=True):
                pass
        else:
            await self._agent.run(text, session=session)

    def close(self) -> None:
        """The interface has no close."""

    @cached_property
    def _agent(self) -> Any:
        client = OpenAIChatCompletionClient(
            model=MODEL, async_client=AsyncOpenAI(**client_options(DefaultAsyncHttpxClient))
        )
        strategy = {
            "window": framework.SlidingWindowStrategy(keep_last_groups=WINDOW),
            "compacted": framework.SummarizationStrategy(
                client=client, target_count=2, threshold=1
            ),
        }.get(self.turn_config.history)
        compaction = [framework.CompactionProvider(before_strategy=strategy)] if strategy else []
        return framework.Agent(
            client=client,
            instructions=INSTRUCTIONS,
            tools=[FETCH],
            context_providers=[self.provider, *compaction],
        )


class Files(Histories):
    sources = ("agent_framework._sessions",)
    if "serialization_format" in inspect.signature(framework.FileHistoryProvider).parameters:
        configs = Histories.configs | {"msgpack": {"serialization_format": "msgpack"}}

    def __init__(self, folder: Path, **options: Any) -> None:
        self.provider = framework.FileHistoryProvider(folder / "history", **options)

    async def resend(self, chat: str, count: int, messages: list[Data]) -> None:
        """Its filter_new_messages handles a "full transcript replay"."""
        stored = await self.provider.get_messages(chat)
        await self.provider.save_messages(chat, [*stored[-count:], *_with_ids(messages)])


def _with_ids(messages: list[Data]) -> list[Any]:
    return [framework.Message(m["role"], [m["text"]], message_id=uuid4().hex) for m in messages]


def _text(message: Any) -> str:
    results = [str(each.result) for each in message.contents if each.type == "function_result"]
    return "".join([message.text, *results])
