"""Moves that add a fault or a race to ordinary operations."""

from typing import Final

from sessionspec.model import operations as ops

from ..possible import STRUCK, lacking, malformed
from . import singles
from .moves import Ops, furnish, older_build, some_chat
from .scene import Scene
from .singles import FURNISHINGS, Single, offered

POINTS_PER_COMMIT = 16  # Roughly.
AFTERWARDS = 999
LOCKS: Final = ("read-lock", "read-lock", "write-lock", "brief-lock")
WRITES = (*FURNISHINGS, singles.rewind, singles.rewrite, singles.revoke, singles.fork)
RIVALS: tuple[tuple[Single, ...], ...] = (
    (singles.append, singles.rewind, singles.rewrite, singles.rewrite),
    (singles.append, singles.rewrite, singles.fork, singles.search),
    (singles.create, singles.create, singles.spawn, singles.delete),
    (singles.record_usage, singles.record_usage, singles.grant, singles.revoke),
    (*FURNISHINGS, *[singles.delete] * 4),
    (singles.delete, singles.delete, lambda *_: ops.Purge(), lambda *_: ops.Reopen()),
)


def strike(s: Scene, op: ops.Op) -> ops.Op:
    if not (isinstance(op, STRUCK) and s.can("faults")):
        return op
    if s.chance(0.2 if isinstance(op, ops.Reset | ops.Reopen) else 0.03):
        return ops.IoError(op, s.pick(LOCKS))
    commits = 4 if isinstance(op, ops.Reset | ops.Reopen | ops.Purge) else s.pick([1, 2])
    at = s.dice.randrange(POINTS_PER_COMMIT * commits)
    touches_files = isinstance(op, ops.Checkpoint | ops.Select | ops.Delete | ops.Reset)
    if beside := touches_files and s.chance(0.5):
        at = s.dice.randrange(s.pick([3, 12]))
    if s.chance(0.15):  # Just after the acknowledgement.
        return ops.Crash(op, "power-loss", AFTERWARDS)
    if s.chance(0.55):
        return ops.Crash(op, s.pick(["kill", "power-loss"]), at, beside)
    kind = s.pick(["full-disk", "failed-write", "failed-sync"])
    return ops.IoError(op, kind, at // s.pick([1, 2]), beside)  # type: ignore[arg-type]


def fault(s: Scene) -> Ops:
    """A chat's life, with a fault at some of its turns."""
    yield (birth := singles.create(s))
    chat = birth.chat
    yield from furnish(s, chat)
    for turn in sorted(s.dice.sample(range(4), 2) + [0, 1][: s.pick([0, 2])]):
        if turn == 0:
            for _ in range(2):  # The second may bring to light what the first left on the disk.
                yield strike(s, s.pick([*offered(s, WRITES), singles.create])(s, chat))
        if turn == 1:
            yield singles.append(s, chat)
            yield ops.Snapshot(chat)
            yield strike(s, s.pick([singles.rewrite, singles.rewrite, singles.append])(s, chat))
        if turn == 2:
            yield strike(s, ops.Delete(chat))
        if turn == 3:
            yield s.pick([ops.Delete(chat), ops.OldDelete(chat), ops.Rewind(chat)])
            yield strike(s, s.pick([ops.Purge(), ops.Reopen(), ops.Reset()]))
            yield ops.Purge()


def contention(s: Scene) -> Ops:
    """Text is due to be erased while another program holds a lock, and after it has let go."""
    yield from some_chat(s)
    yield singles.append(s, chat := s.live_chat())
    yield ops.Rewind(chat)
    for op in s.dice.sample([ops.Purge(), ops.Purge(), ops.Reopen(), singles.append(s, chat)], 2):
        yield ops.IoError(op, s.pick(LOCKS))
    yield ops.Purge()


def _race(s: Scene, lanes: list[list[ops.Op]], is_free: bool = False) -> ops.Race:
    racers = tuple(map(tuple, lanes))
    if is_free:
        return ops.Race(racers, "threads")
    longest = s.pick([1, 3, 12])
    return ops.Race(racers, turns=tuple(s.dice.randint(1, longest) for _ in range(s.pick([1, 5]))))


def _may_race(s: Scene, op: ops.Op) -> bool:
    alone = ops.Race(((op,),), "threads")
    return not (malformed(alone) or lacking(s.target, op)) and (
        s.can("world") or not isinstance(op, ops.Reopen)
    )


def _racer(s: Scene, chat: str, family: tuple[Single, ...]) -> ops.Op:
    """One of the family that this target can race, or else an append."""
    drawn = (single(s, chat) for single in (*s.dice.sample(family, len(family)), singles.append))
    return next(op for op in drawn if _may_race(s, op))


def _contest(s: Scene, chat: str, family: tuple[Single, ...], is_free: bool = False) -> Ops:
    """Two lanes on one chat, with operations that bear on each other."""
    lanes = [[_racer(s, chat, family) for _ in range(s.pick([1, 1, 2]))] for _ in range(2)]
    if s.chance(0.25) and not isinstance(lanes[0][0], ops.Birth):
        lanes[1][0] = lanes[0][0]  # A retry that overtakes the first attempt.
    if any(isinstance(op, ops.Purge | ops.Reopen) for lane in lanes for op in lane):
        yield from (ops.Rewind(chat), singles.append(s, chat))
        yield from (_race(s, lanes, is_free), ops.Purge())
    else:
        yield _race(s, lanes, is_free)


def steered_races(s: Scene) -> Ops:
    for family in s.dice.sample(RIVALS, 2):
        yield from some_chat(s)
        chat = s.live_chat()
        yield from (singles.append(s, chat), ops.Snapshot(chat))
        yield from _contest(s, chat, family)


def free_races(s: Scene) -> Ops:
    """Who wins differs from run to run. So these end a history, and all are drawn before any
    starts: nothing that a seed decides then depends on the winner."""
    contests: list[ops.Op] = []
    for family in s.dice.sample(RIVALS, 2):
        yield (birth := singles.create(s))
        yield from (singles.append(s, birth.chat), ops.Snapshot(birth.chat))
        contests += _contest(s, birth.chat, family, is_free=True)
    yield from contests


def first_open(s: Scene) -> Ops:
    """Open no file, or an older build's: plainly, under a fault or a lock, or twice at once."""
    if s.state.db.schema == 2:
        yield ops.LoseDatabase()
    if s.chance(0.8):
        yield from older_build(s)
    yield s.pick(
        [
            *[ops.Reopen()] * 2,
            strike(s, ops.Reopen()),
            ops.IoError(ops.Reopen(), s.pick(LOCKS[-2:])) if s.can("faults") else ops.Reopen(),
            _race(s, [[ops.Reopen()], [ops.Reopen(), singles.create(s)]]),
        ]
    )
    yield singles.create(s)
