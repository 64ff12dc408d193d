from langchain_community.chat_message_histories.file import FileChatMessageHistory
from langchain_core.chat_history import BaseChatMessageHistory
from watching import A, say, watch

from sessionspec.model.lifecycle import Delete, Reopen
from sessionspec.properties.adapters import langchain

STORES = {BaseChatMessageHistory: [FileChatMessageHistory]}
NOT_DRIVEN = {"They make a message, and call add_message.": "add_user_message add_ai_message"}
watch(STORES)


class File(langchain.File):
    pass


class AsyncFile(langchain.AsyncHistory):
    def history(self, session_id):
        return FileChatMessageHistory(str(self.folder / f"{session_id}.json"))


WHOLE = [A, say("a", "one", "東京"), Reopen(look=True), Delete("a")]
SOUND = [(File, None, WHOLE), (File, "unescaped", WHOLE), (AsyncFile, None, WHOLE)]
FAULTY = []
