"""What a Claude Agent SDK store holds: the lines of a transcript."""

from typing import Any, Literal, NotRequired, TypedDict

from claude_agent_sdk import SessionStoreEntry


class Entry(TypedDict):
    """SessionStoreEntry's comment: "Additional fields are opaque JSON", to be passed through."""

    type: Literal["user", "assistant", "system", "summary", "attachment"]
    uuid: str
    parentUuid: NotRequired[str]
    isSidechain: NotRequired[bool]
    message: NotRequired[Any]
    toolUseResult: NotRequired[Any]


class Items:
    store: Any

    item_type: Any = SessionStoreEntry | Entry

    async def append_items(self, chat: Any, items: list[Any]) -> None:
        await self.store.append(chat.key, items)

    async def read_items(self, chat: Any) -> Any:
        """Less the entry with which the adapter starts a transcript."""
        entries = await self.store.load(chat.key) or []
        return [entry for entry in entries if entry.get("type") != "mode"]
