# matches-model: Every result and every read is one that the model allows.
# It fails at get_field(a, "topic"): expected "\u0000", got ""
import asyncio
from sessionspec.properties.adapters.adk import Sqlite


async def history(tmp_path):
    store = Sqlite(tmp_path)
    store.set_clock(1772406000)
    a = a_in_store = await store.create('chat_1')
    await store.set_field(a_in_store, 'topic', '\x00')
    assert await store.get_field(a_in_store, 'topic') == '\x00'


def test_matches_model(tmp_path):
    asyncio.run(history(tmp_path))
