"""The built-in store with one thing changed: faults that the suite must find by search."""

import json
import os
import re
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from attrs import frozen
from sqlite_fts4 import rank_bm25

from sessionspec.store import (
    ChatGone,
    Handle,
    Hit,
    InvalidInput,
    Message,
    PurgeBlocked,
    Request,
    Snapshot,
    StorageError,
    disk,
    forking,
)
from sessionspec.store.fields import ONE_FIELD, Scope
from sessionspec.store.recall import Owners
from sessionspec.store.store import DATABASE
from sessionspec.store.transcript import EVERY, Encoded, encode
from sessionspec.store.words import RUN

from .environment import Rigged
from .turn_mutants import LOOPS


@frozen
class Mutant:
    name: str
    store: type["Faulty"]
    breaks: str  # The invariant that names the harm. Others may fall with it.
    report: str | None  # A real project's report of, or fix for, such a fault. None if synthetic.

    @property
    def fault(self) -> str:
        return self.store.__doc__ or ""


MUTANTS: dict[str, Mutant] = {}
IDS = "BaranziniLab/biorouter/pull/264"
USAGE = "sandbaseai/sandbase-harness/issues/77"


def mutant(breaks: str, report: str | None = None) -> Callable[[type["Faulty"]], type["Faulty"]]:
    def register(store: type[Faulty]) -> type[Faulty]:
        name = re.sub("(?<=.)([A-Z])", r"-\1", store.__name__).lower()
        MUTANTS[name] = Mutant(name, store, breaks, report and f"https://github.com/{report}")
        return store

    return register


class Faulty(Rigged):
    swaps: ClassVar[dict[str, str]] = {}  # A pattern in the store's SQL, and what replaces it.

    def _run(self, sql: str, *args: object) -> Any:
        return super()._run(_swapped(tuple(self.swaps.items()), sql), *args)


@cache
def _swapped(swaps: tuple[tuple[str, str], ...], sql: str) -> str:
    for pattern, replacement in swaps:
        if re.search(pattern, line := " ".join(sql.split())):
            sql = re.sub(pattern, replacement, line)
    return sql


NEVER = r"\g<0> AND 0"
CLAIM = r"max\(number \+ 1, excluded.number\)"
GRANTS_BY_INCARNATION = "grants.incarnation = line.incarnation"

# Ids.


@mutant("monotone-ids", IDS)
class ReuseNewestId(Faulty):
    """The next id is the largest surviving one plus 1."""

    swaps: ClassVar = {CLAIM: "excluded.number"}


@mutant("monotone-ids", IDS)
class ResetRestartsIds(Faulty):
    """A reset clears the marks."""

    def reset(self) -> None:
        super().reset()
        with self._writing():
            self._run("DELETE FROM marks")


@mutant("matches-model", IDS)
class MarkIsACeiling(Faulty):
    """The allocator ignores chats that another writer added."""

    swaps: ClassVar = {CLAIM: "number + 1"}


@mutant("monotone-ids", IDS)
class MarksIgnoreLeftovers(Faulty):
    """An id that only leftover rows name is minted again."""

    swaps: ClassVar = {"UNION SELECT chat_id FROM retired": ""}


@mutant("monotone-ids", IDS)
class SweepBeforeMarks(Faulty):
    """The sweep destroys the leftover rows before the marks are raised above them."""

    def _survey(self) -> None:
        self._sweep()
        super()._survey()


@mutant("stale-handles-refused")
class HandleCheckedById(Faulty):
    """A handle is accepted if any chat holds its id."""

    swaps: ClassVar = {r"(?<=WHERE id = \? AND )incarnation = \?": "? IS NOT NULL"}


@mutant("stale-handles-refused", "langchain-ai/langgraph/issues/7206")
class LateWriteRevives(Faulty):
    """A write brings a deleted chat back."""

    def append(self, chat: Handle, *messages: Message) -> None:
        try:
            super().append(chat, *messages)
        except ChatGone:
            with self._writing():
                revive = (
                    "INSERT OR IGNORE INTO chats (id, incarnation, created_at) VALUES (?, ?, 0)"
                )
                self._run(revive, chat.id, chat.incarnation)
            super().append(chat, *messages)


# What a delete leaves, and what the next holder gets.


@mutant("nothing-left-behind", IDS)
class GrantSurvivesDelete(Faulty):
    """A delete leaves the chat's grants."""

    swaps: ClassVar = {r"^DELETE FROM grants WHERE incarnation = \?$": NEVER}


