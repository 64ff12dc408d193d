"""langgraph-checkpoint-sqlite: AsyncSqliteSaver cannot delete a thread from a new database.

Exits 1 if the fault is there, and 0 if not.
"""

import asyncio
import sqlite3
import sys

from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver


async def main() -> bool:
    async with AsyncSqliteSaver.from_conn_string(":memory:") as saver:
        try:
            await saver.adelete_thread("chat_1")
        except sqlite3.OperationalError as error:
            print("adelete_thread raised:", error)
            return True
    return False


sys.exit(asyncio.run(main()))
