from llama_index.core.storage.chat_store import BaseChatStore, SimpleChatStore
from llama_index.core.storage.chat_store.base_db import AsyncDBChatStore, MessageStatus
from llama_index.core.storage.chat_store.sql import SQLAlchemyChatStore
from watching import A, B, say, watch

from sessionspec.model.lifecycle import Delete
from sessionspec.properties.adapters import llamaindex
from sessionspec.properties.adapters.llamaindex_edits import (
    DeleteLastMessage,
    DeleteMessage,
    SetMessages,
)

STORES = {BaseChatStore: [SimpleChatStore], AsyncDBChatStore: [SQLAlchemyChatStore]}
NOT_DRIVEN = {
    "They save and name the store object, and not its chats.": """
        class_name custom_model_dump dict from_dict from_json json to_dict to_json""",
    "A BaseChatStore is driven by its plain calls, which these run in a thread by default.": """
        BaseChatStore.aget_* aset_messages async_add_message adelete_*""",
    "It takes a row's id, which no read gives.": "AsyncDBChatStore.delete_message",
    "Memory archives old messages, and never deletes them.": "delete_oldest_messages",
}
watch(STORES)


class Simple(llamaindex.Store):
    close = None
    store_class = SimpleChatStore

    def connect(self, folder):
        return self.store_class()


class Sql(llamaindex.Sql):
    pass


SAID = [A, B, say("a", "one"), say("b", "two", "three")]
LONG = [A, *(say("a", f"{word} " * 9) for word in ("one", "two", "three"))]
REST = [SetMessages("a", ("x", "y", "z"), look=True), Delete("b")]
SOUND = [
    (Simple, None, [*SAID, *REST, DeleteMessage("a", 0), DeleteLastMessage("a")]),
    (Sql, None, [*SAID, *REST]),
    (Sql, "small-memory", LONG),
]


class KeepsADeletedKey(Simple):
    class store_class(SimpleChatStore):
        def delete_messages(self, key):
            self.store[key] = []


class ArchivesTheNewest(Sql):
    configs = {"small-memory": Sql.configs["small-memory"]}  # noqa: RUF012

    class Store(SQLAlchemyChatStore):
        async def get_messages(self, key, status=MessageStatus.ACTIVE):
            everything = await super().get_messages(key, None)
            return everything[: await self.count_messages(key, status)]

    def connect(self, folder):
        uri = super().connect(folder).async_database_uri
        return self.Store("memory", async_database_uri=uri, async_engine=self.engine)


FAULTY = [
    (KeepsADeletedKey, [*SAID, Delete("b")], "get_keys"),
    (ArchivesTheNewest, LONG, "active_messages"),
]
