"""Runs a server's command, and ends every process that comes of it.

Between the host and the server stands a guard: a fork of the host, which a kill of the host's
process group does not reach. It ends the server when it is told to, or when the host is gone. It
then opens no file and writes to none, since nobody may be left to answer a filtered system call.
"""

import atexit
import ctypes
import gc
import os
import runpy
import signal
import socket
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

TICK = 0.01  # Seconds.
STOP, KILL = b"s", b"k"
PR_SET_CHILD_SUBREAPER = 36
COULD_NOT_START = 127
SIGNALLED = 128  # As in a shell, a status above this is the number of a signal.
leave = os._exit  # The host replaces it with one that leaves a stack.


class Launch:
    """With `by_fork`, the command is a Python program, and runs in a fork of this interpreter."""

    def __init__(self, command: list[str], by_fork: bool) -> None:
        self._status: int | None = None
        self._waiting = threading.Lock()
        self._orders, theirs = socket.socketpair()
        with theirs:
            self._guard = os.fork()
            if self._guard == 0:
                self._orders.close()
                _guard(theirs, command, by_fork)

    def status(self, patience: float = 0) -> "int | None":
        """The server's exit status, once it and all its processes have ended."""
        deadline = time.monotonic() + patience
        with self._waiting:
            while self._status is None:
                has_ended, status = os.waitpid(self._guard, os.WNOHANG)
                if has_ended:
                    self._status = os.waitstatus_to_exitcode(status)
                    self._orders.close()
                elif time.monotonic() >= deadline:
                    break
                else:
                    time.sleep(TICK / 5)
        return self._status

    def stop(self, patience: float) -> "int | None":
        """SIGTERM, to its process group. Gives None if it then had to be killed."""
        self._order(STOP)
        status = self.status(patience)
        self.kill()
        return status

    def kill(self) -> None:
        self._order(KILL)
        self.status(float("inf"))

    def _order(self, order: bytes) -> None:
        with suppress(OSError):  # It has ended already.
            self._orders.send(order)


def how_it_ended(status: int) -> str:
    if status - SIGNALLED in tuple(signal.Signals):
        return f"was killed by {signal.Signals(status - SIGNALLED).name}"
    return f"exited with status {status}"


def _guard(orders: socket.socket, command: list[str], by_fork: bool) -> NoReturn:
    status = COULD_NOT_START
    try:
        os.setsid()
        gc.freeze()  # The host's garbage is not ours to finalise.
        processes = _adopt_orphans()
        if (server := os.fork()) == 0:
            orders.close()
            _become_server(command, by_fork)
        try:
            with suppress(OSError):  # It does so too, and may have been first.
                os.setpgid(server, server)
            status = _watch(server, orders)
        finally:
            _signal_group(server, signal.SIGKILL)
            _end_children(processes)
    finally:
        leave(status)


def _adopt_orphans() -> "int | None":
    """On Linux, a process that leaves the server's group becomes our child when its parent ends.
    Gives the folder in which to look for it."""
    if sys.platform != "linux":
        return None
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    return os.open("/proc", os.O_RDONLY)


def _watch(server: int, orders: socket.socket) -> int:
    """Until it ends. In a stop its whole group is awaited, since a wrapper such as `npm start` may
    end before the real server has saved."""
    status, is_stopping = None, False
    orders.settimeout(TICK)
    while status is None or (is_stopping and _signal_group(server, 0)):
        with suppress(socket.timeout):
            if orders.recv(1) != STOP:
                return SIGNALLED + signal.SIGKILL
            is_stopping = True
            _signal_group(server, signal.SIGTERM)
        status = _reap().get(server, status)
    return status if status >= 0 else SIGNALLED - status


def _signal_group(group: int, number: int) -> bool:
    """Whether it has any process."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
        return True
    return False


def _reap() -> dict[int, int]:
    statuses = {}
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            statuses[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    return statuses


def _end_children(processes: "int | None") -> None:
    with suppress(ChildProcessError):  # None is left.
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            names = [] if processes is None else os.listdir(processes)  # noqa: PTH208
            for pid in map(int, filter(str.isdigit, names)):
                with suppress(ChildProcessError):  # Only a child of ours can be waited for.
                    if not os.waitpid(pid, os.WNOHANG)[0]:
                        os.kill(pid, signal.SIGKILL)
            time.sleep(TICK / 10)


def _become_server(command: list[str], by_fork: bool) -> NoReturn:
    status = COULD_NOT_START
    try:
        os.setpgid(0, 0)
        if by_fork:
            status = _run_as_main(command[1:])
        else:
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            os.execvp(command[0], command)
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr)
    finally:
        leave(status)


def _run_as_main(arguments: list[str]) -> int:
    """What the interpreter does with `-m module` or with a script, up to its exit.

    As in `multiprocessing`, the exit handlers that came with the fork are not run.
    """
    atexit._clear()
    sys.settrace(None)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    status = 0
    try:
        if arguments[0] == "-m":
            sys.argv = arguments[1:]
            sys.path.insert(0, str(Path.cwd()))
            runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv = arguments
            sys.path.insert(0, str(Path(arguments[0]).resolve().parent))
            runpy.run_path(arguments[0], run_name="__main__")
    except SystemExit as ending:
        if isinstance(ending.code, int):
            status = ending.code
        elif ending.code is not None:
            print(ending.code, file=sys.stderr)
            status = 1
    except BaseException:
        traceback.print_exc()
        status = 1
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    gc.collect()  # This closes, and so flushes, the files that it left open.
    return status
