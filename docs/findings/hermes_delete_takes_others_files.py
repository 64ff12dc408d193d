"""hermes-agent: a delete removes the request dumps of sessions whose ids begin with its own.

Exits 1 if the fault is there, and 0 if not.
"""

import os
import sys
import tempfile
from pathlib import Path

with tempfile.TemporaryDirectory() as folder:
    os.environ["HERMES_HOME"] = folder
    from hermes_state import SessionDB

    db = SessionDB(Path(folder) / "state.db")
    db.create_session("chat_1", "cli")
    db.create_session("chat_1_0", "cli")
    dump = Path(folder) / "request_dump_chat_1_0_20260301_230000_000000.json"
    dump.write_text('{"session_id": "chat_1_0"}')  # As the agent does when a request fails.
    db.delete_session("chat_1", sessions_dir=Path(folder))
    kept = dump.exists()
    print("chat_1_0 still has its dump:", kept)
    db.close()

sys.exit(not kept)
