"""Keeps connections from crossing `os.fork`.

SQLite forbids a child to use an inherited connection, and even to close it. Nor is a new one safe
beside it: SQLite would count on file locks that only the parent holds. So every connection is
closed before a fork, and each process opens its own when it next needs one.
"""

import os
import threading
from contextlib import ExitStack
from typing import Protocol
from weakref import WeakSet


class Connected(Protocol):
    _lock: threading.RLock

    def _disconnect(self) -> None: ...


_stores: WeakSet[Connected] = WeakSet()
_stores_lock = threading.RLock()
_held = ExitStack()


def watch(store: Connected) -> None:
    with _stores_lock:
        _stores.add(store)


def _before_fork() -> None:
    _stores_lock.acquire()
    for store in list(_stores):
        _held.enter_context(store._lock)  # Waits for a call on another thread to finish.
        store._disconnect()


def _after_fork() -> None:
    _held.close()
    _stores_lock.release()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