@mutant("nothing-left-behind", IDS)
class RecallSurvivesDelete(Faulty):
    """A delete leaves the chat's rows in the search index."""

    swaps: ClassVar = {r"^DELETE FROM recall WHERE docid IN .* chat_id = \?\)$": NEVER}


@mutant("nothing-left-behind", "openclaw/openclaw/issues/105225")
class IndexHiddenByJoin(Faulty):
    """Index rows, which name no chat, are never removed, and a join hides them from searches."""

    swaps: ClassVar = {
        r"^DELETE FROM recall .*": NEVER,
        r"(?<=body, chat_id\) VALUES \(last_insert_rowid\(\), \?, )\?": "? IS NULL",
    }


@mutant("nothing-left-behind", IDS)
class CheckpointSurvivesDelete(Faulty):
    """A delete leaves the chat's checkpoints, rows and files."""

    def _trash_files(self, incarnation: str) -> None:
        if not self._checkpoints(incarnation):
            super()._trash_files(incarnation)


@mutant("nothing-left-behind")
class RemovalNotResumed(Faulty):
    """The note of which folders to remove is cleared first, so a crash strands them."""

    def _empty_trash(self) -> None:
        with self._turn():
            for (folder,) in self._run("SELECT folder FROM trash"):
                self._run("DELETE FROM trash WHERE folder = ?", folder)
                disk.remove(self._folder / folder)


@mutant("no-inheritance")
class GrantReadById(Faulty):
    """A grant is looked up by the chat's id, with no check of the incarnation."""

    swaps: ClassVar = {GRANTS_BY_INCARNATION: "grants.chat_id = line.id"}


@mutant("no-inheritance", IDS)
class GrantByTimestamp(Faulty):
    """A leftover grant counts if it is not older than the chat, and one second ties."""

    swaps: ClassVar = {
        GRANTS_BY_INCARNATION: """grants.chat_id = line.id AND (\\g<0>
            OR at >= (SELECT created_at FROM chats WHERE id = line.id))"""
    }


@mutant("no-inheritance", IDS)
class FilesKeyedById(Faulty):
    """A chat's folder is named by its id, and so passes to the id's next holder."""

    def _home(self, incarnation: str) -> str:
        named = """SELECT id FROM chats WHERE incarnation = ?1
            UNION SELECT chat_id FROM retired WHERE incarnation = ?1 AND ?1 != 'nobody'"""
        return super()._home((self._run(named, incarnation) or [[incarnation]])[0][0])


@mutant("no-inheritance", "aaif-goose/goose/pull/9351")
class CacheById(Faulty):
    """A cached transcript outlives its chat."""

    def _cache(self) -> dict[str, list[Message]]:
        return vars(self.environment).setdefault("transcripts", {})  # type: ignore[no-any-return]

    def read(self, chat: Handle, last: int | None = None) -> list[Message]:
        messages = super().read(chat, last)
        return self._cache().setdefault(chat.id, messages) if last is None else messages

    def _revise(self, chat: Handle) -> None:
        self._cache().pop(chat.id, None)
        super()._revise(chat)


@mutant("no-inheritance", "google/adk-python/issues/2752")
class ForeignKeysOff(Faulty):
    """Cascades are declared and never enforced."""

    swaps: ClassVar = {"foreign_keys = ON": "foreign_keys = OFF"}


@mutant("no-inheritance", "BaranziniLab/biorouter/pull/224")
class UsageSurvivesDelete(Faulty):
    """A dead chat's usage events stay, and are charged to the id's next holder."""

    swaps: ClassVar = {
        r"^DELETE FROM usage_events .*": NEVER,
        r"(?<=stamped_on IS NULL AND )incarnation = \?$": """chat_id =
            (SELECT id FROM chats WHERE incarnation = ?)""",
        r"(?<=IS NULL AND )incarnation IN \(SELECT incarnation FROM chats\)": """chat_id IN
            (SELECT id FROM chats)""",
    }


@mutant("no-inheritance", "NousResearch/hermes-agent/pull/14266")
class ForkCopiesGrants(Faulty):
    """Approvals carry into a fork."""

    def fork(self, chat: Handle, keep: int | None = None) -> Handle:
        fork = super().fork(chat, keep)
        grants = "SELECT extension, affiliation FROM grants WHERE incarnation = ?"
        for scope in self._run(grants, chat.incarnation):
            self.grant(fork, *scope)
        return fork


