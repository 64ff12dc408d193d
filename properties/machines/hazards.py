"""Moves that add a fault or a race to ordinary operations."""

from sessionspec.model import operations as ops

from ..possible import RACERS, STRUCK, malformed
from . import singles
from .moves import Ops, furnish, older_build, some_chat
from .scene import Scene
from .singles import FURNISHINGS, offered

POINTS_PER_COMMIT = 16  # Roughly.
WRITES = (*FURNISHINGS, singles.rewind, singles.rewrite, singles.revoke, singles.fork)


def strike(s: Scene, op: ops.Op) -> ops.Op:
    if not (isinstance(op, STRUCK) and s.can("faults")):
        return op
    commits = 4 if isinstance(op, ops.Reset | ops.Reopen | ops.Purge) else s.pick([1, 2, 2])
    at = s.dice.randrange(POINTS_PER_COMMIT * commits + 4)
    if s.chance(0.6):
        return ops.Crash(op, s.pick(["kill", "power-loss"]), at)
    return ops.IoError(
        op, s.pick(["full-disk", "failed-write", "failed-sync"]), at // s.pick([1, 2])
    )


def fault(s: Scene) -> Ops:
    yield from some_chat(s)
    chat = s.live_chat()
    victim = s.pick(["write", "write", "rewrite", "delete", "store"])
    if victim == "write":
        for _ in range(2):
            yield strike(s, s.pick([*offered(s, WRITES), singles.create])(s, chat))
        return
    yield from furnish(s, chat)
    if victim == "rewrite":
        yield ops.Snapshot(chat)
        yield strike(s, singles.rewrite(s, chat))
    elif victim == "delete":
        yield strike(s, ops.Delete(chat))
    else:
        yield s.pick([ops.Delete(chat), ops.OldDelete(chat), ops.Rewind(chat)])
        yield strike(s, s.pick([ops.Purge(), ops.Reopen(), ops.Reset()]))
    if s.chance(0.5):
        yield s.pick([ops.Purge(), strike(s, ops.Reopen())])


def _race(s: Scene, lanes: list[list[ops.Op]]) -> ops.Race:
    racers = tuple(tuple(op for op in lane if _may_race(op)) for lane in lanes)
    racers = tuple(lane or (singles.create(s),) for lane in racers)
    if not s.can("world") or s.chance(0.1):
        return ops.Race(racers, "threads")
    longest = s.pick([2, 4, 12])
    return ops.Race(racers, turns=tuple(s.dice.randint(1, longest) for _ in range(s.pick([1, 5]))))


def _may_race(op: ops.Op) -> bool:
    return isinstance(op, RACERS) and not malformed(ops.Race(((op,),)))


def race(s: Scene) -> Ops:
    """Two lanes, mostly on one chat."""
    yield from some_chat(s)
    chat = s.live_chat()
    yield singles.append(s, chat)
    yield ops.Snapshot(chat)
    kinds = [*offered(s, (*WRITES, singles.search)), singles.create, singles.create, singles.delete]
    lanes = [[s.pick(kinds)(s, chat) for _ in range(s.pick([1, 2, 3]))] for _ in range(2)]
    if s.chance(0.2):
        lanes[1] = lanes[0][:1] if not isinstance(lanes[0][0], ops.Birth) else lanes[1]
    if s.can("world") and s.chance(0.25):
        yield ops.Rewind(chat)
        yield singles.append(s, chat)
        lanes[0][0], lanes[1][-1] = s.pick([ops.Purge(), ops.Reopen()]), ops.Delete(chat)
    yield _race(s, lanes)
    if s.chance(0.3):
        yield ops.Purge()


def first_open(s: Scene) -> Ops:
    """With no file or an older build's, open the store: plainly, under a fault, or twice at once."""
    if s.state.db.schema == 2:
        yield ops.LoseDatabase()
    if s.chance(0.75):
        yield from older_build(s)
    yield s.pick(
        [
            *[ops.Reopen()] * 3,
            strike(s, ops.Reopen()),
            _race(s, [[ops.Reopen()], [ops.Reopen(), singles.create(s)]]),
        ]
    )
    yield singles.create(s)
