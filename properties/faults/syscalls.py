"""Stops a child at its system calls until its parent answers them, by seccomp user notification.

The child calls `install`, which is permanent and is inherited by its threads and children. From
then on the parent must answer every call that its `Listener` gives, or the caller waits for ever.
Once the listener is closed, those calls fail with ENOSYS. Writes through `mmap` are not seen, and
`io_uring` is refused so that libraries fall back to calls that are.

A signal interrupts a call that is waiting for the parent, even one that the kernel would never
interrupt. So every handler is given SA_RESTART, and the call is made again: see seccomp_unotify(2).
"""

import ctypes
import errno
import fcntl
import os
import platform
import select
import signal
import socket
import struct
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from .calls import SIGNATURES, Signature, Syscall, system_call

__all__ = ["Listener", "Syscall", "install", "unavailable"]

# For each machine: its AUDIT_ARCH value, and the numbers of prctl and seccomp.
MACHINES = {"x86_64": (0xC000003E, 157, 317), "aarch64": (0xC00000B7, 167, 277)}
IO_URING_SETUP = 425
LOCK_COMMANDS = (6, 7, 37, 38)  # F_SETLK, F_SETLKW, F_OFD_SETLK, F_OFD_SETLKW.
CHANGING_OPEN = os.O_CREAT | os.O_TRUNC | os.O_DSYNC
PR_SET_NO_NEW_PRIVS = 38
PROBE_TIMEOUT = 10  # Seconds.

# From linux/filter.h and linux/seccomp.h.
LOAD, JUMP_IF_EQUAL, JUMP_IF_ANY_BIT, RETURN = 0x20, 0x15, 0x45, 0x06
NUMBER, ARCHITECTURE, ARGUMENTS = 0, 4, 16
ALLOW, NOTIFY, ERRNO = 0x7FFF0000, 0x7FC00000, 0x00050000
SET_MODE_FILTER, NEW_LISTENER, WAIT_KILLABLE_RECV = 1, 0x8, 0x20
NOTIF_RECV, NOTIF_SEND, NOTIF_SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
CONTINUE = SYNC_WAKE_UP = 1
NOTIFICATION, RESPONSE = struct.Struct("=QI4xi12x6Q"), struct.Struct("=QqiI")


def unavailable() -> str | None:
    """Why system calls cannot be intercepted here, or None if they can."""
    if os.environ.get("SESSIONSPEC_NO_SECCOMP") == "1":
        return "SESSIONSPEC_NO_SECCOMP is set"
    if platform.system() != "Linux":
        return "seccomp needs Linux"
    if platform.machine() not in MACHINES or sys.maxsize < 2**32:
        return f"seccomp needs a 64-bit Python on x86_64 or aarch64 (this is {platform.machine()})"
    return _probe()


