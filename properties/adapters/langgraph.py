"""LangGraph's SqliteSaver, called directly. A thread's id is a handle.

This needs no graph, and so cannot see what a running one does: the `langgraph` targets are in
langgraph_savers, and the base for a saver of your own is in langgraph_graph.

Each message is one step of a graph: a checkpoint of the transcript so far, and a pending write
of the message. The selection is a checkpoint in a namespace of its own, as a subgraph's is.
"""

import sqlite3
from pathlib import Path
from typing import Any, ClassVar

from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.sqlite import SqliteSaver

Data = dict[str, Any]


class Saver:
    database = "checkpoints.db"
    sources = ("langgraph.checkpoint.sqlite",)
    policy: ClassVar = {
        # There is no create: a thread is whatever has been put under its id.
        "late_write": "afresh",
        "late_metadata": "afresh",
        # A channel holds any value that the serializer takes.
        "message_data": "kept",
        # A saver keeps nothing in memory, and setup() turns on WAL.
        "sharing": "connections",
    }

    def __init__(self, folder: Path) -> None:
        self.connection = sqlite3.connect(folder / self.database, check_same_thread=False)
        self.saver: Any = SqliteSaver(self.connection)

    def close(self) -> None:
        self.connection.close()

    def create(self, chat_id: str) -> str:
        return chat_id

    def delete(self, chat: str) -> None:
        self.saver.delete_thread(chat)

    def append(self, chat: str, messages: list[Data]) -> None:
        for message in messages:
            config = self.put(_config(chat), {"messages": self.read(chat)})
            self.saver.put_writes(config, [("messages", message)], "task")

    def read(self, chat: str) -> list[Data]:
        latest = self.saver.get_tuple(_config(chat))
        return latest.checkpoint["channel_values"]["messages"] + _pending(latest) if latest else []

    def tail(self, chat: str, count: int) -> list[Data]:
        steps = list(self.saver.list(_config(chat), limit=count))
        return [message for step in reversed(steps) for message in _pending(step)]

    def select(self, chat: str, value: str) -> None:
        self.put(_config(chat, "settings"), {"selection": value})

    def selection(self, chat: str) -> Any:
        latest = self.saver.get_tuple(_config(chat, "settings"))
        return latest and latest.checkpoint["channel_values"]["selection"]

    def put(self, config: Data, values: Data) -> Any:
        parent = self.saver.get_tuple(config)
        earlier = parent.checkpoint["channel_versions"] if parent else {}
        versions = {name: self.saver.get_next_version(earlier.get(name), None) for name in values}
        checkpoint = {**empty_checkpoint(), "channel_values": values, "channel_versions": versions}
        return self.saver.put(parent.config if parent else config, checkpoint, {}, versions)


def _config(chat: str, namespace: str = "") -> Data:
    return {"configurable": {"thread_id": chat, "checkpoint_ns": namespace}}


def _pending(step: Any) -> list[Data]:
    return [value for _task, _channel, value in step.pending_writes]
