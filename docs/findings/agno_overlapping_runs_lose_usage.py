"""agno: of two runs that overlap in one session, only one is in the session's metrics.

Each adds to the totals that it read as it began. Both runs are stored, with their own metrics.
Exits 1 if the fault is there, and 0 if not.
"""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from agno.agent import Agent
from agno.db.sqlite import SqliteDb
from agno.metrics import MessageMetrics
from agno.models.openai import OpenAIChat
from agno.models.response import ModelResponse

os.environ["AGNO_TELEMETRY"] = "false"


class Scripted(OpenAIChat):
    """Bills 100 tokens for each reply. While it answers "slow", another request runs a turn."""

    def invoke(self, messages: Any, *args: Any, **kwargs: Any) -> ModelResponse:
        if messages[-1].content == "slow":
            with ThreadPoolExecutor() as another_request:
                another_request.submit(run, "quick").result()
        usage = MessageMetrics(input_tokens=100, total_tokens=100)
        return ModelResponse(role="assistant", content="ok", response_usage=usage)


def agent() -> Agent:
    return Agent(id="agent", model=Scripted(), db=db)


def run(text: str) -> None:
    agent().run(text, session_id="chat_1")


with tempfile.TemporaryDirectory() as folder:
    db = SqliteDb(db_file=f"{folder}/sessions.db")
    run("first")
    run("slow")
    of_runs = [each.metrics.input_tokens for each in agent().get_session("chat_1").runs]
    total = agent().get_session_metrics("chat_1").input_tokens

print("input tokens of the runs:", of_runs, "and of the session:", total)
sys.exit(total != sum(of_runs))
