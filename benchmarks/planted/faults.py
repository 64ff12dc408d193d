"""Faults from public bug reports, each planted in a subclass of the sound store.

The reports are the first 24 about storage among the results of ten general searches, taken rank by
rank. Results that state no symptom, or that their author could not reproduce, were passed over.
Where a report gives no cause, its symptom is planted, under the conditions that it names.
"""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .sound import DEFAULT_OWNER, LOCK_WAIT_SECONDS, SCHEMA, Chats, Handle, Message, stored_owner

DAY = 86_400


class Fault(Chats):
    """The sound store with one fault, and the address of the report that describes it."""

    report: str

    @contextmanager
    def _waiting_at_most(self, milliseconds: int) -> Iterator[None]:
        with self._lock:
            self._sql(f"PRAGMA busy_timeout = {milliseconds}")
            try:
                yield
            finally:
                self._sql(f"PRAGMA busy_timeout = {LOCK_WAIT_SECONDS * 1000}")


class MarksMessages(Fault):
    """A base for faults that single out some messages. A mark goes with its message."""

    schema = f"""{SCHEMA};
    CREATE TABLE IF NOT EXISTS marked (
        message INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE)"""

    def _mark_all(self, chat: Handle) -> None:
        n = self._row(chat)["n"]
        self._sql("INSERT OR IGNORE INTO marked SELECT n FROM messages WHERE chat = ?", n)


class LosesMarkedOnOpen(MarksMessages):
    """A base for faults that hold messages only in memory: marked ones end with a restart."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        with self._writing():
            for row in self._sql("DELETE FROM messages WHERE n IN marked RETURNING chat"):
                self._changed(row["chat"], -1)


def _is_busy(error: sqlite3.OperationalError) -> bool:
    return error.sqlite_errorcode == sqlite3.SQLITE_BUSY


class GoneTheNextDay(Fault):
    """Chats that were last written a day or more ago are gone when the store is next opened."""

    report = "https://github.com/stackblitz/bolt.new/issues/2244"
    schema = f"{SCHEMA}; CREATE TABLE IF NOT EXISTS clock (n INTEGER PRIMARY KEY, seconds REAL)"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        with self._writing():
            for row in self._sql("SELECT seconds FROM clock"):
                self._clock = row["seconds"]
            self._sql("DELETE FROM chats WHERE updated <= ?", self._now() - DAY)

    def set_clock(self, seconds: float) -> None:
        super().set_clock(seconds)
        self._sql("REPLACE INTO clock VALUES (1, ?)", seconds)


class SavesOnlyTheLastTurn(LosesMarkedOnOpen):
    """Each turn is saved over the earlier ones, which shows only after a restart."""

    report = "https://github.com/ai-ecoverse/slicc/pull/175"

    def append(self, chat: Handle, messages: list[Message]) -> None:
        with self._writing():
            if messages:
                self._mark_all(chat)
            super().append(chat, messages)


class StateStaysStaleUnderLoad(Fault):
    """A chat's field silently keeps its old value when a long write holds the lock."""

    report = "https://github.com/bytedance/deer-flow/issues/3115"

    def set_field(self, chat: Handle, name: str, value: object) -> None:
        if self.field_scopes[name] != "chat":
            super().set_field(chat, name, value)
            return
        try:
            with self._waiting_at_most(10):
                super().set_field(chat, name, value)
        except sqlite3.OperationalError as error:
            if not _is_busy(error):
                raise


class ImportedMessagesAreNotShown(MarksMessages):
    """Messages that a chat was imported with are counted and found, but never read back."""

    report = "https://github.com/nowledge-co/community/issues/377"

    def import_chat(self, dump: str, id: str) -> Handle:
        with self._writing():
            copy = super().import_chat(dump, id)
            self._mark_all(copy)
        return copy

    def read(self, chat: Handle) -> list[Message]:
        query = "SELECT role, text FROM messages WHERE chat = ? AND n NOT IN marked ORDER BY n"
        with self._reading():
            return [dict(row) for row in self._sql(query, self._row(chat)["n"])]


