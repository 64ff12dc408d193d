"""Agno's Agent, on OpenAI's Chat Completions."""

import os
from importlib.util import find_spec
from typing import Any

from agno.agent import Agent
from agno.models.openai import OpenAIChat
from agno.run.agent import RunErrorEvent
from agno.run.base import RunStatus
from openai import DefaultHttpxClient, OpenAI

from .turns import INSTRUCTIONS, MODEL, WINDOW, Data, History, client_options, configs, fetch

CONFIGS = configs("window", "compacted") if find_spec("agno.compaction") else configs("window")


class RunFailed(Exception):
    """An Agent reports a failure in its result or in an event, and raises nothing."""


def agent(agent_id: str, db: Any, history: History) -> Any:
    os.environ["AGNO_TELEMETRY"] = "false"  # It overrides the Agent's own argument.
    client = OpenAI(**client_options(DefaultHttpxClient))
    return Agent(
        id=agent_id,
        db=db,
        model=OpenAIChat(id=MODEL, client=client),
        instructions=INSTRUCTIONS,
        tools=[fetch],
        add_history_to_context=True,
        **_history_options(history),
    )


def run(agent: Any, text: str, session_id: str, user_id: str, is_streamed: bool) -> None:
    result = agent.run(text, session_id=session_id, user_id=user_id, stream=is_streamed)
    if is_streamed:
        if errors := [event for event in result if isinstance(event, RunErrorEvent)]:
            raise RunFailed(errors[0].content)
    elif result.status != RunStatus.completed:
        raise RunFailed(result.content)


def _history_options(history: History) -> Data:
    if history == "window":
        return {"num_history_messages": WINDOW}
    if history == "compacted":
        from agno.compaction import Compaction
        from agno.utils import tokens

        # Where tiktoken is installed, Agno's estimates would download its vocabulary.
        tokens._get_tiktoken_encoding = lambda model_id: None
        compaction = Compaction(
            token_counter=lambda messages, tools: len(messages),
            compact_at_tokens=WINDOW,
            uncompacted_runs=1,
            search_compacted_messages=False,
        )
        return {"compaction": compaction}
    return {"num_history_runs": 1_000_000}  # The default is 3.
