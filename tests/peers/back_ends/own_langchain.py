from langchain_core.chat_history import InMemoryChatMessageHistory

from sessionspec.properties.adapters.langchain import History


class Sound(History):
    close = None
    policy = History.policy | {"sharing": "none"}
    kind = InMemoryChatMessageHistory

    def history(self, session_id):
        return vars(self).setdefault("histories", {}).setdefault(session_id, self.kind())


class NeverClears(InMemoryChatMessageHistory):
    def clear(self):
        pass


class Faulty(Sound):
    kind = NeverClears
