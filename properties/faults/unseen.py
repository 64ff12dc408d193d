"""Notices a store's text going where no fault can reach it."""

import re
from contextlib import suppress
from pathlib import Path

from . import images
from .calls import Syscall

WORD = re.compile(rb"[a-z]{24}")  # As long as a planted word, which no format has of its own.


class UnseenWrites:
    """Give `observe` every call of an operation, and then ask for the `reason`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._before = {each.inode: each.content for each in images.photograph(folder).values()}
        self._written: set[images.Inode] = set()
        self._elsewhere: set[Path] = set()

    def observe(self, call: Syscall) -> None:
        if call.kind != "write" or not (call.path and call.file):
            return
        with suppress(OSError):
            self._written.add(images.inode_of(call.file.stat()))
        if not call.is_under(self._folder):
            if call.write and WORD.search(call.write.data):
                self._elsewhere.add(call.path)

    def reason(self) -> str | None:
        """Why faults do not reach all that the operation stored, if they do not."""
        if kept := [path for path in self._elsewhere if path.exists()]:
            return f"the store writes its text outside its folder, in {min(kept).parent}"
        for path, entry in images.photograph(self._folder).items():
            before = self._before.get(entry.inode, b"")
            if entry.inode in self._written or entry.content == before:
                continue
            if set(WORD.findall(entry.content)) - set(WORD.findall(before)):
                return f"text reaches {path} with no write call, as through mmap or another program"
        return None
