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
        {"role": ROLES.get(each.type, each.type), "text": each.content, **_data(each)}
        for each in messages
    ]


def _data(message: Any) -> Data:
    """The other keys are a provider's, on a reply that a turn stored."""
    return {key: value for key, value in message.additional_kwargs.items() if key == "data"}


def _message(message: Data) -> Any:
    extra = {"data": message["data"]} if "data" in message else {}
    if message["role"] == "tool":
        return ToolMessage(content=message["text"], additional_kwargs=extra, tool_call_id="call")
    return CLASSES[message["role"]](content=message["text"], additional_kwargs=extra)
