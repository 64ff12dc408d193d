"""The built-in target with one fault in its turn loop."""

from collections.abc import Callable, Iterator, Sequence

from sessionspec.store import Handle, Message, Request, Store

from .turn_loop import Json, TurnLoop

Loop = type[TurnLoop]

# Each with the invariant that it breaks, and any report of such a fault.
LOOPS: list[tuple[Loop, str, str | None]] = []


def loop_mutant(breaks: str, report: str | None = None) -> Callable[[Loop], Loop]:
    def register(loop: Loop) -> Loop:
        LOOPS.append((loop, breaks, report))
        return loop

    return register


@loop_mutant("no-inheritance")
class AgentCachedById(TurnLoop):
    """A chat's agent is cached under its id, and outlives it."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.agents: dict[str, tuple[Handle, list[Message]]] = {}

    def history(self, chat: Handle) -> list[Message]:
        holder, cached = self.agents.get(chat.id, (chat, []))
        messages = super().history(chat) if holder == chat else cached
        self.agents[chat.id] = holder, messages
        return messages


@loop_mutant("no-inheritance")
class LateReplySavedById(TurnLoop):
    """A reply is saved, and billed, to whichever chat has the id by then."""

    def _holder(self, chat: Handle) -> Handle:
        return next((each for each in self.store.chats() if each.id == chat.id), chat)

    def save(self, chat: Handle, message: Message) -> None:
        super().save(self._holder(chat), message)

    def book(self, chat: Handle, request: Request, calls: Sequence[str]) -> None:
        super().book(self._holder(chat), request, calls)


@loop_mutant("owners-kept-apart")
class NotesIgnoreOwner(TurnLoop):
    """What the last user said is noted, and told to the LLM when the next has another name."""

    notes: tuple[str | None, str] | None = None

    def send(self, chat: Handle, text: str) -> None:
        super().send(chat, text)
        self.notes = self.store.info(chat).owner, text

    def history(self, chat: Handle) -> list[Message]:
        messages = super().history(chat)
        if self.notes and self.notes[0] != self.store.info(chat).owner:
            messages.insert(0, Message("system", self.notes[1]))
        return messages


@loop_mutant("prompt-matches-history")
class ReplyNotSaved(TurnLoop):
    """The reply that ends a turn is never stored."""

    def save(self, chat: Handle, message: Message) -> None:
        if message.role != "assistant" or message.data:
            super().save(chat, message)


@loop_mutant("prompt-matches-history")
class RetryRepeatsText(TurnLoop):
    """A request that is tried again has the user's text twice."""

    def again(self, body: Json) -> Json:
        last = body["messages"][-1]
        return body | {"messages": body["messages"] + [last] * (last["role"] == "user")}


@loop_mutant("prompt-matches-history")
class SummarySkipsMessages(TurnLoop):
    """A summary replaces the whole chat, though it was made of all but the last two messages."""

    def summarised(self, messages: Sequence[Message]) -> Sequence[Message]:
        return messages[:-2]


@loop_mutant("tool-calls-are-paired")
class CallLeftWithoutResult(TurnLoop):
    """A call whose tool failed is sent again as it was stored, with no result."""

    def paired(self, messages: Sequence[Message]) -> Iterator[Message]:
        return iter(messages)


@loop_mutant("tool-calls-are-paired")
class WindowSplitsCallAndResult(TurnLoop):
    """A window of the last six messages may begin with a tool's result."""

    def paired(self, messages: Sequence[Message]) -> Iterator[Message]:
        return iter([*super().paired(messages)][-6:])


@loop_mutant("reopen-changes-nothing")
class PinnedOnlyInMemory(TurnLoop):
    """A chat's first message is pinned beside its summary, but a restart forgets it."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.pinned: dict[Handle, Message] = {}

    def history(self, chat: Handle) -> list[Message]:
        messages = super().history(chat)
        if not messages:
            self.pinned.pop(chat, None)
        elif messages[0].role == "user":
            self.pinned[chat] = messages[0]
        elif chat in self.pinned:
            messages.insert(0, self.pinned[chat])
        return messages


@loop_mutant("usage-is-conserved", "sandbaseai/sandbase-harness/issues/77")
class UsageBookedPerEvent(TurnLoop):
    """A response's usage is stamped on each of its tool calls too, and each stamp is booked."""

    def book(self, chat: Handle, request: Request, calls: Sequence[str]) -> None:
        for id in (request.id, *calls):
            super().book(chat, Request(id, request.model, request.tokens, request.purpose), ())


@loop_mutant("usage-is-conserved")
class SummaryNotBilled(TurnLoop):
    """The request for a summary is never booked."""

    def book(self, chat: Handle, request: Request, calls: Sequence[str]) -> None:
        if request.purpose == "turn":
            super().book(chat, request, calls)


@loop_mutant("usage-is-conserved")
class FailedTurnNotBilled(TurnLoop):
    """Usage is booked once the turn has ended well, so a turn that fails costs nothing."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.unbooked: list[Request] = []

    def send(self, chat: Handle, text: str) -> None:
        self.unbooked = []
        super().send(chat, text)
        for request in self.unbooked:
            super().book(chat, request, ())

    def book(self, chat: Handle, request: Request, calls: Sequence[str]) -> None:
        self.unbooked.append(request)
