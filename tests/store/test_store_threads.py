"""Threads that share one Store."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from sessionspec.store import Message, Request, Store, Tokens

THREADS, TURNS = 4, 10


@pytest.mark.parametrize("wal", [False, True], ids=["rollback", "wal"])
def test_threads_lose_nothing_and_split_no_batch(tmp_path, wal):
    start = Barrier(THREADS)

    def work(thread):
        start.wait()
        ids = []
        for turn in range(TURNS):
            name = f"t{thread}n{turn}"
            store.append(shared, Message("user", name), Message("assistant", name))
            store.record_usage(shared, Request(f"turn {turn}", "m", Tokens(1)))
            assert len(store.read(shared)) % 2 == 0
            assert len(store.search_all(name)) == 2
            own = store.create(prefix="own")
            store.delete(own)
            ids.append(own.id)
        store.purge()
        return ids

    with Store(tmp_path, wal=wal) as store, ThreadPoolExecutor(THREADS) as pool:
        shared = store.create()
        minted = {chat_id for ids in pool.map(work, range(THREADS)) for chat_id in ids}
        texts = [message.text for message in store.read(shared)]

        assert minted == {f"own_{number + 1}" for number in range(THREADS * TURNS)}
        assert len(texts) == 2 * THREADS * TURNS
        assert texts[::2] == texts[1::2]
        assert store.usage(shared).from_totals == Tokens(TURNS)
        assert store.chats() == [shared]
