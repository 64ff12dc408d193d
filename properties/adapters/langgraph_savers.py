"""LangGraph's own savers, each under the graph of langgraph_graph."""

import inspect
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any, ClassVar, TypedDict

from langgraph.checkpoint.base import id as checkpoint_ids
from langgraph.graph.message import add_messages
from langgraph.pregel import Pregel

from .langchain_messages import Data
from .langgraph_graph import AsyncGraph, Graph, _Graphs
from .servers import PostgresSchema

CONFIGS: dict[str, Data] = dict(getattr(Graph, "configs", {"plain": {}}))
if "durability" in inspect.signature(Pregel.invoke).parameters:
    CONFIGS["saved-on-exit"] = {"durability": "exit"}
if find_spec("Crypto") and find_spec("langgraph.checkpoint.serde.encrypted"):
    CONFIGS["encrypted"] = {"key": "not-a-secret-key"}


class _Configured(_Graphs):
    configs = CONFIGS

    def __init__(self, folder: Path, key: str | None = None, **run_options: Any) -> None:
        self._key = key
        super().__init__(folder, **run_options)  # type: ignore[call-arg]

    def _compile(self, saver: Any) -> None:
        if self._key:
            from langgraph.checkpoint.serde.encrypted import EncryptedSerializer

            saver.serde = EncryptedSerializer.from_pycryptodome_aes(key=self._key.encode())
        super()._compile(saver)


class _Clock:
    """A checkpoint's id comes from the clock, and the greatest id is taken for the latest."""

    def set_clock(self, seconds: float) -> None:
        # No real clock stands still across a restart, so this one creeps, a millisecond a second.
        def time_ns() -> int:
            return int(seconds * 10**9) + time.monotonic_ns() // 1000

        checkpoint_ids.time = SimpleNamespace(time_ns=time_ns)

    def _restart(self) -> None:
        """Each instance stands for a new process, which does not know the last id that was made."""
        checkpoint_ids._last_v6_timestamp = None


class Sqlite(_Clock, _Configured, Graph):
    answers_open_calls = False
    database = "checkpoints.db"
    sources = ("langgraph.checkpoint.sqlite",)
    # SqliteSaver's docstring: "the implementation uses a lock to ensure thread safety".
    policy: ClassVar[Data] = {**Graph.policy, "sharing": "threads"}

    def connect(self, folder: Path) -> Any:
        from langgraph.checkpoint.sqlite import SqliteSaver

        self._restart()
        return SqliteSaver.from_conn_string(str(folder / self.database))


class AsyncSqlite(_Clock, _Configured, AsyncGraph):
    answers_open_calls = False
    database = "checkpoints.db"
    sources = ("langgraph.checkpoint.sqlite.aio",)
    # AsyncSqliteSaver's docstring: it is for "asynchronous environments".
    policy: ClassVar[Data] = {**AsyncGraph.policy, "sharing": ["connections", "tasks"]}

    def connect(self, folder: Path) -> Any:
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

        self._restart()
        return AsyncSqliteSaver.from_conn_string(str(folder / self.database))


class Postgres(_Clock, _Configured, Graph):
    """PostgresSaver, on the server at SESSIONSPEC_POSTGRES_URL, in a schema for each history."""

    sources = ("langgraph.checkpoint.postgres",)
    # It is the saver that LangGraph recommends for production, where workers share a database.
    policy: ClassVar[Data] = {**Graph.policy, "sharing": "threads"}

    @contextmanager
    def connect(self, folder: Path) -> Iterator[Any]:
        """With a pool, as in production: a lone connection is never opened again once lost."""
        from langgraph.checkpoint.postgres import PostgresSaver
        from psycopg.rows import dict_row
        from psycopg_pool import ConnectionPool

        self._restart()
        self.schema = PostgresSchema(folder)
        options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
        with ConnectionPool(self.schema.url, min_size=1, kwargs=options) as pool:
            saver = PostgresSaver(pool)
            saver.setup()
            yield saver

    def dump_storage(self) -> dict[str, list[str]]:
        return self.schema.dump()

    def destroy_storage(self) -> None:
        self.schema.drop()


class _Delta:
    """Keeps the messages in a DeltaChannel, which is rebuilt from the writes of past checkpoints.

    It needs langgraph 1.2, where it is a beta.
    """

    prune_to_latest: Any = None  # PostgresSaver.prune "refuses threads that use a DeltaChannel".

    def state_schema(self) -> type:
        from langgraph.channels.delta import DeltaChannel

        class Conversation(TypedDict, total=False):
            messages: Annotated[list[Any], DeltaChannel(_add_batches)]
            selection: str

        return Conversation


class SqliteDelta(_Delta, Sqlite):
    pass


class PostgresDelta(_Delta, Postgres):
    pass


def _add_batches(messages: list[Any], batches: Sequence[list[Any]]) -> list[Any]:
    return reduce(add_messages, batches, messages)