@mutant("no-inheritance", "ccusage/ccusage/issues/1780")
class ForkCopiesUsage(Faulty):
    """A fork counts its source's spend again."""

    def fork(self, chat: Handle, keep: int | None = None) -> Handle:
        fork = super().fork(chat, keep)
        for event in self.usage_events(chat):
            self.record_usage(fork, event.request)
        return fork


@mutant("no-inheritance")
class FieldsKeyedById(Faulty):
    """A chat's fields are stored under its id, and so pass to the id's next holder."""

    def _holder(self, chat: Handle, scope: Scope) -> tuple[str, str]:
        return ("chat", chat.id) if scope == "chat" else super()._holder(chat, scope)


# Owners.


@mutant("owners-kept-apart")
class OwnerMatchedLoosely(Faulty):
    """An owner's chats are found with LIKE, which ignores case and takes any longer name."""

    swaps: ClassVar = {r"(?<=FROM chats WHERE )owner IS \?": "owner LIKE ? || '%'"}


@mutant("owners-kept-apart")
class OwnerFieldsShared(Faulty):
    """An owner's field is read by its name alone, so another owner's value can come back."""

    swaps: ClassVar = {
        r"(?<=^SELECT value FROM fields WHERE )scope = \? AND holder = \?": """scope = ?1
            AND (holder = ?2 OR scope = 'owner')"""
    }


@mutant("owners-kept-apart")
class FieldsSurviveOwner(Faulty):
    """Deleting an owner leaves the owner's fields."""

    swaps: ClassVar = {r"^DELETE FROM fields WHERE scope = 'owner' AND holder = \?": NEVER}


@mutant("owners-kept-apart")
class NoOwnerIsEveryone(Faulty):
    """A search for the chats that have no owner covers every owner's."""

    def search_all(
        self, query: str, limit: int = 20, *, owner: str | Owners | None = Owners.ALL
    ) -> list[Hit]:
        return super().search_all(query, limit, owner=Owners.ALL if owner is None else owner)


# Runs, grants and tiers.


@mutant("runs-never-adopted", IDS)
class RunsAdopted(Faulty):
    """A run's parent is matched by id alone."""

    swaps: ClassVar = {
        "parent = NULL, parent_id = NULL": "parent = NULL",
        "above.incarnation = chat.parent": "above.id = chat.parent_id",
    }


@mutant("grants-stay-in-scope")
class GrantIgnoresAffiliation(Faulty):
    """A grant for one affiliation answers for all."""

    swaps: ClassVar = {r"(?<=NOT is_run AND extension = \? AND )affiliation = \?": "? IS NOT NULL"}


@mutant("audit-never-shields", IDS)
class AuditById(Faulty):
    """An old declassification keeps the id's next holder public."""

    swaps: ClassVar = {r"incarnation NOT IN \(SELECT incarnation": "id NOT IN (SELECT chat_id"}


# Usage.


@mutant("usage-sums-agree", USAGE)
class UsageSumsCopies(Faulty):
    """Every event's tokens are summed, copies included."""

    swaps: ClassVar = {r"(?<=0\) FROM usage_events WHERE )stamped_on IS NULL": "true"}


@mutant("usage-sums-agree", USAGE)
class UsageSkipsTotals(Faulty):
    """The chat's running totals are not updated."""

    swaps: ClassVar = {"^UPDATE chats SET input = .*": NEVER}


@mutant("stale-handles-refused", USAGE)
class UsageLateIsSilent(Faulty):
    """Usage for a chat that is gone is dropped, and taken for a success."""

    def record_usage(self, chat: Handle, request: Request, stamp_on: Sequence[str] = ()) -> None:
        with suppress(ChatGone):
            super().record_usage(chat, request, stamp_on)


@mutant("usage-is-conserved", USAGE)
class UsageDropsAuxiliary(Faulty):
    """Compaction requests reach neither sum, so both agree and both are short."""

    def _book(self, chat: Handle, request: Request, stamp_on: Sequence[str]) -> None:
        if request.purpose != "compaction":
            super()._book(chat, request, stamp_on)


@mutant("usage-is-conserved", "EdanStarfire/claudecode_webui/issues/1941")
class DeleteLowersSpend(Faulty):
    """A dead chat's spend is dropped, not folded."""

    swaps: ClassVar = {r"^INSERT INTO deleted_spend .* incarnation = \?": NEVER}


# Text.


