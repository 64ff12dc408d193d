"""What the model can say of a read, once chats have had turns."""

from ..answers import Anything
from ..state import State
from . import bills
from .prompts import Transcript
from .turns import CONTEXTS, DELETED_CHARGES, TURNS, any_has_turns

# The reads of the whole store that do not depend on what its chats have said.
OF_IDS_ALONE = ("chats", "chats_of", "lookup", "page_chats", "listing", "audit", "selection")


def answer_beside_turns(state: State, method: str, chat: str | None) -> object:
    """None where turns make no difference. What a runtime has stored for them is not known."""
    if not CONTEXTS.of(state):
        return None
    if chat is not None:
        return _of_a_chat(state, method, chat) if TURNS.of(state, chat) else None
    if method == "deleted_usage" and (any_has_turns(state) or DELETED_CHARGES.of(state)):
        return bills.deleted_usage(state)
    if method in OF_IDS_ALONE or not any_has_turns(state):
        return None
    if method in ("total_usage", "total_usage_from_events"):
        return bills.total_usage(state)
    return Anything()


def _of_a_chat(state: State, method: str, chat: str) -> object:
    if method in ("usage", "usage_from_events"):
        return bills.usage(state, chat)
    return Transcript(state, chat) if method == "read" else Anything()
