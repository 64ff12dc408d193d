"""hermes-agent: a search for a word with punctuation finds nothing, and says nothing.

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
    words = ["100%", "don't", "src/main.py", "ada@example.org"]
    db.append_message("chat_1", "user", " ".join(words))
    hits = {word: len(db.search_messages(word)) for word in words}
    print("hits:", hits)
    db.close()

sys.exit(0 in hits.values())
