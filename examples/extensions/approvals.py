"""A request for approval, which is answered later:  sessionspec check approvals:Faulty"""

from collections.abc import Iterator, Mapping

from attrs import frozen
from hypothesis import strategies as st
from toy_store import ToyStore

from sessionspec.properties.extend import (
    Effect,
    Failure,
    Feature,
    OnChat,
    Refusal,
    Slot,
    State,
    Step,
    from_state,
    planted_words,
)

REQUESTS = Slot[Mapping[str, str]]("requests", {})  # Each is "pending", "allowed" or "denied".
approvals = Feature("approvals")


@frozen
class Ask(OnChat):
    """Opens a request, under a key that is new."""

    key: str

    def apply(self, state: State) -> Effect:
        requests = REQUESTS.of(state, self.chat)
        if self.key in requests:
            return Refusal("the key is taken")
        return REQUESTS.set(state, self.chat, {**requests, self.key: "pending"})


@frozen
class Answer(OnChat):
    """Settles a request that is pending, and is refused for any other."""

    key: str
    verdict: str

    def apply(self, state: State) -> Effect:
        requests = REQUESTS.of(state, self.chat)
        if requests.get(self.key) != "pending":
            return Refusal("no such request is pending")
        return REQUESTS.set(state, self.chat, {**requests, self.key: self.verdict})


def keys(state: State, chat: str) -> st.SearchStrategy[str]:
    return st.sampled_from(list(REQUESTS.of(state, chat)) or ["unknown"])


approvals.operation(Ask, key=planted_words)
approvals.operation(Answer, key=from_state(keys), verdict=st.sampled_from(["allowed", "denied"]))


@approvals.read
def requests_of(state: State, chat: str) -> dict[str, str]:
    """Each request's key, and what has become of it."""
    return dict(REQUESTS.of(state, chat))


@approvals.invariant
def allowed_only_by_an_answer(step: Step) -> Iterator[Failure]:
    """A request reads as allowed only if somebody allowed it, in that chat."""
    for read, requests in step.answers("requests_of"):
        answers = [op for op in step.life_of(str(read.chat)) if isinstance(op, Answer)]
        allowed = {op.key for op in answers if op.verdict == "allowed"}
        if any(status == "allowed" and key not in allowed for key, status in requests.items()):
            yield step.wrong_answer(read)


class Sound(ToyStore):
    extensions = (approvals,)
    tables = """CREATE TABLE IF NOT EXISTS requests (
        chat TEXT REFERENCES chats ON DELETE CASCADE, key TEXT, status TEXT,
        PRIMARY KEY (chat, key));"""

    def ask(self, chat: str, key: str) -> None:
        self.db.execute("INSERT INTO requests VALUES (?, ?, 'pending')", [chat, key])

    def answer(self, chat: str, key: str, verdict: str) -> None:
        update = "UPDATE requests SET status = ? WHERE chat = ? AND key = ? AND status = 'pending'"
        if not self.db.execute(update, [verdict, chat, key]).rowcount:
            raise LookupError(key)

    def requests_of(self, chat: str) -> dict[str, str]:
        return dict(self.db.execute("SELECT key, status FROM requests WHERE chat = ?", [chat]))


class Faulty(Sound):
    """It takes any answer for a yes."""

    def answer(self, chat: str, key: str, verdict: str) -> None:
        super().answer(chat, key, "allowed" if verdict else "denied")
