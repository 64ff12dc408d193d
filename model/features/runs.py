"""Sub-agent runs: chats with a parent."""

from attrs import evolve, frozen

from ..answers import GONE
from ..operations import Birth, Effect
from ..state import State


@frozen
class Spawn(Birth):
    source: str

    def apply(self, state: State) -> Effect:
        source = state.aliases.get(self.source, self.source)
        if source not in state.chats:
            return GONE
        run = evolve(state.chats[self.chat], spawner=source, parent=source)
        return state.with_chat(self.chat, run)


def parent(state: State, chat: str) -> str | None:
    name = state.chats[chat].parent
    return state.chats[name].id if name else None
