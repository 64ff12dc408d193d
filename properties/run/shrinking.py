"""Makes a failing history as short and plain as it can be while it fails in the same way."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from attrs import evolve

from sessionspec.model.faults import Fault
from sessionspec.model.lifecycle import Create, Delete, Recreate
from sessionspec.model.operations import Birth, OnChat, Op, nth_name, parts
from sessionspec.model.races import Race
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append

from ..history.violation import Violation
from ..targets.supervisor import Supervisor
from . import simpler
from .replay import play, watched
from .runner import Run
from .simpler import Trace

Changes = Callable[[Trace, int], Iterator[Trace]]  # Those at one position.

MAX_REPLAYS, MAX_SECONDS = 1200, 45.0
MAX_PAIRED = 12  # Operations. In a longer history, there are too many pairs of them to try.
PLAIN_OWNERS = "alice", "bruno"
# What goes wrong under a fault or a race may show in any read.
HAZARDS = ("all-or-nothing", "linearizable")


class Shrinker:
    def __init__(self, supervisor: Supervisor, violation: Violation) -> None:
        self.supervisor, self.best = supervisor, violation
        self._tried = {(violation.trace, violation.journal, True)}
        self._deadline = time.monotonic() + MAX_SECONDS

    def shrink(self) -> Violation:
        self._improves(_without_looks(self.best.trace))  # First, for looks are most of the cost.
        self._cut_the_end()
        self._drop_the_hazard()
        while any(map(self._improves, _big_cuts(self.best.trace))):
            pass
        previous = None
        while previous != self.best.trace:
            previous = self.best.trace
            for length in (64, 32, 16, 8, 4, 2, 1):
                self._exhaust(partial(_without_run, length))
            for changes in (
                _without_chat,
                _with_look_moved_back,
                _merged_append,
                _simpler_at,
                _merged_chat,
                _without_pair,
                _without_counterpart,
            ):
                self._exhaust(changes)
            for trace in (_with_plain_births(self.best), *_with_plain_names(self.best.trace)):
                self._improves(trace)
            any(map(self._improves, _with_a_plain_text(self.best.trace)))
            self._improves(self.best.trace, self.supervisor.target.journals[0])
            self._drop_the_hazard()
            self._drop_the_query()
            if previous == self.best.trace:
                self._try_other_ways()
        self._improves(_renamed(self.best.trace, _in_order(self.best.trace)))
        return self.best

    def _play(
        self, trace: Trace, journal: str | None = None, is_narrow: bool = False
    ) -> list[Violation]:
        journal = journal or self.best.journal
        is_spent = len(self._tried) > MAX_REPLAYS or time.monotonic() > self._deadline
        if not trace or is_spent or (trace, journal, is_narrow) in self._tried:
            return []
        self._tried.add((trace, journal, is_narrow))
        with Run.of(self.supervisor, trace, journal) as run:
            run.driver.expect(self.best)
            if is_narrow and not self.best.is_fatal and self.best.invariant not in HAZARDS:
                run.sought = self.best
            run.play(trace)
        return run.violations

    def _improves(self, trace: Trace, journal: str | None = None, is_narrow: bool = True) -> bool:
        for found in self._play(trace, journal, is_narrow):
            if fails_alike(found, self.best):
                self.best = found
                return True
        return False

    def _exhaust(self, changes: Changes) -> None:
        """Try the changes at each position, from the last to the first."""
        position = len(self.best.trace)
        while (position := min(position, len(self.best.trace)) - 1) >= 0:
            while position < len(self.best.trace) and any(
                map(self._improves, changes(self.best.trace, position))
            ):
                pass

    def _cut_the_end(self) -> None:
        """A look finds what went wrong at any time since the last. Find the step that did it."""
        sound = 0
        while self.best.read and len(self.best.trace) - sound > 1:
            middle = (sound + len(self.best.trace)) // 2
            if not self._improves(self.best.trace[:middle]):
                sound = middle

    def _try_other_ways(self) -> None:
        """An operation of another kind may do alone what several do together."""
        best, kinds = self.best, self.supervisor.target.offered
        for position, op in enumerate(best.trace if 2 < len(best.trace) < 10 else ()):
            for other in simpler.of_other_kinds(op, kinds):
                if self._improves((*best.trace[:position], other, *best.trace[position + 1 :])):
                    self._exhaust(partial(_without_run, 1))
                    self._exhaust(_without_pair)
                if len(self.best.trace) < len(best.trace):
                    return
                self.best = best

    def _drop_the_query(self) -> None:
        """What a last read or search got wrong, the look that ends a history may see too."""
        *earlier, last = self.best.trace
        if last.is_query:
            self._improves(tuple(earlier), is_narrow=False)

    def _drop_the_hazard(self) -> None:
        """If the last step goes wrong with no fault, race or dead handle, that is the finding."""
        *earlier, last = self.best.trace
        plainer = [*simpler.unwrapped(last), *_on_a_living_chat(self.best)]
        if not plainer or not self._ends_with_a_wrong_answer():
            return
        before = play(self.supervisor, earlier, self.best.journal, self.best) if earlier else []
        for plain in plainer:
            for found in self._play((*earlier, *watched(plain))):
                is_new = all(found.symptom != each.symptom for each in before)
                if is_new and (found.has_diverged or found.subject == "id"):
                    self.best = found
                    return

    def _ends_with_a_wrong_answer(self) -> bool:
        """And not only with something left behind."""
        best = self.best
        return best.has_diverged or any(
            found.has_diverged and found.trace == best.trace for found in self._play(best.trace)
        )


def fails_alike(found: Violation, best: Violation) -> bool:
    """The invariant that names a wrong answer can change as the step before it does."""
    if best.is_fatal or found.is_fatal:
        return found.difference == best.difference
    if found.symptom == best.symptom:
        return True
    if found.subject == best.subject == "results":
        return True
    is_same_claim = (found.invariant, found.subject) == (best.invariant, best.subject)
    is_one_hazard = found.invariant == best.invariant in HAZARDS and bool(found.read and best.read)
    return (is_same_claim and not best.stack) or (
        is_one_hazard and found.feature == "transcript" != best.feature
    )


def _on_a_living_chat(violation: Violation) -> Iterator[Trace]:
    """Where policy lets a dead handle act as a living one, any bug of the operation shows too."""
    last = violation.trace[-1]
    if violation.invariant != "stale-handles-refused" or not isinstance(last, OnChat):
        return
    ids = {chat.name: chat.id for chat in violation.chats}
    holders = [name for name in violation.alive[-2] if ids[name] == ids.get(last.chat)]
    if holders and last.chat not in holders:
        yield (evolve(last, chat=holders[0]),)
    elif not holders and isinstance(last, Append):
        yield Create("z9"), evolve(last, chat="z9")


def _without_looks(trace: Trace) -> Trace:
    return tuple(evolve(op, look=False) for op in trace)


def _big_cuts(trace: Trace) -> Iterator[Trace]:
    """What went wrong most often began shortly before, and concerns few chats."""
    yield _without_looks(trace)
    for length in (1, 2, 4, 8, 16, 32, 64):
        if 2 * length < len(trace):
            used = set().union(*map(_names, trace[-length:]))
            used = used.union(
                *(_names(op) for op in trace if isinstance(op, Birth) and op.chat in used)
            )
            yield tuple(op for op in trace[:-1] if _names(op) & used) + trace[-1:]
            yield tuple(op for op in trace if not _names(op) or _names(op) & used)
            yield trace[-2 * length :]
    yield tuple(op for op in trace[:-1] if _names(op)) + trace[-1:]


def _with_plain_births(violation: Violation) -> Trace:
    """An unusual birth may matter only for the id it got. Then ask for a reused id outright."""
    births = [op for op in violation.trace if isinstance(op, Birth)]
    if all(isinstance(op, Create | Recreate) for op in births):
        return violation.trace
    ids = {chat.name: chat.id for chat in violation.chats}
    plain: dict[Op, Op] = {}
    for n, op in enumerate(births):
        holders = [old.chat for old in births[:n] if ids.get(old.chat) == ids.get(op.chat)]
        plain[op] = Recreate(op.chat, holders[-1]) if holders else Create(op.chat)
    return tuple(plain.get(op, op) for op in violation.trace)


def _with_plain_names(trace: Trace) -> Iterator[Trace]:
    """An owner, a field or a connection must change in every operation at once."""
    yield tuple(_replaced(op, "via", lambda _: 0) for op in trace)
    if isinstance(last := trace[-1], Race) and last.by == "steering":  # With less before it too.
        yield from ((evolve(last, turns=(turn,)),) for turn in range(1, 5))
    yield tuple(
        _replaced(op, "owner", lambda _: None) if isinstance(op, Birth) else op for op in trace
    )
    owners = dict.fromkeys(getattr(part, "owner", None) for op in trace for part in parts(op))
    for odd in (owner for owner in owners if owner not in (None, *PLAIN_OWNERS)):
        for plain in (owner for owner in PLAIN_OWNERS if owner not in owners):
            yield tuple(_replaced(op, "owner", partial(_mapped, {odd: plain})) for op in trace)


def _with_a_plain_text(trace: Trace) -> Iterator[Trace]:
    """Messages that must have the same text can only change together."""
    written = (getattr(part, "messages", ()) for op in trace for part in parts(op))
    texts = Counter(message.text for messages in written for message in messages)
    for text, times in texts.items():
        if times > 1 and text != "hello":
            yield tuple(_replaced(op, "messages", partial(_greeting_for, text)) for op in trace)


def _greeting_for(text: str, messages: tuple[Message, ...]) -> tuple[Message, ...]:
    return tuple(evolve(each, text="hello") if each.text == text else each for each in messages)


def _mapped(names: dict[Any, str], name: str) -> str:
    return names.get(name, name)


def _without_chat(trace: Trace, position: int) -> Iterator[Trace]:
    if isinstance(birth := trace[position], Birth):
        yield tuple(op for op in trace if birth.chat not in _names(op))


def _without_run(length: int, trace: Trace, position: int) -> Iterator[Trace]:
    if (position + 1) % length == 0:
        yield trace[: position + 1 - length] + trace[position + 1 :]


def _with_look_moved_back(trace: Trace, position: int) -> Iterator[Trace]:
    """An operation may be there only for the look that follows it, as one does every hazard."""
    if position and (trace[position].look or isinstance(trace[position], Fault | Race)):
        yield (
            *trace[: position - 1],
            evolve(trace[position - 1], look=True),
            *trace[position + 1 :],
        )


def _without_pair(trace: Trace, position: int) -> Iterator[Trace]:
    for other in range(position if len(trace) <= MAX_PAIRED else 0):
        yield tuple(op for n, op in enumerate(trace) if n not in (other, position))
        # One operation may be there only to give another's chat a used id, or to open the store.
        if isinstance(birth := trace[position], Birth):
            dead = list(_in_order(trace[:position]))
            for plain in (Create(birth.chat), *(Recreate(birth.chat, each) for each in dead)):
                yield (*trace[:other], *trace[other + 1 : position], plain, *trace[position + 1 :])


def _without_counterpart(trace: Trace, position: int) -> Iterator[Trace]:
    """An operation may be there only to match one message of an earlier append."""
    for n, op in enumerate(trace[:position] if len(trace) <= MAX_PAIRED else ()):
        if isinstance(op, Append) and len(op.messages) > 1:
            shorter = evolve(op, messages=op.messages[:-1])
            yield (*trace[:n], shorter, *trace[n + 1 : position], *trace[position + 1 :])


def _merged_chat(trace: Trace, position: int) -> Iterator[Trace]:
    """Let an earlier chat play this one's part."""
    if isinstance(birth := trace[position], Birth):
        for earlier in _in_order(trace[:position]):
            rest = _renamed(trace[position + 1 :], {birth.chat: earlier})
            yield trace[:position] + rest
            if isinstance(birth, Recreate) and birth.source == earlier:  # It need not die.
                yield tuple(op for op in trace[:position] if op != Delete(earlier)) + rest
            elif not _names(trace[position - 1]):  # Nor need the whole store be emptied.
                yield trace[: position - 1] + rest


