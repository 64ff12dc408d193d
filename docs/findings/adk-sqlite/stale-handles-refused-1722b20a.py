# stale-handles-refused: A dead chat's handle neither revives it nor touches its successor.
# It fails at set_field(a, "topic", "hello"): expected a refusal (the chat is deleted), got success
import asyncio
import pytest
from sessionspec.properties.adapters.adk import Sqlite


async def history(tmp_path):
    store = Sqlite(tmp_path)
    store.set_clock(1772406000)
    store.set_clock(1772406001)
    a = a_in_store = await store.create('chat_1')
    await store.delete(a_in_store)
    b = b_in_store = await store.create('chat_1')
    with pytest.raises(tuple(store.refusals)):
        await store.set_field(a_in_store, 'topic', 'hello')


def test_stale_handles_refused(tmp_path):
    asyncio.run(history(tmp_path))
