"""The model: what each read gives."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from .state import GONE, Booking, Chat, Refusal, State, split_id
from .text import words

COUNTS = ("input", "output", "cache_read", "cache_write")


class Read(NamedTuple):
    """A call to the adapter's method `what`, with the handle of `chat` if there is one."""

    what: str
    chat: str | None = None
    args: tuple[Any, ...] = ()


def answer(state: State, read: Read) -> object:
    if read.what == "search":
        return search(state, read.args[0], read.chat)
    if read.chat is None:
        return _of_store(state, read)
    if read.chat not in state.db.chats:
        return GONE
    chat = state.db.chats[read.chat]
    match read.what:
        case "read":
            return _transcript(chat)
        case "tail":
            return _transcript(chat)[max(len(chat.messages) - read.args[0], 0) :]
        case "parent":
            return chat.parent and state.ids[chat.parent]
        case "is_private":
            return chat.private
        case "is_granted":
            while chat.parent:
                chat = state.db.chats[chat.parent]
            return read.args in chat.grants
        case "checkpoints":  # None stands for one whose files are gone.
            return [dict(f) if (read.chat, f) in state.files else None for f in chat.checkpoints]
        case "selection":
            return state.selections.get(read.chat)
        case "usage" | "usage_from_events":
            return total(chat.bookings)
        case _:
            assert read.what == "usage_events"
            return [
                [request.request, request.model, request.purpose, copy > 0, total([booking])]
                for booking in chat.bookings
                for request in [booking.request]
                for copy in range(request.copies + 1)
            ]


def _of_store(state: State, read: Read) -> object:
    db = state.db
    match read.what:
        case "chats":
            return sorted(chat.id for chat in db.chats.values())
        case "listing":
            return sorted((chat.id for chat in db.chats.values()), key=split_id)
        case "lookup":
            return state.holder(read.args[0])
        case "audit":
            return [state.ids[name] for name in db.audit]
        case "total_usage" | "total_usage_from_events":
            return total([booking for chat in db.chats.values() for booking in chat.bookings])
        case _:
            assert read.what == "deleted_usage"
            return [
                [*key, total([b for b in db.deleted_spend if (b.day, b.request.model) == key])]
                for key in sorted({(b.day, b.request.model) for b in db.deleted_spend})
            ]


def search(state: State, query: str, within: str | None) -> list[tuple[str, str]] | Refusal:
    """The chat id and text of each message that has every word of the query, sorted."""
    if within is not None and within not in state.db.chats:
        return GONE
    wanted = set(words(query))
    return sorted(
        (chat.id, message.text)
        for name, chat in state.db.chats.items()
        if wanted and within in (None, name)
        for message in chat.messages
        if wanted.issubset(words(message.text))
        if message.role == "user" or state.policy.searched == "everything"
    )


def total(bookings: Iterable[Booking]) -> dict[str, int]:
    requests = [booking.request for booking in bookings]
    return {count: sum([getattr(request, count) for request in requests]) for count in COUNTS}


def _transcript(chat: Chat) -> list[tuple[str, str, object]]:
    return [(m.role, m.text, m.data and json.loads(m.data)) for m in chat.messages]
