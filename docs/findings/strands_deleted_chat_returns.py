"""strands-agents: a turn that ends after a delete brings back the whole deleted conversation.

Exits 1 if the fault is there, and 0 if not.
"""

import asyncio
import sys
import tempfile
from collections.abc import AsyncIterator
from typing import Any

from strands import Agent
from strands.models import Model
from strands.session import SnapshotSessionManager
from strands.storage import LocalFileStorage


class Scripted(Model):
    """Says "ok". While it is answering "goodbye", another request deletes the session."""

    get_config = update_config = structured_output = staticmethod(dict)

    async def stream(self, messages: Any, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        if messages[-1]["content"][0]["text"] == "goodbye":
            await manager().delete_session()
        yield {"messageStart": {"role": "assistant"}}
        yield {"contentBlockDelta": {"delta": {"text": "ok"}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn"}}


def manager() -> SnapshotSessionManager:
    return SnapshotSessionManager("chat_1", storage=LocalFileStorage(folder))


def agent() -> Agent:
    return Agent(model=Scripted(), session_manager=manager(), callback_handler=None)


async def main() -> bool:
    await agent().invoke_async("a secret")
    await agent().invoke_async("goodbye")

    restored = [message["content"][0]["text"] for message in agent().messages]
    print("restored after the delete:", restored)
    return "a secret" in restored


with tempfile.TemporaryDirectory() as folder:
    sys.exit(asyncio.run(main()))
