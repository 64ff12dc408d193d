"""agno: a run under the id of another user's session joins it, and is sent in that user's requests.

upsert_session turns the session down, but the Agent goes on to upsert_run, which checks no owner.
Exits 1 if the fault is there, and 0 if not.
"""

import os
import sys
import tempfile
from contextlib import suppress
from typing import Any

from agno.agent import Agent
from agno.db.sqlite import SqliteDb
from agno.models.openai import OpenAIChat
from agno.models.response import ModelResponse

os.environ["AGNO_TELEMETRY"] = "false"
requests = []


class Scripted(OpenAIChat):
    def invoke(self, messages: Any, *args: Any, **kwargs: Any) -> ModelResponse:
        requests.append([message.content for message in messages])
        return ModelResponse(role="assistant", content="ok")


with tempfile.TemporaryDirectory() as folder:
    db = SqliteDb(db_file=f"{folder}/sessions.db")
    agent = Agent(id="agent", model=Scripted(), db=db, add_history_to_context=True)
    agent.run("Bruno's first", session_id="chat_1", user_id="bruno")
    with suppress(Exception):  # To refuse it would be right.
        agent.run("Alice's", session_id="chat_1", user_id="alice")
    agent.run("Bruno's second", session_id="chat_1", user_id="bruno")

print("Bruno's second request has:", requests[-1])
sys.exit("Alice's" in requests[-1])
