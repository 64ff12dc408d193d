"""Ids, handles, and what becomes of a dead chat. `table.py` says how to read a row."""

from sessionspec.model.features.fields import SetField
from sessionspec.model.features.selection import Select
from sessionspec.model.features.usage import RecordUsage
from sessionspec.model.lifecycle import Create, Delete, ForgetIds, Fork, Recreate, Reset
from sessionspec.properties.observe.storage import Search, Trace
from tests.invariants.table import (
    DIES,
    ID_OF_A,
    RAISES,
    REFUSED,
    SECRET,
    A,
    B,
    breaks,
    evidence,
    gives,
    holds,
    mints,
    reads_as,
    say,
    shows,
    table,
)  # fmt: skip

DEAD = [A, say("a", "old"), Delete("a")]
ID_RETURNS = [*DEAD, Recreate("b", "a")]
LATE, LATE_USAGE = say("a", "late"), RecordUsage("a", "r1", input=5)
NOT_BY_TURN = {"usage_on_rewind": "kept", "usage_in_turn": "added"}
PLAIN_HANDLES = "id", "writes"

# fmt: off
test_no_inheritance = table(
    "no-inheritance",
    holds("the id's next holder is empty", [*ID_RETURNS, reads_as("b")]),
    breaks("it has the dead chat's messages", [*ID_RETURNS, reads_as("b", "old")],
           "no-inheritance"),
    breaks("it has the dead chat's title",
           [A, Select("a", "title"), Delete("a"), Recreate("b", "a"),
            shows("selection", chat="b", answer="title")],
           "no-inheritance"),
    breaks("a chat with a fresh id has a living one's messages",
           [A, say("a", "mine"), B, reads_as("b", "mine")],
           "no-inheritance"),
    holds("a fork has what it was given",
          [A, say("a", "one", "two"), Fork("b", "a", keep=1), reads_as("b", "one")]),
    breaks("a fork has more",
           [A, say("a", "one", "two"), Fork("b", "a", keep=1), reads_as("b", "one", "two")],
           "no-inheritance"),
    breaks("a fork that has less has inherited nothing",
           [A, say("a", "one", "two"), Fork("b", "a"), reads_as("b", "one")],
           "matches-model"),
    holds("a fork may have its source's fields",
          [A, SetField("a", "summary", '"short"'), Fork("b", "a"),
           shows("get_field", "summary", chat="b", answer="short")]),
    holds("a new chat sees its owner's fields",
          [A, SetField("a", "memory", '"tea"'), B,
           shows("get_field", "memory", chat="b", answer="tea")]),
    breaks("nor has one that cannot be read", [*ID_RETURNS, shows("read", chat="b", answer=RAISES)],
           "matches-model"),
    breaks("nor one whose birth spoils another chat", [A, say("a", "mine"), B, reads_as("a")],
           "matches-model"),
)

FIRST = [A, mints("c_7")]

test_monotone_ids = table(
    "monotone-ids",
    holds("numbers rise, with a gap", [*FIRST, Delete("a"), B, mints("c_9")], ids="monotone"),
    breaks("a dead chat's number comes again", [*FIRST, Delete("a"), B, mints("c_7")],
           "monotone-ids", ids="monotone"),
    holds("which other stores may do", [*FIRST, Delete("a"), B, mints("c_7")], ids="store"),
    breaks("a free number is lower", [*FIRST, B, mints("c_3")], "monotone-ids", ids="monotone"),
    breaks("a reset starts the count again", [*FIRST, Reset(), B, mints("c_1")],
           "monotone-ids", ids="monotone"),
    holds("10 exceeds 7, though not as text", [*FIRST, B, mints("c_10")], ids="monotone"),
    holds("each prefix has its own count", [*FIRST, B, mints("d_1")], ids="monotone"),
    holds("a store that has lost its marks may repeat a dead number",
          [*FIRST, Delete("a"), ForgetIds(), B, mints("c_7")], ids="monotone"),
    breaks("but must still pass the living", [*FIRST, ForgetIds(), B, mints("c_3")],
           "monotone-ids", ids="monotone"),
    holds("an id that was asked for is not minted",
          [*FIRST, Delete("a"), Recreate("b", "a")], ids="monotone"),
    breaks("a living chat's id is minted again", [*FIRST, B, mints("c_7")],
           "monotone-ids", ids="monotone"),
    breaks("which is wrong of any store", [*FIRST, B, mints("c_7")], "matches-model", ids="store"),
    breaks("a create that raises has minted nothing", [*FIRST, B, mints(None), gives(RAISES)],
           "matches-model"),
    breaks("nor has a fork", [*FIRST, Fork("b", "a"), mints(None), gives(DIES)], "matches-model"),
)

