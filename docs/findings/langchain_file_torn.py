"""langchain-community: a failed write to FileChatMessageHistory destroys the earlier messages.

Exits 1 if the fault is there, and 0 if not.
"""

import json
import resource
import sys
import tempfile

from langchain_community.chat_message_histories import FileChatMessageHistory

with tempfile.TemporaryDirectory() as folder:
    history = FileChatMessageHistory(f"{folder}/chat.json")
    history.add_user_message("first")

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))  # Stands for a full disk.
    try:
        history.add_user_message("second" * 1000)
    except OSError as error:
        refusal = error
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    print("the second write:", refusal)

    try:
        texts = [message.content for message in history.messages]
    except json.JSONDecodeError as error:
        sys.exit(f"the read: JSONDecodeError: {error}")

print("the read:", texts)
sys.exit(texts != ["first"])
