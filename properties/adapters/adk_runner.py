"""Google ADK's Runner, on Anthropic's Messages."""

from typing import Any

from anthropic import AsyncAnthropic, DefaultAsyncHttpxClient
from google.adk import runners
from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.apps import app
from google.adk.models import anthropic_llm
from google.adk.plugins.context_filter_plugin import ContextFilterPlugin
from google.genai import types
from google.genai.types import Content, Part

from .turns import (
    INSTRUCTIONS,
    Config,
    Data,
    History,
    client_options,
    configs,
    fetch_async,
    llm_url,
    preload,
)

CONFIGS = configs("window", "compacted")
preload("google.adk.auth.auth_handler", "google.adk.flows.llm_flows.auto_flow")
# Each host would build the schemas of these in its first turn.
for _type in (Part, types.Tool, types.GenerateContentConfig, types.LiveConnectConfig):
    _type.model_rebuild()


class RunFailed(Exception):
    """The run ended with an event that has an error."""


class Runner:
    def __init__(self, app_name: str, service: Any, config: Config) -> None:
        application = app.App(name=app_name, root_agent=agent(), **_app_options(config.history))
        self.runner = runners.Runner(app=application, session_service=service)
        self.mode = StreamingMode.SSE if config.streamed else StreamingMode.NONE

    async def run(self, user_id: str, session_id: str, text: str) -> None:
        run = self.runner.run_async(
            user_id=user_id,
            session_id=session_id,
            new_message=Content(role="user", parts=[Part(text=text)]),
            run_config=RunConfig(streaming_mode=self.mode),
        )
        events = [event async for event in run]
        if events and events[-1].error_code:
            raise RunFailed(f"{events[-1].error_code}: {events[-1].error_message}")


def agent() -> Any:
    return LlmAgent(name="assistant", model=_model(), instruction=INSTRUCTIONS, tools=[fetch])


async def fetch(url: str) -> str:
    """Get a page."""
    return await fetch_async(url)  # ADK names a tool after its function.


def _model() -> Any:
    """Early releases have only the subclass for Vertex AI, and take no client as an argument."""
    model = getattr(anthropic_llm, "AnthropicLlm", anthropic_llm.Claude)(model="claude-scripted")
    options = client_options(DefaultAsyncHttpxClient) | {"base_url": llm_url().removesuffix("/v1")}
    vars(model)["_anthropic_client"] = AsyncAnthropic(**options)
    return model


def _app_options(history: History) -> Data:
    if history == "window":
        return {"plugins": [ContextFilterPlugin(num_invocations_to_keep=2)]}
    if history == "compacted":
        compaction = app.EventsCompactionConfig(compaction_interval=2, overlap_size=1)
        return {"events_compaction_config": compaction}
    return {}
