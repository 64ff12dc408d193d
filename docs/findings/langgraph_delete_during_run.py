"""langgraph: a thread that is deleted while a node runs comes back with its whole transcript.

Exits 1 if the fault is there, and 0 if not.
"""

import sys
import threading

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph

THREAD = {"configurable": {"thread_id": "chat_1"}}
thinking, deleted = threading.Event(), threading.Event()


def reply(state: MessagesState) -> dict[str, object]:
    if len(state["messages"]) > 1:  # The second turn is slow, as a call to a model is.
        thinking.set()
        deleted.wait(10)
    return {"messages": [("assistant", "noted")]}


with SqliteSaver.from_conn_string(":memory:") as saver:
    builder = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply")
    graph = builder.compile(checkpointer=saver)
    graph.invoke({"messages": [("user", "my secret")]}, THREAD)

    turn = threading.Thread(target=graph.invoke, args=({"messages": [("user", "more")]}, THREAD))
    turn.start()
    thinking.wait(10)
    saver.delete_thread("chat_1")
    deleted.set()
    turn.join()
    texts = [message.content for message in graph.get_state(THREAD).values.get("messages", [])]

print("after the delete:", texts)
sys.exit("my secret" in texts)
