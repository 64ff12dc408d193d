"""The opening pass fails each kind of write, and then reopens the store."""

import pytest

from sessionspec.properties.faults import syscalls
from tests import toys
from tests.search.test_earned_green import Ledger, opening_alone


class CachesTitles(Ledger):
    def __init__(self, folder):
        super().__init__(folder)
        self.titles = Ledger(folder)
        self.titles.file = folder / "titles"
        self.cache = self.titles._load()

    def select(self, chat, value):
        self._load()[chat]
        self._keep(self.cache | {chat: value})

    def _keep(self, titles):
        self.titles._store(titles)
        self.cache = titles

    def selection(self, chat):
        return self.cache.get(chat)

    delete = None


class CachesFirst(CachesTitles):
    def _keep(self, titles):
        self.cache = titles
        self.titles._store(titles)


@pytest.mark.skipif(syscalls.unavailable() is not None, reason="no seccomp")
def test_a_failed_write_that_stays_in_a_cache_is_found():
    assert toys.histories(opening_alone(CachesTitles)) == []
    assert toys.histories(opening_alone(CachesFirst)) == [
        ("reopen-changes-nothing", ["create", "io_error", "reopen"])
    ]
