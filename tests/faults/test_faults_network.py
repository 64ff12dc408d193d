import asyncio
import json
import shutil
import socket
import subprocess
import threading
import time
from contextlib import suppress
from functools import partial

import pytest

from sessionspec.properties.faults import network
from sessionspec.properties.faults.network import Disconnect, Pause

NODE_CLIENT = """
const address = JSON.parse(process.argv[1]), acknowledged = [];
const link = Array.isArray(address) ? net.connect(address[1], address[0]) : net.connect(address);
link.on('connect', () => link.write('a'));
link.on('data', data => acknowledged.push(data) == 1 ? link.write('b') : link.destroy());
link.on('error', () => {});
link.on('close', () => console.log(acknowledged.join('')));
"""


class Server:
    """For one connection, commits each byte after a moment, and then echoes it."""

    def __init__(self, path=None):
        self.socket = socket.socket(socket.AF_UNIX if path else socket.AF_INET)
        self.socket.bind(str(path) if path else ("127.0.0.1", 0))
        self.socket.listen()
        self.family, self.address = self.socket.family, self.socket.getsockname()
        self.committed = ""
        self.thread = threading.Thread(target=self.serve, daemon=True)
        self.thread.start()

    def serve(self):
        with self.socket, self.socket.accept()[0] as connection, suppress(ConnectionError):
            while request := connection.recv(1):
                time.sleep(0.01)
                self.committed += request.decode()
                connection.send(request)

    def connect(self):
        connection = socket.socket(self.family)
        connection.connect(self.address)
        return connection


def blocking(server):
    acknowledged = ""
    with server.connect() as connection, suppress(ConnectionError):
        for request in (b"a", b"b"):
            connection.send(request)
            acknowledged += connection.recv(1).decode()
    return acknowledged


def polling(server):
    acknowledged = ""
    with server.connect() as connection, suppress(ConnectionError):
        connection.setblocking(False)
        with suppress(BlockingIOError):
            connection.recv(1)
        for request in "ab":
            connection.send(request.encode())
            while request not in acknowledged:
                with suppress(BlockingIOError):
                    acknowledged += connection.recv(1).decode()
    return acknowledged


def asynchronous(server):
    async def talk():
        acknowledged = ""
        reader, writer = await asyncio.open_connection(sock=server.connect())
        with suppress(ConnectionError):
            for request in (b"a", b"b"):
                await asyncio.to_thread(int)  # This wakes the loop through its socketpair.
                writer.write(request)
                acknowledged += (await reader.read(1)).decode()
        return acknowledged

    return asyncio.run(talk())


def node(server):
    command = ["node", "-e", NODE_CLIENT, json.dumps(server.address)]
    return subprocess.check_output(command, text=True).strip()


@pytest.fixture
def with_sockets(in_child):
    if reason := network.unavailable():
        pytest.skip(reason)
    return partial(in_child, sockets=True)


@pytest.mark.parametrize("is_unix", [False, True])
@pytest.mark.parametrize("client", [blocking, polling, asynchronous, node])
def test_each_request_and_each_reply_can_be_lost(with_sockets, tmp_path_factory, client, is_unix):
    if client is node and not shutil.which("node"):
        pytest.skip("node is not installed")
    found = []
    for at in range(5):
        server = Server(tmp_path_factory.mktemp("s") / "s" if is_unix else None)
        acknowledged, fault = with_sockets(partial(client, server), partial(Disconnect, at))
        server.thread.join(30)
        found.append((server.committed, acknowledged))
        assert fault.struck == (at < 4)
    assert found == [("", ""), ("a", ""), ("a", "a"), ("ab", "a"), ("ab", "ab")]
    assert fault.points == 4


def test_the_server_sees_the_break_and_the_reply_is_gone(with_sockets):
    server = Server()

    def operation():
        connection = server.connect()
        connection.send(b"a")
        with suppress(ConnectionResetError):
            return connection.recv(1), "no error"
        return connection.recv(1)

    def after_call(fault, _):
        if fault.struck:  # The child is alive, and has not closed its socket.
            server.thread.join(30)
            assert (server.thread.is_alive(), server.committed) == (False, "a")

    assert with_sockets(operation, lambda: Disconnect(1), after_call=after_call)[0] == b""


def test_a_pause_holds_a_call_while_another_process_loses_an_update(in_child, tmp_path):
    file = tmp_path / "chat"
    file.write_text("a")

    def after_call(pause, listener):
        if pause.is_holding:
            assert file.read_text() == "a"
            file.write_text("ab")
            pause.release(listener)

    _, pause = in_child(
        lambda: file.write_text(file.read_text() + "c"),
        lambda: Pause(tmp_path, 1),
        after_call=after_call,
    )
    assert file.read_text() == "ac"
    assert (pause.struck, pause.is_holding, pause.points) == (True, False, 3)


def test_a_pause_holds_a_send(with_sockets, tmp_path):
    server, seen = Server(), []

    def after_call(pause, listener):
        if pause.is_holding:
            seen.append(server.committed)
            pause.release(listener)

    outcome, pause = with_sockets(
        lambda: asynchronous(server), lambda: Pause(tmp_path, 1), after_call=after_call
    )
    assert (outcome, seen, pause.points) == ("ab", ["a"], 2)
