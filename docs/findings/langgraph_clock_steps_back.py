"""langgraph: after a restart with the clock set back, a new turn is saved but never read.

Exits 1 if the fault is there, and 0 if not.
"""

import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from unittest.mock import patch

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph

THREAD = {"configurable": {"thread_id": "chat_1"}}


def take_turn(path: str, text: str, seconds: int) -> list[str]:
    builder = StateGraph(MessagesState).add_node("reply", lambda _: {}).add_edge(START, "reply")
    with (
        SqliteSaver.from_conn_string(path) as saver,
        patch("time.time_ns", lambda: seconds * 10**9),
    ):
        graph = builder.compile(checkpointer=saver)
        graph.invoke({"messages": [("user", text)]}, THREAD)
        return [message.content for message in graph.get_state(THREAD).values["messages"]]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for text, seconds in [("first", 1_800_000_001), ("second", 1_800_000_000)]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                texts = process.submit(take_turn, f"{folder}/chats.db", text, seconds).result()
    print("after both turns:", texts)
    sys.exit(texts != ["first", "second"])
