"""PostgresSaver on one connection, for releases that cannot take a pool."""

from langgraph.checkpoint.postgres import PostgresSaver

from sessionspec.properties.adapters import langgraph_savers
from sessionspec.properties.adapters.servers import PostgresSchema


class Postgres(langgraph_savers.Postgres):
    policy = langgraph_savers.Postgres.policy | {"sharing": "connections"}

    def connect(self, folder):
        self._restart()
        self.schema = PostgresSchema(folder)
        saver = self._exits.enter_context(PostgresSaver.from_conn_string(self.schema.url))
        saver.setup()
        return saver
