"""What an OpenAI Agents session stores: any item of the Responses API's input."""

from typing import Any


class Items:
    _all: Any

    @staticmethod
    def item_type() -> Any:
        from agents.items import TResponseInputItem

        return TResponseInputItem

    async def append_items(self, chat: Any, items: list[Any]) -> None:
        await chat.add_items(items)

    async def read_items(self, chat: Any) -> Any:
        return await chat.get_items(self._all)
