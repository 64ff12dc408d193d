"""The system calls that are watched, and what one of them is about to do.

A `Syscall` reads its caller's state from /proc on first use, so ask before the call is answered.
Its `kind` is write, sync, truncate, create, rename, link, remove, mkdir, open, lock, send or
receive; or read, for reading what is not a socket; or sigaction. An open is a create or a
truncate only if it would really create or truncate the file.
"""

import ctypes
import os
import socket
import stat
import struct
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

AT_FDCWD = -100
PATH_MAX = 4096
PIDFD_OPEN, PIDFD_GETFD = 434, 438
RWF_DSYNC_OR_SYNC, RWF_APPEND = 0x6, 0x10
O_DIRECT = getattr(os, "O_DIRECT", 0)  # Only Linux has it.
IOVEC, IOV_MAX = struct.Struct("=QQ"), 1024
SIGACTION = struct.Struct("=QQ")  # It begins with the handler and the flags.
SIG_IGN, SA_RESTART = 1, 0x10000000


class Signature(NamedTuple):
    """A call's numbers, and the positions of its arguments."""

    name: str
    x86_64: int
    aarch64: int | None
    kind: str
    descriptor: int | None = None  # With a path, this is the folder that the path starts from.
    path: int | None = None
    flags: int | None = None


SIGNATURES = (
    Signature("write", 1, 64, "write", 0),
    Signature("writev", 20, 66, "write", 0),
    Signature("pwrite64", 18, 68, "write", 0),
    Signature("pwritev", 296, 70, "write", 0),
    Signature("pwritev2", 328, 287, "write", 0, flags=5),
    Signature("fallocate", 285, 47, "write", 0),
    Signature("sendfile", 40, 71, "write", 0),
    Signature("splice", 275, 76, "write", 2),
    Signature("copy_file_range", 326, 285, "write", 2),
    Signature("fsync", 74, 82, "sync", 0),
    Signature("fdatasync", 75, 83, "sync", 0),
    Signature("sync", 162, 81, "sync"),
    Signature("syncfs", 306, 267, "sync"),
    Signature("msync", 26, 227, "sync"),
    Signature("truncate", 76, 45, "truncate", path=0),
    Signature("ftruncate", 77, 46, "truncate", 0),
    Signature("creat", 85, None, "open", path=0),
    Signature("open", 2, None, "open", path=0, flags=1),
    Signature("openat", 257, 56, "open", 0, 1, flags=2),
    Signature("openat2", 437, 437, "open", 0, 1, flags=2),
    Signature("rename", 82, None, "rename", path=1),
    Signature("renameat", 264, 38, "rename", 2, 3),
    Signature("renameat2", 316, 276, "rename", 2, 3),
    Signature("link", 86, None, "link", path=1),
    Signature("linkat", 265, 37, "link", 2, 3),
    Signature("symlink", 88, None, "link", path=1),
    Signature("symlinkat", 266, 36, "link", 1, 2),
    Signature("unlink", 87, None, "remove", path=0),
    Signature("rmdir", 84, None, "remove", path=0),
    Signature("unlinkat", 263, 35, "remove", 0, 1),
    Signature("mkdir", 83, None, "mkdir", path=0),
    Signature("mkdirat", 258, 34, "mkdir", 0, 1),
    Signature("flock", 73, 32, "lock", 0),
    Signature("fcntl", 72, 25, "lock", 0),
    Signature("read", 0, 63, "read", 0),
    Signature("readv", 19, 65, "read", 0),
    Signature("sendto", 44, 206, "send", 0),
    Signature("sendmsg", 46, 211, "send", 0),
    Signature("sendmmsg", 307, 269, "send", 0),
    Signature("recvfrom", 45, 207, "receive", 0, flags=3),
    Signature("recvmsg", 47, 212, "receive", 0, flags=2),
    Signature("recvmmsg", 299, 243, "receive", 0, flags=3),
    Signature("rt_sigaction", 13, 134, "sigaction"),
)


