"""hermes-agent: usage that arrives after a delete revives the session, and its successor pays.

Exits 1 if the fault is there, and 0 if not.
"""

import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

with tempfile.TemporaryDirectory() as folder:
    os.environ["HERMES_HOME"] = folder
    from hermes_state import SessionDB

    path = Path(folder) / "state.db"
    db = SessionDB(path)
    db.create_session("chat_1", "cli")
    db.delete_session("chat_1")
    db.update_token_counts("chat_1", input_tokens=1000, model="small")

    listed = [session["id"] for session in db.search_sessions()]
    print("sessions after the delete:", listed)
    with closing(sqlite3.connect(path)) as raw:  # Only to look: SessionDB has no reader for these.
        rows = raw.execute("SELECT session_id, input_tokens FROM session_model_usage").fetchall()
    print("per-model rows after the delete:", rows)

    db.create_session("chat_1", "cli")
    tokens = db.get_session("chat_1")["input_tokens"]
    print("input tokens of the new session:", tokens)
    db.close()

sys.exit(bool(listed or rows or tokens))
