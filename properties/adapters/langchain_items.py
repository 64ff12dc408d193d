"""What a LangChain history stores: any class of message, chunks included."""

from typing import Any

from langchain_core import messages


class _Items:
    history: Any

    # Early releases have no such union, and there only texts are tried.
    item_type: Any = getattr(messages, "AnyMessage", None)


class Items(_Items):
    def append_items(self, chat: str, items: list[Any]) -> None:
        self.history(chat).add_messages(items)

    def read_items(self, chat: str) -> Any:
        return self.history(chat).messages


class AsyncItems(_Items):
    async def append_items(self, chat: str, items: list[Any]) -> None:
        await self.history(chat).aadd_messages(items)

    async def read_items(self, chat: str) -> Any:
        return await self.history(chat).aget_messages()
