"""Owners, grants, runs and tiers. `table.py` says how to read a row."""

from sessionspec.model.features.fields import SetField
from sessionspec.model.features.grants import Grant, Revoke
from sessionspec.model.features.runs import Spawn
from sessionspec.model.features.search import Search
from sessionspec.model.features.selection import Select
from sessionspec.model.features.tiers import Declassify
from sessionspec.model.lifecycle import Create, Delete, DeleteOwner, Fork, Recreate
from sessionspec.properties.observe.storage import Trace
from tests.invariants.table import (
    ID_OF_A,
    ID_OF_B,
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

ALICE, BRUNO = Create("a", owner="alice"), Create("b", owner="bruno")
TWO = [ALICE, BRUNO, say("a", SECRET)]
HER_ID_FOR_HIM = Recreate("b", "a", owner="bruno")
HE_FOLLOWS_HER = [ALICE, say("a", "hers"), Delete("a"), HER_ID_FOR_HIM]

# fmt: off
test_owners_kept_apart = table(
    "owners-kept-apart",
    holds("each sees their own",
          [*TWO, reads_as("a", SECRET), reads_as("b"),
           shows("chats_of", "bruno", answer=[ID_OF_B])]),
    breaks("he reads her words", [*TWO, reads_as("b", SECRET)], "owners-kept-apart"),
    breaks("his search finds them", [*TWO, Search(SECRET, "b"), gives([(ID_OF_A, SECRET)])],
           "owners-kept-apart"),
    breaks("his list has her chat", [*TWO, shows("chats_of", "bruno", answer=[ID_OF_A, ID_OF_B])],
           "owners-kept-apart"),
    breaks("her field is his too",
           [ALICE, BRUNO, SetField("a", "memory", '"tea"'),
            shows("get_field", "memory", chat="b", answer="tea")],
           "owners-kept-apart"),
    breaks("his delete takes her messages", [*TWO, Delete("b"), reads_as("a")],
           "owners-kept-apart"),
    holds("he is refused her living id", [ALICE, HER_ID_FOR_HIM, gives(REFUSED)], ids="caller"),
    holds("or gets a chat of his own under it",
          [ALICE, say("a", "hers"), HER_ID_FOR_HIM, reads_as("a", "hers"), reads_as("b")],
          ids="caller"),
    breaks("or gets hers", [ALICE, say("a", "hers"), HER_ID_FOR_HIM, reads_as("b", "hers")],
           "owners-kept-apart", "no-inheritance", ids="caller"),
    breaks("her dead chat's messages turn up later in his",
           [*HE_FOLLOWS_HER, say("b", "his"), reads_as("b", "hers", "his")], "owners-kept-apart"),
    breaks("or its title does",
           [ALICE, Select("a", "hers"), Delete("a"), HER_ID_FOR_HIM, say("b", "his"),
            shows("selection", chat="b", answer="hers")],
           "owners-kept-apart"),
    breaks("his own message is doubled, under an id that was hers",
           [*HE_FOLLOWS_HER, say("b", "his"), reads_as("b", "his", "his")], "matches-model"),
    breaks("or his count is too high, where she never wrote",
           [ALICE, Delete("a"), HER_ID_FOR_HIM, say("b", "his"),
            shows("count_messages", chat="b", answer=2)],
           "matches-model"),
    breaks("her own message is lost", [*TWO, reads_as("a")], "matches-model"),
    breaks("her list lacks her chat", [ALICE, shows("chats_of", "alice", answer=[])],
           "matches-model"),
    holds("deleting her leaves him",
          [*TWO, say("b", "his"), DeleteOwner("alice"), reads_as("b", "his"),
           shows("chats_of", "alice", answer=[])]),
    breaks("it leaves her chat",
           [*TWO, DeleteOwner("alice"), shows("chats_of", "alice", answer=[ID_OF_A])],
           "owners-kept-apart"),
    breaks("it leaves her name in a table",
           [*TWO, DeleteOwner("alice"),
            evidence("traces_of_a_deleted_owner", [Trace("table users", "row 1", "alice")])],
           "owners-kept-apart"),
)

GRANTED = [A, Grant("a", "db", "clinic")]


def granted(chat, answer, affiliation="clinic"):
    return shows("is_granted", "db", affiliation, chat=chat, answer=answer)


test_grants_stay_in_scope = table(
    "grants-stay-in-scope",
    holds("yes for its own scope alone",
          [*GRANTED, B, granted("a", True), granted("a", False, "vendor"), granted("b", False)]),
    breaks("yes for another affiliation", [*GRANTED, granted("a", True, "vendor")],
           "grants-stay-in-scope"),
    breaks("yes for another chat", [A, B, GRANTED[1], granted("b", True)],
           "grants-stay-in-scope"),
    breaks("no for its own", [*GRANTED, granted("a", False)], "grants-stay-in-scope"),
    holds("a run shares it", [*GRANTED, Spawn("b", "a"), granted("b", True)]),
    breaks("a fork must not", [*GRANTED, Fork("b", "a"), granted("b", True)],
           "grants-stay-in-scope", "no-inheritance"),
    holds("a revoke ends it", [*GRANTED, Revoke("a", "db", "clinic"), granted("a", False)]),
    breaks("or does not", [*GRANTED, Revoke("a", "db", "clinic"), granted("a", True)],
           "grants-stay-in-scope"),
    breaks("the question raises", [*GRANTED, granted("a", RAISES)], "matches-model"),
    breaks("the grant raises", [*GRANTED, gives(RAISES)], "matches-model"),
)

RUN = [A, Spawn("b", "a"), say("b", "work")]
ORPHAN = [*RUN, Delete("a")]
PLAIN_HANDLES = "id", "writes"

test_runs_never_adopted = table(
    "runs-never-adopted",
    holds("a run survives with no parent",
          [*ORPHAN, reads_as("b", "work"), shows("parent", chat="b", answer=None)],
          runs_on_delete="kept"),
    breaks("it goes with its parent", [*ORPHAN, reads_as("b")], "runs-never-adopted",
           runs_on_delete="kept"),
    holds("as the policy may say", [*ORPHAN, shows("chats", answer=[])], runs_on_delete="deleted"),
    breaks("and then it must not be listed", [*ORPHAN, shows("chats", answer=[ID_OF_B])],
           "runs-never-adopted", runs_on_delete="deleted"),
    breaks("nor keep its messages", [*ORPHAN, reads_as("b", "work")], "runs-never-adopted",
           runs_on_delete="deleted", handles=PLAIN_HANDLES),
    breaks("the id's next holder is its parent",
           [*ORPHAN, Recreate("c", "a"), shows("parent", chat="b", answer=ID_OF_A)],
           "runs-never-adopted", runs_on_delete="kept"),
    breaks("it acts on that one's grants",
           [*ORPHAN, Recreate("c", "a"), Grant("c", "db", "clinic"), granted("b", True)],
           "runs-never-adopted", "grants-stay-in-scope", runs_on_delete="kept"),
    breaks("a living parent is not named", [*RUN, shows("parent", chat="b", answer=None)],
           "matches-model"),
    breaks("an orphan loses a later message", [*ORPHAN, say("b", "more"), reads_as("b", "work")],
           "matches-model", runs_on_delete="kept"),
    breaks("the run is gone, but its parent is still listed",
           [*ORPHAN, shows("chats", answer=[ID_OF_A])], "matches-model", runs_on_delete="deleted"),
)

PUBLIC = [Create("a", affiliation="clinic"), Declassify("a")]
HER_ID_RETURNS = [*PUBLIC, Delete("a"), Create("b", affiliation="clinic"), mints(ID_OF_A)]

test_audit_never_shields = table(
    "audit-never-shields",
    holds("the entry outlives its chat", [*PUBLIC, Delete("a"), shows("audit", answer=[ID_OF_A])]),
    breaks("or goes with it", [*PUBLIC, Delete("a"), shows("audit", answer=[])],
           "audit-never-shields"),
    holds("the id's next holder is private",
          [*HER_ID_RETURNS, shows("is_private", chat="b", answer=True)], ids="store"),
    breaks("or is covered by the entry",
           [*HER_ID_RETURNS, shows("is_private", chat="b", answer=False)],
           "audit-never-shields", ids="store"),
    breaks("a chat that no entry names is public",
           [*PUBLIC, Create("b", affiliation="clinic"),
            shows("is_private", chat="b", answer=False)],
           "matches-model"),
    breaks("a declassified chat stays private",
           [*PUBLIC, shows("is_private", chat="a", answer=True)], "matches-model"),
)
# fmt: on
