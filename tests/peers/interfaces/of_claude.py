from claude_agent_sdk import InMemorySessionStore, SessionStore
from watching import A, say, watch

from sessionspec.model.features.selection import Select
from sessionspec.model.lifecycle import Delete
from sessionspec.properties.adapters import claude_sdk

STORES = {SessionStore: [InMemorySessionStore]}
NOT_DRIVEN = {}
watch(STORES)


class InMemory(claude_sdk.InMemory):
    pass


SOUND = [(InMemory, None, [A, say("a", "one"), Select("a", "title", look=True), Delete("a")])]
FAULTY = []
