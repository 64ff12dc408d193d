"""Results, reads and text. `table.py` says how to read a row."""

from sessionspec.model.features.compaction import Rewrite, Snapshot
from sessionspec.model.features.fields import SetField
from sessionspec.model.features.search import Search
from sessionspec.model.lifecycle import Create, Delete, Purge, Recreate, Reopen, Restart, Upgrade
from sessionspec.model.state import Message
from sessionspec.model.transcript import Append, Rewind
from sessionspec.properties.observe.erasure import Scan
from tests.invariants.table import (
    DIES,
    ID_OF_A,
    RAISES,
    REFUSED,
    SECRET,
    A,
    B,
    breaks,
    gives,
    holds,
    reads_as,
    recorded,
    said,
    say,
    shows,
    table,
)  # fmt: skip

ONE = [A, say("a", "one")]
BY_A_TOOL = Append("a", (Message("fine"), Message("odd", role="tool")))
BAD = say("a", "\ud800")

# fmt: off
test_matches_model = table(
    "matches-model",
    holds("messages come back in order", [*ONE, say("a", "two"), reads_as("a", "one", "two")]),
    breaks("or out of it", [*ONE, say("a", "two"), reads_as("a", "two", "one")], "matches-model"),
    breaks("one is trimmed", [A, say("a", " one"), reads_as("a", "one")], "matches-model"),
    breaks("one is doubled", [*ONE, reads_as("a", "one", "one")], "matches-model"),
    breaks("a plain append raises", [*ONE, gives(REFUSED)], "matches-model"),
    holds("an odd one may", [A, BY_A_TOOL, gives(RAISES), reads_as("a")]),
    breaks("but not kill the process", [A, BY_A_TOOL, gives(DIES)], "matches-model"),
    holds("bad input is refused", [A, BAD, gives(REFUSED)], bad_input="refused"),
    breaks("or is not", [A, BAD], "matches-model", bad_input="refused"),
    breaks("false comes back as 0",
           [A, SetField("a", "summary", "false"),
            shows("get_field", "summary", chat="a", answer=0)],
           "matches-model", field_values="json"),
    holds("a search finds a word",
          [A, say("a", SECRET), Search(SECRET, "a"), gives([(ID_OF_A, SECRET)])]),
    breaks("or misses it", [A, say("a", SECRET), Search(SECRET, "a"), gives([])], "matches-model"),
    breaks("a file appears outside the folder",
           [Create("a", id="../up"), recorded(strays=("up.json",))], "matches-model", ids="caller"),
)

SNAPSHOT = [*ONE, Snapshot("a")]
REWRITE = Rewrite("a", "a", (Message("summary"),))
UNDONE = [*SNAPSHOT, say("a", "two"), Rewind("a")]

test_rewrite_loses_nothing = table(
    "rewrite-loses-nothing",
    holds("nothing came between", [*SNAPSHOT, REWRITE, reads_as("a", "summary")]),
    holds("a message came between, and it is refused",
          [*SNAPSHOT, say("a", "two"), REWRITE, gives(REFUSED), reads_as("a", "one", "two")]),
    breaks("or is not", [*SNAPSHOT, say("a", "two"), REWRITE], "rewrite-loses-nothing"),
    breaks("there are as many messages, but others",
           [*SNAPSHOT, Rewind("a"), say("a", "two"), REWRITE],
           "rewrite-loses-nothing"),
    breaks("the snapshot is another chat's",
           [*ONE, B, Snapshot("b"), Rewrite("a", "b", (Message("summary"),))],
           "rewrite-loses-nothing"),
    holds("a change was taken back", [*UNDONE, REWRITE], undone_change="untried"),
    breaks("where that still counts", [*UNDONE, REWRITE], "rewrite-loses-nothing",
           undone_change="stale"),
    holds("any store may then refuse", [*UNDONE, REWRITE, gives(REFUSED)]),
    breaks("a fresh snapshot is refused, which loses nothing",
           [*SNAPSHOT, REWRITE, gives(REFUSED)], "matches-model"),
    breaks("a stale one ends in another error",
           [*SNAPSHOT, say("a", "two"), REWRITE, gives(RAISES)], "matches-model"),
    breaks("the summary is not stored", [*SNAPSHOT, REWRITE, reads_as("a", "one")],
           "matches-model"),
)

