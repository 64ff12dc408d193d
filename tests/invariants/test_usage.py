"""Token accounting. `table.py` says how to read a row."""

from sessionspec.model.features.usage import RecordUsage
from sessionspec.model.lifecycle import Delete, Fork
from sessionspec.model.transcript import Rewind
from tests.invariants.table import RAISES, REFUSED, A, breaks, gives, holds, say, shows, table

TEN = [A, say("a", "question"), RecordUsage("a", "r1", input=10, copies=2)]
FIVE_MORE = RecordUsage("a", "r2", input=5)


def counter(tokens, chat="a"):
    return shows("usage", chat=chat, answer={"input": tokens})


def events(tokens):
    return shows("usage_from_events", chat="a", answer={"input": tokens})


def deleted(*tokens):
    counts = {"output": 0, "cache_read": 0, "cache_write": 0}
    rows = [["2026-03-01", "small", {"input": each, **counts}] for each in tokens]
    return shows("deleted_usage", answer=rows)


# fmt: off
test_usage_sums_agree = table(
    "usage-sums-agree",
    holds("both give what was recorded", [*TEN, counter(10), events(10)]),
    breaks("events count the copies", [*TEN, counter(10), events(30)],
           "usage-sums-agree", "usage-is-conserved"),
    breaks("the counter is missed", [*TEN, counter(0), events(10)],
           "usage-sums-agree", "usage-is-conserved"),
    breaks("the overall sums differ",
           [*TEN, shows("total_usage", answer={"input": 10}),
            shows("total_usage_from_events", answer={"input": 30})],
           "usage-sums-agree", "usage-is-conserved"),
    holds("one leaves out a count that the other keeps",
          [*TEN, counter(10), shows("usage_from_events", chat="a", answer={"output": 0})]),
    breaks("both are wrong alike", [*TEN, counter(7), events(7)], "usage-is-conserved"),
    breaks("one raises", [*TEN, counter(10), shows("usage_from_events", chat="a", answer=RAISES)],
           "matches-model"),
)

test_usage_is_conserved = table(
    "usage-is-conserved",
    holds("two requests add up", [*TEN, FIVE_MORE, counter(15)], usage_in_turn="added"),
    breaks("the second replaces the first", [*TEN, FIVE_MORE, counter(5)], "usage-is-conserved",
           usage_in_turn="added"),
    holds("as the policy may say", [*TEN, FIVE_MORE, counter(5)], usage_in_turn="replaced"),
    breaks("though only within a turn", [*TEN, say("a", "next"), FIVE_MORE, counter(5)],
           "usage-is-conserved"),
    holds("spend outlives a rewind", [*TEN, Rewind("a"), counter(10)], usage_on_rewind="kept"),
    breaks("or does not", [*TEN, Rewind("a"), counter(0)], "usage-is-conserved",
           usage_on_rewind="kept"),
    holds("a rewind refunds it", [*TEN, Rewind("a"), counter(0)], usage_on_rewind="refunded"),
    breaks("or fails to", [*TEN, Rewind("a"), counter(10)], "usage-is-conserved",
           usage_on_rewind="refunded"),
    holds("spend outlives a delete", [*TEN, Delete("a"), deleted(10)], spend_on_delete="kept"),
    breaks("or is dropped", [*TEN, Delete("a"), deleted()], "usage-is-conserved",
           spend_on_delete="kept"),
    holds("as it may be by default", [*TEN, Delete("a"), deleted()], spend_on_delete="gone"),
    breaks("a fork is billed for its source", [*TEN, Fork("b", "a"), counter(10, chat="b")],
           "usage-is-conserved", "no-inheritance"),
    holds("a repeated request counts once", [*TEN, TEN[-1], counter(10)],
          repeated_request="ignored"),
    breaks("or twice", [*TEN, TEN[-1], counter(20)], "usage-is-conserved",
           repeated_request="ignored"),
    holds("one with other figures is refused",
          [*TEN, RecordUsage("a", "r1", input=3), gives(REFUSED)], repeated_request="ignored"),
    breaks("or is taken", [*TEN, RecordUsage("a", "r1", input=3)], "usage-is-conserved",
           repeated_request="ignored"),
    breaks("bad input that is taken has lost no spend",
           [*TEN, RecordUsage("a", "r2", model="\ud800")], "matches-model", bad_input="refused"),
    breaks("nor has a record that raises", [*TEN, gives(RAISES)], "matches-model"),
    breaks("nor spend that is kept under the wrong day",
           [*TEN, Delete("a"),
            shows("deleted_usage", answer=[["1970-01-01", *deleted(10).value[0][1:]]])],
           "matches-model", spend_on_delete="kept"),
)
# fmt: on
