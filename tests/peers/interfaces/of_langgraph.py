"""No saver on SQLite can copy or prune, so here each is given plain versions of both."""

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from watching import A, say, watch

from sessionspec.model.features.selection import Select
from sessionspec.model.lifecycle import Delete, Reopen
from sessionspec.properties.adapters import langgraph_savers
from sessionspec.properties.adapters.langgraph_history import Bookmark, Branch
from sessionspec.properties.adapters.langgraph_interrupts import Pause, Resume
from sessionspec.properties.adapters.langgraph_upkeep import CopyThread, PruneToLatest, PruneWhole

TABLES = "checkpoints", "writes"


def copy(source, target, tables=TABLES):
    for table in tables:
        yield f"CREATE TEMP TABLE copied AS SELECT * FROM {table} WHERE thread_id = ?", [source]
        yield "UPDATE copied SET thread_id = ?", [target]
        yield f"INSERT INTO {table} SELECT * FROM copied", []
        yield "DROP TABLE copied", []


def prune(threads, strategy, kept="max"):
    latest = f"SELECT {kept}(checkpoint_id) FROM checkpoints WHERE thread_id = :thread"
    others = f"AND checkpoint_id != ({latest})" if strategy == "keep_latest" else ""
    for thread in threads:
        for table in reversed(TABLES):
            yield f"DELETE FROM {table} WHERE thread_id = :thread {others}", {"thread": thread}


class Saver(SqliteSaver):
    def copy_thread(self, source, target):
        self.run(copy(source, target))

    def prune(self, threads, *, strategy):
        self.run(prune(threads, strategy))

    def run(self, statements):
        with self.cursor() as cursor:
            for statement in statements:
                cursor.execute(*statement)


class AsyncSaver(AsyncSqliteSaver):
    async def acopy_thread(self, source, target):
        await self.run(copy(source, target))

    async def aprune(self, threads, *, strategy):
        await self.run(prune(threads, strategy))

    async def run(self, statements):
        for statement in statements:
            await self.conn.execute(*statement)
        await self.conn.commit()


STORES = {BaseCheckpointSaver: [Saver, AsyncSaver]}
NOT_DRIVEN = {
    "They are get_tuple without its metadata, and no graph calls them.": "get aget",
    "No graph calls them, and no saver that LangGraph publishes has them.": "*delete_for_runs",
    "They are a beta, which only InMemorySaver has.": "*get_transcript",
    "It is for LANGGRAPH_STRICT_MSGPACK, and stores nothing.": "with_allowlist",
}
watch(STORES)


class Sync(langgraph_savers.Sqlite):
    saver_class = Saver

    def connect(self, folder):
        return self.saver_class.from_conn_string(str(folder / self.database))


class Async(langgraph_savers.AsyncSqlite):
    def connect(self, folder):
        return AsyncSaver.from_conn_string(str(folder / self.database))


class SyncDelta(Sync):
    state_schema = langgraph_savers.SqliteDelta.state_schema


class AsyncDelta(Async):
    state_schema = langgraph_savers.SqliteDelta.state_schema


MARKED = [A, say("a", "one"), Select("a", "title"), Bookmark("a", "red", "two")]
PAUSE, RESUME, COPY = Pause("a", "may I?", "noted"), Resume("a", "yes"), CopyThread("b", "a")
WHOLE = [
    *MARKED,
    PAUSE,
    Reopen(look=True),
    COPY,
    PruneToLatest("a", look=True),
    RESUME,
    say("b", "never mind"),
    Branch("b", "red", "instead", look=True),
    PruneWhole("a"),
    Delete("b"),
]
SOUND = [
    *((Sync, config, WHOLE) for config in ("plain", "saved-on-exit", "encrypted")),
    (Async, None, WHOLE),
    (SyncDelta, None, MARKED),
    (AsyncDelta, None, MARKED),
]


def on(saver_class):
    members = {"saver_class": saver_class, "configs": {"plain": {}}}
    return type(saver_class.__name__, (Sync,), members)


class KeepsNoWrites(Saver):
    def put_writes(self, *_, **__):
        pass


class KeepsOnlyTheInterrupt(Saver):
    def put_writes(self, config, writes, *rest, **keywords):
        special = [write for write in writes if write[0].startswith("__")]
        super().put_writes(config, special, *rest, **keywords)


class CopiesNoWrites(Saver):
    def copy_thread(self, source, target):
        self.run(copy(source, target, ["checkpoints"]))


class PrunesToTheOldest(Saver):
    def prune(self, threads, *, strategy):
        self.run(prune(threads, strategy, kept="min"))


class NeverPrunes(Saver):
    def prune(self, threads, *, strategy):
        pass


FAULTY = [
    (on(KeepsNoWrites), [A, PAUSE], "open_questions"),
    (on(KeepsOnlyTheInterrupt), [A, PAUSE, RESUME], "read"),
    (on(CopiesNoWrites), [A, PAUSE, COPY], "open_questions"),
    (on(PrunesToTheOldest), [*MARKED, PruneToLatest("a")], "read"),
    (on(NeverPrunes), [*MARKED, say("a", "three"), PruneToLatest("a")], "bookmarked"),
    (on(NeverPrunes), [*MARKED, PruneWhole("a")], "read"),
]