class Write(NamedTuple):
    """Bytes that are about to go from the caller's memory into a regular file."""

    data: bytes
    offset: int
    status: os.stat_result  # The file's, beforehand.

    @property
    def end(self) -> int:
        return self.offset + len(self.data)


class Syscall:
    def __init__(self, id: int, thread: int, signature: Signature, arguments: list[int]) -> None:
        self.id, self.thread, self.signature, self.arguments = id, thread, signature, arguments

    def __repr__(self) -> str:
        return f"<{self.signature.name} by thread {self.thread}>"

    @cached_property
    def kind(self) -> str:
        kind = self.signature.kind
        if kind in ("write", "read") and self.target.startswith("socket:"):
            return "send" if kind == "write" else "receive"
        if kind == "open" and self.flags & (os.O_CREAT | os.O_TRUNC) and self.path:
            if not os.path.lexists(self.path):
                return "create" if self.flags & os.O_CREAT else "open"
            if self.flags & os.O_TRUNC and not self.flags & os.O_EXCL:
                return "truncate"
        return kind

    @cached_property
    def path(self) -> Path | None:
        """The real path acted on: the new name, in a rename or a link. None if it is no file."""
        if self.signature.path is None:
            return _path(self.target) if self.target.startswith("/") else None
        return self._resolve(self.signature.descriptor, self.signature.path)

    def is_under(self, folder: Path) -> bool:
        """Whether it acts on the folder or on something within, by its new name or its old."""
        paths = filter(None, (self.path, self.source))
        return any(path.parts[: len(folder.parts)] == folder.parts for path in paths)

    @cached_property
    def source(self) -> Path | None:
        """The old name, in a rename."""
        if self.signature.kind != "rename":
            return None
        return self._resolve(None, 0) if self.signature.name == "rename" else self._resolve(0, 1)

    @cached_property
    def target(self) -> str:
        """What /proc calls the descriptor: a path, or the likes of `socket:[123]`."""
        with suppress(OSError):
            if self.signature.descriptor is not None:
                return os.readlink(self._link(self.signature.descriptor))  # noqa: PTH115
        return ""

    @property
    def file(self) -> Path | None:
        """A path that reaches the file acted on, even if it is open but has lost its name."""
        if self.path and self.signature.path is None:
            return self._link(self.signature.descriptor)
        return self.path

    @cached_property
    def flags(self) -> int:
        if self.signature.name == "creat":
            return os.O_CREAT | os.O_TRUNC
        flags = 0 if self.signature.flags is None else self.arguments[self.signature.flags]
        if self.signature.name == "openat2":  # Its argument points to the flags.
            with suppress(OSError):
                return int.from_bytes(self._memory(flags, 8), "little")
            return 0
        return flags

    @property
    def asks_for_synchronous_writes(self) -> bool:
        """No write is synchronous unless its own call has asked, or the open of its file."""
        flag = os.O_DSYNC if self.signature.kind == "open" else RWF_DSYNC_OR_SYNC
        return self.signature.kind in ("open", "write") and bool(self.flags & flag)

    @property
    def is_synchronous(self) -> bool:
        """Whether this write is on the disk by the time that it returns."""
        return bool(self.flags & RWF_DSYNC_OR_SYNC or self._open_flags() & os.O_DSYNC)

    @property
    def is_blocking(self) -> bool:
        """Whether this receive waits for data."""
        return not (self.flags & socket.MSG_DONTWAIT or self._open_flags() & os.O_NONBLOCK)

    @cached_property
    def write(self) -> Write | None:
        """None for any other call, for a copy between descriptors, and for direct I/O."""
        if "write" not in self.signature.name or not self.file:
            return None
        with suppress(OSError):
            status = self.file.stat()
            if stat.S_ISREG(status.st_mode) and not self._open_flags() & O_DIRECT:
                return Write(self._data(), self._offset(status), status)
        return None

    def _data(self) -> bytes:
        address, count = self.arguments[1:3]
        if "writev" not in self.signature.name:
            return self._memory(address, count)
        buffers = IOVEC.iter_unpack(self._memory(address, min(count, IOV_MAX) * IOVEC.size))
        return b"".join(self._memory(*buffer) for buffer in buffers)

    def _offset(self, status: os.stat_result) -> int:
        """On Linux even a pwrite goes to the end of a file that was opened to append."""
        if self._open_flags() & os.O_APPEND or self.flags & RWF_APPEND:
            return status.st_size
        given = ctypes.c_long(self.arguments[3]).value
        if self.signature.name.startswith("pwrite") and given >= 0:
            return given
        return int(self._descriptor_info("pos"))

    def ask_for_restarts(self) -> None:
        """Add SA_RESTART to the signal handler that this sigaction is about to set."""
        address = self.arguments[1]
        with suppress(OSError, struct.error):
            handler, flags = SIGACTION.unpack(self._memory(address, SIGACTION.size))
            if handler > SIG_IGN and not flags & SA_RESTART:
                with Path(f"/proc/{self.thread}/mem").open("r+b", buffering=0) as memory:
                    os.pwrite(memory.fileno(), SIGACTION.pack(handler, flags | SA_RESTART), address)

    def duplicate(self) -> int:
        """The caller's descriptor, as a new one of ours. Raises OSError if that is refused."""
        process = int(_field(f"/proc/{self.thread}/status", "Tgid"))
        return duplicate(process, self._number(self.signature.descriptor))

    def _open_flags(self) -> int:
        return int(self._descriptor_info("flags"), 8)

    def _descriptor_info(self, name: str) -> str:
        number = self._number(self.signature.descriptor)
        return _field(f"/proc/{self.thread}/fdinfo/{number}", name)

    def _number(self, position: int | None) -> int:
        return AT_FDCWD if position is None else ctypes.c_int(self.arguments[position]).value

    def _link(self, position: int | None) -> Path:
        number = self._number(position)
        return _path(f"/proc/{self.thread}/" + ("cwd" if number == AT_FDCWD else f"fd/{number}"))

    def _memory(self, address: int, size: int) -> bytes:
        return _read(f"/proc/{self.thread}/mem", size, ctypes.c_long(address).value)

    def _resolve(self, folder: int | None, name: int) -> Path | None:
        try:
            text = self._memory(self.arguments[name], PATH_MAX).partition(b"\0")[0]
            path = _path(os.fsdecode(text))
            path = path if path.is_absolute() else self._link(folder) / path
            follows_a_last_symlink = self.signature.kind in ("open", "truncate")
            if follows_a_last_symlink and (path.name == ".." or path.is_symlink()):
                return _path(os.path.realpath(path))
            return _real_folder(path.parent) / path.name
        except OSError:
            return None


