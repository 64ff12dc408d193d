"""claude-agent-sdk: InMemorySessionStore keeps the entries that it is given, and hands them out.

Exits 1 if the fault is there, and 0 if not.
"""

import asyncio
import sys
from uuid import uuid4

from claude_agent_sdk import InMemorySessionStore


async def main() -> bool:
    store = InMemorySessionStore()
    key = {"project_key": "project", "session_id": str(uuid4())}
    entry = {"type": "user", "uuid": str(uuid4()), "message": {"role": "user", "content": "hi"}}
    await store.append(key, [entry])

    entry["message"]["content"] += ", changed after the append"
    (await store.load(key))[0]["message"]["content"] += ", changed after a load"

    content = (await store.load(key))[0]["message"]["content"]
    print("stored:", content)
    return content != "hi"


sys.exit(asyncio.run(main()))