def _merged_append(trace: Trace, position: int) -> Iterator[Trace]:
    """Where only the number of messages matters, one append with filler does for many."""
    if not isinstance(op := trace[position], Append):
        return
    for n, earlier in enumerate(trace[:position]):
        if isinstance(earlier, Append) and earlier.chat == op.chat:
            rest = (*trace[n + 1 : position], *trace[position + 1 :])
            yield (
                *trace[:n],
                evolve(earlier, filler=earlier.filler + len(op.messages) + op.filler),
                *rest,
            )
            yield (*trace[:n], evolve(earlier, messages=earlier.messages + op.messages), *rest)
            break
    if op.filler and len(op.messages) > 1:
        merged = evolve(op, messages=op.messages[:1], filler=op.filler + len(op.messages) - 1)
        yield (*trace[:position], merged, *trace[position + 1 :])


def _simpler_at(trace: Trace, position: int) -> Iterator[Trace]:
    before, op, after = trace[:position], trace[position], trace[position + 1 :]
    for plain in simpler.unwrapped(op):
        yield before + plain + after
    kinds = simpler.of_plainer_kinds(op, list(_in_order(before)))
    for plainer in (*kinds, *simpler.with_plainer_fields(op, position)):
        yield (*before, plainer, *after)


def _names(op: Op) -> set[str]:
    named = (getattr(part, role, None) for part in parts(op) for role in ("chat", "source"))
    return {name for name in named if name is not None}


def _in_order(trace: Trace) -> dict[str, str]:
    born = [part.chat for op in trace for part in parts(op) if isinstance(part, Birth)]
    return {name: nth_name(n) for n, name in enumerate(born)}


def _renamed(trace: Trace, names: dict[str, str]) -> Trace:
    rename = partial(_mapped, names)
    return tuple(_replaced(_replaced(op, "chat", rename), "source", rename) for op in trace)


def _replaced(op: Op, field: str, change: Callable[[Any], Any]) -> Op:
    """The operation, and any that it wraps, with one field changed."""
    changes: dict[str, Any] = {field: change(getattr(op, field))} if hasattr(op, field) else {}
    if isinstance(op, Race):
        changes["lanes"] = tuple(
            tuple(_replaced(each, field, change) for each in lane) for lane in op.lanes
        )
    elif op.wrapped():
        changes["inner"] = _replaced(op.wrapped()[0], field, change)
    return evolve(op, **changes)
