"""hermes-agent: after a rewind, a session is still listed with the messages that were undone.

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
    db.rewind_to_message("chat_1", db.append_message("chat_1", "user", "hello"))
    kept, listed = len(db.get_messages("chat_1")), db.get_session("chat_1")["message_count"]
    print(f"messages: {kept}, message_count: {listed}")
    db.close()

sys.exit(kept != listed)
