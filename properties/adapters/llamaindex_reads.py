"""What LlamaIndex reads beside a chat's whole history: the keys, and the part that is active."""

from attrs import frozen

from sessionspec.model.answers import Allowed, same
from sessionspec.model.transcript import Said, read

from ..extend import AnyOrder, Feature, Message, State
from ..features.return_types import IDS, MESSAGES

FEW_WORDS = 10  # Under no config does Memory archive any part of a chat that has had no more.

keys = Feature("keys")
archiving = Feature("archiving")


@frozen
class AnyTail(Allowed):
    messages: list[Said]

    def allows(self, seen: object) -> bool:
        return same(self.nearest(seen), seen)

    def nearest(self, seen: object) -> object:
        length = len(seen) if isinstance(seen, list) else 0
        return self.messages[max(len(self.messages) - length, 0) :]


def get_keys(state: State) -> AnyOrder:
    """A chat with no messages need not have a key."""
    chats = state.chats.values()
    return AnyOrder([c.id for c in chats if c.messages], [c.id for c in chats if not c.messages])


def active_messages(state: State, chat: str) -> object:
    """What an agent is given. Memory archives the oldest messages, once there are too many."""
    ever = (*state.chats[chat].dropped, *state.chats[chat].messages)
    is_all_text = all(message == Message(message.text, message.role) for message in ever)
    is_short = is_all_text and sum(len(message.text.split()) for message in ever) <= FEW_WORDS
    return read(state, chat) if is_short else AnyTail(read(state, chat))


keys.read(get_keys, returns=IDS, derived_from="read")
archiving.read(active_messages, returns=MESSAGES, derived_from="read")
