"""Async calls, seen one suspension at a time: to cancel them there, or to let a rival run."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from .replies import Reply
from .session import Call, Session

SETTLING = 0.01  # Seconds of quiet after which a cancelled call is taken to have ended.
MAX_SETTLING = 1.0

# Told of each suspension. The call goes on once what it returns, if anything, is done.
Watcher = Callable[[], "Awaitable[Any] | None"]


class Executor(ThreadPoolExecutor):
    """The loop's default executor. A thread's work goes on after its task has been cancelled."""

    def __init__(self) -> None:
        super().__init__()
        self.unfinished: set[Future[Any]] = set()

    def submit(self, function: Any, /, *arguments: Any, **options: Any) -> Future[Any]:
        future = super().submit(function, *arguments, **options)
        self.unfinished.add(future)
        future.add_done_callback(self.unfinished.discard)
        return future


class Watched:
    """An awaitable that does what another does, and tells a watcher whenever it suspends."""

    def __init__(self, awaitable: Awaitable[Any], before: Watcher, after: Watcher) -> None:
        self.awaitable, self.before, self.after = awaitable, before, after

    def __await__(self) -> Generator[Any, Any, Any]:
        steps = self.awaitable.__await__()
        resume: Callable[[Any], Any] = steps.send
        sent = None
        while True:
            try:
                suspension = resume(sent)
            except StopIteration as end:
                return end.value
            self.before()
            try:
                resume, sent = steps.send, (yield suspension)
                if pause := self.after():
                    yield from pause.__await__()
            except BaseException as error:
                resume, sent = steps.throw, error


async def perform(
    session: Session, call: Call, before: Watcher = lambda: None, after: Watcher = lambda: None
) -> Reply:
    try:
        await session.attach_on_the_loop(call)
        function, arguments = session.resolve(call)
        value = function(*arguments)
        if inspect.isawaitable(value):
            value = await Watched(value, before, after)
        return "ok", session.keep(call, value)
    except BaseException as error:
        return session.failure(error)


def attach_beforehand(session: Session, call: Call) -> None:
    """So that `attach` is neither cancelled nor raced."""
    via, _, arguments, _ = call
    for key in arguments:
        if type(key) is tuple and key in session.kept and via is not None:
            session.recall(via, key)


def cancel(session: Session, executor: Executor, call: Call, at: int) -> tuple[Reply, int]:
    """The call's reply when it is cancelled at a suspension, and how many it had."""
    points = 0

    def count_and_cancel() -> None:
        nonlocal points
        if points == at:
            task.cancel()
        points += 1

    try:
        attach_beforehand(session, call)
    except BaseException as error:
        return session.failure(error), 0
    loop = session.loop()
    earlier = asyncio.all_tasks(loop)
    task = loop.create_task(perform(session, call, before=count_and_cancel))
    reply = loop.run_until_complete(task)
    if points > at:
        loop.run_until_complete(_settle(executor, earlier))
    return reply, points


def cancel_when_held(
    session: Session, executor: Executor, call: Call, held: Call, release: Call
) -> Reply:
    """The call's reply when it is cancelled once `held` has returned. A thread of its may be
    waiting at the hold, so that is released before the call is waited for."""

    async def play() -> Reply:
        earlier = asyncio.all_tasks()
        task = asyncio.create_task(perform(session, call))
        waiting = asyncio.create_task(perform(session, held))
        await asyncio.wait([task, waiting], return_when=asyncio.FIRST_COMPLETED)
        task.cancel()
        await asyncio.wait([task], timeout=SETTLING)
        await asyncio.gather(perform(session, release), waiting, task)
        await _settle(executor, earlier)
        return task.result()

    try:
        attach_beforehand(session, call)
    except BaseException as error:
        return session.failure(error)
    return session.loop().run_until_complete(play())


async def _settle(executor: Executor, earlier: set["asyncio.Task[Any]"]) -> None:
    """Wait for what the cancelled call has left running, so that it cannot land after a read."""
    deadline, mine = time.monotonic() + MAX_SETTLING, {asyncio.current_task()}
    while True:
        has_work = bool(executor.unfinished or asyncio.all_tasks() - earlier - mine)
        cpu = time.process_time()
        await asyncio.sleep(SETTLING)
        was_busy = has_work or time.process_time() - cpu > SETTLING / 10
        if not was_busy or (time.monotonic() > deadline and not executor.unfinished):
            return
