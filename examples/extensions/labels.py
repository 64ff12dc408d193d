"""Labels, and a bulk delete by label:  sessionspec check labels:Faulty"""

from typing import ClassVar

from attrs import frozen
from hypothesis import strategies as st
from toy_store import ToyStore

from sessionspec.properties.extend import AnyOrder, Feature, OnChat, Op, Outcome, Slot, State

NAMES = ("work", "homework")
LABELS = Slot[frozenset[str]]("labels", frozenset())
labels = Feature("labels")


@frozen
class AddLabel(OnChat):
    """Gives the chat a label, once however often it is added."""

    label: str

    def apply(self, state: State) -> State:
        return LABELS.set(state, self.chat, LABELS.of(state, self.chat) | {self.label})


@frozen
class DeleteLabelled(Op):
    """Deletes every chat that has the label, and returns how many there were."""

    label: str

    is_query: ClassVar = True

    def apply(self, state: State) -> Outcome:
        doomed = [chat for chat in state.chats if self.label in LABELS.of(state, chat)]
        return Outcome(state.without(*doomed), len(doomed))


labels.operation(AddLabel, label=st.sampled_from(NAMES))
labels.operation(DeleteLabelled, label=st.sampled_from(NAMES))


@labels.read
def labels_of(state: State, chat: str) -> AnyOrder:
    """The chat's labels, in any order."""
    return AnyOrder(sorted(LABELS.of(state, chat)))


class Sound(ToyStore):
    extensions = (labels,)
    tables = """CREATE TABLE IF NOT EXISTS labels (
        chat TEXT REFERENCES chats ON DELETE CASCADE, label TEXT, PRIMARY KEY (chat, label));"""
    labelled = "SELECT chat FROM labels WHERE label = ?"

    def add_label(self, chat: str, label: str) -> None:
        self.db.execute("INSERT OR IGNORE INTO labels VALUES (?, ?)", [chat, label])

    def labels_of(self, chat: str) -> list[str]:
        return self.column("SELECT label FROM labels WHERE chat = ?", chat)

    def delete_labelled(self, label: str) -> int:
        return self.db.execute(f"DELETE FROM chats WHERE id IN ({self.labelled})", [label]).rowcount


class Faulty(Sound):
    """Its filter matches part of a label."""

    labelled = "SELECT chat FROM labels WHERE instr(label, ?)"
