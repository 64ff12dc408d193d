"""The ways to make a failing history smaller. Each pass offers the shrinker its candidates."""

from collections.abc import Iterator
from itertools import combinations

import attrs
from attrs import evolve

from sessionspec.model.faults import Fault
from sessionspec.model.features.turns import sends_in
from sessionspec.model.lifecycle import Create, Delete, Recreate, Reopen, Restart, SetClock
from sessionspec.model.operations import Birth, OnChat, Op, nth_name, parts
from sessionspec.model.races import UNHELD, Race
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append

from ..features import simpler
from ..history import edits
from ..history.edits import Trace, chats_born, chats_in, is_a_free_race, playable, replaced
from ..history.signature import LATE_WRITE, NOTHING
from ..history.violation import Violation
from ..targets.target import Target
from .replay import at_other_points, play
from .shrinking import Shrinker, size

MAX_PAIRED = 8  # Operations. In a longer history, there are too many pairs of them to try.
HELD_POINTS = 8
PLAIN_OWNERS = "alice", "bruno"


def keep_what_it_touches(s: Shrinker) -> None:
    s.attempt_any(likely_enough(s.best, s.target))


def likely_enough(violation: Violation, target: Target) -> Iterator[Trace]:
    """Most failures need only their own chats, and the operations of their own feature."""
    trace, chats, last = violation.trace, _chats_touched(violation), violation.trace[-1]
    features = {"lifecycle", violation.feature, target.operations[last.name].feature}

    def is_of_the_chats(op: Op) -> bool:
        return op is last or not chats.isdisjoint(chats_in(op))

    def is_of_the_features(op: Op) -> bool:
        return op is last or target.operations[op.name].feature in features

    yield tuple(op for op in trace if is_of_the_chats(op) and is_of_the_features(op))
    yield tuple(filter(is_of_the_chats, trace))
    yield without_other_chats(violation)


def without_other_chats(violation: Violation) -> Trace:
    *earlier, last = violation.trace
    chats = _chats_touched(violation)
    return (*(op for op in earlier if not chats_in(op) or chats & chats_in(op)), last)


def _chats_touched(violation: Violation) -> set[str]:
    """That of the wrong read, those of the last step, and all that share an id or a birth."""
    trace, ids = violation.trace, {chat.name: chat.id for chat in violation.chats}
    chats = {*chats_in(trace[-1]), *violation.died_at(len(trace) - 1)}
    if violation.read and violation.read[1]:
        chats = {violation.read[1], *chats_in(trace[-1])}
    touched_ids = {ids.get(name) for name in chats}
    chats |= {name for name, chat_id in ids.items() if chat_id in touched_ids}
    for op in reversed(trace):
        if chats.intersection(chats_born([op])):
            chats |= chats_in(op)
    return chats


def remove_looks(s: Shrinker) -> None:
    s.attempt(evolve(op, look=False) for op in s.trace)


def remove_runs(s: Shrinker) -> None:
    """Half of the operations at a time, then a quarter, and so on down to one."""
    length = len(s.trace)
    while length > 1:
        length = min(length, len(s.trace)) // 2 if len(s.trace) > 5 else 1
        end = len(s.trace)
        while end > 0:
            start = max(end - length, 0)
            _attempt_a_cut(s, s.trace[:start] + s.trace[end:])
            end = min(start, len(s.trace))


def _attempt_a_cut(s: Shrinker, trace: Trace) -> bool:
    """A signature may name an operation whose result is wrong, a fault or a race. What is left
    cannot have that signature without it, and so need not be played."""
    signature, last = s.best.signature, s.trace[-1]
    is_of_its_result = signature.subject == last.name and last.name not in s.target.readings
    is_under_it = bool(last.wrapped()) and signature.under not in (NOTHING, LATE_WRITE)
    if (is_of_its_result or is_under_it) and last.name not in edits.kinds_in(playable(trace)):
        return False
    return s.attempt(trace)


def hold_a_free_race(s: Shrinker) -> None:
    """A seed should fail each time, which it can if its first lane is held at a point."""
    *earlier, last = s.trace
    if isinstance(last, Race) and is_a_free_race(last) and not s.is_spent:
        supervisor, config = s.replays.supervisor, s.best.config
        in_turn = (*earlier, evolve(last, at=UNHELD))
        run = play(supervisor, in_turn, evolve(s.replays.options, config=config))
        for trace in at_other_points(supervisor, run, HELD_POINTS):
            if s.fails(trace, config):
                return


