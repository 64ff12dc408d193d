"""PostgresChatMessageHistory, from before there was a langchain-core.

An application makes a history for each request, and each history has a connection of its own.
"""

from typing import ClassVar

from langchain.memory.chat_message_histories import PostgresChatMessageHistory
from langchain.schema import AIMessage, ChatMessage, HumanMessage, SystemMessage

from sessionspec.properties.adapters.servers import PostgresSchema

CLASSES = {"user": HumanMessage, "assistant": AIMessage, "system": SystemMessage}
ROLES = {kind: role for role, kind in CLASSES.items()}


class Postgres:
    policy: ClassVar = {"late_write": "afresh", "sharing": "connections"}

    def __init__(self, folder):
        self.schema = PostgresSchema(folder)

    def create(self, chat_id):
        return chat_id

    def append(self, chat, messages):
        history = PostgresChatMessageHistory(chat, self.schema.url)
        for each in messages:
            history.add_message(_message(each["role"], each["text"]))

    def read(self, chat):
        stored = PostgresChatMessageHistory(chat, self.schema.url).messages
        return [{"role": ROLES.get(type(m)) or m.role, "text": m.content} for m in stored]

    def delete(self, chat):
        PostgresChatMessageHistory(chat, self.schema.url).clear()

    def close(self):
        """A history closes its connection when it is collected."""

    def dump_storage(self):
        return self.schema.dump()

    def destroy_storage(self):
        self.schema.drop()


def _message(role, text):
    return CLASSES[role](content=text) if role in CLASSES else ChatMessage(role=role, content=text)
