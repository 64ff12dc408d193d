"""openai-agents: compacting an AdvancedSQLiteSession erases the usage of all its earlier turns.

Compaction replaces the history by a clear and an add, and a clear also deletes the usage.
Exits 1 if the fault is there, and 0 if not.
"""

import asyncio
import sys
from types import SimpleNamespace
from typing import Any

from agents import OpenAIResponsesCompactionSession
from agents.extensions.memory.advanced_sqlite_session import AdvancedSQLiteSession
from agents.usage import Usage


async def compact(**request: Any) -> Any:
    """In place of the provider's endpoint."""
    return SimpleNamespace(output=[{"role": "assistant", "content": "a summary"}], usage=None)


async def main() -> bool:
    session = AdvancedSQLiteSession(session_id="chat_1", create_tables=True)
    await session.add_items([{"role": "user", "content": "hello"}])
    usage = Usage(requests=1, input_tokens=100, total_tokens=100)
    await session.store_run_usage(SimpleNamespace(context_wrapper=SimpleNamespace(usage=usage)))
    before = await session.get_session_usage()

    client = SimpleNamespace(responses=SimpleNamespace(compact=compact))
    compacting = OpenAIResponsesCompactionSession(
        "chat_1", session, client=client, compaction_mode="input"
    )
    await compacting.run_compaction({"force": True})

    after = await session.get_session_usage()
    print("the history:", await session.get_items())
    print("usage before:", before, "and after:", after)
    return after != before


sys.exit(asyncio.run(main()))