def duplicate(process: int, descriptor: int) -> int:
    handle = system_call(PIDFD_OPEN, process, 0)  # Not every build of Python has os.pidfd_open.
    try:
        return system_call(PIDFD_GETFD, handle, descriptor, 0)
    finally:
        os.close(handle)


def system_call(number: int, *arguments: int) -> int:
    result: int = ctypes.CDLL(None, use_errno=True).syscall(
        *map(ctypes.c_long, (number, *arguments))
    )
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


_path = lru_cache(1000)(Path)  # A store names the same few files over and over.


def _real_folder(folder: Path) -> Path:
    """The kernel resolves it in one call, where `realpath` makes one for each part."""
    try:
        descriptor = os.open(folder, os.O_PATH)
    except OSError:
        return Path(os.path.realpath(folder))
    try:
        return _path(os.readlink(f"/proc/self/fd/{descriptor}"))  # noqa: PTH115
    finally:
        os.close(descriptor)


def _read(file: str, size: int, offset: int = 0) -> bytes:
    descriptor = os.open(file, os.O_RDONLY)
    try:
        return os.pread(descriptor, size, offset)
    finally:
        os.close(descriptor)


def _field(file: str, name: str) -> str:
    lines = "\n" + _read(file, PATH_MAX).decode(errors="replace")
    return lines.partition(f"\n{name}:")[2].split()[0]
