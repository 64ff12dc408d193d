"""Makes a failing history as short and plain as it can be while it fails in the same way."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import attrs
from attrs import evolve

from sessionspec.model import operations as ops
from sessionspec.model.text import planted_word

from .machines.scene import nth_name
from .notation import parts, with_field
from .possible import FAULT, chats_named
from .runner import Violation, play
from .target import Target

Trace = tuple[ops.Op, ...]
Candidates = Callable[[Trace, int], Iterator[Trace]]  # Changes at one position.
MAX_REPLAYS = 1500


def blame(target: Target, violations: list[Violation], glanced: bool) -> list[Violation]:
    """A look finds what went wrong at any time since the last one. Find the step that did it."""
    parted = [violation for violation in violations if violation.diverged]
    if not parted:
        return violations
    trace, journal = parted[-1].trace, parted[-1].journal
    looks = [n + 1 for n, op in enumerate(parted[0].trace[:-1]) if op.look]
    clean = 0 if glanced else max(looks, default=0)
    if clean < len(parted[0].trace) - 1:
        watched = (*trace[:clean], *(evolve(op, look=True) for op in trace[clean:]))
        # Looking can hide a bug. If it does, try each shorter history with no added looks.
        for candidate in (watched, *(trace[:end] for end in range(clean + 1, len(trace)))):
            found = play(target, candidate, journal)
            if any(violation.diverged for violation in found):
                return found
    return violations


def shrink(target: Target, violation: Violation, stop: Callable[[], bool]) -> Violation:
    best = violation
    tried = {(best.trace, best.journal)}

    def improves(trace: Trace, journal: str) -> bool:
        nonlocal best
        if not trace or (trace, journal) in tried or len(tried) > MAX_REPLAYS or stop():
            return False
        tried.add((trace, journal))
        for found in play(target, trace, journal):
            if (found.invariant, found.subject) == (best.invariant, best.subject):
                best = found
                return True
        return False

    def exhaust(candidates: Candidates) -> None:
        """Try the changes at each position, from the last to the first."""
        position = len(best.trace)
        while (position := min(position, len(best.trace)) - 1) >= 0:
            while position < len(best.trace) and any(
                improves(trace, best.journal) for trace in candidates(best.trace, position)
            ):
                pass

    improves(_without_looks(best.trace), best.journal)  # First, for looks are most of the cost.
    best = _without_hazard(target, best)
    while any(improves(trace, best.journal) for trace in _big_cuts(best.trace)):
        pass
    previous = None
    while previous != best.trace:
        previous = best.trace
        runs: Iterator[Candidates] = (
            partial(_without_run, length) for length in (64, 32, 16, 8, 4, 2, 1)
        )
        plainer = _merged_append, _simpler_at, _merged_chat
        for candidates in (*runs, _without_chat, *plainer, _without_pair):
            exhaust(candidates)
        improves(_with_plain_births(best), best.journal)
        improves(best.trace, target.journals[0])
        if (plain := _without_hazard(target, best)) is not best:
            best = plain
    improves(_renamed(best.trace, _in_order(best.trace)), best.journal)
    return best


def _without_hazard(target: Target, violation: Violation) -> Violation:
    """If the last step goes wrong with no fault, race or dead handle, that is the finding."""
    *earlier, last = violation.trace
    for plain in (*_unwrapped(last), *_on_live_chat(target, violation)):
        watched = [evolve(op, look=True) for op in plain]
        known = {found.key for found in play(target, earlier, violation.journal)} if earlier else ()
        for found in play(target, [*earlier, *watched], violation.journal):
            if found.key not in known and (found.diverged or found.invariant == "monotone-ids"):
                return found if violation.diverged else violation
    return violation


def _on_live_chat(target: Target, violation: Violation) -> Iterator[Trace]:
    """Where policy lets a dead handle act as a live one, any bug of the operation shows too."""
    last, ids, policy = violation.trace[-1], dict(violation.ids), target.policy
    if violation.invariant != "stale-handles-refused" or not isinstance(last, ops.OnChat):
        return
    holders = [name for name in violation.alive[-2] if ids[name] == ids[last.chat]]
    if holders and last.chat not in holders and policy.handles == "id":
        yield (evolve(last, chat=holders[0]),)
    elif not holders and policy.late_write == "afresh" and isinstance(last, ops.Append):
        yield ops.Create("fresh"), evolve(last, chat="fresh")


def _unwrapped(op: ops.Op) -> Iterator[Trace]:
    if isinstance(op, FAULT):
        yield op.inner, ops.Reopen()
    if isinstance(op, ops.Race):
        for lanes in (op.lanes, op.lanes[::-1]):
            yield tuple(racer for lane in lanes for racer in lane)


def _without_looks(trace: Trace) -> Trace:
    return tuple(evolve(op, look=False) for op in trace)


def _big_cuts(trace: Trace) -> Iterator[Trace]:
    """What went wrong most often began shortly before, and needs no earlier look."""
    yield _without_looks(trace)
    for length in (4, 8, 16, 32, 64):
        if length < len(trace):
            yield trace[-length:]
            used = set().union(*map(_names, trace[-length // 2 :]))
            yield tuple(op for op in trace if not _names(op) or _names(op) & used)
    yield tuple(op for op in trace[:-1] if _names(op)) + trace[-1:]


def _with_plain_births(violation: Violation) -> Trace:
    """An unusual birth may matter only for the id it got. Then ask for a reused id outright."""
    births = [op for op in violation.trace if isinstance(op, ops.Birth)]
    if all(isinstance(op, ops.Create | ops.Recreate) for op in births):
        return violation.trace
    ids = dict(violation.ids)
    plain: dict[ops.Op, ops.Op] = {}
    for n, op in enumerate(births):
        holders = [old.chat for old in births[:n] if ids.get(old.chat) == ids.get(op.chat)]
        plain[op] = ops.Recreate(op.chat, holders[-1]) if holders else ops.Create(op.chat)
    return tuple(plain.get(op, op) for op in violation.trace)


def _without_chat(trace: Trace, position: int) -> Iterator[Trace]:
    if isinstance(birth := trace[position], ops.Birth):
        yield tuple(op for op in trace if birth.chat not in _names(op))


def _without_run(length: int, trace: Trace, position: int) -> Iterator[Trace]:
    if (position + 1) % length == 0:
        yield trace[: position + 1 - length] + trace[position + 1 :]


def _without_pair(trace: Trace, position: int) -> Iterator[Trace]:
    for other in range(position if len(trace) <= 12 else 0):
        yield tuple(op for n, op in enumerate(trace) if n not in (other, position))
        # One operation may be there only to give another's chat a used id, or to open the store.
        if isinstance(birth := trace[position], ops.Birth):
            dead = list(_in_order(trace[:position]))
            for plain in (ops.Create(birth.chat), *(ops.Recreate(birth.chat, d) for d in dead)):
                yield (*trace[:other], *trace[other + 1 : position], plain, *trace[position + 1 :])


def _merged_chat(trace: Trace, position: int) -> Iterator[Trace]:
    """Let an earlier chat play this one's part."""
    if isinstance(birth := trace[position], ops.Birth):
        for earlier in _in_order(trace[:position]):
            rest = _renamed(trace[position + 1 :], {birth.chat: earlier})
            yield trace[:position] + rest
            if isinstance(birth, ops.Recreate) and birth.source == earlier:  # It need not die.
                yield tuple(op for op in trace[:position] if op != ops.Delete(earlier)) + rest


