"""llama-index-core: adding no messages to a SQLAlchemyChatStore raises IntegrityError.

Exits 1 if the fault is there, and 0 if not.
"""

import asyncio
import sys
import tempfile

from llama_index.core.storage.chat_store.sql import SQLAlchemyChatStore
from sqlalchemy.exc import IntegrityError


async def main(folder: str) -> bool:
    store = SQLAlchemyChatStore("memory", f"sqlite+aiosqlite:///{folder}/memory.db")
    try:
        await store.add_messages("one", [])
    except IntegrityError as error:
        print("error:", str(error).splitlines()[0])
        return True
    return False


with tempfile.TemporaryDirectory() as folder:
    sys.exit(asyncio.run(main(folder)))
