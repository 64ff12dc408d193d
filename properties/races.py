"""Runs the lanes of a race, and records when each operation was called and when it returned."""

import multiprocessing
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from multiprocessing.connection import Connection, wait
from multiprocessing.synchronize import Barrier
from pathlib import Path
from typing import Any

from attrs import evolve

from sessionspec.model import operations as ops

from . import scratch
from .builtin.steering import Baton
from .builtin.world import PATIENT
from .driver import Driver, Raised
from .errors import CannotRun
from .loading import load_target
from .outcomes import NEVER, Call, failed

MAX_SOCKET_FOLDER = 70  # Bytes. The fork server's socket goes under it, and must have a short path.


def timed(driver: Driver, op: ops.Op) -> Call:
    start = time.monotonic_ns()
    result = driver.perform(op)
    minted = driver.ids[op.chat] if isinstance(op, ops.Birth) and not failed(result) else ""
    return Call(op, start, time.monotonic_ns(), result, minted)


def in_threads(driver: Driver, race: ops.Race) -> list[list[Call]]:
    baton = Baton(len(race.lanes), race.turns) if race.by == "steering" else None
    barrier = threading.Barrier(len(race.lanes))

    def run(number: int) -> list[Call]:
        barrier.wait()
        with baton.lane(number) if baton else nullcontext():
            return [timed(driver, evolve(op, via=1 if number else 0)) for op in race.lanes[number]]

    with ExitStack() as stack:
        if driver.world:
            stack.enter_context(driver.world.racing(driver.connections.values(), baton))
        pool = stack.enter_context(ThreadPoolExecutor(len(race.lanes)))
        return list(pool.map(run, range(len(race.lanes))))


def in_processes(driver: Driver, race: ops.Race, is_long: bool = False) -> list[list[Call]]:
    """Each lane opens the store in a process of its own, so the opens race too.

    A long race gives way to Ctrl-C, with `InterruptedError`.
    """
    driver.abandon()  # A byte scan has dropped this process's locks.
    has_room = len(tempfile.gettempdir().encode()) <= MAX_SOCKET_FOLDER
    context: Any = multiprocessing.get_context("forkserver" if has_room else "spawn")
    context.set_forkserver_preload([__name__])
    barrier = context.Barrier(len(race.lanes))
    shared = "handles", "ids", "snapshots", "clock", "upgrading"
    memory = {name: getattr(driver, name) for name in shared}
    calls: dict[Any, list[Call]] = {}
    children = []
    try:
        for lane in race.lanes:
            ours, theirs = context.Pipe(duplex=False)
            where = driver.target.name, driver.folder, driver.journal
            child = context.Process(target=_lane, args=(*where, memory, lane, barrier, theirs))
            child.start()
            children.append(child)
            theirs.close()
            calls[ours] = []
        for _ in _collect(driver, race, calls, children[0]):
            if is_long and scratch.interrupted.is_set():
                raise InterruptedError
    finally:
        for child in children:
            child.kill()
            child.join()
    for lane, done in zip(race.lanes, calls.values(), strict=True):
        if len(done) < len(lane):
            start, op = time.monotonic_ns(), lane[len(done)]
            if scratch.interrupted.is_set() and race.kill_after is None and not done:
                raise KeyboardInterrupt  # The signal came before the lane could ignore it.
            died = Call(op, start, start, Raised("ChildProcessError", "its process died"))
            done.append(died if race.kill_after is None else Call(op, start, NEVER))
    return list(calls.values())


def _collect(
    driver: Driver, race: ops.Race, calls: dict[Any, list[Call]], victim: Any
) -> Iterator[None]:
    """Take in the lanes' calls, pausing after each batch."""
    pipes = list(calls)
    while pipes:
        ready: list[Any] = wait(pipes, timeout=2 * PATIENT)
        if not ready:
            raise CannotRun("a process of the race has hung")
        for pipe in ready:
            try:
                call, handle = pipe.recv()
            except (EOFError, OSError):
                pipes.remove(pipe)
                pipe.close()
                continue
            calls[pipe].append(call)
            if call.minted:
                driver.ids[call.op.chat], driver.handles[call.op.chat] = call.minted, handle
            if race.kill_after is not None and len(calls[pipe]) >= race.kill_after:
                victim.kill()
        yield


def _lane(
    target: str,
    folder: Path,
    journal: str,
    memory: dict[str, Any],
    lane: tuple[ops.Op, ...],
    barrier: Barrier,
    pipe: Connection,
) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # The parent decides when to stop.
        signal.signal(number, signal.SIG_IGN)
    driver = Driver(load_target(target), folder, journal)
    vars(driver).update(memory)
    assert driver.world
    driver.world.timeout = PATIENT
    barrier.wait(PATIENT)
    start = time.monotonic_ns()
    if failed(opened := driver.attempt(driver.open, [0])):
        pipe.send((Call(lane[0], start, time.monotonic_ns(), opened), None))
        return
    for op in lane:
        call = timed(driver, evolve(op, via=0))
        pipe.send((call, driver.handles.get(op.chat) if isinstance(op, ops.Birth) else None))
    driver.abandon()
