"""Adapters for other projects' stores. A store's package is imported only when it is asked for."""

from typing import NamedTuple


class Shipped(NamedTuple):
    module: str
    adapter: str
    requires: tuple[str, ...]  # As the extra of the same name has them, the store's package first.


OPENAI = ("openai-agents>=0.18.2", "greenlet")
LANGGRAPH = ("langgraph-checkpoint-sqlite>=2.0.11", "langgraph>=0.4")
SHIPPED = {
    "openai-agents": Shipped("openai_agents", "Basic", OPENAI),
    "openai-agents-advanced": Shipped("openai_agents", "Advanced", OPENAI),
    "openai-agents-async": Shipped("openai_agents", "AsyncSqlite", (*OPENAI, "aiosqlite")),
    "openai-agents-sqlalchemy": Shipped(
        "openai_agents", "SqlAlchemy", (*OPENAI, "sqlalchemy>=2", "aiosqlite")
    ),
    "openai-agents-redis": Shipped("openai_agents", "Redis", (*OPENAI, "redis>=7")),
    "adk-sqlite": Shipped("adk", "Sqlite", ("google-adk>=1.19", "aiosqlite", "greenlet")),
    "adk-database": Shipped(
        "adk", "Database", ("google-adk>=1.13", "sqlalchemy>=2", "aiosqlite", "greenlet")
    ),
    "adk-postgres": Shipped(
        "adk", "Postgres", ("google-adk>=1.19", "sqlalchemy>=2", "psycopg[binary]>=3.1", "greenlet")
    ),
    "agno": Shipped("agno", "Sqlite", ("agno>=2.5", "sqlalchemy>=2", "greenlet")),
    "strands": Shipped("strands", "Files", ("strands-agents>=1.4",)),
    "claude-agent-sdk": Shipped("claude_sdk", "InMemory", ("claude-agent-sdk>=0.1.66",)),
    "langgraph": Shipped("langgraph_savers", "Sqlite", LANGGRAPH),
    "langgraph-async": Shipped(  # Earlier releases of the saver fail on aiosqlite 0.22.
        "langgraph_savers", "AsyncSqlite", ("langgraph-checkpoint-sqlite>=3.0.3", "langgraph>=0.6")
    ),
    "langgraph-postgres": Shipped(
        "langgraph_savers",
        "Postgres",
        ("langgraph-checkpoint-postgres>=2.0.25", "langgraph>=0.4", "psycopg[binary]>=3.2"),
    ),
    "langchain-file": Shipped("langchain", "File", ("langchain-community>=0.3",)),
    "langchain-sql": Shipped("langchain", "Sql", ("langchain-community>=0.3", "greenlet")),
    "llamaindex": Shipped("llamaindex", "Sql", ("llama-index-core>=0.12.49", "greenlet")),
    "hermes": Shipped("hermes", "Hermes", ("hermes-agent>=0.19",)),
}
