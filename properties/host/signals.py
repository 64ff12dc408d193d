"""How the store's process learns that the scripted LLM is holding a turn, and has it let go."""

import asyncio
import encodings.idna  # noqa: F401  Otherwise each new host imports it, at its first connection.
import socket
from typing import Any
from urllib.parse import urlsplit


def signal(url: str) -> Any:
    """Fetch the URL. On a running loop that is left to a thread, and the result is awaitable."""
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:
        return _fetch(url)
    return loop.run_in_executor(None, _fetch, url)


def _fetch(url: str) -> None:
    parts = urlsplit(url)
    with socket.create_connection((parts.hostname, parts.port or 80)) as connection:
        connection.sendall(f"GET {parts.path} HTTP/1.1\r\n\r\n".encode())
        while connection.recv(1024):
            pass
