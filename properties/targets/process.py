"""One host process, from the outside: asking it, noticing its death or its hang, and ending it."""

import fcntl
import gc
import os
import pickle
import platform
import re
import select
import signal
import socket
import subprocess
import sys
import time
import traceback
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from sessionspec.model.answers import Error

from .. import host, scratch
from ..errors import CannotRun
from ..faults import syscalls
from ..host.channel import Channel
from ..host.server import serve
from .output import Output
from .target import Target

TICK = 50  # Milliseconds between looks at the clock, and at whether the host is still there.
LAST_WAIT = 2000  # Milliseconds for a killed host's descendants to end.
CHANNEL = 200  # The host's end. It is high, as a socket of that number escapes the filter.
COULD_NOT_START = 127
PENDING = object()
USUAL_GC_THRESHOLD = 700  # The command raises its own, but a store runs as it would anywhere.

Handler = Callable[[syscalls.Listener, syscalls.Syscall], None]

# Loads the host package by its path, in an interpreter that may have no sessionspec, or an old one.
BOOTSTRAP = """
import importlib, pickle, sys, types
sys.modules["sessionspec_host"] = package = types.ModuleType("sessionspec_host")
package.__path__ = [sys.argv[1]]
importlib.import_module("sessionspec_host.server").serve(*pickle.loads(bytes.fromhex(sys.argv[2])))
"""

_living: "weakref.WeakSet[Host]" = weakref.WeakSet()


class HostLost(Exception):
    """The store's process has died, or has hung and been killed."""

    def __init__(self, error: Error) -> None:
        self.error = error


class Host:
    """With `traced`, its changes to files wait for us, and so can be struck by a fault."""

    def __init__(
        self,
        target: Target,
        stack_file: Path,
        traced: bool = False,
        is_lane: bool = False,
        environment: dict[str, str] | None = None,
    ) -> None:
        self._is_lane = is_lane  # Of a race: it can be held at a lock too.
        self.is_alive = True
        self.listener: syscalls.Listener | None = None
        self.output = Output(stack_file.parent)
        self._stack_file = stack_file
        self._status: int | None = None
        # The host and its own children join this shell's process group, which Ctrl-C does not
        # reach. The shell's input closes however we end, even by SIGKILL, and it kills the group.
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", "read _; kill -s KILL 0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        ours, theirs = socket.socketpair()
        self._channel = Channel(os.dup(ours.fileno()))
        _living.add(self)
        stack_file.write_bytes(b"")
        sys.stdout.flush()
        sys.stderr.flush()
        with ours, theirs:
            if (pid := os.fork()) == 0:
                ours.close()
                os.environ.update(environment or {})
                self._become_host(target, theirs, traced)
            self._pid = pid
            with suppress(OSError):  # It does so too, and may have been first.
                os.setpgid(pid, self._guard.pid)
            theirs.close()
            if traced:
                self.listener = syscalls.Listener.receive_from(ours)
        self._poll = select.poll()
        for descriptor in self.descriptors:
            self._poll.register(descriptor, select.POLLIN)

    def _become_host(self, target: Target, channel: socket.socket, traced: bool) -> NoReturn:
        try:
            gc.freeze()  # A collection would copy each page of ours that it looked through.
            gc.set_threshold(USUAL_GC_THRESHOLD)
            os.setpgid(0, self._guard.pid)
            self.output.redirect()
            disown_hosts()
            descriptor = _moved_up(channel)
            if traced:
                with socket.socket(fileno=descriptor) as moved:
                    syscalls.install(moved, sockets=target.can("disconnect"), locks=self._is_lane)
                    moved.detach()
            arguments = descriptor, str(self._stack_file), target.source, target.parameters
            if target.python is None:
                _keep_off_the_systems_proxies()
                serve(*arguments)
            os.set_inheritable(descriptor, True)
            orders = host.__path__[0], pickle.dumps(arguments, 4).hex()
            os.execvp(target.python, [target.python, "-c", BOOTSTRAP, *orders])
        except BaseException:
            self._stack_file.write_text(traceback.format_exc(limit=0))
        os._exit(COULD_NOT_START)

    @property
    def descriptors(self) -> list[int]:
        return [self._channel.fileno(), *([self.listener.fileno()] if self.listener else [])]

    def ask(self, request: tuple[Any, ...], timeout: float, handler: Handler | None = None) -> Any:
        self.send(request)
        deadline = time.monotonic() + timeout
        while (answer := self.poll(TICK, handler)) is PENDING:
            if time.monotonic() > deadline:
                raise self.hung()
        return answer

    def send(self, request: tuple[Any, ...]) -> None:
        try:
            self._channel.send(request)
        except ConnectionError:
            raise self._died() from None

    def poll(self, milliseconds: float, handler: Handler | None = None) -> Any:
        """The next answer, or PENDING. Meanwhile `handler` decides the fate of system calls."""
        if scratch.interrupted.is_set():
            self.kill()
            raise scratch.Interrupted
        ready = dict(self._poll.poll(milliseconds))
        if self._channel.fileno() in ready:
            try:
                answer = self._channel.receive()
            except (EOFError, OSError):
                raise self._died() from None
            if type(answer) is tuple and answer[0] == "died":
                self.kill()
                raise HostLost(Error("died", answer[1], is_fatal=True, stack=answer[2]))
            return answer
        self.output.trim()
        if self.listener and ready.get(self.listener.fileno(), 0) & select.POLLIN:
            if call := self.listener.receive():
                (handler or syscalls.Listener.proceed)(self.listener, call)
        elif not ready and self._has_exited():  # A child of its own holds the channel open.
            raise self._died()
        return PENDING

    def hung(self) -> HostLost:
        """Have it write where it is stuck, and kill it."""
        for number in (signal.SIGUSR1, signal.SIGUSR2):
            os.kill(self._pid, number)
            until = time.monotonic() + 0.1
            while time.monotonic() < until:
                time.sleep(0.005)
                if self.listener:
                    self.listener.proceed(self.listener.next())
        self.kill()
        return HostLost(Error("hung", "the call hung", is_fatal=True, stack=self._stack()))

    def _died(self) -> HostLost:
        until = time.monotonic() + 1
        while not self._has_exited() and time.monotonic() < until:
            time.sleep(0.002)
        code = self._status
        self.kill()
        cause = self._stack_file.read_text(errors="replace").strip()
        if code == COULD_NOT_START and len(cause.splitlines()) == 1:
            raise CannotRun(f"cannot start the store's process: {cause}")
        message = f"the store's process {_how_it_ended(code)}"
        return HostLost(Error("died", message, is_fatal=True, stack=self._stack()))

    def _has_exited(self) -> bool:
        if self._status is None and (ended := os.waitpid(self._pid, os.WNOHANG))[0]:
            self._status = os.waitstatus_to_exitcode(ended[1])
        return self._status is not None

    def _stack(self) -> tuple[str, ...]:
        return _stores_frames(self._stack_file.read_text(errors="replace"))

    def kill(self) -> None:
        """End it at once, with every process that it has started."""
        if not self.is_alive:
            return
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._guard.pid, signal.SIGKILL)
        if self._status is None:
            os.kill(self._pid, signal.SIGKILL)  # It may have left the group.
            self._status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        if self.listener:
            self.listener.close()
        self._await_descendants()
        self.output.close()
        self.disown()
        self._guard.wait()

    def _await_descendants(self) -> None:
        """A server's guard is outside the group, and holds the channel until the server is gone."""
        channel = select.poll()
        channel.register(self._channel.fileno(), select.POLLIN)
        with suppress(OSError):
            while channel.poll(LAST_WAIT) and os.read(self._channel.fileno(), 2**16):
                pass

    def kill_and_drain(self) -> list[Any]:
        """A real SIGKILL in the middle of its work. Gives the answers that it had sent by then."""
        os.killpg(self._guard.pid, signal.SIGKILL)
        answers = []
        with suppress(EOFError, OSError):
            while True:
                answers.append(self._channel.receive())
        self.kill()
        return answers

    def disown(self) -> None:
        self.is_alive = False
        self._channel.close()
        self.output.disown()
        assert self._guard.stdin
        self._guard.stdin.close()
        if self.listener:
            self.listener.close()
        _living.discard(self)


