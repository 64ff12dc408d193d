"""langgraph: after a tool raises, the thread's next request has that call and no result for it.

OpenAI and Anthropic refuse such a request. LangGraph documents the state, and leaves its repair to
the application. Exits 1 if the next request is like that, and 0 if not.
"""

import sys
from contextlib import suppress
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver

requests = []


class CallsOnce(BaseChatModel):
    _llm_type = "scripted"

    def bind_tools(self, *args: Any, **kwargs: Any) -> Any:
        return self

    def _generate(self, messages: Any, *args: Any, **kwargs: Any) -> ChatResult:
        calls = [] if requests else [{"name": "fetch", "args": {}, "id": "call_1"}]
        requests.append(messages)
        return ChatResult(generations=[ChatGeneration(message=AIMessage("ok", tool_calls=calls))])


def fetch() -> str:
    """Get a page."""
    raise ConnectionError("the site is down")


agent = create_agent(CallsOnce(), [fetch], checkpointer=InMemorySaver())
thread = {"configurable": {"thread_id": "chat_1"}}
with suppress(ConnectionError):
    agent.invoke({"messages": "get the page"}, thread)
agent.invoke({"messages": "never mind"}, thread)

calls = [call["id"] for each in requests[-1] if each.type == "ai" for call in each.tool_calls]
results = [each.tool_call_id for each in requests[-1] if each.type == "tool"]
print("the next request has the calls", calls, "and results for", results)
sys.exit(calls != results)
