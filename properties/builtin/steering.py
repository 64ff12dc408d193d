"""Runs threads one at a time, switching between SQL statements, so that a race is repeatable."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

MAX_WAITS = 50  # Turns passed in a row, with no statement finished, that make a deadlock.


class Baton:
    def __init__(self, lanes: int, turns: Sequence[int]) -> None:
        self._gates = [threading.Semaphore(lane == 0) for lane in range(lanes)]
        self._running = list(range(lanes))
        self._turns = cycle(turns or [1])
        self._left = next(self._turns)
        self._waits = 0
        self._mine = threading.local()

    @contextmanager
    def lane(self, number: int) -> Iterator[None]:
        self._mine.lane, self._mine.previous = number, ""
        self._gates[number].acquire()
        try:
            yield
        finally:
            self._running.remove(number)
            if self._running:
                self._gates[self._running[0]].release()

    def execute(self, db: sqlite3.Connection, sql: str, run: Callable[[], Any]) -> Any:
        """Run one statement. Where SQLite would wait for a lock, the other lane runs instead."""
        if self._left <= 0:
            self._pass()
        self._left -= 1
        # SQLite will not wait on behalf of a transaction that has read and now wants to write.
        waits = not db.in_transaction or sql == "COMMIT" or self._mine.previous.startswith("BEGIN")
        self._mine.previous = sql
        db.execute("PRAGMA busy_timeout = 0")
        while True:
            try:
                rows = run()
            except sqlite3.OperationalError as error:
                self._waits += 1
                if error.sqlite_errorname != "SQLITE_BUSY" or not waits or self._waits > MAX_WAITS:
                    raise
                self._pass()
            else:
                self._waits = 0
                return rows

    def _pass(self) -> None:
        me = self._mine.lane
        following = self._running[(self._running.index(me) + 1) % len(self._running)]
        self._left = next(self._turns)
        self._gates[following].release()
        self._gates[me].acquire()
