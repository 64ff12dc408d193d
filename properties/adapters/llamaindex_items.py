"""What a LlamaIndex chat store holds: messages made of blocks.

They go to the store itself. A memory would first count their tokens, and open their media to do so.
"""

from typing import Any

from llama_index.core.llms import ChatMessage


class _Items:
    store: Any
    key: Any

    item_type: Any = ChatMessage


class Items(_Items):
    def append_items(self, chat: str, items: list[Any]) -> None:
        for message in items:
            self.store.add_message(self.key(chat), message)

    def read_items(self, chat: str) -> Any:
        return self.store.get_messages(self.key(chat))


class AsyncItems(_Items):
    async def append_items(self, chat: str, items: list[Any]) -> None:
        await self.store.add_messages(self.key(chat), items)

    async def read_items(self, chat: str) -> Any:
        return await self.store.get_messages(self.key(chat), status=None)
