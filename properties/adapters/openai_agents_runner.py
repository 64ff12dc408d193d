"""The OpenAI Agents SDK's Runner, on the Responses API."""

from typing import Any

import agents
from openai import AsyncOpenAI, DefaultAsyncHttpxClient

from .turns import (
    INSTRUCTIONS,
    MODEL,
    WINDOW,
    Config,
    Data,
    History,
    client_options,
    configs,
    fetch_async,
    preload,
)

# Each with the class that it needs, which early releases lack.
_HISTORIES: dict[History, str] = {
    "window": "SessionSettings",
    "compacted": "OpenAIResponsesCompactionSession",
}
CONFIGS = configs(*(history for history, needs in _HISTORIES.items() if hasattr(agents, needs)))
FETCH = agents.function_tool(fetch_async, name_override="fetch")
preload("openai.resources.responses")


class Runner:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.client = AsyncOpenAI(**client_options(DefaultAsyncHttpxClient))
        self.agent = agents.Agent(
            name="agent",
            instructions=INSTRUCTIONS,
            model=agents.OpenAIResponsesModel(MODEL, self.client),
            model_settings=agents.ModelSettings(**_retrying_once()),
            tools=[FETCH],
        )

    async def run(self, session: Any, text: str) -> Any:
        """The run's result."""
        options = self._options(session)
        if not self.config.streamed:
            return await agents.Runner.run(self.agent, text, **options)
        result = agents.Runner.run_streamed(self.agent, text, **options)
        async for _ in result.stream_events():
            pass
        return result

    def _options(self, session: Any) -> Data:
        if self.config.history == "window":
            settings = agents.SessionSettings(limit=WINDOW)
            return {"session": session, "run_config": agents.RunConfig(session_settings=settings)}
        if self.config.history == "compacted":
            session = agents.OpenAIResponsesCompactionSession(
                session.session_id,
                session,
                client=self.client,
                model=MODEL,
                compaction_mode="input",
                should_trigger_compaction=lambda state: len(state["session_items"]) >= WINDOW,
            )
        return {"session": session}


def _retrying_once() -> Data:
    """The Runner's own retry takes back what the failed attempt stored. It came with 0.12."""
    if not hasattr(agents, "ModelRetrySettings"):
        return {}
    at_once = {"initial_delay": 0, "jitter": False}
    return {"retry": agents.ModelRetrySettings(1, backoff=at_once, policy=lambda _: True)}
