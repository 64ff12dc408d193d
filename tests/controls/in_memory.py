"""A correct store in memory, with async methods:  sessionspec check in_memory:Chats

Where the contract leaves a choice, this one is lenient:

- each owner has ids of their own, and the whole-store reads cover the default owner alone;
- any id is kept, and a create under a living id returns that chat;
- a write to a deleted chat is ignored, and a read of one is empty;
- a batch goes in one message at a time;
- a clear drops only messages, a fork copies fields, and runs are deleted with their parent;
- a snapshot is an edit counter, and search is by substring.
"""

import asyncio
import functools
import itertools
from copy import deepcopy
from dataclasses import dataclass, field
from typing import ClassVar

COUNTS = ("input", "output", "cache_read", "cache_write")


@dataclass(frozen=True)
class Handle:
    owner: str | None
    id: str


@dataclass(eq=False)
class Chat:
    version: int = -1
    messages: list = field(default_factory=list)
    fields: dict = field(default_factory=dict)
    parent: Handle | None = None
    affiliation: str | None = None
    declassified: bool = False
    selection: str | None = None
    checkpoints: list = field(default_factory=list)
    grants: set = field(default_factory=set)
    requests: list = field(default_factory=list)


def suspending(method):
    """Makes a method async, with a suspension before its work and another after.

    The work itself never suspends, so a cancelled call has done all of it or none. Arguments and
    results are copied, as if they had crossed a network.
    """

    @functools.wraps(method)
    async def call(self, *arguments):
        await asyncio.sleep(0)
        result = deepcopy(method(self, *deepcopy(arguments)))
        await asyncio.sleep(0)
        return result

    return call


def totals(requests):
    return {count: sum(request[count] for request in requests) for count in COUNTS}


def events(requests):
    return [
        {key: request[key] for key in ("id", "model", "purpose", *COUNTS)} | {"copy": n > 0}
        for request in requests
        for n in range(1 + request["copies"])
    ]


def totals_from_events(requests):
    return totals([event for event in events(requests) if not event["copy"]])


