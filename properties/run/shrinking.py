"""Makes a failing history smaller, by one order, while its signature stays the same.

`passes.py` has the ways in which it tries.
"""

import json
import re
import time
from collections.abc import Callable, Iterable, Sequence

from sessionspec.model.lifecycle import Create, Delete, Recreate, Reopen
from sessionspec.model.operations import Op, parts
from sessionspec.model.transcript import Append

from ..history.edits import Trace, playable
from ..history.notation import to_json
from ..history.signature import Signature
from ..history.violation import Violation
from .replay import Replays

MAX_REPLAYS, MAX_SECONDS = 1200, 45.0  # For one failure.
PLAINEST_KINDS = Create, Recreate, Append, Delete, Reopen


def size(trace: Trace) -> tuple[object, ...]:
    """The order of histories. Each measure counts only where those before it are equal."""
    ops = [part for op in trace for part in parts(op)]
    text = json.dumps([to_json(op) for op in trace], ensure_ascii=False)
    return (
        len(ops),
        sum(type(op) not in PLAINEST_KINDS for op in ops),
        sum(len(getattr(op, "messages", ())) for op in ops),
        text.count('":'),  # The fields that do not have their defaults.
        len(re.findall(r"[^ -~]|\\", text)),  # The characters that are not plain.
        len(text),
        text,
    )


class Shrinker:
    def __init__(
        self,
        replays: Replays,
        violation: Violation,
        deadline: float,
        is_small_enough: Callable[[Violation], bool] = lambda _: False,
    ) -> None:
        self.replays, self.target, self.best = replays, replays.supervisor.target, violation
        self.met: dict[Signature, Violation] = {}  # The smallest history of each other failure.
        self._deadline = min(deadline, time.monotonic() + MAX_SECONDS)
        self._most_replays = len(replays.played) + MAX_REPLAYS
        self._is_small_enough = is_small_enough
        self._blames_each_candidate = False

    @property
    def trace(self) -> Trace:
        return self.best.trace

    @property
    def is_spent(self) -> bool:
        return time.monotonic() > self._deadline or len(self.replays.played) > self._most_replays

    def run(self, passes: Sequence[Callable[["Shrinker"], None]]) -> Violation:
        """To see that a failure is rightly blamed takes further replays, so that is left to the
        end. If the history has slipped to another cause, the passes start again, with more care."""
        start = self.best
        for each in passes:
            each(self)
        if self.best is not start and not self._is_rightly_blamed(self.best):
            self.best, self._blames_each_candidate = start, True
            for each in passes:
                each(self)
        return self.best

    def attempt(self, trace: Iterable[Op], is_a_guess: bool = False) -> bool:
        """Take the history as the best, if it is smaller and has the same signature.

        Any other failure that it has is a new one, unless the history is a guess: one with a
        value that an extension's strategy might never draw.
        """
        candidate = playable(trace)
        if not candidate or size(candidate) >= size(self.trace):
            return False
        return self.fails(candidate, self.best.config, is_a_guess)

    def attempt_any(self, traces: Iterable[Iterable[Op]], is_a_guess: bool = False) -> bool:
        return any(self.attempt(trace, is_a_guess) for trace in traces)

    def fails(self, trace: Trace, config: str, is_a_guess: bool = False) -> bool:
        if self.is_spent or self._is_small_enough(self.best):
            return False
        has_failed = False
        for found in self.replays.play(trace, config):
            if found.signature == self.best.signature and self._blames_each_candidate:
                found = self.replays.blame(found)
            if found.signature == self.best.signature:
                self.best, has_failed = found, True
            elif not is_a_guess:
                self._meet(found)
        return has_failed

    def _is_rightly_blamed(self, violation: Violation) -> bool:
        return self.replays.blame(violation).signature == violation.signature

    def _meet(self, violation: Violation) -> None:
        rival = self.met.get(violation.signature)
        if rival is None or size(violation.trace) < size(rival.trace):
            self.met[violation.signature] = violation
