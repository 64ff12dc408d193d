"""The shipped config with other table names, without the settings that came with later releases."""

from sessionspec.properties.adapters import openai_agents


class Advanced(openai_agents.Advanced):
    configs = openai_agents.Advanced.configs | {"customised": openai_agents.TABLES}
