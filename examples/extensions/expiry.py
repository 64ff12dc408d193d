"""Chats that expire when they have been idle:  sessionspec check expiry:Faulty"""

from attrs import frozen
from hypothesis import strategies as st
from toy_store import ToyStore

from sessionspec.properties.extend import Append, Feature, Op, Slot, State

LAST_MESSAGE = Slot[int | None]("time of the last message", None)
expiry = Feature("expiry")


@expiry.after
def a_message_is_activity(before: State, op: Op, after: State) -> State:
    if isinstance(op, Append) and op.messages:
        return LAST_MESSAGE.set(after, op.chat, after.clock)
    return after


@frozen
class Expire(Op):
    """Deletes each chat whose last message is at least `seconds` old."""

    seconds: int

    def apply(self, state: State) -> State:
        times = {chat: LAST_MESSAGE.of(state, chat) for chat in state.chats}
        cutoff = state.clock - self.seconds
        idle = [chat for chat, time in times.items() if time is not None and time <= cutoff]
        return state.without(*idle)


expiry.operation(Expire, seconds=st.sampled_from([0, 1, 3600, 86_400]))


class Sound(ToyStore):
    extensions = (expiry,)
    tables = """CREATE TABLE IF NOT EXISTS activity (
        chat TEXT PRIMARY KEY REFERENCES chats ON DELETE CASCADE, time INTEGER);"""
    idle = "SELECT chat FROM activity WHERE time <= ?"

    def set_clock(self, seconds: int) -> None:
        self.now = seconds

    def append(self, chat: str, messages: list[dict[str, str]]) -> None:
        with self.transaction():
            super().append(chat, messages)
            if messages:
                self.db.execute("REPLACE INTO activity VALUES (?, ?)", [chat, self.now])

    def expire(self, seconds: int) -> None:
        self.db.execute(f"DELETE FROM chats WHERE id IN ({self.idle})", [self.now - seconds])


class Faulty(Sound):
    """It spares a chat that is exactly as old as the limit."""

    idle = "SELECT chat FROM activity WHERE time < ?"
