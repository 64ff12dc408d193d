"""What an ADK session stores: events, with their parts, actions and metadata."""

from typing import Any

from google.adk.events import Event


class Items:
    get: Any
    _append_event: Any

    item_type: Any = Event
    ignored_fields: tuple[str, ...] = (
        # An event gets these as it is appended, since a service may order events by them.
        "id",
        "timestamp",
        # append_event returns a partial event without storing it.
        "partial",
    )

    async def append_items(self, chat: Any, items: list[Any]) -> None:
        for event in items:
            given = event.model_fields_set - set(self.ignored_fields)
            await self._append_event(chat, **{name: getattr(event, name) for name in given})

    async def read_items(self, chat: Any) -> Any:
        session = await self.get(chat)
        return session.events if session else []
