"""The server behind an `adapters.http.Server`. Each open connection is a client of it.

It starts with the first client and stops with the last, unless it is left for the next history.
"""

import errno
import http.client
import os
import secrets
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from .launch import SIGNALLED, TICK, Launch, how_it_ended
from .replies import Misuse

LOOPBACK = "127.0.0.1"
# Below those that the system lends to outgoing connections, which could take one before its server.
PORTS = range(15_000, 32_000)
STOP_TIMEOUT = 5.0  # Seconds from SIGTERM to SIGKILL.


class ServerFailed(Exception):
    """It did not start, or did not stop cleanly."""


def is_served(adapter: Any) -> bool:
    return getattr(adapter, "is_server", False) is True


class Serving:
    def __init__(self) -> None:
        self._launch: Launch | None = None
        self._port = 0
        self._started_with: object = None
        self._clients: set[int] = set()
        self._lock = threading.Lock()  # The lanes of a race may open and close at once.

    def attach(self, via: int, adapter: Any, folder: Path) -> None:
        with self._lock:
            # A server that was left running must not have, say, an earlier history's time zone.
            if not self._clients and self._started_with != (folder, dict(os.environ)):
                self._kill()
            if self._launch is None:
                self._start(adapter, folder)
            self._clients.add(via)
            adapter.url = f"http://{LOOPBACK}:{self._port}"

    def detach(self, via: int, adapter: Any) -> None:
        with self._lock:
            was_the_last = self._clients == {via}
            self._clients.discard(via)
            if was_the_last and self._launch:
                launch, self._launch = self._launch, None
                _stop(launch, getattr(adapter, "policy", {}).get("durability") == "close")

    def leave(self, keeps_running: bool) -> None:
        """A history is over."""
        self._clients.clear()
        if not keeps_running:
            self._kill()

    def death(self) -> "str | None":
        """How the server ended, if that may be why a call has failed."""
        if (launch := self._launch) is None:
            return None
        # A dying server drops its connections a moment before it stops listening.
        status = launch.status(TICK / 5)
        if status is None and not _is_listening(self._port):
            status = launch.status(1)
        return None if status is None else f"the server {how_it_ended(status)}"

    def _kill(self) -> None:
        if self._launch:
            self._launch.kill()
        self._launch = None

    def _start(self, adapter: Any, folder: Path) -> None:
        with _free_port() as port:
            command = _command_of(adapter, folder, port)
            # The system libraries of macOS can crash a fork.
            launch = Launch(command, by_fork=bool(adapter.preload) and sys.platform != "darwin")
            if problem := _wait_until_ready(launch, port, adapter):
                launch.kill()
                raise ServerFailed(f"the server {problem}")
        self._launch, self._port = launch, port
        self._started_with = folder, dict(os.environ)


SERVING = Serving()  # A host plays one history at a time, and so has one server at most.


def _command_of(adapter: Any, folder: Path, port: int) -> list[str]:
    arguments = adapter.command(folder, port)
    if not (isinstance(arguments, list | tuple) and arguments):
        raise Misuse(f"command must return a list of arguments, not {arguments!r:.80}")
    command = [str(each) for each in arguments]
    program = command[2:] if command[1:2] == ["-m"] else command[1:]
    is_python = command[0] == sys.executable and program and not program[0].startswith("-")
    if adapter.preload and not is_python:
        raise Misuse(
            'with `preload`, command must return [sys.executable, "-m", MODULE, ...]'
            f" or [sys.executable, SCRIPT, ...], not {command[:3]}"
        )
    return command


@contextmanager
def _free_port() -> Iterator[int]:
    """The UDP port of the same number is held meanwhile, so that no other worker picks it too."""
    while True:
        port = secrets.choice(PORTS)
        with socket.socket(type=socket.SOCK_DGRAM) as claim:
            try:
                claim.bind((LOOPBACK, port))
                with socket.socket() as trial:
                    trial.bind((LOOPBACK, port))
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    continue
                raise
            yield port
            return


def _wait_until_ready(launch: Launch, port: int, adapter: Any) -> "str | None":
    """What went wrong, if anything did."""
    started, path, answer = time.monotonic(), adapter.ready_path, None
    while (waited := time.monotonic() - started) < adapter.start_timeout:
        answer = _get(port, path or "/", adapter.start_timeout - waited) or answer
        if answer and (answer < 300 if path else answer != http.HTTPStatus.SERVICE_UNAVAILABLE):
            return None
        if (status := launch.status(max(TICK / 2, waited / 20))) is not None:
            hint = " (it must stay in the foreground)" if status == 0 else ""
            return f"{how_it_ended(status)} before it was ready{hint}"
    said = f"answered {answer}" if answer else f"got no answer at {LOOPBACK}, on the given port"
    return f"was not ready in {adapter.start_timeout:g} seconds: GET {path or '/'} {said}"


def _get(port: int, path: str, timeout: float) -> "int | None":
    connection = http.client.HTTPConnection(LOOPBACK, port, timeout)
    with closing(connection), suppress(OSError, http.client.HTTPException):
        connection.request("GET", path)
        response = connection.getresponse()
        response.read()
        return response.status
    return None


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((LOOPBACK, port)) == 0


def _stop(launch: Launch, saves_on_close: bool) -> None:
    """Only a server that saves as it stops has anything to say by its exit status."""
    if (status := launch.status()) is not None:
        raise ServerFailed(f"the server {how_it_ended(status)} before it was told to stop")
    status = launch.stop(STOP_TIMEOUT)
    if saves_on_close and status is None:
        raise ServerFailed(f"the server had not stopped {STOP_TIMEOUT:g} seconds after SIGTERM")
    if saves_on_close and status and status != SIGNALLED + signal.SIGTERM:
        raise ServerFailed(f"the server {how_it_ended(status)} as it stopped")
