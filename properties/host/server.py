"""Answers the supervisor's requests, one at a time, until the channel closes.

A request is the name of a method of `Server` and its arguments. Each gets one answer, but for
`lane`, which answers after each operation and then with None.
"""

import asyncio
import faulthandler
import gc
import importlib
import os
import resource
import signal
import sys
import threading
import traceback
import types
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property, reduce
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn, TextIO

from . import lanes, suspensions
from .channel import Channel
from .inspection import facts
from .program import Program
from .replies import Misuse, ProgramDied, Reply, stack_lines
from .session import Call, Session
from .zones import enter_zone

SHIPPED = "sessionspec.properties.adapters"
Source = tuple[str, Any]  # "object", "import", "exec" or "store", and which.


class Server:
    def __init__(self, channel: Channel, source: Source, methods: Mapping[str, list[str]]) -> None:
        self.channel, self.source, self.methods = channel, source, methods
        self.executor = suspensions.Executor()
        self.measurement: Any = None
        self.modules_told = len(sys.modules)

    @cached_property
    def factory(self) -> Any:
        kind, which = self.source
        if kind == "exec":
            return Program(which, self.methods)
        if kind == "store":
            return _installed_store()
        return _imported(*which) if kind == "import" else which

    @cached_property
    def loop(self) -> asyncio.AbstractEventLoop:
        loop = asyncio.new_event_loop()
        loop.set_default_executor(self.executor)
        return loop

    def send(self, answer: object) -> None:
        self.channel.send(answer)

    def begin(self, folder: str, journal: str, clock: int, zone: str = "UTC") -> Reply:
        try:
            enter_zone(zone)
            self.session = Session(self.factory, Path(folder), journal, lambda: self.loop)
        except Misuse as error:
            return "misuse", str(error)
        except ProgramDied as error:
            return ("died", *error.args)
        self.session.clock = clock
        return "ok", None

    def facts(self) -> dict[str, Any]:
        return facts(self.session.connections[0], self.methods)

    def each(self, calls: list[Call]) -> list[Reply]:
        return [self.session.perform(call) for call in calls]

    def until_failure(self, calls: list[Call]) -> Reply:
        reply: Reply = "ok", None
        for call in calls:
            if (reply := self.session.perform(call))[0] != "ok":
                break
        return reply

    def cancel(self, call: Call, at: int) -> tuple[Reply, int]:
        self.loop  # noqa: B018  It must exist before the call makes a task on it.
        return suspensions.cancel(self.session, self.executor, call, at)

    def cancel_when_held(self, call: Call, held: Call, release: Call) -> Reply:
        self.loop  # noqa: B018  As above.
        return suspensions.cancel_when_held(self.session, self.executor, call, held, release)

    def threads(self, *arguments: Any) -> object:
        return lanes.in_threads(self.session, *arguments)

    def tasks(self, *arguments: Any) -> object:
        return lanes.in_tasks(self.session, *arguments)

    def lane(self, lane: lanes.Lane) -> None:
        def report(timed: lanes.Timed) -> None:
            # At once, and with any new handle, for this process may be killed at any moment.
            born = [key for key in self.session.kept if key not in known]
            known.update(born)
            self.send((timed, self.session.pack(0, born)))

        known = set(self.session.kept)
        lanes.run_lane(self.session, lane, report)

    def end(self) -> tuple[int, int]:
        """How many descriptors and threads the process has, once the history's are released."""
        self.session.abandon()
        del self.session
        return len(os.listdir("/dev/fd")), threading.active_count()  # noqa: PTH208

    def new_modules(self) -> list[str]:
        """Those that have been imported since the last time, each before those that it imported."""
        count, self.modules_told = len(sys.modules) - self.modules_told, len(sys.modules)
        return list(islice(reversed(sys.modules), max(count, 0)))

    def leaks(self) -> list[str]:
        """What each open descriptor refers to, where the system says."""
        gc.collect()
        found = []
        for descriptor in Path("/dev/fd").iterdir():
            with suppress(OSError):
                found.append(str(descriptor.readlink()))
        return found

    def measure(self, data_file: str, patterns: list[str]) -> None:
        from coverage import Coverage

        self.measurement = Coverage(
            data_file, data_suffix=True, config_file=False, branch=True, include=patterns
        )
        self.measurement.set_option("run:disable_warnings", ["no-data-collected"])
        self.measurement.start()

    def stop(self) -> None:
        if self.measurement:
            self.measurement.stop()
            self.measurement.save()
        if isinstance(program := vars(self).get("factory"), Program):
            program.stop()

    def explain_wait(self, file: TextIO) -> None:
        """A thread's stack does not show what a task awaits, nor what a program has said."""
        if isinstance(program := vars(self).get("factory"), Program):
            print("Program:", *program.last_words(), sep="\n", file=file, flush=True)
        for task in asyncio.all_tasks(self.loop) if "loop" in vars(self) else ():
            frames = []
            awaited: Any = task.get_coro()
            while frame := getattr(awaited, "cr_frame", None):
                frames.append((frame, frame.f_lineno))
                awaited = getattr(awaited, "cr_await", None)
            print("Task:", *reversed(stack_lines(frames)), sep="\n  ", file=file, flush=True)


