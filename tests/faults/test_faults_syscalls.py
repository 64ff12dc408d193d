import ctypes
import errno
import fcntl
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

from sessionspec.properties.faults import calls, syscalls


class Log:
    def __init__(self, folder):
        self.folder, self.seen = folder, []

    def handle(self, listener, call):
        if call.path and call.path.is_relative_to(self.folder):
            self.seen.append(f"{call.kind} {call.path.relative_to(self.folder)}")
        elif call.kind in ("send", "receive"):
            self.seen.append(call.kind)
        listener.proceed(call)


def test_each_call_has_its_kind_and_path(in_child, tmp_path):
    def operation():
        os.chdir(tmp_path)
        (tmp_path / "d").mkdir()
        folder = os.open("d", os.O_RDONLY)
        file = os.open("a", os.O_RDWR | os.O_CREAT, dir_fd=folder)
        os.write(file, b"x")
        os.writev(file, [b"x"])
        os.pwrite(file, b"x", 0)
        os.pwritev(file, [b"x"], 0, os.RWF_DSYNC)
        os.posix_fallocate(file, 0, 10)
        os.fsync(file)
        os.fdatasync(file)
        os.ftruncate(file, 5)
        os.truncate("d/a", 4)
        fcntl.flock(file, fcntl.LOCK_EX)
        fcntl.lockf(file, fcntl.LOCK_EX)
        fcntl.fcntl(file, fcntl.F_GETFL)
        other = os.open("b", os.O_WRONLY | os.O_CREAT)
        os.sendfile(other, file, 0, 1)
        os.copy_file_range(file, other, 1, 0)
        os.open("b", os.O_WRONLY | os.O_CREAT)
        os.open("b", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.rename("b", "c", dst_dir_fd=folder)
        os.link("d/c", "e")
        (tmp_path / "f").symlink_to("d/a")
        os.open("f", os.O_RDONLY)
        (tmp_path / "f").unlink()
        os.unlink("c", dir_fd=folder)

    outcome, log = in_child(operation, lambda: Log(tmp_path))
    assert outcome is None
    assert log.seen == [
        *["mkdir d", "open d", "create d/a"],
        *["write d/a"] * 5,
        *["sync d/a"] * 2,
        *["truncate d/a"] * 2,
        *["lock d/a"] * 2,
        *["create b", "write b", "write b", "open b", "truncate b", "rename d/c"],
        *["link e", "link f", "open d/a", "remove f", "remove d/c"],
    ]


@pytest.mark.parametrize("sockets", [True, False])
def test_socket_calls_are_filtered_on_request(in_child, tmp_path, sockets):
    def operation():
        left, right = socket.socketpair()
        os.write(left.fileno(), b"abc")
        os.read(right.fileno(), 1)
        left.send(b"x")
        right.recv(1)
        left.sendmsg([b"x"])
        right.recvmsg(1)

    _, log = in_child(operation, lambda: Log(tmp_path), sockets=sockets)
    assert log.seen == (["send", "receive"] * 3 if sockets else ["send"])


def test_threads_and_standard_streams_are_filtered(in_child, tmp_path):
    def operation():
        thread = threading.Thread(target=(tmp_path / "d").mkdir)
        thread.start()
        thread.join()
        os.dup2(os.open(tmp_path / "out", os.O_WRONLY | os.O_CREAT), 1)
        os.write(1, b"x")

    _, log = in_child(operation, lambda: Log(tmp_path))
    assert log.seen == ["mkdir d", "create out", "write out"]
    assert (tmp_path / "out").read_text() == "x"


@pytest.mark.parametrize("number", [0, 1, 2, 500])
def test_a_grandchild_is_seen_to_write_on_any_descriptor(in_child, tmp_path, number):
    program = f"import os; os.write(os.dup2(os.open('out', os.O_WRONLY), {number}), b'x')"
    command = ["sh", "-c", '"$0" -S -c "$1"; true', sys.executable, program]
    (tmp_path / "out").touch()
    _, log = in_child(lambda: subprocess.call(command, cwd=tmp_path), lambda: Log(tmp_path))
    assert "write out" in log.seen


# The C library is called directly, since Python would itself try again after EINTR.
UNDER_A_TIMER = """
import ctypes, errno, signal, sys
if not callable(signal.getsignal(signal.SIGALRM)):
    signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
libc, errors = ctypes.CDLL(None, use_errno=True), set()
for _ in range(100):
    libc.mkdir(b".", 0)
    errors.add(errno.errorcode[ctypes.get_errno()])
signal.setitimer(signal.ITIMER_REAL, 0)
"""


@pytest.mark.parametrize("handler", ["set before the filter", "set after it", "in a child"])
def test_a_signal_never_makes_a_waiting_call_fail(in_child, handler):
    def operation():
        if handler == "in a child":
            command = [sys.executable, "-S", "-c", UNDER_A_TIMER + "print(*errors)"]
            return set(subprocess.check_output(command, text=True).split())
        exec(UNDER_A_TIMER, names := {})
        return names["errors"]

    inherited = (lambda *_: None) if handler == "set before the filter" else signal.SIG_DFL
    previous = signal.signal(signal.SIGALRM, inherited)
    try:
        errors, _ = in_child(operation, after_call=lambda *_: time.sleep(0.0005))
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert errors == {"EEXIST"}


def test_io_uring_is_refused(in_child):
    outcome, _ = in_child(lambda: calls.system_call(syscalls.IO_URING_SETUP, 1, 0))
    assert outcome.errno == errno.ENOSYS


def test_a_bad_pointer_is_the_callers_problem(in_child, tmp_path):
    def operation():
        return [ctypes.CDLL(None).mkdir(ctypes.c_long(address), 0) for address in (0, -1)]

    assert in_child(operation, lambda: Log(tmp_path))[0] == [-1, -1]


@pytest.mark.usefixtures("in_child")
def test_a_caller_that_has_gone_needs_no_answer(tmp_path):
    ours, theirs = socket.socketpair()
    child = os.fork()
    if child == 0:
        try:
            syscalls.install(theirs)
            (tmp_path / "d").mkdir()
        finally:
            os._exit(0)
    with ours, theirs, closing(syscalls.Listener.receive_from(ours)) as listener:
        select.select([listener], [], [], 30)
        call = listener.next()
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        assert call.path is None
        listener.proceed(call)
        listener.fail(call, errno.EIO)
        assert listener.next() is None
    assert not (tmp_path / "d").exists()


def test_a_refused_listener_is_explained(in_child):
    def operation():  # A process can have only one listener.
        syscalls._probe.cache_clear()
        return syscalls.unavailable()

    assert "EBUSY" in in_child(operation)[0]


def test_the_mechanism_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("SESSIONSPEC_NO_SECCOMP", "1")
    assert "SESSIONSPEC_NO_SECCOMP" in syscalls.unavailable()
