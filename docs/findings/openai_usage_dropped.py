"""openai-agents: after one AdvancedSQLiteSession clears a chat, another drops its next usage.

Exits 1 if the fault is there, and 0 if not.
"""

import asyncio
import sys
import tempfile
from types import SimpleNamespace

from agents import set_tracing_disabled
from agents.extensions.memory import AdvancedSQLiteSession
from agents.usage import Usage

USAGE = Usage(requests=1, input_tokens=10, total_tokens=10)
RESULT = SimpleNamespace(context_wrapper=SimpleNamespace(usage=USAGE))


async def main(folder: str) -> bool:
    first, second = (
        AdvancedSQLiteSession(session_id="chat_1", db_path=f"{folder}/s.db", create_tables=True)
        for _ in range(2)
    )
    await first.clear_session()
    await first.add_items([{"role": "user", "content": "hello"}])

    tokens = []
    for attempt in ("once", "again"):
        await second.store_run_usage(RESULT)
        tokens.append((await first.get_session_usage() or {}).get("input_tokens", 0))
        print(f"input tokens when stored {attempt}:", tokens[-1])
    first.close()
    second.close()
    return bool(tokens[0] != 10)


set_tracing_disabled(True)
with tempfile.TemporaryDirectory() as folder:
    sys.exit(asyncio.run(main(folder)))
