"""agno: after a session's oldest runs are deleted, SqliteDb reads the next run before older ones.

Exits 1 if the fault is there, and 0 if not.
"""

import sys
import tempfile

from agno.db.sqlite import SqliteDb
from agno.run.agent import RunOutput
from agno.session import AgentSession


def save_run(db: SqliteDb, run_id: str) -> None:
    """As an Agent does: the index of a run is its position in the session that was read."""
    session = db.get_session("chat_1")
    run = RunOutput(run_id=run_id, agent_id="agent", session_id="chat_1")
    session.upsert_run(run)
    db.upsert_session(session)
    db.upsert_run(run, "chat_1", run_index=len(session.runs) - 1)


def main(folder: str) -> bool:
    db = SqliteDb(db_file=f"{folder}/sessions.db")
    db.upsert_session(AgentSession(session_id="chat_1", agent_id="agent", created_at=1))
    for run_id in ("first", "second", "third"):
        save_run(db, run_id)
    db.delete_runs(["first", "second"])
    save_run(db, "fourth")

    stored = [run.run_id for run in db.get_session("chat_1").runs]
    print("read back:", stored)
    db.close()
    return stored != ["third", "fourth"]


with tempfile.TemporaryDirectory() as folder:
    sys.exit(main(folder))