class RewriteTruncatesFirst(Fault):
    """A rewrite empties the chat before it writes, so a failure between the two loses it all."""

    report = "https://github.com/NousResearch/hermes-agent/pull/3561"

    def rewrite(self, chat: Handle, snapshot: tuple[int, int], messages: list[Message]) -> None:
        super().rewrite(chat, snapshot, [])
        self.append(chat, messages)


class AppendSkipsTheSearchTable(Fault):
    """An append succeeds without writing to the table that search reads."""

    report = "https://github.com/chalie-ai/chalie/issues/737"

    def append(self, chat: Handle, messages: list[Message]) -> None:
        with self._writing():
            [[last]] = self._sql("SELECT coalesce(max(n), 0) FROM messages")
            super().append(chat, messages)
            self._sql("DELETE FROM search_index WHERE message > ?", last)


class AdoptsAFresherRunsTranscript(Fault):
    """On opening, a chat takes the transcript of one of its runs if that was written later."""

    report = "https://github.com/agent-of-empires/agent-of-empires/issues/3773"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        with self._writing():
            for row in self._sql("SELECT * FROM chats WHERE NOT is_run"):
                freshest = self._sql(
                    "SELECT chat FROM messages JOIN chats ON chats.n = chat"
                    " WHERE ? IN (chat, parent) ORDER BY messages.n DESC LIMIT 1",
                    row["n"],
                )
                if freshest and freshest[0]["chat"] != row["n"]:
                    self._drop(row, None)
                    self._add(row, self._messages(freshest[0]["chat"]))


class RunsKeepNoMessages(Fault):
    """A run's usage is booked, but its messages are never written."""

    report = "https://github.com/open-ace/open-ace/pull/777"

    def append(self, chat: Handle, messages: list[Message]) -> None:
        with self._writing():
            if not self._row(chat)["is_run"]:
                super().append(chat, messages)


class ChatStateIsNotSaved(Fault):
    """Setting a chat's own field succeeds, and the next call does not see it."""

    report = "https://github.com/agentuity/sdk/issues/351"

    def set_field(self, chat: Handle, name: str, value: object) -> None:
        table, _ = self._place(chat, name)
        if table != "chat_fields":
            super().set_field(chat, name, value)


class BookkeepingDoesNotWaitForTheLock(Fault):
    """The bookkeeping write after an append raises at once if another writer has the lock."""

    report = "https://github.com/vellum-ai/vellum-assistant/pull/38793"

    def append(self, chat: Handle, messages: list[Message]) -> None:
        super().append(chat, messages)
        with self._waiting_at_most(0):
            self._sql("UPDATE chats SET updated = ? WHERE id = ?", self._now(), chat.id)


class RunsMissAReopenedStore(Fault):
    """A run whose parent is older than this connection gets no store, and drops its messages."""

    report = "https://github.com/NousResearch/hermes-agent/pull/47113"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._older = {row["n"] for row in self._sql("SELECT n FROM chats")}
        self._storeless: set[int] = set()

    def spawn(self, parent: Handle, id: str) -> Handle:
        with self._writing():
            run = super().spawn(parent, id)
            row = self._row(run)
        if row["parent"] in self._older:
            self._storeless.add(row["n"])
        return run

    def append(self, chat: Handle, messages: list[Message]) -> None:
        with self._writing():
            if self._row(chat)["n"] not in self._storeless:
                super().append(chat, messages)


