"""llama-index-core: of two first calls to a SQLAlchemyChatStore at once, one finds no table.

Exits 1 if the fault is there, and 0 if not.
"""

import asyncio
import sys
import tempfile

from llama_index.core.llms import ChatMessage
from llama_index.core.storage.chat_store.sql import SQLAlchemyChatStore


async def main(folder: str) -> bool:
    store = SQLAlchemyChatStore("memory", f"sqlite+aiosqlite:///{folder}/memory.db")
    calls = [store.add_message(chat, ChatMessage(content="hello")) for chat in ("one", "two")]
    errors = [error for error in await asyncio.gather(*calls, return_exceptions=True) if error]
    print("errors:", [str(error).splitlines()[0] for error in errors])
    return bool(errors)


with tempfile.TemporaryDirectory() as folder:
    sys.exit(asyncio.run(main(folder)))
