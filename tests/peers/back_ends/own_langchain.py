from copy import deepcopy

from langchain_core.chat_history import BaseChatMessageHistory

from sessionspec.properties.adapters.langchain import History


class MyHistory(BaseChatMessageHistory):
    def __init__(self):
        self.held = []

    @property
    def messages(self):
        return deepcopy(self.held)

    def add_message(self, message):
        self.held.append(deepcopy(message))

    def clear(self):
        self.held.clear()


class Sound(History):
    close = None
    policy = History.policy | {"sharing": "none"}
    kind = MyHistory

    def history(self, session_id):
        return vars(self).setdefault("histories", {}).setdefault(session_id, self.kind())


class NeverClears(MyHistory):
    def clear(self):
        pass


class Faulty(Sound):
    kind = NeverClears
