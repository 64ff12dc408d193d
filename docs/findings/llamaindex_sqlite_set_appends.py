"""llama-index-storage-chat-store-sqlite: set_messages adds to a chat, and does not replace it.

Exits 1 if the fault is there, and 0 if not.
"""

import sys
import tempfile

from llama_index.core.llms import ChatMessage
from llama_index.storage.chat_store.sqlite import SQLiteChatStore

with tempfile.TemporaryDirectory() as folder:
    store = SQLiteChatStore.from_params(database=f"{folder}/chats.db")
    store.add_message("chat_1", ChatMessage(content="old"))
    store.set_messages("chat_1", [ChatMessage(content="new")])
    texts = [message.content for message in store.get_messages("chat_1")]

print("read back:", texts)
sys.exit(texts != ["new"])