@mutant("matches-model", "NousResearch/hermes-agent/issues/7824")
class QueryIsSyntax(Faulty):
    """A query reaches the full-text parser as it was typed."""

    def _expression(self, query: str) -> str:
        super()._expression(query)
        return query


@mutant("matches-model")
class EmojiJoinsWords(Faulty):
    """The tokenizer takes a recent emoji for a letter, so the word beside it is not found."""

    def _add(self, chat: Handle, rows: Iterable[Encoded]) -> None:
        for row in rows:
            super()._add(chat, [row])
            unsplit = "UPDATE recall SET body = ? WHERE docid = (SELECT max(id) FROM messages)"
            self._run(unsplit, row[1].replace("\0", " "))

    def _expression(self, query: str) -> str:
        super()._expression(query)
        words = self._run("SELECT token FROM words WHERE input = ?", query.replace("\0", " "))
        return " ".join(f'"{word}"' for (word,) in dict.fromkeys(words))


@mutant("matches-model")
class UnspacedRunIsOneWord(Faulty):
    """A sentence of Chinese, Japanese or Thai is found whole, and no word within it is."""

    def _hits(self, ids: list[int]) -> list[Hit]:
        hits = super()._hits(ids)
        return [hit for hit in hits if self._runs <= set(RUN.findall(hit.message.text))]

    def _expression(self, query: str) -> str:
        self._runs = set(RUN.findall(query))
        return super()._expression(query)


@mutant("matches-model")
class UnspacedInAnyOrder(Faulty):
    """A word in a script without spaces matches its characters wherever they stand."""

    def _expression(self, query: str) -> str:
        tokens = super()._expression(query).replace('"', " ").split()
        return " ".join(f'"{token}"' for token in tokens)


@mutant("matches-model")
class CommonWordsScoreZero(Faulty):
    """A word that half the messages have weighs nothing, so its matches are not ranked."""

    swaps: ClassVar = {r"score\(matchinfo.*?size\)": "rank_bm25(matchinfo(recall, 'pcnalx'))"}

    def _configure(self, wal: bool) -> None:
        super()._configure(wal)
        self._db.create_function("rank_bm25", 1, rank_bm25)


@mutant("matches-model")
class FieldIsMerged(Faulty):
    """A dict is merged into the field's old dict, so keys that it lacks stay."""

    def _put_field(self, key: tuple[str, str, str], encoded: str | None) -> None:
        for (stored,) in self._run(f"SELECT value FROM fields WHERE {ONE_FIELD}", *key):
            old, new = json.loads(stored), json.loads(encoded or "null")
            if isinstance(old, dict) and isinstance(new, dict):
                encoded = json.dumps(old | new)
        super()._put_field(key, encoded)


@mutant("matches-model")
class PagesByOffset(Faulty):
    """The cursor counts the chats given so far, so a delete during a walk skips a living chat."""

    def page(self, cursor: str | None, size: int) -> tuple[list[Handle], str | None]:
        super().page(cursor, size)
        chats, start = self.chats(), int(cursor or 0)
        end = start + size
        return chats[start:end], str(end) if end < len(chats) else None


@mutant("matches-model")
class NestingUnlimited(Faulty):
    """Data may be nested so deep that a reader runs out of stack."""

    def append(self, chat: Handle, *messages: Message) -> None:
        try:
            super().append(chat, *messages)
        except InvalidInput as error:
            if "nested" not in str(error):
                raise
            with self._writing(chat):
                self._add(chat, [(m.role, m.text, json.dumps(m.data), 0) for m in messages])


@mutant("rewrite-loses-nothing")
class ZeroEqualsFalse(Faulty):
    """A snapshot is compared with ==, so data that went from 0 to false looks unchanged."""

    def _is_same(self, now: Snapshot, then: Snapshot) -> bool:
        return now == then


@mutant("rewrite-loses-nothing", "BaranziniLab/biorouter/issues/51")
class StaleRewrite(Faulty):
    """Compaction overwrites messages newer than its snapshot."""

    def _require_unchanged(self, chat: Handle, snapshot: Snapshot) -> None:
        if snapshot.chat != chat:
            super()._require_unchanged(chat, snapshot)


@mutant("rewrite-loses-nothing")
class RewriteTrustsCounter(Faulty):
    """A rewrite compares edit counters, which a restore winds back and an older build ignores."""

    def _require_unchanged(self, chat: Handle, snapshot: Snapshot) -> None:
        if (snapshot.chat, snapshot.revision) != (chat, self._snapshot(chat).revision):
            super()._require_unchanged(chat, snapshot)


