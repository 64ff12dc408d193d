from agent_framework import FileHistoryProvider, HistoryProvider
from watching import A, B, say, watch

from sessionspec.model.features.turns import Send
from sessionspec.model.lifecycle import Reopen
from sessionspec.properties.adapters import agent_framework

STORES = {HistoryProvider: [FileHistoryProvider]}
NOT_DRIVEN = {}
watch(STORES)


class Files(agent_framework.Files):
    pass


WHOLE = [A, B, say("a", "one", "two"), Send("b", "turn 1"), Reopen(), Send("b", "turn 2")]
SOUND = [(Files, "plain", WHOLE), (Files, "msgpack", WHOLE)]
FAULTY = []
