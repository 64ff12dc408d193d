"""The points at which a thread can be held: its lines of Python, or its calls to the storage.

One call of a framework runs tens of thousands of lines, and most races are between a read and the
write that relies on it. So the calls that begin a write are noted, for the search to try first.
"""

import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any

STANDARD_LIBRARY, HOST = sysconfig.get_path("stdlib"), str(Path(__file__).parent)
STATEMENTS = {"execute", "executemany", "executescript"}  # Methods of any driver's classes.
# Functions of io, os and socket, by their qualified names.
FILE_AND_SOCKET_CALLS = {
    *("open", "mkdir", "replace", "rename", "unlink", "remove"),
    *("socket.send", "socket.sendall"),
}


class ThreadPoints:
    """Calls `hold` before line number `at`, or with `at_call`, before that call to the storage."""

    def __init__(self, at: "int | None", at_call: bool, hold: Callable[[], None]) -> None:
        self.at, self.at_call, self.hold = at, at_call, hold
        self.lines = self.calls = 0
        self.writes: list[int] = []  # The numbers of the calls that may have begun one.
        self._is_writing = False

    @property
    def count(self) -> int:
        return self.calls if self.at_call else self.lines

    def follow_this_thread(self) -> None:
        sys.setprofile(self._on_call)
        if not self.at_call:
            sys.settrace(self._on_line)

    def _on_line(self, frame: FrameType, event: str, _: object) -> Any:
        if event == "call":
            return self._on_line if _is_the_stores(frame.f_code.co_filename) else None
        if event == "line":
            if self.lines == self.at:
                self.hold()
            self.lines += 1
        return self._on_line

    def _on_call(self, _: FrameType, event: str, function: Any) -> None:
        if not event.startswith("c_"):
            return
        if function.__name__ == "commit":
            self._is_writing = False
        if not (function.__name__ in STATEMENTS or function.__qualname__ in FILE_AND_SOCKET_CALLS):
            return
        if event == "c_call":
            if self.at_call and self.calls == self.at:
                self.hold()
            self.calls += 1
        else:
            self._note_if_it_wrote(function.__self__ if _is_a_cursor(function.__self__) else None)

    def _note_if_it_wrote(self, cursor: Any) -> None:
        """Only sqlite3's cursor tells a query from a write. Of its writes in a row, one counts.

        A write that returns rows, as an upsert may, has a count of rows where a query has -1.
        """
        is_a_query = cursor and cursor.description and cursor.rowcount < 0
        if not (is_a_query or (cursor and self._is_writing)):
            self.writes.append(self.calls - 1)
        self._is_writing = bool(cursor and not is_a_query)


def _is_a_cursor(value: object) -> bool:
    kinds = ((kind.__module__, kind.__name__) for kind in type(value).__mro__)
    return ("sqlite3", "Cursor") in kinds


def _is_the_stores(file: str) -> bool:
    is_standard = file.startswith((STANDARD_LIBRARY, "<")) and "site-packages" not in file
    return not (is_standard or file.startswith(HOST))
