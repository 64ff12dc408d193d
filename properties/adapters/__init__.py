"""Adapters for other projects' stores. A store's package is imported only when it is asked for."""

from typing import NamedTuple


class Shipped(NamedTuple):
    module: str
    adapter: str
    requires: tuple[str, ...]  # As the extra of the same name has them, the store's package first.


OPENAI = ("openai-agents>=0.18.2", "greenlet")
ADK = ("google-adk>=1.19", "greenlet", "anthropic>=0.43")
AGENT = ("langgraph>=1.0", "langchain>=1.1", "langchain-openai>=1.1")
# Before 3.0.3, the async saver cannot run on aiosqlite 0.22.
LANGGRAPH = ("langgraph-checkpoint-sqlite>=3.0.3", *AGENT, "pycryptodome")
SHIPPED = {
    "openai-agents": Shipped("openai_agents", "Basic", OPENAI),
    "openai-agents-advanced": Shipped("openai_agents", "Advanced", OPENAI),
    "openai-agents-async": Shipped("openai_agents", "AsyncSqlite", (*OPENAI, "aiosqlite")),
    "openai-agents-sqlalchemy": Shipped(
        "openai_agents", "SqlAlchemy", (*OPENAI, "sqlalchemy>=2", "aiosqlite")
    ),
    "openai-agents-redis": Shipped("openai_agents", "Redis", (*OPENAI, "redis>=7")),
    "adk-sqlite": Shipped("adk", "Sqlite", (*ADK, "aiosqlite")),
    "adk-database": Shipped("adk", "Database", (*ADK, "sqlalchemy>=2", "aiosqlite")),
    "adk-postgres": Shipped("adk", "Postgres", (*ADK, "sqlalchemy>=2", "psycopg[binary]>=3.1")),
    "adk-api-server": Shipped("adk_server", "ApiServer", (*ADK, "aiosqlite")),
    "agno": Shipped("agno", "Sqlite", ("agno>=2.5", "sqlalchemy>=2", "greenlet", "openai>=2")),
    "strands": Shipped("strands", "Files", ("strands-agents>=1.14", "openai>=1.68")),
    "agent-framework": Shipped(
        "agent_framework", "Files", ("agent-framework-core>=1.7", "agent-framework-openai>=1.7")
    ),
    "claude-agent-sdk": Shipped("claude_sdk", "InMemory", ("claude-agent-sdk>=0.1.66",)),
    "langgraph": Shipped("langgraph_savers", "Sqlite", LANGGRAPH),
    "langgraph-async": Shipped(  # Earlier releases of the saver fail on aiosqlite 0.22.
        "langgraph_savers",
        "AsyncSqlite",
        ("langgraph-checkpoint-sqlite>=3.0.3", "langgraph>=0.6", "pycryptodome"),
    ),
    "langgraph-postgres": Shipped(
        "langgraph_savers",
        "Postgres",
        ("langgraph-checkpoint-postgres>=3.0", *AGENT, "psycopg[binary]>=3.2", "pycryptodome"),
    ),
    "langchain-file": Shipped("langchain", "File", ("langchain-community>=0.3",)),
    "langchain-sql": Shipped("langchain", "Sql", ("langchain-community>=0.3", "greenlet")),
    "llamaindex": Shipped("llamaindex", "Sql", ("llama-index-core>=0.12.49", "greenlet")),
    "hermes": Shipped("hermes", "Hermes", ("hermes-agent>=0.19",)),
}
