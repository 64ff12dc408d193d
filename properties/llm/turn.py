"""One turn's script in play: which round a request gets, and the record of each exchange."""

import threading
from collections.abc import Sequence
from typing import Literal

from attrs import evolve

from sessionspec.model.llm import (
    Exchange,
    PromptMessage,
    Round,
    Tokens,
    ToolCall,
    as_sent,
    call_word,
    llms_word,
    users_word,
)

Place = Literal["reply", "tool"]
Hold = tuple[Place, int]  # The reply of that round, or its first tool call.

SIDE_TOKENS = Tokens(input=1000, output=7)


class Turn:
    def __init__(
        self,
        text: str,
        script: Sequence[Round],
        hold: Hold | None = None,
        patience: float | None = None,
    ) -> None:
        self.text = as_sent(text)  # What to give the runtime.
        self.exchanges: list[Exchange] = []
        self.is_held = threading.Event()  # The hold has been reached.
        self._name, self._script, self._hold = text, script, hold
        self._is_released, self._is_held_or_released = threading.Event(), threading.Event()
        self._patience = patience
        self.has_run_out = False  # Of patience, so that it went on without being released.

    def release(self) -> None:
        self._is_released.set()
        self._is_held_or_released.set()

    def wait_until_held(self, seconds: float) -> None:
        """Or until it is released, as when it has ended without reaching its hold."""
        self._is_held_or_released.wait(seconds)

    @property
    def is_waiting(self) -> bool:
        return self.is_held.is_set() and not self._is_released.is_set()

    def pause_at(self, place: Place, round: int | None) -> None:
        """Wait for `release`, if this is the hold and it has not been reached before."""
        if (place, round) == self._hold and not self.is_held.is_set():
            self.is_held.set()
            self._is_held_or_released.set()
            self.has_run_out = not self._is_released.wait(self._patience)
            self.release()

    def round_for(self, prompt: Sequence[PromptMessage]) -> int | None:
        """The round that a request asks for, or None if it is no step of this turn.

        A step has the user's text, or the latest calls once there have been any. A request that
        shows the turn's reply as said already, as a summary's may, is not one.
        """
        answered = [each for each in self.exchanges if each.ending == "answered"]
        replies = [each.said for each in answered if each.round is not None and not each.calls]
        said = " ".join(message.text for message in prompt if message.role == "assistant")
        if any(reply and reply in said for reply in replies) or self.position_in(prompt) < 0:
            return None
        return sum(bool(each.calls) for each in answered)

    def position_in(self, prompt: Sequence[PromptMessage]) -> int:
        """The last message that shows this turn to be under way, or -1."""
        signs = [users_word(self._name)]
        for exchange in self.exchanges:
            if exchange.calls and exchange.ending == "answered":
                signs = [word for call in exchange.calls for word in (call.word, call.result)]
        shown = (f"{message.text} {message.calls} {message.answers}" for message in prompt)
        found = [n for n, text in enumerate(shown) if any(sign in text for sign in signs)]
        return max(found, default=-1)

    def answer(self, request: Exchange) -> Exchange:
        """What the script has for this request, which has its prompt and its round."""
        attempt = sum(each.round == request.round for each in self.exchanges)
        word = llms_word(self._name, request.round, attempt)
        if request.round is None:
            return evolve(request, said=word, billed=SIDE_TOKENS)
        round = self._script[request.round] if request.round < len(self._script) else Round()
        error = None if attempt and round.error != "lasting" else round.error
        if error in ("once", "lasting", "overflow"):
            return evolve(request, ending="overflow" if error == "overflow" else "error")
        tools = round.tools if request.offers_tool else ()
        return evolve(
            request,
            ending="broken" if error else "answered",
            said=word if round.speaks or not tools else None,
            calls=tuple(
                ToolCall(call_word(word, n), fails=tool == "fails") for n, tool in enumerate(tools)
            ),
            billed=Tokens(round.input, round.output, round.cached),
        )

    def is_lasting(self, exchange: Exchange) -> bool:
        return exchange.round is not None and self._script[exchange.round].error == "lasting"

    def note_fetch(self, word: str) -> tuple[Exchange, ToolCall] | None:
        """The call of this turn whose URL has been fetched, if it is one of this turn's."""
        for number, exchange in enumerate(self.exchanges):
            for call in exchange.calls:
                if call.word == word:
                    made = evolve(call, was_made=True)
                    calls = tuple(made if each is call else each for each in exchange.calls)
                    self.exchanges[number] = evolve(exchange, calls=calls)
                    return exchange, call
        return None
