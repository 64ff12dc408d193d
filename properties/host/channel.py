"""Pickled messages between the supervisor and a host."""

import pickle
import socket
import struct
from typing import Any

LENGTH = struct.Struct("!Q")


class Channel:
    """It makes socket calls alone. Those on its descriptor escape the filter, and no write does."""

    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.setblocking(True)  # Whatever default timeout the store's module has set.

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def send(self, message: object) -> None:
        content = pickle.dumps(message, 4)
        self._socket.sendall(LENGTH.pack(len(content)) + content)

    def receive(self) -> Any:
        """Raises EOFError once the other end has gone."""
        [length] = LENGTH.unpack(self._exactly(LENGTH.size))
        return pickle.loads(self._exactly(length))

    def _exactly(self, count: int) -> bytearray:
        content = bytearray()
        while len(content) < count:
            if not (piece := self._socket.recv(count - len(content))):
                raise EOFError
            content += piece
        return content
