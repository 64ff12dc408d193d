"""The suite's messages as LangChain's, and back. LangGraph keeps these too."""

from collections.abc import Iterable
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

Data = dict[str, Any]
CLASSES = {"user": HumanMessage, "assistant": AIMessage, "system": SystemMessage}
ROLES = {"human": "user", "ai": "assistant"}


def to_langchain(messages: Iterable[Data]) -> list[Any]:
    return [_message(message) for message in messages]


def from_langchain(messages: Iterable[Any]) -> list[Data]:
    return [
        {"role": ROLES.get(each.type, each.type), "text": each.content, **each.additional_kwargs}
        for each in messages
    ]


def _message(message: Data) -> Any:
    extra = {"data": message["data"]} if "data" in message else {}
    if message["role"] == "tool":
        return ToolMessage(content=message["text"], additional_kwargs=extra, tool_call_id="call")
    return CLASSES[message["role"]](content=message["text"], additional_kwargs=extra)
