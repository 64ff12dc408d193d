"""langgraph-checkpoint-sqlite: after a failed write, AsyncSqliteSaver keeps the database locked.

Exits 1 if the fault is there, and 0 if not.
"""

import asyncio
import sqlite3
import sys
import tempfile
from contextlib import closing

from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

THREAD = {"configurable": {"thread_id": "chat_1", "checkpoint_ns": ""}}
# It stands for any error after which SQLite undoes one statement, and not its transaction.
FAILS = "CREATE TRIGGER fails BEFORE INSERT ON writes BEGIN SELECT RAISE(ABORT, 'failed'); END"


async def main(path: str) -> bool:
    async with AsyncSqliteSaver.from_conn_string(path) as saver:
        saved = await saver.aput(THREAD, empty_checkpoint(), {}, {})
        await saver.conn.execute(FAILS)
        try:
            await saver.aput_writes(saved, [("messages", "hello")], "task")
        except sqlite3.Error as error:
            print("aput_writes raised:", error)
        with closing(sqlite3.connect(path, timeout=1)) as other:
            try:
                other.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                print("another connection cannot write:", error)
                return True
    return False


with tempfile.TemporaryDirectory() as folder:
    is_faulty = asyncio.run(main(f"{folder}/checkpoints.db"))
sys.exit(is_faulty)