def _merged_append(trace: Trace, position: int) -> Iterator[Trace]:
    """Where only the number of messages matters, one append with filler does for many."""
    if isinstance(op := trace[position], ops.Append):
        for n, earlier in enumerate(trace[:position]):
            if isinstance(earlier, ops.Append) and earlier.chat == op.chat:
                merged = evolve(earlier, filler=earlier.filler + len(op.messages) + op.filler)
                yield (*trace[:n], merged, *trace[n + 1 : position], *trace[position + 1 :])
                break
        if op.filler and len(op.messages) > 1:
            merged = evolve(op, messages=op.messages[:1], filler=op.filler + len(op.messages) - 1)
            yield (*trace[:position], merged, *trace[position + 1 :])


def _simpler_at(trace: Trace, position: int) -> Iterator[Trace]:
    before, op, after = trace[:position], trace[position], trace[position + 1 :]
    for plain in _unwrapped(op):
        yield before + plain + after
    for simpler in (*_plainer_kinds(op, list(_in_order(before))), *_simpler(op, position)):
        yield (*before, simpler, *after)


def _plainer_kinds(op: ops.Op, chats: Sequence[str]) -> Iterator[ops.Op]:
    if isinstance(op, ops.Birth) and not isinstance(op, ops.Create):
        yield ops.Create(op.chat, getattr(op, "affiliation", None))
    if isinstance(op, ops.OldCreate | ops.Spawn | ops.Fork):
        yield from (ops.Recreate(op.chat, dead) for dead in chats[-3:])
    if isinstance(op, ops.Append):  # It may only be there to start a dead chat afresh.
        yield ops.Recreate(nth_name(len(chats)) + "_", op.chat)
    if isinstance(op, ops.Reset | ops.OldDelete | ops.LoseDatabase | ops.Restore):
        yield from (ops.Delete(chat) for chat in chats[-3:])
    if isinstance(op, ops.Backup | ops.Reset):
        yield ops.Purge()
    if isinstance(op, ops.Restore):
        yield ops.LoseDatabase()
    if isinstance(op, ops.RecordUsage) and (op.output or op.cache_read or op.cache_write):
        yield evolve(op, input=10, output=0, cache_read=0, cache_write=0)
    if isinstance(op, ops.Rewrite):
        yield ops.Append(op.chat, op.messages)
    if isinstance(op, ops.OldWrite):
        yield op.inner
    if isinstance(op, ops.OldWrite) and isinstance(op.inner, ops.Grant):
        yield ops.OldWrite(ops.Append(op.inner.chat, (ops.Message("hello"),)))