def disown_hosts() -> None:
    """In a new fork: hosts that the parent started are not ours to keep alive."""
    for each in list(_living):
        each.disown()


def _keep_off_the_systems_proxies() -> None:
    """On macOS, asking the system for its proxies crashes a fork. Python asks only if the
    environment names none."""
    names_any = any(name.lower().endswith("_proxy") and os.environ[name] for name in os.environ)
    if platform.system() == "Darwin" and not names_any:
        os.environ["no_proxy"] = "*"


def _how_it_ended(code: int | None) -> str:
    if code is None:
        return "closed its channel"
    if code >= 0:
        return f"exited with status {code}"
    names = {each.value: each.name for each in signal.Signals}
    return f"was killed by {names.get(-code, f'signal {-code}')}"


def _moved_up(channel: socket.socket) -> int:
    with channel:
        return fcntl.fcntl(channel, fcntl.F_DUPFD_CLOEXEC, CHANNEL)


def _stores_frames(dump: str) -> tuple[str, ...]:
    """A dump lists each thread or task innermost first. Keep, outermost first, what lies within
    the host's own frames, and of the threads only those that have any of the store's."""
    stacks, _, said = dump.partition("Program:\n")
    if said:
        return tuple(said.splitlines())
    ours, standard = host.__path__[0], str(Path(os.__file__).parent)
    frames: list[str] = []
    for stack in re.split(r"^\S.*\n", stacks, flags=re.MULTILINE):
        inner = []
        for line in re.findall(r'File ".*", line \d+,? in .*', stack):
            if ours not in line:
                inner.append(re.sub(r"(line \d+) in ", r"\1, in ", line))
            elif inner or "leave_with_a_stack" not in line:
                break
        if any(standard not in line or "site-packages" in line for line in inner):
            frames += reversed(inner)
    return tuple(frames)