def use_the_first_config(s: Shrinker) -> None:
    if s.best.config != s.target.configs[0]:
        s.fails(s.trace, s.target.configs[0])


def replace_operations(s: Shrinker) -> None:
    for position in reversed(range(len(s.trace))):
        while position < len(s.trace) and s.attempt_any(_in_plainer_ways(s.best, position)):
            pass


def _in_plainer_ways(violation: Violation, position: int) -> Iterator[Trace]:
    """An operation may matter only for the reads after it, an id, a death, or being a write."""
    trace, op = violation.trace, violation.trace[position]
    is_followed_by_reads = op.look or isinstance(op, Fault | Race)
    if is_followed_by_reads and position + 1 < len(trace):
        rest = replaced(trace, position)
        for at in range(max(position - 1, 0), min(position + 2, len(rest) - 1)):
            yield replaced(rest, at, evolve(rest[at], look=True))  # A neighbour takes the reads.
    if op.wrapped():
        yield replaced(trace, position, *op.wrapped())
        yield replaced(trace, position, *op.wrapped(), Reopen())
    elif isinstance(op, Restart):
        yield replaced(trace, position, Reopen(look=op.look))
    elif isinstance(op, SetClock):  # Only how far the clock later moves from here may matter.
        later = trace[position + 1 :]
        moved = (evolve(o, to=o.to - op.to) if isinstance(o, SetClock) else o for o in later)
        yield (*trace[:position], *moved)
    elif isinstance(op, Birth):
        ids = {chat.name: chat.id for chat in violation.chats}
        earlier = chats_born(trace[:position])
        for other in earlier[-2:]:  # Another chat may play this one's part.
            yield trace[:position] + edits.renamed(trace[position + 1 :], {op.chat: other})
        if not isinstance(op, Create):
            yield replaced(trace, position, Create(op.chat, look=op.look))
        for dead in [name for name in earlier if ids.get(name) == ids.get(op.chat)][-1:]:
            for gone in range(position - 1, 0, -1):  # What brought the id back can then go.
                yield replaced(replaced(trace, position, Recreate(op.chat, dead)), gone)
            yield replaced(trace, position, Recreate(op.chat, dead, look=op.look))
            others = (each for each in trace[:position] if dead not in chats_in(each))
            later = edits.renamed(trace[position + 1 :], {dead: op.chat})
            yield (*others, Create(op.chat), *later)  # Or it may be the id's first holder.
    elif died := violation.died_at(position):
        yield from (replaced(trace, position, Delete(chat, look=op.look)) for chat in died[-2:])
    elif isinstance(op, Append):
        yield from _with_an_earlier_append(trace, position, op)
    elif isinstance(op, OnChat):
        messages = getattr(op, "messages", (Message(simpler.PLAINEST_TEXT),))
        yield replaced(trace, position, Append(op.chat, messages, look=op.look))


def _with_an_earlier_append(trace: Trace, position: int, op: Append) -> Iterator[Trace]:
    for at in reversed(range(position)):
        if isinstance(earlier := trace[at], Append) and earlier.chat == op.chat:
            rest = replaced(trace, position)
            filler = earlier.filler + len(op.messages) + op.filler
            yield replaced(rest, at, evolve(earlier, filler=filler))
            yield replaced(rest, at, evolve(earlier, messages=earlier.messages + op.messages))
            return


def remove_pairs(s: Shrinker) -> None:
    """One operation may be there only to undo another."""
    while len(s.trace) <= MAX_PAIRED and any(
        _attempt_a_cut(s, replaced(replaced(s.trace, later), first))
        for first, later in combinations(range(len(s.trace)), 2)
        if not isinstance(s.trace[first], Birth) and not isinstance(s.trace[later], Birth)
    ):
        pass


def simplify_shared_values(s: Shrinker) -> None:
    """An owner, a connection or a repeated text must change in every operation at once."""
    s.attempt(edits.with_field(s.trace, "via", lambda _: 0))
    births = (evolve(op, owner=None) if isinstance(op, Create | Recreate) else op for op in s.trace)
    s.attempt(births)
    owners = dict.fromkeys(getattr(part, "owner", None) for op in s.trace for part in parts(op))
    odd = [owner for owner in owners if owner not in (None, *PLAIN_OWNERS)]
    plain = dict(zip(odd, (each for each in PLAIN_OWNERS if each not in owners), strict=False))
    s.attempt(edits.with_field(s.trace, "owner", lambda owner: plain.get(owner, owner)))
    if not s.attempt(_plainest(op, s.target) for op in s.trace):
        s.attempt(edits.with_field(s.trace, "messages", _with_plainest_texts))


