from copy import deepcopy

from sessionspec.properties.adapters.openai_agents import Sessions


class MySession:
    def __init__(self, session_id, everyones):
        self.session_id, self.items = session_id, everyones.setdefault(session_id, [])

    async def get_items(self, limit=None):
        return deepcopy(self.items[0 if limit is None else max(len(self.items) - limit, 0) :])

    async def add_items(self, items):
        self.items += deepcopy(items)

    async def pop_item(self):
        return self.items.pop() if self.items else None

    async def clear_session(self):
        self.items.clear()


class Sound(Sessions):
    close = None
    policy = Sessions.policy | {"sharing": "tasks"}

    def session(self, chat_id):
        return MySession(chat_id, vars(self).setdefault("everyones", {}))


class NeverClears(MySession):
    async def clear_session(self):
        pass


class Faulty(Sound):
    def session(self, chat_id):
        return NeverClears(chat_id, vars(self).setdefault("everyones", {}))
