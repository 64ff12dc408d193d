"""Runs a function in a real forked child, and answers its system calls."""

import fcntl
import os
import pickle
import select
import signal
import socket
from contextlib import closing

import pytest

from sessionspec.properties.faults import syscalls

PATIENCE = 30_000  # Milliseconds until a child counts as hung.


def run(operation, fault=None, *, prepare=None, sockets=False, after_call=None):
    """Gives what the operation returns or raises. Only it, not `prepare`, is under the fault.

    `fault` makes the fault once `prepare` is done; the operation is given what `prepare` returns.
    The child ends without closing anything.
    """
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    child = os.fork()
    if child == 0:
        try:
            # A socket of its number escapes the filter, so no other may get it.
            theirs = socket.socket(fileno=fcntl.fcntl(theirs, fcntl.F_DUPFD_CLOEXEC, 500))
            syscalls.install(theirs, sockets=sockets)
            arguments = [prepare()] if prepare else []
            theirs.send(pickle.dumps(None))
            theirs.recv(1)
            try:
                outcome = operation(*arguments)
            except Exception as error:
                outcome = error
            theirs.send(pickle.dumps(outcome))
        finally:
            os._exit(0)
    theirs.close()
    try:
        with ours, closing(syscalls.Listener.receive_from(ours)) as listener:
            serve(ours, listener, None, None)
            made = fault() if fault else None
            if synced := getattr(made, "synced", None):
                listener.observer = synced.observe
            ours.send(b"!")
            return serve(ours, listener, made, after_call), made
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def serve(channel, listener, fault, after_call):
    poll = select.poll()
    poll.register(channel, select.POLLIN)
    poll.register(listener, select.POLLIN)
    while ready := dict(poll.poll(PATIENCE)):
        if channel.fileno() in ready:
            return pickle.loads(channel.recv(1 << 16))
        call = listener.next()
        if fault and call:
            fault.handle(listener, call)
        else:
            listener.proceed(call)
        if after_call:
            after_call(fault, listener)
    raise TimeoutError("the child hung")


@pytest.fixture
def in_child():
    if reason := syscalls.unavailable():
        pytest.skip(reason)
    return run
