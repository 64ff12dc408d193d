"""Drives a store in another process, over JSON Lines. docs/protocol.md has the protocol."""

import json
import os
import re
import selectors
import shlex
import signal
import time
import weakref
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired
from types import SimpleNamespace
from typing import Any

from attrs import evolve

from .errors import CannotRun
from .notation import show
from .target import METHODS, Target, inspect_adapter

PROTOCOL = 1
TIME_LIMIT = "SESSIONSPEC_EXEC_TIMEOUT"
DEFAULT_SECONDS = 20
MAX_LINE = 128 * 2**20
STDERR_KEPT = 8192
ATTRIBUTES = ("policy", "database", "kept_tables")


class Refused(Exception):
    """The child's store declined, on purpose."""


class StoreError(Exception):
    """The child's store failed in a way that it did not intend."""


class Broken(Exception):
    """The child has not kept to the protocol."""


class Child:
    def __init__(self, name: str, command: str) -> None:
        self._name, self._seconds = name, _time_limit()
        self._numbers, self._stderr, self._failure = count(1), b"", ""
        # The child and its own children join this shell's process group, which Ctrl-C does not
        # reach. Its input closes however we end, even by SIGKILL, and it then kills the group.
        guard = Popen(
            ["/bin/sh", "-c", "read _; kill -s KILL 0"],
            stdin=PIPE,
            stdout=DEVNULL,
            stderr=DEVNULL,
            process_group=0,
        )
        try:
            if not (words := shlex.split(command)):
                raise ValueError("no command follows the colon")
            process = Popen(words, 0, stdin=PIPE, stdout=PIPE, stderr=PIPE, process_group=guard.pid)
        except (OSError, ValueError) as error:
            guard.communicate()
            raise CannotRun(f"{name}: cannot start it: {error}") from error
        assert process.stdin and process.stdout and process.stderr
        self._process = process
        self._in, self._out, self._err = process.stdin, process.stdout, process.stderr
        os.set_blocking(self._in.fileno(), False)
        self.stop = weakref.finalize(self, _stop, guard, process)

    def ask(self, method: str, params: dict[str, object], **where: int) -> Any:
        if self._failure:
            raise CannotRun(self._failure)
        number = next(self._numbers)
        request = json.dumps({"id": number, **where, "method": method, "params": params})
        try:
            reply = _parse(self._exchange(f"{request}\n".encode()), number)
        except Broken as problem:
            asked = request if len(request) < 200 else f"{request[:200]}..."
            raise self.fail(f"{problem}; the request was {asked}") from None
        except KeyboardInterrupt:
            self.fail("was interrupted")
            raise
        for key, kind in (("error", StoreError), ("refused", Refused)):
            if reply.get(key) is not None:
                raise kind(reply[key])
        return reply.get("result")

    def fail(self, problem: str) -> CannotRun:
        """Stop the child, and give every later request this error too."""
        self.stop()
        lines = self._stderr.decode(errors="replace").strip().splitlines()
        # Node, Rust and Go each print the cause of a crash well above their last line.
        causes = [line for line in lines[:-1] if re.match(r"\S*Error\b|.*\bpanic", line)]
        said = " ... ".join(line.strip()[:200] for line in causes[-1:] + lines[-1:])
        self._failure = f"{self._name}: the child {problem}" + (said and f"; its stderr: {said}")
        return CannotRun(self._failure)

    def _exchange(self, request: bytes) -> bytes:
        """Write a line and read a line, draining stderr so that a talkative child never blocks."""
        unsent, line = memoryview(request), bytearray()
        deadline = time.monotonic() + self._seconds
        with selectors.DefaultSelector() as selector:
            selector.register(self._in, selectors.EVENT_WRITE)
            selector.register(self._out, selectors.EVENT_READ)
            selector.register(self._err, selectors.EVENT_READ)
            while time.monotonic() < deadline:
                ready = {key.fileobj for key, _ in selector.select(0.1)}
                if self._err in ready:
                    said = self._err.read(2**16)
                    self._stderr = (self._stderr + said)[-STDERR_KEPT:]
                    if not said:
                        selector.unregister(self._err)
                if self._out in ready:
                    if not (chunk := self._out.read(2**16)):
                        raise Broken(self._ending("closed its output"))
                    line += chunk
                    if b"\n" in chunk:
                        return bytes(line)
                    if len(line) > MAX_LINE:
                        raise Broken(f"printed a line of over {MAX_LINE // 2**20} MiB")
                elif self._in in ready:
                    try:
                        unsent = unsent[self._in.write(unsent) or 0 :]
                    except BrokenPipeError:
                        raise Broken(self._ending("closed its input")) from None
                    if not unsent:
                        selector.unregister(self._in)
                elif not ready and self._process.poll() is not None:
                    raise Broken(self._ending("exited"))  # Its own child holds the pipes open.
        stuck = "read its input" if unsent else "end its line" if line else "reply"
        raise Broken(f"did not {stuck} within {self._seconds:g} s ({TIME_LIMIT} sets the limit)")

    def _ending(self, otherwise: str) -> str:
        with suppress(TimeoutExpired):
            self._process.wait(0.5)
        os.set_blocking(self._err.fileno(), False)
        self._stderr += self._err.read(2**16) or b""
        if (code := self._process.returncode) is None:
            return otherwise
        return f"exited with status {code}" if code >= 0 else f"was killed by signal {-code}"


