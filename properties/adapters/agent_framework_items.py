"""What an Agent Framework history stores: messages, with every kind of content."""

import hashlib
from collections.abc import Iterable
from typing import Annotated, Any

from agent_framework import Content, Message


def _completed(message: Any) -> Any:
    """With an id: a provider takes messages that have none, and equal contents, for a repeat."""
    _tie_fields_to_their_kinds(message.contents)
    digest = hashlib.sha256(ascii(message.to_dict()).encode()).hexdigest()
    message.message_id = message.message_id or digest[:32]
    return message


def _tie_fields_to_their_kinds(values: Iterable[Any]) -> None:
    """Content has the fields of every kind. Its factories set two of them only for their own."""
    for value in values:
        if isinstance(value, list):
            _tie_fields_to_their_kinds(value)
        elif isinstance(value, Content):
            if getattr(value, "informational_only", False) and value.type != "mcp_server_tool_call":
                value.type = "function_call"
            if value.type == "function_approval_response" and value.approved is None:
                value.approved = False
            _tie_fields_to_their_kinds(vars(value).values())


class Items:
    provider: Any

    item_type: Any = Annotated[Message, _completed]
    ignored_fields: tuple[str, ...] = (
        # It is the provider's own object, and is in DEFAULT_EXCLUDE.
        "*raw_representation",
        # Content's docstring: serialization "replaces it with a fixed marker".
        "*.exception",
    )

    async def append_items(self, chat: str, items: list[Any]) -> None:
        await self.provider.save_messages(chat, items)

    async def read_items(self, chat: str) -> Any:
        return await self.provider.get_messages(chat)
