"""Sessions that keep texts well enough, and mishandle what else a Runner stores."""

from copy import deepcopy

from own_openai import MySession, Sound


class OnlyTexts(MySession):
    async def add_items(self, items):
        await super().add_items([item for item in items if "role" in item])


class OwnList(MySession):
    async def get_items(self, limit=None):
        return self.items if limit is None else deepcopy(await super().get_items(limit))


class DropsToolCalls(Sound):
    send = None

    def session(self, chat_id):
        return OnlyTexts(chat_id, vars(self).setdefault("everyones", {}))


class HandsOutItsList(Sound):
    send = None

    def session(self, chat_id):
        return OwnList(chat_id, vars(self).setdefault("everyones", {}))