class RunOverwritesAChatOnClose(Fault):
    """Closing saves each run under a name made from its parent's, over any chat of that name."""

    report = "https://github.com/MervinPraison/PraisonAI/issues/4120"

    def close(self) -> None:
        with self._writing():
            chats = {row["n"]: row for row in self._sql("SELECT * FROM chats")}
            by_file = {self._file(row["id"]): row for row in chats.values()}
            for run in chats.values():
                if run["parent"] is not None:
                    name = self._file(f"{chats[run['parent']]['id']}_{run['id']}:agent")
                    if name in by_file:
                        self._drop(by_file[name], None)
                        self._add(by_file[name], self._messages(run["n"]))
        super().close()

    @staticmethod
    def _file(id: str) -> str:
        return re.sub(r"[^A-Za-z0-9_-]", "_", id)


class SecondOwnerSearchesTheFirsts(Fault):
    """A second owner who uses a living chat's id cannot write, but searches the first's chat."""

    report = "https://github.com/MemMachine/MemMachine/issues/320"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._joined: dict[Handle, int] = {}

    def create_for(self, owner: str, id: str) -> Handle:
        chat = Handle(id, stored_owner(owner))
        with self._writing():
            for row in self._sql("SELECT n FROM chats WHERE id = ? AND owner != ?", id, chat.owner):
                self._joined[chat] = row["n"]
                return chat
            return super().create_for(owner, id)

    def search(self, chat: Handle | None, query: str) -> list[dict[str, str]]:
        with self._reading():
            if chat is not None and chat in self._joined:
                for row in self._sql("SELECT * FROM chats WHERE n = ?", self._joined[chat]):
                    chat = Handle(row["id"], row["owner"])
            return super().search(chat, query)


class ResumedChatRefusesAppends(Fault):
    """After a restart, an append is refused as too short unless the history was read first."""

    report = "https://github.com/hAcKlyc/MyAgents/issues/381"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._unloaded = {row["n"] for row in self._sql("SELECT n FROM chats")}

    def read(self, chat: Handle) -> list[Message]:
        with self._reading():
            self._unloaded.discard(self._row(chat)["n"])
            return super().read(chat)

    def append(self, chat: Handle, messages: list[Message]) -> None:
        with self._writing():
            row = self._row(chat)
            if row["n"] in self._unloaded and len(messages) < row["message_count"]:
                raise RuntimeError("the history in memory is shorter than the one on disk")
            self._unloaded.discard(row["n"])
            super().append(chat, messages)


class FirstAppendPrecedesTheChat(Fault):
    """A new chat is saved only after its first messages, so that append finds no chat."""

    report = "https://github.com/mastra-ai/mastra/pull/10881"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._unsaved: set[int] = set()

    def create(self, id: str) -> Handle:
        with self._writing():
            return self._hold(super().create(id))

    def create_for(self, owner: str, id: str) -> Handle:
        with self._writing():
            return self._hold(super().create_for(owner, id))

    def append(self, chat: Handle, messages: list[Message]) -> None:
        with self._writing():
            n = self._row(chat)["n"]
            if messages and n in self._unsaved:
                self._unsaved.remove(n)
                raise LookupError(f"no chat {chat.id!r}")
            super().append(chat, messages)

    def _hold(self, chat: Handle) -> Handle:
        self._unsaved.add(self._row(chat)["n"])
        return chat


class RunsWriteNoLongTermMemory(Fault):
    """An owner's field that is set through a run is silently not written."""

    report = "https://github.com/shyftlabs/continuum/issues/39"

    def set_field(self, chat: Handle, name: str, value: object) -> None:
        with self._writing():
            if not (self._row(chat)["is_run"] and self.field_scopes[name] == "owner"):
                super().set_field(chat, name, value)


class SearchGivesOneFixedHit(Fault):
    """A search of the whole store gives the same single message for every query."""

    report = "https://github.com/chalie-ai/chalie/issues/995"

    def search(self, chat: Handle | None, query: str) -> list[dict[str, str]]:
        if chat is not None:
            return super().search(chat, query)
        return [{"id": row["id"], "text": row["text"]} for row in self._indexed(None)[:1]]