def _simpler(op: ops.Op, position: int) -> Iterator[ops.Op]:
    for field in attrs.fields(type(op)):
        value = getattr(op, field.name)
        has_default = field.default is not attrs.NOTHING
        for smaller in [*[field.default] * has_default, *_smaller(field.name, value, position)]:
            if smaller == value:
                break
            yield with_field(op, field.name, smaller)


def _smaller(name: str, value: Any, position: int) -> Iterator[object]:
    """Plainer values for a field, the plainest first."""
    word = planted_word(str(position))
    match name, value:
        case "inner", _:
            yield from _simpler(value, position)
        case "lanes", _:
            for n, lane in enumerate(value):
                for k, op in enumerate(lane):
                    for rest in ((), *((plain,) for plain in _simpler(op, position))):
                        yield (*value[:n], (*lane[:k], *rest, *lane[k + 1 :]), *value[n + 1 :])
        case "messages", _:
            yield from ((ops.Message(text),) for text in ("hello", "minutes", word))
            yield from combinations(value, len(value) - 1) if len(value) > 1 else ()
            for n, message in enumerate(value):
                plainer = [evolve(message, data=None), evolve(message, role="user")]
                plainer += [evolve(message, text=text) for text in _shorter(message.text)]
                yield from ((*value[:n], m, *value[n + 1 :]) for m in plainer if m != message)
        case "files", _:
            yield (("notes.txt", word),)
        case "value" | "query", _:
            yield from ("hello", word, *_shorter(value))
        case "request", _:
            yield from ("r1", "r2", "r3")
        case "extension", _:
            yield "db"
        case "affiliation", _:
            yield "clinic"
        case "turns", _:
            yield from ((turn,) for turn in range(1, 4))
        case "to", _:
            yield from (0, 1, 2, 86_400)
        case "at", _:
            yield from range(min(value, 4))
        case "input" | "output" | "cache_read" | "cache_write", _:
            yield 10
        case "filler" | "padding" | "count" | "keep", int() if value > 1:  # Down to the threshold.
            yield from (1, *(value - (value >> n) for n in range(1, value.bit_length())))
        case _, int() if not isinstance(value, bool):
            yield from (smaller for smaller in (1, value // 2) if abs(smaller) < abs(value))


def _shorter(text: str) -> Iterator[str]:
    pieces = text.split(" ")
    if len(pieces) > 1:
        yield from (" ".join(pieces[:n] + pieces[n + 1 :]) for n in range(min(len(pieces), 6)))
        yield " ".join(pieces[: len(pieces) // 2])


def _names(op: ops.Op) -> set[str]:
    named = {name for part in parts(op) for name in chats_named(part)}
    return named | {part.chat for part in parts(op) if isinstance(part, ops.Birth)}


def _in_order(trace: Trace) -> dict[str, str]:
    born = [part.chat for op in trace for part in parts(op) if isinstance(part, ops.Birth)]
    return {name: nth_name(n) for n, name in enumerate(born)}


def _renamed(trace: Trace, names: dict[str, str]) -> Trace:
    def rename(op: ops.Op) -> ops.Op:
        changes: dict[str, Any] = {}
        for field in ("chat", "source"):
            if getattr(op, field, None) in names:
                changes[field] = names[getattr(op, field)]
        if isinstance(op, FAULT | ops.OldWrite):
            changes["inner"] = rename(op.inner)
        if isinstance(op, ops.Race):
            changes["lanes"] = tuple(_renamed(lane, names) for lane in op.lanes)
        return evolve(op, **changes)

    return tuple(map(rename, trace))
