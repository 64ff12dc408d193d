"""Opens, upgrades, faults and races."""

from sessionspec.model import operations as ops

from ..builtin.faults import LOCKS
from ..builtin.world import fresh_schema
from ..moment import Moment
from ..notation import call, show
from ..storage import planted_in
from .base import invariant


@invariant("close")
def reopen_changes_nothing(now: Moment) -> bool:
    """Every connection, old or new, reads the same.

    Why: a cache, or a write that was never committed, looks right until the next start. And the
    tidying done at an open must spare files that it cannot account for: they may be a backup's.

    Not claimed: that an open leaves alone what an older build left undone. It sweeps dead chats'
    rows, and makes affiliated chats private.

    Broken by: a = create(); checkpoint(a); lose_database(); reopen(); the files are gone.
    """
    if isinstance(now.op, ops.Reopen):
        now.expect_result()
        now.expect_reads()
    if now.look and now.second_look and not now.look.wrong:
        now.expect_look(now.second_look)
    if now.storage and now.opened and "world" in now.target.capabilities:
        now.expect("journal", "the file's journal", now.journal, now.storage.journal())
        state = now.after
        saved = [text for n, files in state.files if n not in state.db.unswept for _, text in files]
        saved += [text for name, text in state.selections.items() if name not in state.db.unswept]
        if missing := planted_in(saved) - planted_in(now.storage.beside().values()):
            now.diverge("files", "the files of a chat never deleted", min(missing), None)
    return bool(now.look and now.before.db.chats and (now.opened or now.second_look))


@invariant("world")
def upgrade_keeps_everything(now: Moment) -> bool:
    """An upgrade keeps every live chat whole, and ends in a fresh file's schema.

    Why: it runs once, unattended, on the only copy.

    Not claimed: that it can tell a chat's checkpoint from one that the id's last holder made in
    the same second, or judge rows stamped by a clock that ran backwards. Schema 1 does not say.

    Broken by: a = old_create(); reopen() raises "no such column".
    """
    if not (now.before.db.schema == 1 and isinstance(now.op, ops.Reopen)):
        return False
    now.expect_result()
    now.expect_reads()
    if now.storage:
        different = set(now.storage.schema()) ^ set(fresh_schema())
        now.expect("schema", "differences from a fresh schema", [], sorted(different))
    return bool(now.before.db.chats)


@invariant("faults")
def all_or_nothing(now: Moment) -> bool:
    """After a fault, the state is the one before the operation or the one after.

    Why: processes are killed, disks fill, power fails and other programs hold locks. What was
    acknowledged must be there afterwards, and the file must be sound. An error must be one of
    the store's own, and after it both connections must get the lock. A lock that is soon
    released is waited for.

    Not claimed: which of the two states it is, when the operation was not acknowledged. Nor
    anything of a disk that lies about a sync.

    Broken by: a = create(); append(a, "x"); snapshot(a); crash(rewrite(a, "y")); a is empty.
    """
    is_killed = isinstance(now.op, ops.Race) and now.op.kill_after is not None
    if not (now.fault or is_killed):
        return False
    now.expect_result()
    now.expect_reads()
    if is_killed:
        _expect_serial_order(now)
    if now.fault and now.gave_up_with:
        named, raised = _errors(now.act, now.fault.kind), now.gave_up_with.kind
        if raised not in named:
            now.expect("error", "the error that reports the fault", named[0], raised)
    for attempt in filter(None, now.lock_attempts):
        now.diverge("lock", "a write after the error", None, attempt)
    if now.storage and (damage := now.storage.damage()):
        now.diverge("integrity", "SQLite's integrity checks", [], damage)
    return bool(now.fault.struck if now.fault else now.has_serial_order)


def _errors(op: ops.Op, fault: str) -> list[str]:
    """A purge that is blocked says so. A reset and a close end with a purge."""
    if fault in LOCKS and isinstance(op, ops.Purge):
        return ["PurgeBlocked"]
    if fault in LOCKS and isinstance(op, ops.Reset | ops.Reopen):
        return ["PurgeBlocked", "StorageError"]
    return ["StorageError"]


@invariant("threads")
def linearizable(now: Moment) -> bool:
    """Concurrent results equal those of some serial order that respects real time.

    Why: a window, a command line and a background job share one file. None of them should see
    "database is locked", an id minted twice, or an update lost.

    Not claimed: fairness. A check that runs out of time is counted as undecided, never as held.

    Broken by: a = create(); race(append(a, "x") | append(a, "y")); one raises "locked".
    """
    if not isinstance(now.op, ops.Race) or now.op.kill_after is not None:
        return False
    now.expect_result()
    _expect_serial_order(now)
    now.expect_reads()
    spans = [(lane[0].start, lane[-1].end) for lane in now.calls]
    overlap = len(spans) > 1 and max(start for start, _ in spans) < min(end for _, end in spans)
    return overlap and now.has_serial_order is not None


def _expect_serial_order(now: Moment) -> None:
    if now.has_serial_order is False:
        results = [
            f"{call(done.op)} gave {done.minted or show(done.result)}"
            for lane in now.calls
            for done in lane
            if done.minted or done.result is not None
        ]
        now.diverge("results", "the race's results", "a serial order", "; ".join(results) or "none")
