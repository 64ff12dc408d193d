"""The OpenAI Agents SDK's sessions, in ways that no shipped target checks on an early release."""

from sessionspec.properties.adapters import openai_agents
from sessionspec.properties.adapters.servers import PostgresSchema


class Advanced(openai_agents.Advanced):
    """The shipped config with other table names, without the settings that came later."""

    configs = openai_agents.Advanced.configs | {"customised": openai_agents.TABLES}


class SqlAlchemyOnPostgres(openai_agents.Sessions):
    policy = openai_agents.SqlAlchemy.policy
    session = openai_agents.SqlAlchemy.session
    close = openai_agents.SqlAlchemy.close

    def __init__(self, folder, **options):
        from sqlalchemy.ext.asyncio import create_async_engine

        super().__init__(folder, **options)
        self.schema = PostgresSchema(folder)
        address = self.schema.url.partition("://")[2]
        self.engine = create_async_engine(f"postgresql+psycopg://{address}")

    def dump_storage(self):
        return self.schema.dump()

    def destroy_storage(self):
        self.schema.drop()