def serve(
    descriptor: int, stack_file: str, source: Source, methods: Mapping[str, list[str]]
) -> NoReturn:
    leave = os._exit
    try:
        server = Server(Channel(descriptor), source, methods)
        _prepare(server, Path(stack_file).open("a"))  # noqa: SIM115  For as long as we live.
        with suppress(EOFError, ConnectionError):
            while True:
                name, *arguments = server.channel.receive()
                try:
                    server.send(getattr(server, name)(*arguments))
                except Exception:
                    server.send(("misuse", f"the host failed: {traceback.format_exc()}"))
    finally:
        leave(0)  # Whatever threads or exit handlers the store has left.


def _prepare(server: Server, stack_file: TextIO) -> None:
    """See that the store's output keeps its order, and that its end leaves a stack."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.stdout = sys.stderr = open(2, "w", 1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    with suppress(ValueError, OSError):  # A leak is reported as such, and should break nothing.
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable(stack_file)
    faulthandler.register(signal.SIGUSR1, stack_file)
    signal.signal(signal.SIGUSR2, lambda *_: server.explain_wait(stack_file))
    leave, host = os._exit, os.getpid()

    def leave_with_a_stack(status: int) -> NoReturn:
        if os.getpid() == host:
            faulthandler.dump_traceback(stack_file, all_threads=False)
        leave(status)

    os._exit = leave_with_a_stack


def _imported(name: str, path: Sequence[str] = ()) -> Any:
    sys.path[:0] = path or [str(Path.cwd())]
    try:
        importlib.import_module(SHIPPED)
    except ImportError:  # Nothing of ours is installed. The adapters come from beside this package.
        _stand_in("sessionspec", [])
        _stand_in("sessionspec.properties", [])
        _stand_in(SHIPPED, [str(Path(__file__).parent.with_name("adapters"))])
    module, _, attribute = name.partition(":")
    try:
        return reduce(getattr, attribute.split("."), importlib.import_module(module))
    except Exception as error:
        raise Misuse(f"{sys.executable} cannot import {name}: {error!r}") from error


def _stand_in(package: str, path: list[str]) -> None:
    sys.modules[package] = types.ModuleType(package)
    sys.modules[package].__path__ = path


def _installed_store() -> Any:
    """The built-in store of whichever release this interpreter has, behind that one's adapter."""
    store = _imported("sessionspec.store:Store")
    adapter = _imported("sessionspec.properties.builtin.adapter:StoreAdapter")
    return lambda folder: adapter(lambda clock: store(folder, clock=clock))
