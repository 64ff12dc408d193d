"""llama-index-core: SQLAlchemyChatStore reorders messages when the clock steps back.

Exits 1 if the fault is there, and 0 if not.
"""

import asyncio
import sys
from unittest.mock import patch

from llama_index.core.llms import ChatMessage
from llama_index.core.storage.chat_store.sql import SQLAlchemyChatStore


async def main() -> bool:
    store = SQLAlchemyChatStore("memory")
    for text, seconds in [("question", 1_800_000_001), ("answer", 1_800_000_000)]:
        with patch("time.time_ns", return_value=seconds * 10**9):
            await store.add_message("chat_1", ChatMessage(content=text))
    texts = [message.content for message in await store.get_messages("chat_1")]
    print("read back:", texts)
    return texts != ["question", "answer"]


sys.exit(asyncio.run(main()))
