"""What a LangGraph thread stores: LangChain's messages. The graph joins chunks before it saves."""

from typing import Any

from langchain_core.messages import (
    AIMessage,
    ChatMessage,
    FunctionMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)


class _Items:
    graph: Any
    _state: Any
    _run_options: dict[str, Any]

    item_type: Any = (
        HumanMessage | AIMessage | ToolMessage | SystemMessage | ChatMessage | FunctionMessage
    )
    ignored_fields: tuple[str, ...] = ("id",)  # add_messages gives one to a message that has none.


class Items(_Items):
    def append_items(self, chat: str, items: list[Any]) -> None:
        self.graph.invoke(*_run(chat, items), **self._run_options)

    def read_items(self, chat: str) -> Any:
        return self._state(chat).values.get("messages", [])


class AsyncItems(_Items):
    async def append_items(self, chat: str, items: list[Any]) -> None:
        await self.graph.ainvoke(*_run(chat, items), **self._run_options)

    async def read_items(self, chat: str) -> Any:
        return (await self._state(chat)).values.get("messages", [])


def _run(chat: str, items: list[Any]) -> tuple[Any, Any]:
    return {"messages": items}, {"configurable": {"thread_id": chat}}
