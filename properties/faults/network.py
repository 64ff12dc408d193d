"""A broken connection, and a pause that widens a race, at a chosen point in an operation.

Both have the `handle`, `struck` and `points` of the faults in `disk`. A connection is a connected
TCP or named Unix socket, never a socketpair, and is seen only under `install(sockets=True)`.
Reaching one needs `pidfd_getfd`, which a container may refuse: then `unavailable` says so, and
sends and receives are not points.
"""

import errno
import os
import select
import socket
from contextlib import suppress
from pathlib import Path

from . import syscalls
from .calls import duplicate
from .syscalls import Listener, Syscall

REPLY_TIMEOUT = 2  # Seconds that a blocking receive waits for the reply that it is to lose.


def unavailable() -> str | None:
    """Why connections cannot be broken here, or None if they can."""
    if reason := syscalls.unavailable():
        return reason
    try:
        with socket.socket(socket.AF_UNIX) as own:
            os.close(duplicate(os.getpid(), own.fileno()))
    except OSError as error:
        return f"pidfd_getfd was refused ({error.strerror}); a container may need CAP_SYS_PTRACE"
    return None


class Disconnect:
    """Breaks a connection at both ends.

    Point 2n is the nth send, which is not delivered. Point 2n + 1 is its reply, which arrives and
    is discarded. So the numbers do not depend on how many receives it takes to read a reply.
    """

    def __init__(self, at: int) -> None:
        self.at = at
        self.struck = False
        self.points = 0
        self._sends = 0
        self._replies: dict[str, list[int]] = {}  # The odd points of each socket.

    def handle(self, listener: Listener, call: Syscall) -> None:
        number = None
        if connection := _connection(call):
            with connection, suppress(FileNotFoundError, ProcessLookupError):  # The caller may die.
                act = self._send if call.kind == "send" else self._receive
                number = act(call, connection)
        if number:
            listener.fail(call, number)
        else:
            listener.proceed(call)

    def _send(self, call: Syscall, connection: socket.socket) -> int | None:
        point = 2 * self._sends
        self._sends += 1
        self.points = point + 1
        self._replies.setdefault(call.target, []).append(point + 1)
        if point != self.at:
            return None
        self._break(connection)
        return errno.EPIPE

    def _receive(self, call: Syscall, connection: socket.socket) -> int | None:
        replies = self._replies.get(call.target)
        if not replies:
            return None
        self.points = max(self.points, replies[-1] + 1)
        if self.struck or self.at not in replies:
            return None
        poll = select.poll()
        poll.register(connection, select.POLLIN)
        if call.is_blocking:
            poll.poll(REPLY_TIMEOUT * 1000)
        elif not poll.poll(0):
            return errno.EAGAIN  # As it would have; the client will be back for the reply.
        self._break(connection)
        return errno.ECONNRESET

    def _break(self, connection: socket.socket) -> None:
        self.struck = True
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
            while connection.recv(1 << 16, socket.MSG_DONTWAIT):
                pass


class Pause:
    """Leaves one call unanswered until `release`; calls by other threads go on meanwhile.

    The points are all calls under the folder, and sends on connections.
    """

    def __init__(self, folder: Path, at: int) -> None:
        self.folder, self.at = folder.resolve(), at
        self.struck = False
        self.points = 0
        self._held: Syscall | None = None

    @property
    def is_holding(self) -> bool:
        return self._held is not None

    def handle(self, listener: Listener, call: Syscall) -> None:
        if self._is_point(call):
            self.points += 1
            if self.points == self.at + 1:
                self.struck, self._held = True, call
                return
        listener.proceed(call)

    def release(self, listener: Listener) -> None:
        listener.proceed(self._held)
        self._held = None

    def _is_point(self, call: Syscall) -> bool:
        if call.kind == "send" and (connection := _connection(call)):
            connection.close()
            return True
        return any(path and path.is_relative_to(self.folder) for path in (call.path, call.source))


def _connection(call: Syscall) -> socket.socket | None:
    """Our own handle on the connection that a call sends or receives on, if it does."""
    if call.kind not in ("send", "receive") or not call.target.startswith("socket:"):
        return None
    try:  # SOCK_NONBLOCK stops Python from changing the blocking mode, which the caller shares.
        ours = socket.socket(
            type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK, fileno=call.duplicate()
        )
    except OSError:
        return None
    with suppress(OSError):
        is_stream = ours.getsockopt(socket.SOL_SOCKET, socket.SO_TYPE) == socket.SOCK_STREAM
        if is_stream and (ours.getpeername() or ours.getsockname()):
            return ours
    ours.close()
    return None
