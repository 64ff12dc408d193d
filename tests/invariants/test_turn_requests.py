"""Whole turns, by the requests that the LLM received. `table.py` says how to read a row."""

from sessionspec.model.features.turns import Send
from sessionspec.model.lifecycle import Create, Delete, Recreate
from sessionspec.model.llm import (
    Exchange,
    PromptMessage,
    Round,
    ToolCall,
    as_sent,
    call_word,
    llms_word,
)  # fmt: skip
from sessionspec.model.transcript import ClearChat
from tests.invariants.table import RAISES, A, B, asks, breaks, gives, holds, table


def user(text):
    return PromptMessage("user", as_sent(text))


def reply(text, round=0):
    return PromptMessage("assistant", llms_word(text, round))


def turn(chat, text, *prompt):
    """A turn with a plain reply, whose request has these messages."""
    return [Send(chat, text), asks(Exchange(prompt, 0, said=llms_word(text, 0), offers_tool=True))]


ONE, TWO = (user("one"), reply("one")), (user("two"), reply("two"))
FIRST = [A, *turn("a", "one", user("one"))]
SECOND = [*FIRST, *turn("a", "two", *ONE, user("two"))]
FAILED = [
    A,
    Send("a", "one", (Round(error="lasting"),)),
    asks(Exchange((user("one"),), 0, ending="error", offers_tool=True)),
    gives(RAISES),
]
HERS = [Create("a", owner="alice"), *turn("a", "one", user("one"))]

# fmt: off
test_prompt_matches_history = table(
    "prompt-matches-history",
    holds("a request has all that went before",
          [*SECOND, *turn("a", "three", *ONE, *TWO, user("three"))]),
    holds("or only the last turn", [*SECOND, *turn("a", "three", *TWO, user("three"))],
          context="recent"),
    breaks("where all is due", [*SECOND, *turn("a", "three", *TWO, user("three"))],
           "prompt-matches-history", context=("whole", "summarised")),
    breaks("it lacks the last reply", [*FIRST, *turn("a", "two", user("one"), user("two"))],
           "prompt-matches-history"),
    breaks("it has a turn twice", [*FIRST, *turn("a", "two", *ONE, *ONE, user("two"))],
           "prompt-matches-history"),
    breaks("it has turns out of order", [*SECOND, *turn("a", "three", *TWO, *ONE, user("three"))],
           "prompt-matches-history"),
    breaks("it has what was cleared",
           [*FIRST, ClearChat("a"), *turn("a", "two", *ONE, user("two"))],
           "prompt-matches-history"),
    breaks("the turn returns with no request", [A, Send("a", "one"), asks()],
           "prompt-matches-history"),
    holds("a failed turn's text stays", [*FAILED, *turn("a", "two", user("one"), user("two"))]),
    holds("or goes", [*FAILED, *turn("a", "two", user("two"))]),
    breaks("a plain turn raises", [*FIRST, gives(RAISES)], "matches-model"),
    breaks("a dead chat's words are inherited",
           [*FIRST, Delete("a"), Recreate("b", "a"), *turn("b", "two", *ONE, user("two"))],
           "no-inheritance", memory="chat"),
    breaks("so are a living chat's", [*FIRST, B, *turn("b", "two", *ONE, user("two"))],
           "no-inheritance", memory="chat"),
    holds("unless one owner's chats may share",
          [*HERS, Create("b", owner="alice"), *turn("b", "two", *ONE, user("two"))],
          memory="owner"),
    breaks("which two owners never may",
           [*HERS, Create("b", owner="bruno"), *turn("b", "two", *ONE, user("two"))],
           "owners-kept-apart"),
)
# fmt: on

CALL = ToolCall(call_word(llms_word("one", 0), 0), was_made=True)
CALLS = PromptMessage("assistant", CALL.word, calls=(CALL.id,))
RESULT = PromptMessage("tool", CALL.result, answers=CALL.id)
ANSWER = reply("one", round=1)
WITH_A_TOOL = [
    A,
    Send("a", "one", (Round(tools=("works",)),)),
    asks(
        Exchange((user("one"),), 0, calls=(CALL,), offers_tool=True),
        Exchange((user("one"), CALLS, RESULT), 1, said=ANSWER.text, offers_tool=True),
    ),
]


def then(*prompt):
    return [*WITH_A_TOOL, *turn("a", "two", *prompt, user("two"))]


# fmt: off
test_tool_calls_are_paired = table(
    "tool-calls-are-paired",
    holds("a call is followed by its result", then(user("one"), CALLS, RESULT, ANSWER)),
    holds("both are left out", then(user("one"), ANSWER), context=("recent", "summarised")),
    breaks("where all is due", then(user("one"), ANSWER), "prompt-matches-history",
           context="whole"),
    breaks("the call has no result", then(user("one"), CALLS, ANSWER), "tool-calls-are-paired",
           context=("recent", "summarised")),
    breaks("a window begins at the result", then(RESULT, ANSWER), "tool-calls-are-paired",
           context="recent"),
    breaks("the result has no call", then(user("one"), RESULT, ANSWER), "tool-calls-are-paired"),
    breaks("the pair is there, but the reply is not", then(user("one"), CALLS, RESULT),
           "prompt-matches-history"),
)
# fmt: on