@mutant("refusals-change-nothing")
class BatchHalfApplied(Faulty):
    """The messages before a bad one in a batch are kept."""

    def append(self, chat: Handle, *messages: Message) -> None:
        try:
            super().append(chat, *messages)
        except InvalidInput:
            with suppress(ChatGone):
                super().append(chat, *messages[:-1])
            raise


@mutant("text-is-erased", "ollama/ollama/issues/16544")
class TextInFreePages(Faulty):
    """A purge leaves deleted text in the file's free space."""

    swaps: ClassVar = {"^VACUUM$": "SELECT 1"}


@mutant("text-is-erased")
class TextInIndexSegments(Faulty):
    """A purge leaves deleted words in the segments of the search index."""

    swaps: ClassVar = {r".*VALUES \('optimize'\)": "SELECT 1"}


@mutant("text-is-erased")
class TextInTheLog(Faulty):
    """A purge leaves deleted text in the write-ahead log."""

    swaps: ClassVar = {r"wal_checkpoint\(TRUNCATE\)": "wal_checkpoint(PASSIVE)"}


@mutant("text-is-erased")
class BlockedPurgeIsSilent(Faulty):
    """A purge that a reader has blocked returns as if it had erased."""

    def purge(self) -> None:
        with suppress(PurgeBlocked):
            super().purge()


@mutant("matches-model")
class BlockedPurgeFailsEveryClose(Faulty):
    """A purge that cannot run fails the close of a connection that has deleted nothing."""

    def _purge_if_possible(self) -> None:
        self.purge()


@mutant("matches-model")
class BlockedPurgeFailsNoClose(Faulty):
    """A close only warns that it has not erased the text that its own caller deleted."""

    def _note_deletion(self) -> None:
        self._note_purge()


# Backups and permissions.


@mutant("matches-model")
class BackupLacksFiles(Faulty):
    """A backup holds only the database, so a restore lacks checkpoints and selections."""

    def _pack(self, backup: sqlite3.Connection) -> None:
        super()._pack(backup)
        backup.execute("DELETE FROM packed_files")


@mutant("text-is-erased")
class ResetSparesLostFiles(Faulty):
    """A reset leaves the files of chats that a restored or a new database does not know."""

    def _trash_every_home(self) -> None:
        pass


@mutant("matches-model")
class DatabaseLeftToUmask(Faulty):
    """Every user of the machine can read the database, and so the chats' files."""

    def _make_private(self) -> None:
        (self._folder / DATABASE).chmod(0o644)


@mutant("matches-model")
class BackupLeftToUmask(Faulty):
    """Every user of the machine can read the backup of a private store."""

    def backup(self, path: str | os.PathLike[str]) -> None:
        super().backup(path)
        Path(path).chmod(0o644)


# Paths, processes and damage.


@mutant("matches-model")
class NamesInLocale(Faulty):
    """A checkpoint's file names reach the disk in the locale's encoding, which may be ASCII."""

    def _on_disk(self, name: str) -> str:
        return name


@mutant("matches-model")
class BackupPathUnchecked(Faulty):
    """A backup's path is resolved before it is checked, so a bad one raises Python's own error."""

    def backup(self, path: str | os.PathLike[str]) -> None:
        super().backup(disk.real(Path(path)))


@mutant("matches-model")
class ConnectionCrossesFork(Faulty):
    """A forked child uses its parent's connection, and writes to a log that has been removed."""

    def _open(self, wal: bool) -> None:
        forking._stores.discard(self)
        super()._open(wal)

    def _is_inherited(self) -> bool:
        return False


@mutant("matches-model")
class DamageRaisesRaw(Faulty):
    """Damaged message data raises the JSON parser's own error."""

    def snapshot(self, chat: Handle) -> Snapshot:
        try:
            return super().snapshot(chat)
        except StorageError as error:
            if isinstance(error.__cause__, json.JSONDecodeError):
                raise error.__cause__ from None
            raise


@mutant("matches-model")
class CheckpointRowTrusted(Faulty):
    """A delete removes the folder that a checkpoint's row names, even one beside the store's."""

    def _may_hold(self, incarnation: str, folder: str) -> bool:
        return self._is_inside(folder)

    def _is_inside(self, folder: str) -> bool:
        return self._folder.parent in disk.real(self._folder / folder).parents


