"""An adapter's own items, and values that the caller changes. `table.py` says how to read a row."""

from typing import ClassVar

from attrs import frozen

from sessionspec.model.features.aliasing import ChangeValues
from sessionspec.model.features.items import AppendItems
from sessionspec.model.features.selection import SELECTION, Select
from sessionspec.model.lifecycle import Create, Delete, Recreate
from sessionspec.model.operations import OnChat
from sessionspec.properties.host.aliasing import MARK
from tests.invariants.table import RAISES, A, breaks, gives, holds, reads_as, say, shows, table

CALL, RESULT = {"call": "fetch"}, {"result": 0}
STORED = [A, AppendItems("a", ('{"call": "fetch"}', '{"result": 0}'))]
CHANGED = [A, say("a", "one"), ChangeValues("a", "read")]


@frozen
class Takes(OnChat):
    is_query: ClassVar = True

    def apply(self, state):
        return SELECTION.set(state, self.chat, "taken")


def has_items(chat, *items):
    return shows("read_items", chat=chat, answer=list(items))


# fmt: off
test_items_match_the_model = table(
    "matches-model",
    holds("items come back", [*STORED, has_items("a", CALL, RESULT)]),
    holds("whatever they look like as messages", [*STORED, reads_as("a", "", "0")]),
    breaks("one is dropped", [*STORED, has_items("a", RESULT)], "matches-model"),
    breaks("they change places", [*STORED, has_items("a", RESULT, CALL)], "matches-model"),
    breaks("a field is lost", [*STORED, has_items("a", CALL, {})], "matches-model"),
    breaks("0 comes back as false",
           [*STORED, has_items("a", CALL, {"result": False})], "matches-model"),
    breaks("the append raises", [*STORED, gives(RAISES)], "matches-model"),
    breaks("the id's next holder has them",
           [*STORED, Delete("a"), Recreate("b", "a"), has_items("b", CALL)],
           "no-inheritance", ids="caller"),
    holds("a query that also writes may look like an item",
          [A, Takes("a"), has_items("a", {"taken": True})]),
    holds("a late write that starts the chat again may look like an item",
          [*STORED, Delete("a"), Select("a", "title"), has_items("a", {"title": "title"})],
          late_metadata="afresh", handles="id"),
)

test_values_are_copied = table(
    "values-are-copied",
    holds("a change reaches nothing", [*CHANGED, reads_as("a", "one")], values="copied"),
    breaks("it adds a message", [*CHANGED, reads_as("a", "one", "one")],
           "values-are-copied", values="copied"),
    breaks("it shows only later",
           [*CHANGED, say("a", "two"), reads_as("a", f"one{MARK}", "two")],
           "values-are-copied", values="copied"),
    breaks("it is not put down to another owner",
           [Create("a", owner="alice"), say("a", "one"), Create("b", owner="bruno"),
            ChangeValues("b", "passed"), reads_as("a", f"one{MARK}")],
           "values-are-copied", values="copied"),
    breaks("a later loss is not its doing", [*CHANGED, say("a", "two"), reads_as("a", "one")],
           "matches-model", values="copied"),
)
