"""LangChain's agent, which is a LangGraph graph, on OpenAI's Chat Completions."""

from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware, before_agent
from langchain_core.messages import RemoveMessage, ToolMessage
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from openai import DefaultAsyncHttpxClient, DefaultHttpxClient

from .turns import INSTRUCTIONS, MODEL, WINDOW, Config, Data, client_options, fetch, fetch_async

FETCH = StructuredTool.from_function(fetch, fetch_async)


def agent(saver: Any, state_schema: type, config: Config, answers_open_calls: bool) -> Any:
    model = ChatOpenAI(
        model=MODEL,
        http_async_client=client_options(DefaultAsyncHttpxClient)["http_client"],
        **client_options(DefaultHttpxClient),
    )
    middleware = [before_agent(answer_open_calls)] if answers_open_calls else []
    if config.history == "window":
        middleware.append(before_agent(keep_recent))
    if config.history == "compacted":
        sizes = {"trigger": ("messages", WINDOW + 1), "keep": ("messages", WINDOW - 1)}
        middleware.append(SummarizationMiddleware(model, trim_tokens_to_summarize=None, **sizes))
    return create_agent(
        model,
        [FETCH],
        system_prompt=INSTRUCTIONS,
        middleware=middleware,
        state_schema=state_schema,
        checkpointer=saver,
    )


def answer_open_calls(state: Any, runtime: Any) -> Data | None:
    answered = {message.tool_call_id for message in state["messages"] if message.type == "tool"}
    repaired = []
    for message in state["messages"]:
        calls = [call for call in getattr(message, "tool_calls", []) if call["id"] not in answered]
        repaired += [message, *(ToolMessage("Stopped.", tool_call_id=c["id"]) for c in calls)]
    return _replacing(state["messages"], repaired)


def keep_recent(state: Any, runtime: Any) -> Data | None:
    """As the manual trims a thread, but never from a result whose call has gone."""
    recent = state["messages"][-WINDOW:]
    while recent[0].type == "tool":
        recent = recent[1:]
    return _replacing(state["messages"], recent)


def _replacing(old: list[Any], new: list[Any]) -> Data | None:
    return None if new == old else {"messages": [RemoveMessage(id=REMOVE_ALL_MESSAGES), *new]}
