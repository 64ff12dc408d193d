"""What a Strands session stores: messages, with every kind of content block."""

from copy import deepcopy
from typing import Any

from strands.types.content import Message


class Items:
    _add_messages: Any
    _restore: Any

    item_type: Any = Message
    ignored_fields: tuple[str, ...] = ("tracking_id",)  # An Agent gives one to each message.

    async def append_items(self, chat: str, items: list[Any]) -> None:
        """A manager's caller is the Agent, whose messages these become. So it gets copies."""
        await self._add_messages(chat, deepcopy(items))

    def read_items(self, chat: str) -> Any:
        """As they are stored. A restored Agent has dropped or answered any lone tool block."""
        manager, agent = self._restore(chat)
        if repository := getattr(manager, "session_repository", None):
            return [each.to_message() for each in repository.list_messages(chat, agent.agent_id)]
        return agent.messages