def _with_plainest_texts(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    return tuple(evolve(message, text=simpler.PLAINEST_TEXT) for message in messages)


def _plainest(op: Op, target: Target) -> Op:
    simplifiers = target.operations[op.name].simplifiers.items()
    plainest = {
        name: next(iter(each(getattr(op, name))), getattr(op, name)) for name, each in simplifiers
    }
    return evolve(op, **plainest)


def simplify_values(s: Shrinker) -> None:
    """By the simplifiers of each operation's own feature."""
    for position in reversed(range(len(s.trace))):
        while position < len(s.trace) and any(
            s.attempt(replaced(s.trace, position, plainer), is_a_guess)
            for plainer, is_a_guess in _with_plainer_values(s.trace[position], s.target)
        ):
            pass


def _with_plainer_values(op: Op, target: Target) -> Iterator[tuple[Op, bool]]:
    operation = target.operations[op.name]
    is_an_extension = any(f.is_extension and f.name == operation.feature for f in target.features)
    if isinstance(op, Race):
        for number, lane in enumerate(op.lanes):
            for at, racer in enumerate(lane):
                options = [((each,), guess) for each, guess in _with_plainer_values(racer, target)]
                for ops, is_a_guess in [((), False), *options]:
                    lanes = [*op.lanes]
                    lanes[number] = replaced(lane, at, *ops)
                    yield evolve(op, lanes=tuple(filter(None, lanes))), is_a_guess
    elif op.wrapped():
        for inner, is_a_guess in _with_plainer_values(op.wrapped()[0], target):
            yield evolve(op, inner=inner), is_a_guess  # type: ignore[call-arg]
    for field in (each for each in attrs.fields(type(op)) if each.init):
        value = getattr(op, field.name)
        if field.name in operation.simplifiers:
            plainer = operation.simplifiers[field.name](value)
            yield from ((evolve(op, **{field.name: each}), False) for each in plainer)
            continue
        if field.default is not attrs.NOTHING:
            yield evolve(op, **{field.name: field.default}), is_an_extension
        if is_an_extension and field.name not in ("chat", "source"):
            yield from (
                (evolve(op, **{field.name: each}), True) for each in simpler.of_any_type(value)
            )


def name_chats_in_order(s: Shrinker) -> None:
    s.attempt(_with_chats_in_order(s.trace))


def _with_chats_in_order(trace: Trace) -> Trace:
    names = {name: nth_name(number) for number, name in enumerate(chats_born(trace))}
    return edits.renamed(trace, names)


def number_turns_in_order(s: Shrinker) -> None:
    s.attempt(_with_turns_in_order(s.trace))


def _with_turns_in_order(trace: Trace) -> Trace:
    sends = (send for op in trace for send in sends_in(op))
    texts = {send.text: f"turn {number}" for number, send in enumerate(sends, 1)}
    return edits.with_field(trace, "text", lambda text: texts.get(text, text))


def simplify_all_at_once(s: Shrinker) -> None:
    """Most failures need none of their names, texts or config. With those gone first, the later
    passes come to the same candidates again and again, and each is played only once."""
    trace = _with_turns_in_order(_with_chats_in_order(s.trace))
    trace = edits.with_field(trace, "via", lambda _: 0)
    trace = edits.with_field(trace, "messages", _with_plainest_texts)
    trace = tuple(evolve(op, look=False) for op in trace)
    if size(trace) < size(s.trace):
        s.fails(trace, s.target.configs[0])


# These only leave operations out, and so settle which kinds of operation a failure needs.
CUTS = keep_what_it_touches, remove_looks, remove_runs
SIMPLIFICATIONS = (
    name_chats_in_order,
    number_turns_in_order,
    use_the_first_config,
    replace_operations,
    remove_pairs,
    simplify_shared_values,
    simplify_values,
)


def shrink(s: Shrinker) -> Violation:
    """Go round again for as long as a round has left out an operation, or changed its kind."""
    s.run((keep_what_it_touches, simplify_all_at_once, remove_looks, remove_runs, hold_a_free_race))
    while True:
        kinds = edits.kinds_in(s.trace)
        s.run((*SIMPLIFICATIONS, remove_runs))
        if kinds == edits.kinds_in(s.trace):
            return s.best
