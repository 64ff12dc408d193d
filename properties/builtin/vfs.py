"""A SQLite VFS, registered through ctypes, that shows a listener each change to a file.

It is the default VFS with its own copies of the method tables. Until somebody listens, those
hold SQLite's own functions, so reads and writes cost what they always do.
"""

import _sqlite3
import ctypes
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import CFUNCTYPE, c_char_p, c_int, c_int64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

NAME = "sessionspec"

# Given the kind of call, the file, and the real call. Returns SQLite's result code.
Listener = Callable[[str, Path, Callable[[], int]], int]

OPEN = CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p, c_int, c_void_p)
DELETE = CFUNCTYPE(c_int, c_void_p, c_char_p, c_int)
CHANGES = {
    "write": CFUNCTYPE(c_int, c_void_p, c_void_p, c_int, c_int64),
    "truncate": CFUNCTYPE(c_int, c_void_p, c_int64),
    "sync": CFUNCTYPE(c_int, c_void_p, c_int),
}


class Vfs(ctypes.Structure):
    _fields_ = (
        *((name, c_int) for name in ("version", "file_size", "longest_path")),
        ("next", c_void_p),
        ("name", c_char_p),
        *((name, c_void_p) for name in ("data", "open", "delete")),
        ("others", c_void_p * 14),
    )


class Methods(ctypes.Structure):
    _fields_ = (
        ("version", c_int),
        *((name, c_void_p) for name in ("close", "read", *CHANGES)),
        ("others", c_void_p * 13),
    )


def _address(function: Any) -> int | None:
    return ctypes.cast(function, c_void_p).value


class Shim:
    def __init__(self) -> None:
        library = ctypes.CDLL(getattr(_sqlite3, "__file__", None))
        library.sqlite3_vfs_find.restype = ctypes.POINTER(Vfs)
        self.vfs = Vfs.from_buffer_copy(library.sqlite3_vfs_find(None).contents)
        self.real_open, self.real_delete = OPEN(self.vfs.open), DELETE(self.vfs.delete)
        self.callbacks = OPEN(self._open), DELETE(self._delete)
        self.vfs.name = NAME.encode()
        self.vfs.open, self.vfs.delete = map(_address, self.callbacks)
        self.listener: Listener | None = None
        self.names: dict[int, int] = {}  # The address of a file, and that of its name.
        self.tables: dict[int, tuple[Methods, Methods, dict[str, Any]]] = {}
        library.sqlite3_vfs_register(ctypes.byref(self.vfs), 0)
        sqlite3.connect(f"file::memory:?vfs={NAME}", uri=True).close()  # Is it the same SQLite?

    @contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        self.listener = listener
        self._rewire()
        try:
            yield
        finally:
            self.listener = None
            self._rewire()

    def _rewire(self) -> None:
        for real, copy, hooks in self.tables.values():
            for kind, hook in hooks.items():
                setattr(copy, kind, _address(hook) if self.listener else getattr(real, kind))

    def _open(self, vfs: int, name: int | None, file: int, flags: int, out: int | None) -> int:
        code: int = self.real_open(vfs, name, file, flags, out)
        table = c_void_p.from_address(file)  # The first field of every open file.
        if name and table.value:
            self.names[file] = name
            if table.value not in self.tables:
                real = Methods.from_address(table.value)
                hooks = {kind: self._hook(kind, getattr(real, kind)) for kind in CHANGES}
                self.tables.setdefault(table.value, (real, Methods.from_buffer_copy(real), hooks))
                self._rewire()
            table.value = ctypes.addressof(self.tables[table.value][1])
        return code

    def _hook(self, kind: str, address: int) -> Any:
        real = CHANGES[kind](address)

        def hook(file: int, *args: int) -> int:
            assert self.listener
            path = Path(ctypes.string_at(self.names[file]).decode())
            return self.listener(kind, path, lambda: real(file, *args))

        return CHANGES[kind](hook)

    def _delete(self, vfs: int, name: bytes, sync_folder: int) -> int:
        def real() -> int:
            return int(self.real_delete(vfs, name, sync_folder))

        kind = "delete-durably" if sync_folder else "delete"
        return self.listener(kind, Path(name.decode()), real) if self.listener else real()


@cache
def shim() -> Shim | None:
    """None where the VFS cannot be registered, or has not been tried."""
    try:
        return Shim() if sys.platform == "linux" else None
    except (AttributeError, OSError, sqlite3.Error):
        return None