def install(channel: socket.socket, sockets: bool = False, locks: bool = True) -> None:
    """Filter this process, which must have one thread, and send the listener over `channel`.

    A `send` or a `recv` on `channel` is not filtered; nor, without `sockets`, are reads and
    socket calls; nor, without `locks`, are the file locks that SQLite takes for every statement,
    and the opens that change nothing.

    A refusal raises OSError, both here and in `Listener.receive_from`.
    """
    _, prctl, seccomp = MACHINES[platform.machine()]
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.siginterrupt(number, False)
    code = b"".join(_program(channel.fileno(), sockets, locks))
    instructions = ctypes.create_string_buffer(code)
    header = struct.pack("HP", len(code) // 8, ctypes.addressof(instructions))
    program = ctypes.create_string_buffer(header)
    address = ctypes.addressof(program)
    try:
        system_call(prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        try:  # With this flag, from Linux 5.19, a signal does not make us see a call twice.
            flags = NEW_LISTENER | WAIT_KILLABLE_RECV
            listener = system_call(seccomp, SET_MODE_FILTER, flags, address)
        except OSError:
            listener = system_call(seccomp, SET_MODE_FILTER, NEW_LISTENER, address)
    except OSError as error:
        channel.sendall(bytes([error.errno or errno.EINVAL]))
        raise
    socket.send_fds(channel, [b"\0"], [listener])
    os.close(listener)


class Listener:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.observer: Callable[[Syscall], None] | None = None  # Told of each call that goes ahead.
        self._signatures = _signatures()
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN)
        with suppress(OSError):  # From Linux 6.6, this makes each call cheaper.
            fcntl.ioctl(descriptor, NOTIF_SET_FLAGS, SYNC_WAKE_UP)

    @classmethod
    def receive_from(cls, channel: socket.socket) -> "Listener":
        message, descriptors, _, _ = socket.recv_fds(channel, 1, 1)
        if not descriptors:
            number = message[0] if message else errno.ESRCH
            raise OSError(number, os.strerror(number))
        os.set_inheritable(descriptors[0], False)
        return cls(descriptors[0])

    def fileno(self) -> int:
        """Polls as POLLIN while a call waits, and as POLLHUP once all filtered processes end."""
        return self._descriptor

    def next(self) -> Syscall | None:
        """A waiting call, or None if there is none that needs an answer. It never blocks."""
        if not any(events & select.POLLIN for _, events in self._poll.poll(0)):
            return None
        return self.receive()

    def receive(self) -> Syscall | None:
        """As `next`, for a caller whose own poll has just shown a call waiting."""
        notification = bytearray(NOTIFICATION.size)
        if not self._request(NOTIF_RECV, notification):
            return None
        id, thread, number, *arguments = NOTIFICATION.unpack(notification)
        call = Syscall(id, thread, self._signatures[number], arguments)
        if call.signature.kind == "sigaction":
            call.ask_for_restarts()
            self.proceed(call)
            return None
        return call

    def proceed(self, call: Syscall | None) -> None:
        if call:
            if self.observer:
                self.observer(call)
            self._request(NOTIF_SEND, bytearray(RESPONSE.pack(call.id, 0, 0, CONTINUE)))

    def fail(self, call: Syscall, errno: int) -> None:
        self._request(NOTIF_SEND, bytearray(RESPONSE.pack(call.id, 0, -errno, 0)))

    def close(self) -> None:
        if self._descriptor >= 0:
            self._poll.unregister(self._descriptor)
            os.close(self._descriptor)
            self._descriptor = -1

    def _request(self, request: int, buffer: bytearray) -> bool:
        """False if the caller has gone."""
        while True:
            try:
                fcntl.ioctl(self._descriptor, request, buffer)
            except InterruptedError:
                continue
            except FileNotFoundError:
                return False
            return True


@cache
def _signatures() -> dict[int, Signature]:
    numbered = ((getattr(signature, platform.machine()), signature) for signature in SIGNATURES)
    return {number: signature for number, signature in numbered if number is not None}


def _program(channel: int, sockets: bool, locks: bool) -> list[bytes]:
    def step(code: int, value: int, skip_if_not: int = 0) -> bytes:
        return struct.pack("HBBI", code, 0, skip_if_not, value)

    def when(value: int, *steps: bytes) -> list[bytes]:
        return [step(JUMP_IF_EQUAL, value, len(steps)), *steps]

    def when_argument(position: int, values: tuple[int, ...], then: bytes) -> list[bytes]:
        tests = (part for value in values for part in when(value, then))
        return [step(LOAD, ARGUMENTS + 8 * position), *tests]

    allow, notify = step(RETURN, ALLOW), step(RETURN, NOTIFY)
    is_native = struct.pack("HBBI", JUMP_IF_EQUAL, 1, 0, MACHINES[platform.machine()][0])
    program = [step(LOAD, ARCHITECTURE), is_native, allow, step(LOAD, NUMBER)]
    program += when(IO_URING_SETUP, step(RETURN, ERRNO | errno.ENOSYS))
    for number, signature in _signatures().items():
        if signature.kind in ("read", "send", "receive") and not sockets:
            continue
        if signature.kind == "lock" and not locks:
            continue
        if signature.kind in ("send", "receive"):
            program += when(number, *when_argument(0, (channel,), allow), notify)
        elif signature.kind == "sigaction":  # With a null pointer, it sets nothing.
            program += when(number, *when_argument(1, (0,), allow), notify)
        elif signature.name in ("open", "openat") and signature.flags and not locks:
            flags = step(LOAD, ARGUMENTS + 8 * signature.flags)
            program += when(number, flags, step(JUMP_IF_ANY_BIT, CHANGING_OPEN, 1), notify, allow)
        elif signature.name == "fcntl":
            program += when(number, *when_argument(1, LOCK_COMMANDS, notify), allow)
        else:
            program += when(number, notify)
    return [*program, allow]


@cache
def _probe() -> str | None:
    """Have a throwaway child open the root folder, and check that we see it and can let it."""
    ours, theirs = socket.socketpair()
    child = os.fork()
    if child == 0:
        try:
            install(theirs)
            os.open("/", os.O_PATH)
            theirs.sendall(b"!")
        finally:
            os._exit(0)
    theirs.close()
    ours.settimeout(PROBE_TIMEOUT)
    try:
        with ours, closing(Listener.receive_from(ours)) as listener:
            poll = select.poll()
            poll.register(listener, select.POLLIN)
            poll.poll(PROBE_TIMEOUT * 1000)
            call = listener.next()
            if not call or call.path != Path("/"):
                return "a child's system calls cannot be read through /proc"
            listener.proceed(call)
            return None if ours.recv(1) else "seccomp did not let an intercepted call go on"
    except OSError as error:
        name = errno.errorcode.get(error.errno or 0, "no answer")
        return f"seccomp user notification was refused ({name}: {error.strerror or error})"
    finally:
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