def _time_limit() -> float:
    setting = os.environ.get(TIME_LIMIT, DEFAULT_SECONDS)
    with suppress(ValueError):
        if float(setting) > 0:
            return float(setting)
    raise CannotRun(f"{TIME_LIMIT} must be a number of seconds above 0, not {setting!r}")


def _stop(guard: Popen[bytes], process: Popen[bytes]) -> None:
    """Close the child's input, allow it a moment to exit, and kill whatever is left."""
    assert process.stdin
    with guard, process:
        try:
            process.stdin.close()
            with suppress(TimeoutExpired):
                process.wait(0.25)
        finally:
            process.kill()
            with suppress(ProcessLookupError, PermissionError):  # The group is gone already.
                os.killpg(guard.pid, signal.SIGKILL)


def _parse(line: bytes, number: int) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        reply = json.loads(line)
        is_reply = isinstance(reply, dict) and reply.keys() <= {"id", "result", "refused", "error"}
        if is_reply and reply.get("id") == number:
            return dict(reply)
    printed = show(line[:400].decode(errors="replace").strip(), 100)
    raise Broken(
        f'printed {printed}, and not one line of JSON with "id": {number}'
        ' and a "result", "refused" or "error"'
    )


def _handshake(child: Child) -> dict[str, Any]:
    try:
        hello = child.ask("hello", {"protocol": PROTOCOL})
    except (Refused, StoreError) as error:
        raise child.fail(f"failed at hello for protocol {PROTOCOL}: {show(str(error))}") from None
    spoken = hello.get("protocol") if isinstance(hello, dict) else None
    if spoken != PROTOCOL:
        raise child.fail(
            f"answered hello with protocol {spoken!r}, and this is protocol {PROTOCOL}"
        )
    hello = {key: value for key, value in hello.items() if value is not None}
    if unknown := hello.keys() - {"protocol", "methods", *ATTRIBUTES}:
        raise child.fail(f"answered hello with the unknown field {min(unknown)!r}")
    if not isinstance(hello.get("methods"), list):
        raise child.fail('answered hello with no list of "methods"')
    if strange := [method for method in hello["methods"] if method not in [*METHODS]]:
        raise child.fail(f"answered hello with the unknown method {strange[0]!r}")
    return dict(hello)


def child_target(command: str) -> Target:
    """One child serves every history, and lives as long as the target does."""
    name = f"exec:{command}"
    child, numbers = Child(name, command), count(1)
    hello = _handshake(child)

    def call(connection: int, method: str, *args: object) -> Any:
        params = dict(zip(re.findall(r"\w+", METHODS[method]), args, strict=True))
        return child.ask(method, params, connection=connection)

    def connect(folder: Path) -> SimpleNamespace:
        child.ask("open", {"folder": str(folder)}, connection=(connection := next(numbers)))
        methods = {*hello["methods"], "close"} - {"open"}
        return SimpleNamespace(
            **{method: partial(call, connection, method) for method in methods},
            **{key: hello[key] for key in ATTRIBUTES if key in hello},
        )

    try:
        target = inspect_adapter(name, connect)
        if target.policy.sharing == "threads":
            raise CannotRun(f'{name}: a child cannot be raced, so its sharing is "connections"')
    except CannotRun:
        child.stop()
        raise
    # Every connection is closed in the end. Only a child that lists `close` has its store reopened.
    undeclared = {"close"} - {*hello["methods"]}
    return evolve(target, capabilities=target.capabilities - undeclared, refusals={Refused: None})
