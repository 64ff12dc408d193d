"""agent-framework-core: after a save that is cut short, FileHistoryProvider cannot read the chat.

The earlier messages are still in the file, but its last line is half written.
Exits 1 if the fault is there, and 0 if not.
"""

import asyncio
import resource
import sys
import tempfile
from contextlib import suppress

from agent_framework import FileHistoryProvider, Message


async def main(folder: str) -> bool:
    provider = FileHistoryProvider(folder)
    await provider.save_messages("chat_1", [Message("user", ["first"])])

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))  # Stands for a full disk.
    with suppress(OSError):
        await provider.save_messages("chat_1", [Message("user", ["second" * 1000])])
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    try:
        texts = [message.text for message in await provider.get_messages("chat_1")]
    except ValueError as error:
        print("the read raises:", error)
        return True
    print("the read:", texts)
    return texts != ["first"]


with tempfile.TemporaryDirectory() as folder:
    sys.exit(asyncio.run(main(folder)))
