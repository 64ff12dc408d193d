"""The calls of a saver that are optional, and that no run makes: copy_thread and prune."""

from typing import ClassVar

from attrs import frozen

from sessionspec.model.features.selection import SELECTION
from sessionspec.model.races import Race

from ..extend import Birth, Feature, Op, State
from ..features.feature import Calling
from .langgraph_history import BOOKMARKS, history
from .langgraph_interrupts import PAUSED, OnCheckpoints, interrupts

copying = Feature("copying")
pruning = Feature("pruning")


@frozen
class CopyThread(Birth):
    """The copy has "all checkpoints and writes": its past turns, and a paused run."""

    source: str

    def apply(self, state: State) -> State:
        for slot, value in state.record(self.source).slots.items():
            state = slot.set(state, self.chat, value)
        return state.with_messages(self.chat, state.record(self.source).messages)

    def why_not(self, state: State) -> str | None:
        return None if self.source in state.chats else "only a living thread is copied"


@frozen
class PruneToLatest(OnCheckpoints):
    """Only the latest checkpoint stays. The thread reads as it did, and its past turns are gone."""

    when_late: ClassVar = "removal"

    def apply(self, state: State) -> list[State]:
        """If the thread is as a bookmarked turn left it, that turn's end may be the latest."""
        now = state.chats[self.chat].messages, SELECTION.of(state, self.chat)
        may_be_latest = [
            {mark: turn._replace(has_start=False)}
            for mark, turn in BOOKMARKS.of(state, self.chat).items()
            if (turn.messages, turn.selection) == now and not PAUSED.of(state, self.chat)
        ]
        return [BOOKMARKS.set(state, self.chat, kept) for kept in (*may_be_latest, {})]


@frozen
class PruneWhole(OnCheckpoints):
    """The strategy "delete", which "removes all checkpoints"."""

    when_late: ClassVar = "removal"
    ends_chat: ClassVar = True

    def apply(self, state: State) -> State:
        return state.without(self.chat)


_ALL_OF_A_THREAD = Calling(touches=lambda _: [history.name, interrupts.name, "selection"])
copying.operation(CopyThread, _ALL_OF_A_THREAD)
pruning.operation(PruneToLatest, _ALL_OF_A_THREAD)
pruning.operation(PruneWhole)


@copying.precondition
def why_not_copied_in_a_race(state: State, op: Op) -> str | None:
    is_raced = isinstance(op, Race) and any(isinstance(each, CopyThread) for each in op.wrapped())
    return "the interface promises nothing of a copy during another call" if is_raced else None


@pruning.precondition
def why_not_pruned_in_a_race(state: State, op: Op) -> str | None:
    is_raced = isinstance(op, Race) and any(isinstance(o, OnCheckpoints) for o in op.wrapped())
    return "the interface promises nothing of a prune during another call" if is_raced else None
