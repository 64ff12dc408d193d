"""strands-agents: a turn that ends after a delete leaves FileSessionManager an id it cannot open.

Exits 1 if the fault is there, and 0 if not.
"""

import sys
import tempfile
import warnings
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from strands import Agent
from strands.models import Model
from strands.session import FileSessionManager
from strands.types.exceptions import EventLoopException, SessionException


class Scripted(Model):
    """Says "ok". While it is answering, another request deletes the session."""

    get_config = update_config = structured_output = staticmethod(dict)

    async def stream(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        manager().delete_session("chat_1")
        yield {"messageStart": {"role": "assistant"}}
        yield {"contentBlockDelta": {"delta": {"text": "ok"}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn"}}


def manager() -> FileSessionManager:
    return FileSessionManager("chat_1", storage_dir=folder)


def main() -> bool:
    agent = Agent(model=Scripted(), session_manager=manager(), callback_handler=None)
    with suppress(EventLoopException, SessionException):  # To refuse the late write would be fine.
        agent("hello")
    try:
        manager()
    except SessionException as error:
        print("opening the id again raises:", error)
        return True
    return False


warnings.simplefilter("ignore", DeprecationWarning)
with tempfile.TemporaryDirectory() as folder:
    sys.exit(main())
