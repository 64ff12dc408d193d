"""hermes-agent: a search for one or two CJK characters finds messages that were undone.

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
    db.rewind_to_message("chat_1", db.append_message("chat_1", "user", "secret 秘密"))
    hits = {word: len(db.search_messages(word)) for word in ("secret", "秘密")}
    print("hits after the rewind:", hits)
    db.close()

sys.exit(any(hits.values()))
