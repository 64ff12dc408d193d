"""Races within one process, by tasks or by threads.

A lane is a list of operations, and an operation is a list of calls. Each operation's reply comes
back with the times at which it began and ended. With `at`, the first lane is held at that point
until the second has finished, or has been idle for `patience` seconds, in which case it is taken to
wait for something that the first holds.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from . import suspensions
from .replies import Reply
from .session import Call, Session
from .thread_points import ThreadPoints

Lane = list[list[Call]]
Timed = tuple[Reply, int, int]
# What each lane did, how many points the first had, and which of its calls began a write.
Raced = tuple[list[list[Timed]], int, list[int]]

SKIPPED: Reply = ("skipped",)  # For a chat whose creation was refused.
IDLE = 0.15  # A lane that uses less than this share of a core is only polling for a lock.
MAX_WAITS = 10  # A rival may spin while it waits.


def run_lane(session: Session, lane: Lane, report: Callable[[Timed], object]) -> None:
    for calls in lane:
        start, reply = time.monotonic_ns(), SKIPPED
        for call in calls if _has_handles(session, calls) else ():
            if (reply := session.perform(call))[0] != "ok":
                break
        report((reply, start, time.monotonic_ns()))
        if not session.connections:  # It failed to reopen.
            return


def _has_handles(session: Session, calls: list[Call]) -> bool:
    return all(key in session.kept for call in calls for key in call[2] if type(key) is tuple)


def _while_the_rival_works(patience: float) -> Iterator[float]:
    """Seconds to wait, again and again. While one lane is held, all CPU time is the other's."""
    for _ in range(MAX_WAITS):
        before = time.process_time()
        yield patience
        if time.process_time() - before < IDLE * patience:
            return


def in_threads(
    session: Session,
    lanes: list[Lane],
    at: "int | None",
    patience: float,
    turns: "list[int] | None",
    at_call: bool,
) -> Raced:
    """With `turns`, the environment steers them."""
    done: list[list[Timed]] = [[] for _ in lanes]
    barrier = threading.Barrier(len(lanes))
    second_may_start, second_is_done = threading.Event(), threading.Event()

    def hold() -> None:
        second_may_start.set()
        for seconds in _while_the_rival_works(patience):
            if second_is_done.wait(seconds):
                return

    points = ThreadPoints(at, at_call, hold)

    def run(number: int) -> None:
        barrier.wait()
        if at is not None and number == 0:
            points.follow_this_thread()
        elif at is not None:
            second_may_start.wait()
        try:
            with enter_lane(number):
                run_lane(session, lanes[number], done[number].append)
        finally:
            (second_is_done if number else second_may_start).set()

    racing: AbstractContextManager[Any] = nullcontext(lambda _: nullcontext())
    if session.environment:
        racing = session.environment.racing(len(lanes), turns)
    threads = [threading.Thread(target=run, args=[n], daemon=True) for n in range(len(lanes))]
    with racing as enter_lane:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    return done, points.count, points.writes


def in_tasks(session: Session, lanes: list[Lane], at: "int | None", patience: float) -> Raced:
    done: list[list[Timed]] = [[] for _ in lanes]
    points = 0

    async def run(number: int, after: suspensions.Watcher = lambda: None) -> None:
        for calls in lanes[number]:
            start, reply = time.monotonic_ns(), SKIPPED
            for call in calls if _has_handles(session, calls) else ():
                reply = await suspensions.perform(session, call, after=after)
            done[number].append((reply, start, time.monotonic_ns()))

    async def race() -> None:
        rivals: list[asyncio.Task[None]] = []

        def start_rivals() -> None:
            if not rivals:
                rivals.extend(asyncio.create_task(run(n)) for n in range(1, len(lanes)))

        async def hold() -> None:
            for seconds in _while_the_rival_works(patience):
                _, unfinished = await asyncio.wait(rivals, timeout=seconds)
                if not unfinished:
                    return

        def count_and_hold() -> Any:
            nonlocal points
            points += 1
            if points - 1 != at or len(lanes) == 1:
                return None
            start_rivals()
            return hold()

        if at is None:
            start_rivals()
        await run(0, count_and_hold)
        start_rivals()
        await asyncio.gather(*rivals)

    for call in (call for lane in lanes for calls in lane for call in calls):
        suspensions.attach_beforehand(session, call)
    session.loop().run_until_complete(race())
    return done, points, []
