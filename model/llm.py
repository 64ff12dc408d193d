"""What the scripted LLM is told to do in a turn, and its record of what happened.

Both are plain data, and the same whichever provider's format a runtime speaks.
"""

import re
from itertools import takewhile
from typing import Literal

from attrs import frozen

from .text import PLANTED, planted_in, planted_word

Wire = Literal["chat-completions", "responses", "messages"]


@frozen
class Round:
    """One response of the LLM. With `tools` it calls them, and without it ends the turn.

    An `error` comes first, and a runtime that tries again gets the response, unless the error is
    "lasting". An "overflow" says that the prompt is too long.
    """

    tools: tuple[Literal["works", "fails"], ...] = ()
    speaks: bool = False  # It has text beside its calls.
    error: Literal["once", "lasting", "broken-stream", "overflow"] | None = None
    input: int = 100  # Besides those that were cached.
    output: int = 10
    cached: int = 0


@frozen
class Tokens:
    input: int = 0  # Besides those that were cached.
    output: int = 0
    cached: int = 0


@frozen
class PromptMessage:
    """`text` has all that the message says, and the arguments of its calls."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    calls: tuple[str, ...] = ()  # The ids of an assistant's tool calls.
    answers: str | None = None  # The id of the call whose result this is.


@frozen
class ToolCall:
    """A call that the LLM asked for. Its id and its URL both hold `word`."""

    word: str
    fails: bool = False
    was_made: bool = False  # The runtime has fetched the URL.

    @property
    def id(self) -> str:
        return f"call_{self.word}"

    @property
    def result(self) -> str:
        """The word on the page."""
        return planted_word(self.word)


@frozen
class Exchange:
    """One request, and what it got."""

    prompt: tuple[PromptMessage, ...]
    round: int | None  # Of the script. None if it is no step of the turn, as for a title.
    ending: Literal["answered", "error", "overflow", "broken"] = "answered"
    said: str | None = None  # The planted word in the response's text.
    calls: tuple[ToolCall, ...] = ()
    billed: Tokens = Tokens()
    offers_tool: bool = False
    wire: Wire = "chat-completions"

    @property
    def words(self) -> set[str]:
        """The planted words of the request."""
        return planted_in(message.text for message in self.prompt)

    @property
    def said_in_prompt(self) -> list[str]:
        """The same in order, less those in the ids and URLs of calls."""
        text = " ".join(message.text for message in self.prompt)
        return PLANTED.findall(re.sub("(/|call_)[a-z]{24}", "", text))

    @property
    def paired(self) -> list[PromptMessage]:
        """The prompt as a provider would take it: a result for each call, and no other results."""
        mended: list[PromptMessage] = []
        waiting: list[str | None] = []
        for number, message in enumerate(self.prompt):
            if message.role == "tool":
                if message.answers not in waiting:
                    continue
                waiting.remove(message.answers)
            mended.append(message)
            answered = self._answered_after(number)
            waiting += (id for id in message.calls if id in answered)
            mended += (
                PromptMessage("tool", answers=id) for id in message.calls if id not in answered
            )
        return mended

    def _answered_after(self, number: int) -> set[str | None]:
        """Only OpenAI's Responses lets other messages come between a call and its result."""
        later = self.prompt[number + 1 :]
        at_once = takewhile(lambda message: message.role == "tool", later)
        return {message.answers for message in (later if self.wire == "responses" else at_once)}


@frozen
class Record:
    """All that the LLM saw of one turn, and how the turn ended."""

    exchanges: tuple[Exchange, ...] = ()
    has_returned: bool = True  # `send` did, before anything cut it short.
    may_lose_usage: bool = False  # A crash or an error of the storage struck it.

    @property
    def replies(self) -> list[Exchange]:
        """The one that ended the turn, and any title or summary that could not be told from it."""
        answered = (each for each in self.exchanges if each.ending == "answered")
        return [each for each in answered if each.round is not None and not each.calls]

    @property
    def is_complete(self) -> bool:
        return self.has_returned and bool(self.replies)


def llms_word(text: str, round: int | None, attempt: int = 0) -> str:
    return planted_word(f"attempt {attempt} at round {round} of {text}")


def call_word(said: str, number: int) -> str:
    return planted_word(f"call {number} beside {said}")


def users_word(text: str) -> str:
    return planted_word(f"the user says {text}")


def as_sent(text: str) -> str:
    """What the runtime is given for a turn's text."""
    return f"{text} {users_word(text)}"