class Chats:
    field_scopes: ClassVar = {"summary": "chat", "memory": "owner", "config": "app"}
    policy: ClassVar = {
        "sharing": "tasks",
        "late_write": "ignored",
        "late_usage": "ignored",
        "field_values": "json",
        "message_data": "kept",
        "runs_on_delete": "deleted",
        "undone_change": "stale",
    }

    def __init__(self, folder):
        self._chats = {}
        self._owner_fields = {}
        self._app_fields = {}
        self._audit = []
        # One counter for all chats, so that a version also tells whose snapshot it is.
        self._versions = itertools.count()

    # Lifecycle

    @suspending
    def create(self, id):
        return self._open(Handle(None, id), Chat())

    @suspending
    def create_for(self, owner, id):
        return self._open(Handle(owner, id), Chat())

    @suspending
    def create_private(self, id, affiliation):
        return self._open(Handle(None, id), Chat(affiliation=affiliation))

    @suspending
    def fork(self, chat, keep, id):
        source = self._chats[chat]
        copy = Chat(
            messages=source.messages[:keep],
            fields=dict(source.fields),
            affiliation=source.affiliation,
        )
        return self._add(Handle(chat.owner, id), copy)

    @suspending
    def spawn(self, parent, id):
        run = Chat(parent=parent, affiliation=self._chats[parent].affiliation)
        return self._add(Handle(parent.owner, id), run)

    @suspending
    def export_chat(self, chat):
        source = self._chats[chat]
        return chat.owner, source.messages, source.fields, source.affiliation

    @suspending
    def import_chat(self, dump, id):
        owner, messages, fields, affiliation = dump
        copy = Chat(messages=messages, fields=fields, affiliation=affiliation)
        return self._add(Handle(owner, id), copy)

    @suspending
    def delete(self, chat):
        doomed = [handle for handle in self._chats if chat in self._lineage(handle)]
        for handle in doomed:
            del self._chats[handle]

    @suspending
    def delete_owner(self, owner):
        for handle in self._owned_by(owner):
            del self._chats[handle]
        self._owner_fields.pop(owner, None)

    @suspending
    def reset(self):
        self._chats.clear()

    @suspending
    def chats(self):
        return [handle.id for handle in self._owned_by(None)]

    @suspending
    def chats_of(self, owner):
        return [handle.id for handle in self._owned_by(owner)]

    @suspending
    def page_chats(self, cursor, size):
        ids = sorted(handle.id for handle in self._owned_by(None))
        rest = [id for id in ids if cursor is None or id > cursor]
        return rest[:size], rest[size - 1] if len(rest) > size else None

    @suspending
    def parent(self, chat):
        parent = self._find(chat).parent
        return parent.id if parent else None

    # Messages

    async def append(self, chat, messages):
        await asyncio.sleep(0)
        # Found once, so that the rest of a batch cannot land in the id's next holder.
        target = self._find(chat)
        for message in deepcopy(messages):
            target.messages.append(message)
            target.version = next(self._versions)
            await asyncio.sleep(0)

    @suspending
    def read(self, chat):
        return self._find(chat).messages

    @suspending
    def count_messages(self, chat):
        return len(self._find(chat).messages)

    @suspending
    def tail(self, chat, count):
        return self._find(chat).messages[-count:] if count else []

    @suspending
    def rewind(self, chat, count):
        if count:
            target = self._find(chat)
            self._replace(target, target.messages[:-count])

    @suspending
    def clear_chat(self, chat):
        self._replace(self._find(chat), [])

    @suspending
    def snapshot(self, chat):
        return self._chats[chat].version

    @suspending
    def rewrite(self, chat, snapshot, messages):
        target = self._chats[chat]
        if snapshot != target.version:
            raise ValueError("the snapshot is stale")
        self._replace(target, messages)

    @suspending
    def search(self, chat, query):
        words = query.casefold().split()
        return [
            {"id": handle.id, "text": message["text"]}
            for handle in (self._owned_by(None) if chat is None else [chat])
            for message in self._find(handle).messages
            if all(word in message["text"].casefold() for word in words)
        ]

    # What else a chat owns

    @suspending
    def set_field(self, chat, name, value):
        self._fields(chat, name)[name] = value

    @suspending
    def get_field(self, chat, name):
        return self._fields(chat, name).get(name)

    @suspending
    def select(self, chat, value):
        self._find(chat).selection = value

    @suspending
    def selection(self, chat):
        return self._find(chat).selection

    @suspending
    def checkpoint(self, chat, files):
        self._find(chat).checkpoints.append(files)

    @suspending
    def checkpoints(self, chat):
        return self._find(chat).checkpoints

    @suspending
    def grant(self, chat, extension, affiliation):
        target = self._find(chat)
        if target.parent:
            raise ValueError("a run holds no grants")
        target.grants.add((extension, affiliation))

    @suspending
    def revoke(self, chat, extension, affiliation):
        self._find(chat).grants.discard((extension, affiliation))

    @suspending
    def is_granted(self, chat, extension, affiliation):
        holders = [self._find(handle) for handle in self._lineage(chat)]
        return any((extension, affiliation) in holder.grants for holder in holders)

    @suspending
    def is_private(self, chat):
        target = self._find(chat)
        return target.affiliation is not None and not target.declassified

    @suspending
    def declassify(self, chat):
        if chat in self._chats:
            self._chats[chat].declassified = True
            self._audit.append(chat.id)

    @suspending
    def audit(self):
        return self._audit

    # Usage

    @suspending
    def record_usage(self, chat, request):
        self._find(chat).requests.append(request)

    @suspending
    def usage(self, chat):
        return totals(self._find(chat).requests)

    @suspending
    def usage_events(self, chat):
        return events(self._find(chat).requests)

    @suspending
    def usage_from_events(self, chat):
        return totals_from_events(self._find(chat).requests)

    @suspending
    def total_usage(self):
        return totals(self._default_owners_requests())

    @suspending
    def total_usage_from_events(self):
        return totals_from_events(self._default_owners_requests())

    def _find(self, handle):
        """The chat, or else an empty one that nothing keeps."""
        return self._chats.get(handle) or Chat()

    def _open(self, handle, chat):
        return handle if handle in self._chats else self._add(handle, chat)

    def _add(self, handle, chat):
        if handle in self._chats:
            raise ValueError("the id is taken")
        chat.version = next(self._versions)
        self._chats[handle] = chat
        return handle

    def _replace(self, chat, messages):
        if chat.messages or messages:
            chat.messages = messages
            chat.version = next(self._versions)

    def _owned_by(self, owner):
        return [handle for handle in self._chats if handle.owner == owner]

    def _lineage(self, handle):
        while handle:
            yield handle
            handle = self._find(handle).parent

    def _fields(self, handle, name):
        scope = self.field_scopes[name]
        if scope == "chat" or handle not in self._chats:
            return self._find(handle).fields
        if scope == "owner":
            return self._owner_fields.setdefault(handle.owner, {})
        return self._app_fields

    def _default_owners_requests(self):
        chats = [self._chats[handle] for handle in self._owned_by(None)]
        return [request for chat in chats for request in chat.requests]
