"""llama-index-core: a set_messages that fails leaves neither the old messages nor the new.

Exits 1 if the fault is there, and 0 if not.
"""

import asyncio
import sys

from llama_index.core.llms import ChatMessage
from llama_index.core.storage.chat_store.sql import SQLAlchemyChatStore


async def main() -> bool:
    store = SQLAlchemyChatStore("memory")
    await store.add_message("chat_1", ChatMessage(content="old"))
    # A crash, a disk error or a cancellation between its two transactions does the same.
    unwritable = ChatMessage(content="new", additional_kwargs={"value": object()})
    try:
        await store.set_messages("chat_1", [unwritable])
    except Exception as error:
        print("set_messages raised", type(error).__name__)
    texts = [message.content for message in await store.get_messages("chat_1")]
    print("read back:", texts)
    return texts != ["old"]


sys.exit(asyncio.run(main()))