# Opens and upgrades.


@mutant("reopen-changes-nothing", IDS)
class SweepUnknownFolders(Faulty):
    """An open removes every folder that has no row."""

    def _open(self, wal: bool) -> None:
        super()._open(wal)
        with self._writing():
            known = {chat.incarnation for chat in self.chats()}
            for folder in self._folder.glob("chats/*"):
                if folder.name not in known:
                    shutil.rmtree(folder)


@mutant("upgrade-keeps-everything", IDS)
class UpgradeMissesColumn(Faulty):
    """The backfill runs before a column that it reads exists."""

    def _upgrade(self, version: int) -> None:
        if version == 1:
            self._backfill_tiers()
        super()._upgrade(version)


@mutant("upgrade-keeps-everything")
class UpgradeKeepsTiedGrants(Faulty):
    """The upgrade keeps a grant of the very second in which its chat was created."""

    swaps: ClassVar = {"AND at > created_at$": "AND at >= created_at"}


# Faults and races.


@mutant("all-or-nothing", "NousResearch/hermes-agent/issues/8029")
class RewriteInTwoCommits(Faulty):
    """A rewrite commits the removal first, so that a crash loses the transcript."""

    def rewrite(self, chat: Handle, snapshot: Snapshot, *messages: Message) -> None:
        rows = [encode(message) for message in messages]
        with self._writing(chat):
            self._require_unchanged(chat, snapshot)
            self._drop(chat, EVERY)
        with self._writing(chat):
            self._add(chat, rows)


@mutant("all-or-nothing")
class CommitsNotSynced(Faulty):
    """A commit is acknowledged before it is on the disk."""

    swaps: ClassVar = {"synchronous = FULL": "synchronous = NORMAL"}


@mutant("all-or-nothing")
class FilesGoBeforeCommit(Faulty):
    """A chat's files are removed before its delete has committed."""

    def _trash_files(self, incarnation: str) -> None:
        super()._trash_files(incarnation)
        shutil.rmtree(self._folder / self._home(incarnation), ignore_errors=True)


@mutant("all-or-nothing")
class FailedCheckpointStays(Faulty):
    """A checkpoint that an error cuts short leaves the files that it had written."""

    def _remove_if_unlisted(self, chat: Handle, key: str, error: BaseException) -> None:
        pass


@mutant("linearizable", "aaif-goose/goose/pull/7429")
class DeferredTransactions(Faulty):
    """Writers begin with a read lock, and the upgrade fails under contention."""

    swaps: ClassVar = {"BEGIN IMMEDIATE": "BEGIN"}


@mutant("linearizable", "openai/codex/issues/44474")
class RacingUpgrade(Faulty):
    """Two first opens both migrate, each trusting the version that it read before the lock."""

    def _version(self) -> int:
        return vars(self).setdefault("version", super()._version())  # type: ignore[no-any-return]

    def _open(self, wal: bool) -> None:
        super()._open(wal)
        del vars(self)["version"]


@mutant("linearizable")
class CheckThenWrite(Faulty):
    """A rewrite checks its snapshot in one transaction, and writes in the next."""

    def rewrite(self, chat: Handle, snapshot: Snapshot, *messages: Message) -> None:
        rows = [encode(message) for message in messages]
        with self._reading(chat):
            self._require_unchanged(chat, snapshot)
        with self._writing(chat):
            self._drop(chat, EVERY)
            self._add(chat, rows)


@mutant("values-are-copied")
class SharesParsedValues(Faulty):
    """It remembers what each JSON text was parsed to, and gives every reader that one object."""

    def get_field(self, chat: Handle, name: str, *, scope: Scope = "chat") -> Any:
        value = super().get_field(chat, name, scope=scope)
        return vars(self).setdefault("parsed", {}).setdefault(json.dumps(value), value)

    def read(self, chat: Handle, last: int | None = None) -> list[Message]:
        parsed = vars(self).setdefault("parsed", {})
        return [
            Message(each.role, each.text, parsed.setdefault(json.dumps(each.data), each.data))
            for each in super().read(chat, last)
        ]


# Turns. The store is sound, and the loop that runs on it is not.

for _loop, _breaks, _report in LOOPS:
    _members = {"__doc__": _loop.__doc__, "turn_loop": _loop}
    _store = type(_loop.__name__, (Faulty,), _members)
    globals()[_loop.__name__] = mutant(_breaks, _report)(_store)  # Pickle finds it by its name.