test_stale_handles_refused = table(
    "stale-handles-refused",
    holds("a late message is refused", [*DEAD, LATE, gives(REFUSED)],
          late_write=("refused", "ignored")),
    breaks("it is dropped in silence", [*DEAD, LATE], "stale-handles-refused",
           late_write="refused"),
    holds("as the policy may allow", [*DEAD, LATE, reads_as("a")],
          late_write="ignored", handles=PLAIN_HANDLES),
    breaks("but not of incarnations", [*DEAD, LATE], "stale-handles-refused",
           handles="incarnation"),
    breaks("it is stored, though said to be ignored", [*DEAD, LATE, reads_as("a", "late")],
           "stale-handles-refused", late_write="ignored", handles=PLAIN_HANDLES),
    holds("it starts the chat afresh", [*DEAD, LATE, reads_as("a", "late")],
          late_write="afresh", handles=PLAIN_HANDLES),
    breaks("and the old messages come back", [*DEAD, LATE, reads_as("a", "old", "late")],
           "stale-handles-refused", "no-inheritance", late_write="afresh", handles=PLAIN_HANDLES),
    breaks("it ends in an error that is no refusal", [*DEAD, LATE, gives(RAISES)],
           "stale-handles-refused"),
    breaks("late usage is dropped in silence", [*DEAD, LATE_USAGE], "stale-handles-refused",
           late_usage="refused", **NOT_BY_TURN),
    holds("as its own policy may allow", [*DEAD, LATE_USAGE],
          late_usage="ignored", handles=PLAIN_HANDLES, **NOT_BY_TURN),
    holds("a handle that is only an id reaches the next holder",
          [*ID_RETURNS, LATE, reads_as("b", "late")], handles="id"),
    breaks("no other may", [*ID_RETURNS, LATE], "stale-handles-refused",
           handles=("writes", "incarnation")),
    holds("any may be refused", [*ID_RETURNS, LATE, gives(REFUSED), reads_as("b")]),
    breaks("it is refused, and lands all the same",
           [*ID_RETURNS, LATE, gives(REFUSED), reads_as("b", "late")],
           "stale-handles-refused", "refusals-change-nothing"),
    holds("a second delete takes the next holder",
          [*ID_RETURNS, Delete("a"), shows("chats", answer=[])], handles=PLAIN_HANDLES),
    breaks("which an incarnation must not", [*ID_RETURNS, Delete("a")], "stale-handles-refused",
           handles="incarnation"),
    holds("a deleted chat reads as empty", [*DEAD, reads_as("a")], handles=PLAIN_HANDLES),
    breaks("where an incarnation must be refused", [*DEAD, reads_as("a")],
           "stale-handles-refused", handles="incarnation"),
    breaks("a delete that does nothing has used no dead handle",
           [*DEAD, reads_as("a", "old"), shows("chats", answer=[ID_OF_A])],
           "matches-model", handles=PLAIN_HANDLES),
)


def traces(*found):
    return evidence("traces_of_dead_chats", Search(list(found)))


ROW = Trace("table messages", "table messages, column text, row 1", SECRET)

test_nothing_left_behind = table(
    "nothing-left-behind",
    holds("the search finds nothing", [A, say("a", SECRET), Delete("a"), traces()]),
    breaks("a table has its text", [A, say("a", SECRET), Delete("a"), traces(ROW)],
           "nothing-left-behind"),
    breaks("a file has it after a reset",
           [A, say("a", SECRET), Reset(), traces(Trace("files", "log.txt", SECRET))],
           "nothing-left-behind"),
    breaks("what is left is inherited too",
           [A, say("a", SECRET), Delete("a"), Recreate("b", "a"), reads_as("b", SECRET),
            traces(ROW)],
           "nothing-left-behind", "no-inheritance"),
    breaks("a delete that takes too much has left nothing",
           [A, B, say("b", "mine"), Delete("a"), reads_as("b"), traces()],
           "matches-model"),
    breaks("nor has one that raises", [Create("a"), Delete("a"), gives(RAISES)], "matches-model"),
)
# fmt: on
