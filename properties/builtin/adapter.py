"""The built-in store behind the same interface as anyone's."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar

from attrs import asdict

from sessionspec import store as s
from sessionspec.model.answers import BAD_INPUT, GONE
from sessionspec.model.builtin.limits import FOREIGN, NEWER
from sessionspec.model.features.compaction import CHANGED
from sessionspec.model.features.grants import IS_RUN
from sessionspec.model.features.usage import CONFLICT, COUNTS
from sessionspec.store.seam import forget_minted_ids_for_test
from sessionspec.store.store import DATABASE

from .turn_loop import TOOL, TurnLoop

Data = dict[str, Any]
PAGE, ALL = 20, 10**6  # The default limit on hits, and one that is never reached.


@contextmanager
def logged_errors() -> Iterator[list[Exception]]:
    """Collects the errors that the store logs on this thread, and keeps them off the terminal."""
    errors: list[Exception] = []
    log, thread = logging.getLogger(s.__name__), threading.get_ident()

    def is_anothers(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            errors.extend(each for each in record.args or () if isinstance(each, Exception))
        return record.thread != thread

    log.addFilter(is_anothers)
    try:
        yield errors
    finally:
        log.removeFilter(is_anothers)


def _hits(search: Callable[..., list[s.Hit]], query: str) -> list[Data]:
    if len(hits := search(query)) == PAGE:
        hits = search(query, limit=ALL)
    return [{"id": hit.chat.id, "text": hit.message.text} for hit in hits]


class StoreAdapter:
    database = DATABASE
    kept_tables = ("audit",)
    tool = TOOL
    sources = ("sessionspec.store",)
    policy: ClassVar = {
        "ids": "monotone",
        "handles": "incarnation",
        "spend_on_delete": "kept",
        "erased_by": "purge-reset-close",
        "repeated_request": "ignored",
        "undone_change": "stale",
        "bad_input": "refused",
        "message_data": "kept",
        "queries": "ranked-words",
        "context": "summarised",
        "batch": "atomic",
        "durability": "power-loss",
        "field_values": "json",
        "sharing": ["threads", "processes"],
    }
    field_scopes: ClassVar[dict[str, Any]] = {"summary": "chat", "memory": "owner", "config": "app"}
    refusals: ClassVar = {
        s.ChatGone: GONE.reason,
        s.InvalidInput: BAD_INPUT.reason,
        s.StaleSnapshot: CHANGED.reason,
        s.RequestConflict: CONFLICT.reason,
        s.RunHoldsNoGrants: IS_RUN.reason,
        s.NotASessionStore: FOREIGN.reason,
        s.NewerSchema: NEWER.reason,
    }
    # The store's own methods fit these as they are.
    SAME = """delete lookup reset rewind snapshot select selection grant
        revoke is_granted declassify purge backup delete_owner""".split()  # noqa: SIM905

    def __init__(self, open_store: Callable[[Callable[[], float]], s.Store]) -> None:
        self.seconds, self.is_open = 0, True
        self.store = open_store(lambda: self.seconds)
        vars(self).update({name: getattr(self.store, name) for name in self.SAME})
        self.send = getattr(self.store, "turn_loop", TurnLoop)(self.store).send  # A mutant's own.

    def close(self) -> None:
        """A close must erase, or say that it has not. It may say so in its log."""
        self.is_open = False
        with logged_errors() as errors, self.store:  # Leaving closes it again: that is harmless.
            self.store.close()
        if errors:
            raise errors[0]

    def set_clock(self, seconds: int) -> None:
        self.seconds = seconds

    def create(self, _: None) -> s.Handle:
        return self.store.create()

    def create_private(self, _: None, affiliation: str) -> s.Handle:
        return self.store.create(affiliation=affiliation)

    def create_under(self, prefix: str, affiliation: str | None) -> s.Handle:
        return self.store.create(prefix=prefix, affiliation=affiliation)

    def spawn(self, parent: s.Handle, _: None) -> s.Handle:
        return self.store.spawn(parent)

    def fork(self, chat: s.Handle, keep: int | None, _: None) -> s.Handle:
        return self.store.fork(chat, keep)

    def recreate(self, chat_id: str) -> s.Handle | None:
        return forget_minted_ids_for_test(self.store, create=chat_id)

    def create_for(self, owner: str, _: None) -> s.Handle:
        return self.store.create(owner=owner)

    def recreate_for(self, owner: str, chat_id: str) -> s.Handle | None:
        return forget_minted_ids_for_test(self.store, create=chat_id, owner=owner)

    def chats_of(self, owner: str) -> list[str]:
        return [chat.id for chat in self.store.chats_of(owner)]

    def page_chats(self, cursor: str | None, size: int) -> tuple[list[str], str | None]:
        chats, following = self.store.page(cursor, size)
        return [chat.id for chat in chats], following

    def set_field(self, chat: s.Handle, name: str, value: object) -> None:
        self.store.set_field(chat, name, value, scope=self.field_scopes[name])

    def get_field(self, chat: s.Handle, name: str) -> object:
        return self.store.get_field(chat, name, scope=self.field_scopes[name])

    def clear_chat(self, chat: s.Handle) -> None:
        self.store.clear(chat)

    def count_messages(self, chat: s.Handle) -> int:
        return self.store.count(chat)

    def forget_ids(self) -> None:
        forget_minted_ids_for_test(self.store)

    def chats(self) -> list[str]:
        return [chat.id for chat in self.store.chats()]

    def parent(self, chat: s.Handle) -> str | None:
        parent = self.store.info(chat).parent
        return parent.id if parent else None

    def is_private(self, chat: s.Handle) -> bool:
        return self.store.info(chat).private

    def audit(self) -> list[str]:
        return [entry.chat.id for entry in self.store.audit()]

    def append(self, chat: s.Handle, messages: list[Data]) -> None:
        self.store.append(chat, *(s.Message(**message) for message in messages))

    def read(self, chat: s.Handle) -> list[Data]:
        return self.tail(chat, None)

    def tail(self, chat: s.Handle, count: int | None) -> list[Data]:
        messages = self.store.read(chat, count)
        return [{"role": m.role, "text": m.text, "data": m.data} for m in messages]

    def rewrite(self, chat: s.Handle, snapshot: s.Snapshot, messages: list[Data]) -> None:
        self.store.rewrite(chat, snapshot, *(s.Message(**message) for message in messages))

    def search(self, chat: s.Handle | None, query: str) -> list[Data]:
        return _hits(partial(self.store.search, chat) if chat else self.store.search_all, query)

    def checkpoint(self, chat: s.Handle, files: dict[str, str]) -> None:
        self.store.checkpoint(chat, {name: text.encode() for name, text in files.items()})

    def checkpoints(self, chat: s.Handle) -> list[dict[str, str]]:
        saved = (self.store.read_checkpoint(chat, key) for key in self.store.checkpoints(chat))
        return [{name: content.decode() for name, content in files.items()} for files in saved]

    def record_usage(self, chat: s.Handle, request: Data) -> None:
        tokens = s.Tokens(**{count: request[count] for count in COUNTS if request[count]})
        booked = s.Request(request["id"], request["model"], tokens, request["purpose"])
        self.store.record_usage(chat, booked, [f"call {n}" for n in range(request["copies"])])

    def usage(self, chat: s.Handle) -> Data:
        return asdict(self.store.usage(chat).from_totals)

    def usage_from_events(self, chat: s.Handle) -> Data:
        return asdict(self.store.usage(chat).from_events)

    def usage_events(self, chat: s.Handle) -> list[Data]:
        return [
            asdict(event.request, recurse=False)
            | asdict(event.request.tokens)
            | {"copy": event.stamped_on is not None}
            for event in self.store.usage_events(chat)
        ]

    def total_usage(self) -> Data:
        return asdict(self.store.spend().live.from_totals)

    def total_usage_from_events(self) -> Data:
        return asdict(self.store.spend().live.from_events)

    def deleted_usage(self) -> list[Data]:
        spend = self.store.spend().deleted.items()
        return [{"day": day, "model": name, **asdict(tokens)} for (day, name), tokens in spend]

    # For the environment alone.

    listing = chats  # Compared in order.

    def unowned_chats(self) -> list[str]:
        return [chat.id for chat in self.store.chats_of(None)]

    def search_of(self, owner: str | None, query: str) -> list[Data]:
        return _hits(partial(self.store.search_all, owner=owner), query)

    def abandon(self) -> None:
        self.is_open = False
        self.store._db.close()

    def take_write_lock(self) -> None:
        with self.store._writing():
            pass