test_refusals_change_nothing = table(
    "refusals-change-nothing",
    holds("a refused batch leaves nothing",
          [*ONE, BY_A_TOOL, gives(REFUSED), reads_as("a", "one")]),
    holds("or what came before its odd message",
          [*ONE, BY_A_TOOL, gives(REFUSED), reads_as("a", "one", "fine")], batch="prefix"),
    breaks("but not where batches are atomic",
           [*ONE, BY_A_TOOL, gives(REFUSED), reads_as("a", "one", "fine")],
           "refusals-change-nothing", batch="atomic"),
    breaks("it takes earlier messages with it", [*ONE, BY_A_TOOL, gives(REFUSED), reads_as("a")],
           "refusals-change-nothing"),
    breaks("a create under a living id is refused, and empties that chat",
           [*ONE, Recreate("b", "a"), gives(REFUSED), reads_as("a")],
           "refusals-change-nothing", ids="caller"),
    breaks("one that succeeds and does so was no refusal",
           [*ONE, Recreate("b", "a"), reads_as("a")], "matches-model", ids="caller"),
    breaks("nor is an error where none was due", [*ONE, say("a", "two"), gives(REFUSED)],
           "matches-model"),
)

test_reopen_changes_nothing = table(
    "reopen-changes-nothing",
    holds("all is as it was", [*ONE, reads_as("a", "one"), Reopen(), reads_as("a", "one")]),
    breaks("a message is gone", [*ONE, reads_as("a", "one"), Reopen(), reads_as("a")],
           "reopen-changes-nothing"),
    breaks("it is gone for a new process", [*ONE, Restart(), reads_as("a")],
           "reopen-changes-nothing"),
    breaks("a deleted chat is back", [A, Delete("a"), Reopen(), shows("chats", answer=[ID_OF_A])],
           "reopen-changes-nothing"),
    breaks("the open raises", [*ONE, Reopen(), gives(RAISES)], "reopen-changes-nothing"),
    holds("two connections agree", [*ONE, reads_as("a", "one"), reads_as("a", "one", via=1)]),
    breaks("the second is behind", [*ONE, reads_as("a", "one"), reads_as("a", via=1)],
           "reopen-changes-nothing"),
    breaks("both are wrong alike", [*ONE, reads_as("a"), reads_as("a", via=1)], "matches-model"),
    breaks("a write is lost some time after a reopen",
           [*ONE, Reopen(), say("a", "two"), reads_as("a", "one")], "matches-model"),
)

DELETED = [A, say("a", SECRET), Delete("a")]

test_text_is_erased = table(
    "text-is-erased",
    holds("the word is in no file", [*DELETED, Purge(), recorded(scan=Scan({}, erased=1))]),
    breaks("it is in the log", [*DELETED, Purge(), recorded(scan=Scan({SECRET: "db-wal"}, 0))],
           "text-is-erased"),
    breaks("it outlives a close that promises to erase",
           [*DELETED, Reopen(), recorded(scan=Scan({SECRET: "db"}, 0))],
           "text-is-erased", erased_by="purge-reset-close"),
    breaks("a purge takes living text",
           [*ONE, Purge(), reads_as("a"), recorded(scan=Scan({}, erased=0))], "matches-model"),
    breaks("a purge raises", [*DELETED, Purge(), gives(RAISES)], "matches-model"),
)

test_upgrade_keeps_everything = table(
    "upgrade-keeps-everything",
    holds("all is as it was", [*ONE, Upgrade(), reads_as("a", "one")]),
    breaks("a message is gone", [*ONE, Upgrade(), reads_as("a")], "upgrade-keeps-everything"),
    breaks("a chat is no longer listed", [*ONE, Upgrade(), shows("chats", answer=[])],
           "upgrade-keeps-everything"),
    breaks("the new build cannot open it", [*ONE, Upgrade(), gives(RAISES)],
           "upgrade-keeps-everything"),
    breaks("a later reopen loses it", [*ONE, Upgrade(), Reopen(), reads_as("a")],
           "reopen-changes-nothing"),
    breaks("the new build has a bug of its own",
           [*ONE, Upgrade(), shows("tail", 1, chat="a", answer=said("one")),
            say("a", "two"), reads_as("a", "two", "one")],
           "matches-model"),
)
# fmt: on
