"""What an Agent Framework history stores: messages, with every kind of content."""

from typing import Annotated, Any

from agent_framework import Content, Message


def _as_its_factories_make_it(value: Any) -> Any:
    """Content has the fields of every kind. Two of them are tied to their kinds."""
    if isinstance(value, Content):
        if getattr(value, "informational_only", False) and value.type != "mcp_server_tool_call":
            value.type = "function_call"
        if value.type == "function_approval_response" and value.approved is None:
            value.approved = False
    parts = vars(value).values() if isinstance(value, Message | Content) else value
    for part in parts if isinstance(value, Message | Content | list) else ():
        _as_its_factories_make_it(part)
    return value


class Items:
    provider: Any

    item_type: Any = Annotated[Message, _as_its_factories_make_it]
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
