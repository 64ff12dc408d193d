"""agno: a session that is deleted during a run comes back when the run ends, with its old data.

Exits 1 if the fault is there, and 0 if not.
"""

import os
import sys
import tempfile
from typing import Any

from agno.agent import Agent
from agno.db.sqlite import SqliteDb
from agno.metrics import MessageMetrics
from agno.models.openai import OpenAIChat
from agno.models.response import ModelResponse

os.environ["AGNO_TELEMETRY"] = "false"


class Scripted(OpenAIChat):
    """Bills 100 tokens for each reply. While it answers "goodbye", the session is deleted."""

    def invoke(self, messages: Any, *args: Any, **kwargs: Any) -> ModelResponse:
        if messages[-1].content == "goodbye":
            db.delete_session("chat_1")
        usage = MessageMetrics(input_tokens=100, total_tokens=100)
        return ModelResponse(role="assistant", content="ok", response_usage=usage)


with tempfile.TemporaryDirectory() as folder:
    db = SqliteDb(db_file=f"{folder}/sessions.db")
    agent = Agent(id="agent", model=Scripted(), db=db)
    agent.run("hello", session_id="chat_1")
    agent.set_session_name("chat_1", session_name="a secret")
    agent.run("goodbye", session_id="chat_1")
    session = agent.get_session("chat_1")

data = session.session_data if session else {}
name, tokens = data.get("session_name"), data.get("session_metrics", {}).get("input_tokens", 0)
print(f"after the delete, the session has the name {name!r} and {tokens} input tokens")
sys.exit(name == "a secret" or tokens > 100)
