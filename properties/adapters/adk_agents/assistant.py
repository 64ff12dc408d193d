"""ADK imports this by its path, as a module of no package."""

from sessionspec.properties.adapters.adk_runner import agent

root_agent = agent()
