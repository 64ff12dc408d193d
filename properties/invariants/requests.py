"""The requests of one turn, and what the claims about turns need to know of them."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from attrs import evolve, frozen

from sessionspec.model.features.held_turns import Hold, disturbs
from sessionspec.model.features.prompts import Words
from sessionspec.model.features.turns import (
    CONTEXT,
    CONTEXTS,
    MEMORY,
    RECORDS,
    TURNS,
    Context,
    Turn,
    sends_in,
)
from sessionspec.model.lifecycle import DeleteOwner
from sessionspec.model.llm import Exchange, PromptMessage, Record, users_word
from sessionspec.model.operations import Op
from sessionspec.model.state import State
from sessionspec.model.text import PLANTED, planted_in

from ..observe.step import Failure, Step


@frozen(slots=False)
class Requests:
    text: str  # Of the turn.
    handle: str  # The chat that it was sent to.
    op: Op  # The whole step, which may have other turns.
    before: State
    words: Words

    @classmethod
    def of(cls, step: Step) -> list["Requests"]:
        if not RECORDS.of(step.after):
            return []
        words = Words(step.after)
        return [
            cls(send.text, send.chat, step.op, step.before, words) for send in sends_in(step.op)
        ]

    @property
    def state(self) -> State:
        return self.words.state

    @property
    def record(self) -> Record:
        return RECORDS.of(self.state).get(self.text, Record(has_returned=False))

    @property
    def exchanges(self) -> Sequence[Exchange]:
        return self.record.exchanges

    @cached_property
    def context(self) -> Context:
        """A turn that took no effect has its chat's turns all the same, unless that was dead."""
        if context := CONTEXTS.of(self.state).get(self.text):
            return context
        chat = self.before.aliases.get(self.handle, self.handle)
        earlier = TURNS.of(self.before, chat) if chat in self.before.chats else ()
        return Context(chat, (*earlier, Turn(self.text, None, ())))

    @cached_property
    def turns(self) -> list[Turn]:
        """Those whose words it may have: its chat's, and any that its id got while it was held."""
        contexts = (CONTEXTS.of(self.state).get(send.text) for send in sends_in(self.op))
        rivals = [
            each.turns[-1] if each.chat == self.context.chat else evolve(each.turns[-1], place=None)
            for each in contexts
            if each and self._reaches(each.chat)
        ]
        known = {turn.text for turn in self.context.turns}
        return [*self.context.turns, *(turn for turn in rivals if turn.text not in known)]

    def _reaches(self, chat: str) -> bool:
        if self.state.policy.handles != "id" or not self.state.knows(self.context.chat):
            return chat == self.context.chat
        ours, theirs = self.state.record(self.context.chat), self.state.record(chat)
        return (ours.id, ours.owner) == (theirs.id, theirs.owner)

    @property
    def has_calls(self) -> bool:
        return any(each.calls for turn in self.turns for each in self.words.record(turn).exchanges)

    # Which requests are the turn's own.

    @cached_property
    def steps(self) -> list[list[Exchange]]:
        """For each round, the requests of which at least one is the turn's own.

        There are several if one for a title or a summary could not be told from it.
        """
        rounds = sorted({each.round for each in self.exchanges if each.round is not None})
        return [self._candidates(round) for round in rounds]

    def _candidates(self, round: int) -> list[Exchange]:
        asked = [each for each in self.exchanges if each.round == round]
        answered = [each for each in asked if each.ending == "answered"]
        if round == 0 and answered and answered[0].calls and not answered[0].calls[0].was_made:
            # A request for a title may have offered the tool too, and been given the calls.
            return answered + [e for e in self.exchanges if e.round is None and e.offers_tool]
        return answered or asked[-1:]

    @property
    def has_returned_unasked(self) -> bool:
        """Whether the turn was acknowledged, though the LLM was never asked about its text."""
        has_taken_effect = self.text in CONTEXTS.of(self.state)
        if self.steps or not (has_taken_effect and self.record.has_returned):
            return False
        if CONTEXT.of(self.state.policy) != "summarised":
            return True
        return not any(users_word(self.text) in each.words for each in self.exchanges)

    # What they owe.

    @cached_property
    def due_of_earlier_turns(self) -> list[list[str]]:
        return self.words.due_of(self.context.turns[:-1])

    def due(self, exchange: Exchange) -> list[list[str]]:
        round = exchange.round or 0
        could_be_a_title = not (exchange.offers_tool or self.record.is_complete)
        if could_be_a_title or (round > 0 and self._is_disturbed):
            return []
        own = self.words.due_within(self.context.turns[-1], round)
        may_have_left_the_window = round > 0 and CONTEXT.of(self.state.policy) == "recent"
        return own if may_have_left_the_window else self.due_of_earlier_turns + own

    @property
    def _is_disturbed(self) -> bool:
        op = self.op
        return isinstance(op, Hold) and any(disturbs(each, op.turn) for each in op.meanwhile)

    # Whose words they have.

    def words_in(self, prompt: Iterable[PromptMessage], also: Collection[str] = ()) -> list[str]:
        found = PLANTED.findall(" ".join(message.text for message in prompt))
        return [word for word in found if word in self.words.known or word in also]

    def said_in(self, prompt: Iterable[PromptMessage], also: Collection[str] = ()) -> list[str]:
        """Its words, less those in the ids and URLs of calls."""
        calls = {word for word, about in self.words.known.items() if about.kind == "call"}
        return [word for word in self.words_in(prompt, also) if word not in calls]

    def own_words_in(self, prompt: Sequence[PromptMessage]) -> list[str]:
        """Less what a shared memory has put in the instructions, which may repeat the chat."""
        if MEMORY.of(self.state.policy) == "owner":
            prompt = [message for message in prompt if message.role != "system"]
        words = self.words_in(prompt)
        foreign = self.words.foreign(words, self.turns)
        return [word for word in words if word not in foreign]

    def foreign_in(self, exchange: Exchange) -> list[str]:
        """A title or a summary may be any one living chat's, or that of a rival turn."""
        words = self.words_in(exchange.prompt)
        foreign = self.words.foreign(words, [*self.turns, *self._remembered()])
        if foreign and exchange.round is None:
            rivals = (evolve(self, text=send.text, handle=send.chat) for send in sends_in(self.op))
            others: list[Sequence[Turn]] = [each.turns for each in rivals]
            others += [TURNS.of(self.state, chat) for chat in self.state.chats]
            if any(not self.words.foreign(words, turns) for turns in others):
                foreign = []
        appended = exchange.words & self._appended.keys()
        may_remember = MEMORY.of(self.state.policy) == "owner"
        return foreign + sorted(
            w for w in appended if not may_remember or self.is_another_owners(w)
        )

    def _remembered(self) -> list[Turn]:
        """Under memory="owner", all of the owner's turns since that owner was last deleted."""
        if MEMORY.of(self.state.policy) != "owner":
            return []
        turns: list[Turn] = []
        for op in self.state.history:
            if isinstance(op, DeleteOwner) and op.owner == self._owner:
                turns.clear()
            contexts = (CONTEXTS.of(self.state).get(send.text) for send in sends_in(op))
            turns += (c.turns[-1] for c in contexts if c and self._owner_of(c.chat) == self._owner)
        return turns

    @cached_property
    def _appended(self) -> dict[str, str]:
        """The chat of each word that was appended. A chat with turns has none of them."""
        chats = {**self.state.dead, **self.state.chats}
        return {
            word: name
            for name, chat in chats.items()
            for word in planted_in(message.text for message in chat.messages + chat.dropped)
        }

    def is_another_owners(self, word: str) -> bool:
        return self._owner_of(self._chat_of(word)) != self._owner

    def _chat_of(self, word: str) -> str:
        if word not in self.words.known:
            return self._appended[word]
        return CONTEXTS.of(self.state).get(self.words.known[word].turn, self.context).chat

    @property
    def _owner(self) -> str | None:
        return self._owner_of(self.context.chat)

    def _owner_of(self, chat: str) -> str | None:
        return self.state.record(chat).owner if self.state.knows(chat) else None

    # For a reader.

    def lines(self, words: Sequence[str]) -> list[str]:
        known = self.words.known
        names = {word: known.get(word) or f"a message of {self._appended[word]}" for word in words}
        return [f"{names[word]}: {word}" for word in words]

    def messages(self, prompt: Iterable[PromptMessage]) -> list[str]:
        return [f"{message.role}: {self._gist(message)}" for message in prompt]

    def _gist(self, message: PromptMessage) -> str:
        if message.role == "tool":
            return f"the result of {self._call(str(message.answers))}"
        words = (self.words.known[word] for word in self.words_in([message]))
        said = [str(word) for word in words if word.kind != "call"]
        return ", ".join([*said, *map(self._call, message.calls)]) or "other text"

    def _call(self, id: str) -> str:
        known = (self.words.known[word] for word in self.words.within([id]))
        return str(next(known, f"the call {id}"))

    def failure(self, subject: str, exchange: Exchange, due: list[str], sent: list[str]) -> Failure:
        number = self.exchanges.index(exchange) + 1
        question = f"request {number} of {self.text}"
        return Failure(subject, question, due, sent, is_harmless=True)
