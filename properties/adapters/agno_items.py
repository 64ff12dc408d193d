"""What an Agno run stores: messages, with their tool calls, media, reasoning and metrics."""

from typing import Any
from uuid import uuid4

from agno.models.message import Message


class Items:
    _stored: Any
    _add_run: Any

    item_type: Any = Message
    # These say whether an Agent is to keep the message at all, and are spent by then.
    ignored_fields: tuple[str, ...] = ("temporary", "add_to_agent_memory")

    def append_items(self, chat: Any, items: list[Any]) -> None:
        self._add_run(chat, f"{items[0].id}-{uuid4()}", items)

    def read_items(self, chat: Any) -> Any:
        session = self._stored(chat)
        runs = session.runs if session and session.runs else []
        return [message for run in runs for message in run.messages or []]
