"""The folder of agents that `adk api_server` is given."""
