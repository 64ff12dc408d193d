"""Faults and races. `table.py` says how to read a row."""

from sessionspec.model.faults import Cancel, Crash, IoError
from sessionspec.model.lifecycle import Delete
from sessionspec.model.races import Race
from sessionspec.model.transcript import Read
from sessionspec.properties.observe.step import FaultRecord
from tests.invariants.table import (
    RAISES,
    REFUSED,
    A,
    breaks,
    evidence,
    gives,
    holds,
    ran,
    reads_as,
    recorded,
    said,
    say,
    shows,
    strikes,
    table,
)  # fmt: skip

OLD = [A, say("a", "old")]
BATCH = say("a", "one", "two")
CRASHED = [*OLD, Crash(BATCH, "kill", 0), strikes()]
DISK_FULL = [*OLD, IoError(BATCH, "full-disk")]

# fmt: off
test_all_or_nothing = table(
    "all-or-nothing",
    holds("a crash leaves none of the batch", [*CRASHED, reads_as("a", "old")]),
    holds("or all of it", [*CRASHED, reads_as("a", "old", "one", "two")]),
    holds("or its start", [*CRASHED, reads_as("a", "old", "one")], batch="prefix"),
    breaks("which an atomic batch must not", [*CRASHED, reads_as("a", "old", "one")],
           "all-or-nothing", batch="atomic"),
    breaks("it leaves the end", [*CRASHED, reads_as("a", "old", "two")], "all-or-nothing"),
    breaks("it takes what was acknowledged", [*CRASHED, reads_as("a")], "all-or-nothing"),
    breaks("the store does not open again", [*CRASHED, gives(RAISES)], "all-or-nothing"),
    breaks("the file is damaged", [*CRASHED, evidence("damage", ["page 3 is never used"])],
           "all-or-nothing"),
    breaks("a cancelled append happens twice",
           [*OLD, Cancel(say("a", "one")), strikes(), reads_as("a", "old", "one", "one")],
           "all-or-nothing"),
    holds("a full disk is reported",
          [*DISK_FULL, strikes(gave_up_with=RAISES), reads_as("a", "old")]),
    breaks("and the lock is left held",
           [*DISK_FULL, strikes(gave_up_with=RAISES, next_writes=(RAISES,))], "all-or-nothing"),
    breaks("the next call fails", [*CRASHED, reads_as("a", "old"), say("a", "new"), gives(RAISES)],
           "all-or-nothing"),
    holds("as it must, if it is late",
          [*OLD, Crash(Delete("a"), "kill", 0), strikes(), shows("chats", answer=[]),
           say("a", "late"), gives(REFUSED)],
          late_write=("refused", "ignored")),
    breaks("a call after that one fails",
           [*CRASHED, reads_as("a", "old"), say("a", "new"), say("a", "newer"), gives(RAISES)],
           "matches-model"),
    breaks("a message is lost, but the fault never struck",
           [*DISK_FULL, recorded(fault=FaultRecord()), reads_as("a", "old")], "matches-model"),
)


def race(left, right):
    return Race(((left,), (right,)), by="threads")


APPENDS = [A, race(say("a", "x"), say("a", "y"))]
AT_ONCE, IN_TURN = ran((0, 9), (1, 8)), ran((0, 1), (2, 3))
BATCHES = [A, race(say("a", "x1", "x2"), say("a", "y")), AT_ONCE]
WRITE_AND_READ = [A, race(say("a", "x"), Read("a"))]

test_linearizable = table(
    "linearizable",
    holds("appends that overlap land in one order", [*APPENDS, AT_ONCE, reads_as("a", "x", "y")]),
    holds("or in the other", [*APPENDS, AT_ONCE, reads_as("a", "y", "x")]),
    breaks("but not if the first had returned", [*APPENDS, IN_TURN, reads_as("a", "y", "x")],
           "linearizable"),
    breaks("one is lost", [*APPENDS, AT_ONCE, reads_as("a", "y")], "linearizable"),
    breaks("one finds the store locked", [*APPENDS, ran((0, 9), (1, 8, RAISES))], "linearizable"),
    holds("batches interleave", [*BATCHES, reads_as("a", "x1", "y", "x2")], batch="prefix"),
    breaks("which atomic ones must not", [*BATCHES, reads_as("a", "x1", "y", "x2")],
           "linearizable", batch="atomic"),
    holds("a read misses a write that is under way", [*WRITE_AND_READ, ran((0, 9), (1, 8, []))]),
    holds("or sees it", [*WRITE_AND_READ, ran((0, 9), (1, 8, said("x")))]),
    breaks("it misses one that had returned", [*WRITE_AND_READ, ran((0, 1), (2, 3, []))],
           "linearizable"),
    holds("an append loses to a delete",
          [A, race(Delete("a"), say("a", "x")), ran((0, 9), (1, 8, REFUSED))],
          late_write=("refused", "ignored")),
    breaks("a message is lost after the race",
           [*APPENDS, AT_ONCE, reads_as("a", "x", "y"), say("a", "z"), reads_as("a", "x", "y")],
           "matches-model"),
)
# fmt: on