class OpenedUnderLockNeverIndexes(Fault):
    """An instance that opens while another is writing silently indexes nothing from then on."""

    report = "https://github.com/NousResearch/hermes-agent/pull/2939"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        try:
            with self._waiting_at_most(0), self._writing():
                self._indexing = True
        except sqlite3.OperationalError:
            self._indexing = False

    def _index(self, message: int, text: str) -> None:
        if self._indexing:
            super()._index(message, text)


class OnlyRunsReachTheDisk(LosesMarkedOnOpen):
    """Fields and runs' messages survive a restart, but the messages of other chats do not."""

    report = "https://github.com/anthropics/claude-code/issues/20612"

    def _add(self, row: sqlite3.Row, messages: list[Message]) -> None:
        super()._add(row, messages)
        if not row["is_run"]:
            self._mark_all(Handle(row["id"], row["owner"]))


class RecallIgnoresTheUser(Fault):
    """A query for one user's memories gives those of every user."""

    report = "https://github.com/CaviraOSS/LongMemory/issues/97"

    def _recall(self, n: int, user: str) -> list[str]:
        rows = self._sql("SELECT text FROM memories WHERE chat = ? ORDER BY n", n)
        return [row["text"] for row in rows]


class OldChatsDropUserMessages(Fault):
    """In a chat that is nearly three months old, user messages are lost and the others kept."""

    report = "https://github.com/openclaw/openclaw/issues/127736"

    def append(self, chat: Handle, messages: list[Message]) -> None:
        with self._writing():
            if self._now() - self._row(chat)["created"] >= 80 * DAY:
                messages = [message for message in messages if message["role"] != "user"]
            super().append(chat, messages)


class SearchNeverReadsTheQuery(Fault):
    """A search of one chat gives the same five messages for every query."""

    report = "https://github.com/bobmatnyc/trusty-tools/issues/4836"

    def search(self, chat: Handle | None, query: str) -> list[dict[str, str]]:
        if chat is None:
            return super().search(chat, query)
        return [{"id": row["id"], "text": row["text"]} for row in self._indexed(chat)[:5]]


class CounterUpdateOmitsTheOwner(Fault):
    """User and system messages are counted without the owner, so an owned chat's count lags."""

    report = "https://github.com/open-ace/open-ace/issues/2468"

    def append(self, chat: Handle, messages: list[Message]) -> None:
        missed = sum(message["role"] in ("user", "system") for message in messages)
        with self._writing():
            super().append(chat, messages)
            if chat.owner != DEFAULT_OWNER:
                update = "UPDATE chats SET message_count = message_count - ? WHERE id = ?"
                self._sql(update, missed, chat.id)


FAULTS: list[type[Fault]] = [
    GoneTheNextDay,
    SavesOnlyTheLastTurn,
    StateStaysStaleUnderLoad,
    ImportedMessagesAreNotShown,
    RewriteTruncatesFirst,
    AppendSkipsTheSearchTable,
    AdoptsAFresherRunsTranscript,
    RunsKeepNoMessages,
    ChatStateIsNotSaved,
    BookkeepingDoesNotWaitForTheLock,
    RunsMissAReopenedStore,
    RunOverwritesAChatOnClose,
    SecondOwnerSearchesTheFirsts,
    ResumedChatRefusesAppends,
    FirstAppendPrecedesTheChat,
    RunsWriteNoLongTermMemory,
    SearchGivesOneFixedHit,
    OpenedUnderLockNeverIndexes,
    OnlyRunsReachTheDisk,
    RecallIgnoresTheUser,
    OldChatsDropUserMessages,
    SearchNeverReadsTheQuery,
    CounterUpdateOmitsTheOwner,
]

# From a report's address to the reason why its fault cannot be planted.
INEXPRESSIBLE: dict[str, str] = {
    "https://github.com/ivanmalamen/LanChat/issues/11": (
        "The history file is not encrypted. No call's result shows that, an extension compares"
        " only the results of calls, and the sound store keeps plain text too."
    ),
}
