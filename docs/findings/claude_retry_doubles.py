"""claude-agent-sdk: InMemorySessionStore stores an entry twice when its batch is sent again.

Exits 1 if the fault is there, and 0 if not.
"""

import asyncio
import sys
from uuid import uuid4

from claude_agent_sdk import InMemorySessionStore


async def main() -> bool:
    store = InMemorySessionStore()
    key = {"project_key": "project", "session_id": str(uuid4())}
    batch = [{"type": "user", "uuid": str(uuid4()), "message": {"role": "user", "content": "hi"}}]
    await store.append(key, batch)
    await store.append(key, batch)

    entries = await store.load(key)
    print("entries of that uuid:", len(entries))
    return len(entries) != 1


sys.exit(asyncio.run(main()))
