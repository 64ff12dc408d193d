"""A store behind an HTTP server, which the suite starts, stops and crashes. See docs/http.md."""

import importlib
from collections.abc import Mapping, Sequence
from contextlib import closing
from http.client import HTTPConnection
from json import dumps, loads
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

__all__ = ["ClientError", "Server", "ServerError", "StatusError"]


class StatusError(Exception):
    """The server answered with a `status` of 300 or more."""

    def __init__(self, status: int, body: str) -> None:
        super().__init__(f"{status}: {body}")
        self.status = status


class ClientError(StatusError):
    """A status from 400 to 499."""


class ServerError(StatusError):
    """A status of 500 or more."""


class Server:
    """Define `command`, and the adapter's methods, which call the server at `self.url`."""

    is_server = True
    url: str  # Such as http://127.0.0.1:8123. It is set after the constructor, and before `open`.
    ready_path: str | None = None  # It is ready when this gives 2xx. By default, when / answers.
    start_timeout: float = 50.0  # Seconds.
    # Modules that are slow to import. They are imported once, and the server starts as a fork.
    preload: Sequence[str] = ()

    def __init_subclass__(cls) -> None:
        if isinstance(cls.preload, str):
            raise TypeError(f"`preload` must be a list of module names, not {cls.preload!r}")
        for module in cls.preload:
            importlib.import_module(module)

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def command(self, folder: Path, port: int) -> Sequence[str | int | Path]:
        """The arguments that start the server on this port of 127.0.0.1, with its data there."""
        raise NotImplementedError("a Server needs a method command(folder, port)")

    def close(self) -> None:
        """The suite stops the server once this has returned."""

    def request(
        self,
        method: str,
        *path: str,
        json: Any = None,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """One request, never retried. Each segment of the path is percent-encoded.

        Gives the body: parsed if it is JSON, and otherwise as text.
        """
        address = "/" + "/".join(quote(segment, safe="") for segment in path)
        if query:
            address += f"?{urlencode(query)}"
        body = None if json is None else dumps(json).encode()
        content_type = {} if body is None else {"Content-Type": "application/json"}
        with closing(HTTPConnection(urlsplit(self.url).netloc)) as connection:
            connection.request(method, address, body, {**content_type, **(headers or {})})
            response = connection.getresponse()
            text = response.read().decode(errors="replace")
        if response.status >= 300:
            kind = {3: StatusError, 4: ClientError}.get(response.status // 100, ServerError)
            raise kind(response.status, text)
        return (
            loads(text) if text and response.headers.get_content_type().endswith("json") else text
        )
