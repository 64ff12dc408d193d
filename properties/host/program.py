"""A store in another program, as an adapter. docs/protocol.md has the protocol.

Nothing here has a time limit: the supervisor ends the host, and the program with it.
"""

import json
import os
import selectors
import shlex
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from subprocess import PIPE, Popen, TimeoutExpired
from types import SimpleNamespace
from typing import Any

from .replies import Misuse, ProgramDied

PROTOCOL = 1
MAX_LINE = 128 * 2**20
STDERR_KEPT = 8192
STDERR_LINES = 20
ATTRIBUTES = (
    "policy",
    "database",
    "kept_tables",
    "field_scopes",
    "compound",
    "tool",
    "same_storage",
)


class Refused(Exception):
    """The program's store declined, on purpose."""


class StoreError(Exception):
    """The program's store failed in a way that it did not intend."""


class Program:
    """Called with a folder, it opens a connection. One process serves them all."""

    def __init__(self, command: str, methods: Mapping[str, list[str]]) -> None:
        self._command, self._methods, self._stderr = command, methods, b""
        self._requests, self._connections = count(1), count(1)
        self._start()

    def _start(self) -> None:
        self._zone = os.environ.get("TZ")
        try:
            if not (words := shlex.split(self._command)):
                raise ValueError("no command follows the colon")
            self._process = process = Popen(words, 0, stdin=PIPE, stdout=PIPE, stderr=PIPE)
        except (OSError, ValueError) as error:
            raise Misuse(f"cannot start it: {error}") from error
        assert process.stdin and process.stdout and process.stderr
        self._in, self._out, self._err = process.stdin, process.stdout, process.stderr
        os.set_blocking(self._in.fileno(), False)
        os.set_blocking(self._err.fileno(), False)

    @property
    def configs(self) -> dict[str, dict[str, str]]:
        """As a Python adapter's: for each name, what to call this with beside the folder."""
        return {name: {"config": name} for name in self._hello.get("configs", ())} or {
            "default": {}
        }

    def __call__(self, folder: Path, **config: str) -> SimpleNamespace:
        if self._zone != os.environ.get("TZ"):  # No connection is open when that changes.
            self._restart()
        hello, connection = self._hello, next(self._connections)
        opened = self._ask("open", {"folder": str(folder), **config}, connection=connection)
        if config and isinstance(opened, dict) and "policy" in opened:
            hello = hello | {"policy": opened["policy"]}
        # Every connection is closed in the end. Only a program that lists `close` is reopened.
        methods = {*hello["methods"], "close"} - {"open"}
        return SimpleNamespace(
            **{method: partial(self._call, connection, method) for method in methods},
            **{key: hello[key] for key in ATTRIBUTES if key in hello},
            refusals=[Refused],
            is_reopened="close" in hello["methods"],
        )

    def last_words(self) -> tuple[str, ...]:
        self._drain()
        lines = self._stderr.decode(errors="replace").strip().splitlines()
        return tuple(line.rstrip()[:200] for line in lines[-STDERR_LINES:])

    def stop(self) -> None:
        """End its input, and allow it a moment to exit."""
        self._in.close()
        with suppress(TimeoutExpired):
            self._process.wait(0.25)

    def _restart(self) -> None:
        self.stop()
        with self._process:
            self._process.kill()
        vars(self).pop("_hello", None)
        self._start()

    def _call(self, connection: int, method: str, *arguments: object) -> Any:
        params = dict(zip(self._methods[method], arguments, strict=True))
        return self._ask(method, params, connection=connection)

    def _ask(self, method: str, params: dict[str, object], **where: int) -> Any:
        number = next(self._requests)
        request = json.dumps({"id": number, **where, "method": method, "params": params})
        reply = _parse(self._exchange(f"{request}\n".encode()), number, request)
        for key, kind in (("error", StoreError), ("refused", Refused)):
            if reply.get(key) is not None:
                raise kind(reply[key])
        return reply.get("result")

    def _exchange(self, request: bytes) -> bytes:
        """Write a line and read a line, draining stderr so that the program never blocks on it."""
        unsent, line = memoryview(request), bytearray()
        with selectors.PollSelector() as selector:
            selector.register(self._in, selectors.EVENT_WRITE)
            selector.register(self._out, selectors.EVENT_READ)
            selector.register(self._err, selectors.EVENT_READ)
            while b"\n" not in line[-(2**16) :]:
                ready = {key.fileobj for key, _ in selector.select(0.1)}
                if self._err in ready and not self._drain():
                    selector.unregister(self._err)
                if self._out in ready:
                    if not (chunk := self._out.read(2**16)):
                        raise self._death("closed its output")
                    line += chunk
                    if len(line) > MAX_LINE:
                        raise Misuse(f"the child printed a line of over {MAX_LINE // 2**20} MiB")
                elif self._in in ready:
                    try:
                        unsent = unsent[self._in.write(unsent) or 0 :]
                    except BrokenPipeError:
                        raise self._death("closed its input") from None
                    if not unsent:
                        selector.unregister(self._in)
                elif not ready and self._process.poll() is not None:
                    raise self._death("exited")  # Its own child holds the pipes open.
        return bytes(line)

    def _drain(self) -> bool:
        """Whether its standard error is still open."""
        said = self._err.read(2**16)
        if said:
            os.write(2, said)  # To the host's own log.
            self._stderr = (self._stderr + said)[-STDERR_KEPT:]
        return said != b""

    def _death(self, otherwise: str) -> ProgramDied:
        with suppress(TimeoutExpired):
            self._process.wait(0.25)
        code, how = self._process.returncode, otherwise
        if code is not None:
            how = f"exited with status {code}" if code >= 0 else f"was killed by signal {-code}"
        return ProgramDied(f"the child {how}", self.last_words())

    @cached_property
    def _hello(self) -> dict[str, Any]:
        try:
            hello = self._ask("hello", {"protocol": PROTOCOL})
        except (Refused, StoreError) as error:
            raise Misuse(f"the child failed at hello for protocol {PROTOCOL}: {error}") from None
        spoken = hello.get("protocol") if isinstance(hello, dict) else None
        answered = "the child answered hello with"
        if spoken != PROTOCOL:
            raise Misuse(f"{answered} protocol {spoken!r}, and this is protocol {PROTOCOL}")
        hello = {key: value for key, value in hello.items() if value is not None}
        if unknown := hello.keys() - {"protocol", "methods", "configs", *ATTRIBUTES}:
            raise Misuse(f"{answered} the unknown field {min(unknown)!r}")
        if not isinstance(hello.get("methods"), list):
            raise Misuse(f'{answered} no list of "methods"')
        if strange := [method for method in hello["methods"] if method not in [*self._methods]]:
            raise Misuse(f"{answered} the unknown method {strange[0]!r}")
        configs = hello.get("configs", [])
        if not (isinstance(configs, list) and all(isinstance(name, str) for name in configs)):
            raise Misuse(f'{answered} "configs" that are not a list of names')
        return dict(hello)


def _parse(line: bytes, number: int, request: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        reply = json.loads(line)
        is_reply = isinstance(reply, dict) and reply.keys() <= {"id", "result", "refused", "error"}
        if is_reply and reply.get("id") == number:
            return dict(reply)
    printed = json.dumps(line[:100].decode(errors="replace").strip())
    raise Misuse(
        f'the child printed {printed}, and not one line of JSON with "id": {number} and a "result",'
        f' "refused" or "error"; the request was {request[:200]}'
    )
