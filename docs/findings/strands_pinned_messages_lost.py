"""strands-agents: messages that a sliding window pins are gone once the session is restored.

Exits 1 if the fault is there, and 0 if not.
"""

import sys
import tempfile
from collections.abc import AsyncIterator
from typing import Any

from strands import Agent
from strands.agent.conversation_manager import SlidingWindowConversationManager
from strands.models import Model
from strands.session import FileSessionManager


class SaysOk(Model):
    get_config = update_config = structured_output = staticmethod(dict)

    async def stream(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        yield {"messageStart": {"role": "assistant"}}
        yield {"contentBlockDelta": {"delta": {"text": "ok"}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn"}}


def start(folder: str) -> Agent:
    return Agent(
        model=SaysOk(),
        conversation_manager=SlidingWindowConversationManager(window_size=4, pin_first=2),
        session_manager=FileSessionManager("chat_1", storage_dir=folder),
        callback_handler=None,
    )


def texts(agent: Agent) -> list[str]:
    return [message["content"][0]["text"] for message in agent.messages]


with tempfile.TemporaryDirectory() as folder:
    agent = start(folder)
    for text in ("pinned", "second", "third", "fourth"):
        agent(text)
    before, after = texts(agent), texts(start(folder))

print("before the restart:", before)
print("after it:", after)
sys.exit(before != after)
