"""Deleting single runs of an Agno session."""

from attrs import frozen

from ..extend import Feature, OnChat, State

MOST_MESSAGES = 20

old_runs = Feature("old runs")


@frozen
class DeleteOldRuns(OnChat):
    """Keeps only the last run. The model does not know where that starts, so any tail will do."""

    def apply(self, state: State) -> list[State]:
        messages = state.chats[self.chat].messages
        return [state.with_messages(self.chat, messages[n:]) for n in range(len(messages) + 1)]

    def why_not(self, state: State) -> str | None:
        if len(state.record(self.chat).messages) > MOST_MESSAGES:
            return "the chat has too many tails to tell apart"
        return None


old_runs.operation(DeleteOldRuns)
