"""llama-index-storage-chat-store-redis: delete_message reverses the messages that it keeps.

It uses one key of its own on the server at SESSIONSPEC_REDIS_URL.

Exits 1 if the fault is there, and 0 if not.
"""

import os
import sys
import uuid

from llama_index.core.llms import ChatMessage
from llama_index.storage.chat_store.redis import RedisChatStore

store = RedisChatStore(redis_url=os.environ["SESSIONSPEC_REDIS_URL"])
key = f"sessionspec:{uuid.uuid4().hex}"
store.set_messages(key, [ChatMessage(content=text) for text in ("one", "two", "three")])
store.delete_message(key, 1)
texts = [message.content for message in store.get_messages(key)]
store.delete_messages(key)

print("read back:", texts)
sys.exit(texts != ["one", "three"])
