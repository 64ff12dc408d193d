"""openai-agents: of two runs in one turn, AdvancedSQLiteSession keeps only the second's usage.

Exits 1 if the fault is there, and 0 if not.
"""

import asyncio
import sys
import tempfile
from types import SimpleNamespace

from agents import set_tracing_disabled
from agents.extensions.memory import AdvancedSQLiteSession
from agents.usage import Usage


def result(tokens: int) -> SimpleNamespace:
    usage = Usage(requests=1, input_tokens=tokens, total_tokens=tokens)
    return SimpleNamespace(context_wrapper=SimpleNamespace(usage=usage))


async def main(folder: str) -> bool:
    session = AdvancedSQLiteSession(session_id="a", db_path=f"{folder}/s.db", create_tables=True)
    await session.add_items([{"role": "user", "content": "hello"}])
    await session.add_items([{"role": "assistant", "content": "a draft"}])
    await session.store_run_usage(result(100))
    # A second agent carries on from the history, with no new message from the user.
    await session.add_items([{"role": "assistant", "content": "a review of the draft"}])
    await session.store_run_usage(result(10))

    total = (await session.get_session_usage())["input_tokens"]
    print("input tokens after runs of 100 and 10:", total)
    session.close()
    return bool(total != 110)


set_tracing_disabled(True)
with tempfile.TemporaryDirectory() as folder:
    sys.exit(asyncio.run(main(folder)))
