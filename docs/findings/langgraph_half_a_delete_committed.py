"""langgraph-checkpoint-sqlite: a delete_thread that fails half way commits that half.

Exits 1 if the fault is there, and 0 if not.
"""

import sqlite3
import sys

from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.sqlite import SqliteSaver

THREAD = {"configurable": {"thread_id": "chat_1", "checkpoint_ns": ""}}
# It stands for any error after which SQLite undoes one statement, and not its transaction.
FAILS = "CREATE TRIGGER fails BEFORE DELETE ON writes BEGIN SELECT RAISE(ABORT, 'failed'); END"

with SqliteSaver.from_conn_string(":memory:") as saver:
    saved = saver.put(THREAD, empty_checkpoint(), {}, {})
    saver.put_writes(saved, [("messages", "a secret")], "task")
    saver.conn.execute(FAILS)
    try:
        saver.delete_thread("chat_1")
    except sqlite3.Error as error:
        print("delete_thread raised:", error)
    is_gone = saver.get_tuple(THREAD) is None
    [left] = saver.conn.execute("SELECT count(*) FROM writes").fetchone()
print(f"the thread is {'gone' if is_gone else 'there'}; rows of its writes: {left}")
sys.exit(is_gone and left > 0)
