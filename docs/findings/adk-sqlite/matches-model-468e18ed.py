# matches-model: Every result and every read is one that the model allows.
# It fails at read(a): expected [user: "minutes", user: "hello"], got [user: "hello", user: "minutes"]
import asyncio
from sessionspec.properties.adapters.adk import Sqlite


async def history(tmp_path):
    store = Sqlite(tmp_path)
    store.set_clock(1772406000)
    a = a_in_store = await store.create('chat_1')
    store.set_clock(1772406001)
    await store.append(a_in_store, [{'role': 'user', 'text': 'minutes'}])
    store.set_clock(1772406000)
    await store.append(a_in_store, [{'role': 'user', 'text': 'hello'}])
    assert [(m["role"], m["text"], m.get("data")) for m in map(dict, await store.read(a_in_store))] == [('user', 'minutes', None), ('user', 'hello', None)]


def test_matches_model(tmp_path):
    asyncio.run(history(tmp_path))
